//! Streams a file as blocks of whole rows, which any thread can then read.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use super::csv_rows;
use super::header::Header;
use super::json_rows::{self, Splitter};
use super::notation::{Form, Notation};
use super::origin::Origin;
use super::row::{Checker, Row};
use super::unpack::{self, Bytes, Meter, Saved};
use super::{Report, text};
use crate::error::Problem;

const BLOCK_BYTES: usize = 2 << 20;
pub const MAX_ROW_BYTES: usize = 1 << 20;

enum Format {
    Csv(Arc<Header>),
    Json(Splitter),
}

pub struct Blocks<'a> {
    origin: Arc<Origin>,
    /// The file's own bytes until the first block is read, and its text from then on.
    reader: Bytes<'a>,
    saved: Saved,
    meter: Meter,
    /// How much has been read: of the file's own bytes, and of its text.
    file_bytes: u64,
    text_bytes: u64,
    format: Option<Format>,
    /// Read and not yet handed out, and the line on which that starts.
    pending: Vec<u8>,
    line: u64,
    ended: bool,
}

pub struct Block {
    pub origin: Arc<Origin>,
    /// How much of the file was read for it.
    pub file_bytes: u64,
    pub bytes: Vec<u8>,
    pub first_line: u64,
    pub rows: Rows,
}

pub enum Rows {
    Csv(Arc<Header>),
    /// Where each object is, and its line.
    Json(Vec<(Range<usize>, u64)>),
}

impl<'a> Blocks<'a> {
    pub fn new(origin: Origin, reader: Bytes<'a>) -> Self {
        let meter = Meter::default();
        Self {
            origin: Arc::new(origin),
            reader: meter.on(reader),
            saved: Saved::default(),
            meter,
            file_bytes: 0,
            text_bytes: 0,
            format: None,
            pending: Vec::new(),
            line: 1,
            ended: false,
        }
    }

    /// It goes on to hash all that is read.
    pub fn meter(&self) -> Meter {
        self.meter.clone()
    }

    /// `None` at the end, or once a problem makes the rest unreadable.
    pub fn next(&mut self, report: &mut Report) -> Option<Block> {
        self.read(report).unwrap_or_else(|problem| {
            report.refuse(problem.in_file(&self.origin.file));
            (self.ended, self.pending) = (true, Vec::new());
            None
        })
    }

    fn read(&mut self, report: &mut Report) -> Result<Option<Block>, Problem> {
        if self.ended {
            return Ok(None);
        }
        if self.format.is_none() {
            let file = std::mem::replace(&mut self.reader, Box::new(std::io::empty()));
            (self.reader, self.saved) = unpack::open(file, &self.meter, &self.origin)?;
        }
        self.fill()?;
        if self.format.is_none() {
            self.format = self.recognise(report)?;
        }
        let first_line = self.line;
        let (length, rows) = match &mut self.format {
            None => return Ok(None),
            Some(Format::Csv(header)) => {
                let length =
                    if self.ended { self.pending.len() } else { header.whole_rows(&self.pending) };
                self.line += header.lines(&self.pending[..length]);
                (length, Rows::Csv(Arc::clone(header)))
            }
            Some(Format::Json(splitter)) => {
                let (length, objects) =
                    splitter.split(&self.pending, &mut self.line, self.ended)?;
                (length, Rows::Json(objects))
            }
        };
        let rest = self.pending.split_off(length);
        if rest.len() > MAX_ROW_BYTES {
            return Err(too_long().on_line(self.line));
        }
        let (origin, bytes) =
            (Arc::clone(&self.origin), std::mem::replace(&mut self.pending, rest));
        let file_bytes =
            self.meter.bytes() - std::mem::replace(&mut self.file_bytes, self.meter.bytes());
        Ok(Some(Block { origin, file_bytes, bytes, first_line, rows }))
    }

    fn fill(&mut self) -> Result<(), Problem> {
        self.pending.reserve(if self.format.is_some() { BLOCK_BYTES + 1 } else { 1 << 16 });
        let read = (&mut self.reader).take(BLOCK_BYTES as u64).read_to_end(&mut self.pending);
        let read = read.map_err(unpack::unreadable)?;
        self.text_bytes += read as u64;
        if self.text_bytes > self.origin.limit_bytes {
            let cause = format!(
                "it unpacks to more than its limit of {} MiB",
                self.origin.limit_bytes >> 20
            );
            return Err(Problem::new(cause, "remove rows or columns"));
        }
        self.ended = read < BLOCK_BYTES;
        if self.ended {
            self.pending.push(b'\n');
        }
        self.check_text()
    }

    /// Refuses bytes that are not text in the file's encoding, so that no row is stored garbled.
    fn check_text(&self) -> Result<(), Problem> {
        if self.format.is_none() && self.pending.iter().take(4).any(|byte| *byte == 0) {
            let remedy = "save the file as UTF-8, or if it is UTF-16 with no byte-order mark, \
                set `encoding = \"utf-16le\"` or `\"utf-16be\"` under [[files]] in book.toml";
            return Err(Problem::new("the text holds NUL characters", remedy).on_line(1));
        }
        let (place, cause) = if self.saved == Saved::Transcoded {
            let place = memchr::memmem::find(&self.pending, "\u{fffd}".as_bytes());
            (place, "the text is damaged, or is not in the encoding that it is read with")
        } else {
            // An error of no length is a character that the next block completes.
            let error = str::from_utf8(&self.pending).err();
            let error = error.filter(|error| error.error_len().is_some());
            (error.map(|error| error.valid_up_to()), "the text is not UTF-8")
        };
        let Some(place) = place else { return Ok(()) };
        let before = &self.pending[..place];
        let count = |line_end| memchr::memchr_iter(line_end, before).count() as u64;
        let line = self.line + count(b'\n').max(count(b'\r'));
        Err(Problem::new(cause, text::SET_ENCODING).on_line(line))
    }

    /// Tells the format from the content, and reads past any header. `None` for an empty file.
    fn recognise(&mut self, report: &mut Report) -> Result<Option<Format>, Problem> {
        if self.pending.starts_with("\u{feff}".as_bytes()) {
            self.pending.drain(..3);
        }
        let is_json = !matches!(self.saved, Saved::Workbook(_)) && json_rows::starts(&self.pending);
        match self.origin.schema {
            _ if self.ended && self.pending.trim_ascii_start().is_empty() => {
                report.warn(format!("{}: the file is empty", self.origin.file));
                Ok(None)
            }
            Some(schema) if is_json && !schema.is_foreign => {
                self.origin.targets(schema)?;
                Ok(Some(Format::Json(Splitter::default())))
            }
            _ if is_json => {
                Err(Problem::new("it is JSON, and this kind of file cannot be", "save it as CSV"))
            }
            _ => {
                let (header, length) =
                    Header::find(&self.origin, &self.pending, self.saved, report)?;
                self.line += header.lines(&self.pending[..length]);
                self.pending.drain(..length);
                Ok(Some(Format::Csv(Arc::new(header))))
            }
        }
    }
}

pub fn too_long() -> Problem {
    Problem::new("the row is longer than 1 MiB", "look for a quote or bracket that is never closed")
}

impl Block {
    pub fn form(&self) -> Form {
        match &self.rows {
            Rows::Csv(header) => header.form(),
            Rows::Json(_) => Form::Typed,
        }
    }

    /// Visits each row of a file that has a schema.
    pub fn each_row(
        &self,
        notation: &Notation<'_>,
        report: &mut Report,
        mut visit: impl FnMut(&mut Checker<'_, '_>),
    ) {
        let Some(schema) = self.origin.schema else { return };
        self.each_unchecked_row(notation, report, |row, report| {
            visit(&mut Checker::new(row, schema, &self.origin.file, report));
        });
    }

    /// As `each_row`, for a visitor that decides itself whether a row's faults count.
    pub fn each_unchecked_row(
        &self,
        notation: &Notation<'_>,
        report: &mut Report,
        mut visit: impl FnMut(&Row<'_>, &mut Report),
    ) {
        let Some(schema) = self.origin.schema else { return };
        let check = |row: &Row<'_>, report: &mut Report| {
            visit(row, report);
            notation.end_row(row.line, |text| row.field_with(text, schema));
        };
        match &self.rows {
            Rows::Csv(header) => csv_rows::each_row(self, header, schema, notation, report, check),
            Rows::Json(objects) => {
                json_rows::each_row(self, objects, schema, notation, report, check)
            }
        }
    }
}
