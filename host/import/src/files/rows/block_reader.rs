//! Streams a file as blocks of whole rows, which any thread can then read.

use std::io::Read;
use std::sync::Arc;

use chargebook_base::error::Problem;

use super::block::{Block, BlockRows};
use super::json_split::{self, Splitter};
use super::origin::{Origin, Saved};
use super::row::{MAX_ROW_BYTES, too_long};
use crate::files::bytes::meter::{Bytes, FileMeter};
use crate::files::bytes::text;
use crate::files::bytes::unpack::{self, Content};
use crate::files::report::Report;
use crate::files::rows::csv::header::Header;
use crate::files::rows::csv::reader::whole_rows;
use crate::files::rows::xlsx::workbook;

const BLOCK_BYTES: usize = 2 << 20;

enum FileFormat {
    Csv(Arc<Header>),
    Json(Splitter),
}

pub struct BlockReader<'a> {
    origin: Arc<Origin>,
    /// The file's own bytes until the first block is read, and its text from then on.
    reader: Bytes<'a>,
    saved: Saved,
    meter: FileMeter,
    /// How much has been read: of the file's own bytes, and of its text.
    file_bytes: u64,
    text_bytes: u64,
    format: Option<FileFormat>,
    /// The text that is read and not yet handed out, and the line on which it starts.
    pending: Vec<u8>,
    line: u64,
    has_ended: bool,
}

impl<'a> BlockReader<'a> {
    pub fn new(origin: Origin, reader: Bytes<'a>) -> Self {
        let meter = FileMeter::default();
        Self {
            origin: Arc::new(origin),
            reader: Box::new(meter.clone().watching(reader)),
            saved: Saved::default(),
            meter,
            file_bytes: 0,
            text_bytes: 0,
            format: None,
            pending: Vec::new(),
            line: 1,
            has_ended: false,
        }
    }

    /// The meter, which goes on to hash all that is read.
    pub fn meter(&self) -> FileMeter {
        self.meter.clone()
    }

    /// `None` at the end, or once a problem makes the rest unreadable.
    pub fn next(&mut self, report: &mut Report) -> Option<Block> {
        self.read(report).unwrap_or_else(|problem| {
            report.refuse(problem.in_file(&self.origin.file));
            self.has_ended = true;
            self.pending = Vec::new();
            None
        })
    }

    fn read(&mut self, report: &mut Report) -> Result<Option<Block>, Problem> {
        if self.has_ended {
            return Ok(None);
        }
        if self.format.is_none() {
            self.open()?;
        }
        self.fill()?;
        if self.format.is_none() {
            self.format = self.recognise(report)?;
        }
        let first_line = self.line;
        let (length, rows) = match &mut self.format {
            None => return Ok(None),
            Some(FileFormat::Csv(header)) => {
                let length = if self.has_ended {
                    self.pending.len()
                } else {
                    whole_rows(&self.pending, header.delimiter)
                };
                self.line += header.lines(&self.pending[..length]);
                (length, BlockRows::Csv(Arc::clone(header)))
            }
            Some(FileFormat::Json(splitter)) => {
                let (length, objects) =
                    splitter.split(&self.pending, &mut self.line, self.has_ended)?;
                (length, BlockRows::Json(objects))
            }
        };
        let rest = self.pending.split_off(length);
        if rest.len() > MAX_ROW_BYTES {
            return Err(too_long().on_line(self.line));
        }
        let origin = Arc::clone(&self.origin);
        let bytes = std::mem::replace(&mut self.pending, rest);
        let file_bytes = self.meter.bytes() - self.file_bytes;
        self.file_bytes += file_bytes;
        Ok(Some(Block { origin, file_bytes, bytes, first_line, rows }))
    }

    /// Puts the file's text in the place of its bytes.
    fn open(&mut self) -> Result<(), Problem> {
        let file = std::mem::replace(&mut self.reader, Box::new(std::io::empty()));
        (self.reader, self.saved) =
            match unpack::open(file, &self.meter, self.origin.dialect.encoding)? {
                Content::Utf8(text) => (text, Saved::Text),
                Content::Transcoded(text) => (text, Saved::Transcoded),
                Content::Zip(bytes) => workbook::open(bytes, &self.meter, &self.origin)?,
            };
        Ok(())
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
        self.has_ended = read < BLOCK_BYTES;
        if self.has_ended {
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
    fn recognise(&mut self, report: &mut Report) -> Result<Option<FileFormat>, Problem> {
        if self.pending.starts_with("\u{feff}".as_bytes()) {
            self.pending.drain(..3);
        }
        let is_json = !self.saved.is_workbook() && json_split::is_json(&self.pending);
        match self.origin.schema {
            _ if self.has_ended && self.pending.trim_ascii_start().is_empty() => {
                report.warn(format!("{}: the file is empty", self.origin.file));
                Ok(None)
            }
            Some(schema) if is_json && !schema.is_foreign => {
                self.origin.targets(schema)?;
                Ok(Some(FileFormat::Json(Splitter::default())))
            }
            _ if is_json => {
                Err(Problem::new("it is JSON, and this kind of file cannot be", "save it as CSV"))
            }
            _ => {
                let (header, length) =
                    Header::find(&self.origin, &self.pending, self.saved, report)?;
                self.line += header.lines(&self.pending[..length]);
                self.pending.drain(..length);
                Ok(Some(FileFormat::Csv(Arc::new(header))))
            }
        }
    }
}
