//! Streams a file as blocks of whole rows, which any thread can then read.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use chargebook_engine::blob::Hash;

use super::Report;
use super::columns::Schema;
use super::csv_rows::{self, Header};
use super::json_rows::{self, Splitter};
use super::row::Row;
use crate::error::Problem;

const BLOCK_BYTES: usize = 4 << 20;
pub const MAX_ROW_BYTES: usize = 1 << 20;

enum Format {
    Csv(Arc<Header>),
    Json(Splitter),
}

pub struct Blocks<'a> {
    file: &'a str,
    schema: Option<&'static Schema>,
    reader: Box<dyn Read + Send + 'a>,
    hasher: blake3::Hasher,
    format: Option<Format>,
    /// Read and not yet handed out, and the line on which that starts.
    pending: Vec<u8>,
    line: u64,
    ended: bool,
}

pub struct Block {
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
    /// With no `schema` it is a CSV table, with columns of its own.
    pub fn new(
        file: &'a str,
        schema: Option<&'static Schema>,
        reader: Box<dyn Read + Send + 'a>,
    ) -> Self {
        Self {
            file,
            schema,
            reader,
            hasher: blake3::Hasher::new(),
            format: None,
            pending: Vec::new(),
            line: 1,
            ended: false,
        }
    }

    /// The hash of all that has been read.
    pub fn content(&self) -> Hash {
        self.hasher.finalize().into()
    }

    /// `None` at the end, or once a problem makes the rest unreadable.
    pub fn next(&mut self, report: &mut Report) -> Option<Block> {
        self.read(report).unwrap_or_else(|problem| {
            report.refuse(problem.in_file(self.file));
            (self.ended, self.pending) = (true, Vec::new());
            None
        })
    }

    fn read(&mut self, report: &mut Report) -> Result<Option<Block>, Problem> {
        if self.ended {
            return Ok(None);
        }
        let before = self.pending.len();
        self.pending.reserve(if self.format.is_some() { BLOCK_BYTES + 1 } else { 1 << 16 });
        let read = (&mut self.reader).take(BLOCK_BYTES as u64).read_to_end(&mut self.pending);
        let read = read.map_err(|error| {
            Problem::new(format!("cannot read it: {error}"), "check the file and its permissions")
        })?;
        self.hasher.update(&self.pending[before..]);
        self.ended = read < BLOCK_BYTES;
        if self.ended {
            self.pending.push(b'\n');
        }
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
        Ok(Some(Block { bytes: std::mem::replace(&mut self.pending, rest), first_line, rows }))
    }

    /// Tells the format from the content, and reads past any header. `None` for an empty file.
    fn recognise(&mut self, report: &mut Report) -> Result<Option<Format>, Problem> {
        let foreign = match self.pending.as_slice() {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, _, 0, ..] => Some("UTF-16 text"),
            [0x1f, 0x8b, ..] => Some("compressed with gzip"),
            [b'P', b'K', 3, 4, ..] => Some("a workbook or a zip file"),
            _ => None,
        };
        if let Some(kind) = foreign {
            return Err(Problem::new(
                format!("it is {kind}"),
                "save it as plain CSV or JSON in UTF-8",
            ));
        }
        if self.pending.starts_with("\u{feff}".as_bytes()) {
            self.pending.drain(..3);
        }
        match self.pending.trim_ascii_start().first() {
            None if self.ended => {
                report.warn(format!("{}: the file is empty", self.file));
                Ok(None)
            }
            Some(b'{' | b'[') if self.schema.is_some() => {
                Ok(Some(Format::Json(Splitter::default())))
            }
            _ => {
                let (header, length) = Header::find(self.file, self.schema, &self.pending, report)?;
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
    pub fn each_row(
        &self,
        file: &str,
        schema: &Schema,
        report: &mut Report,
        visit: impl FnMut(&Row<'_>, &mut Report),
    ) {
        match &self.rows {
            Rows::Csv(header) => csv_rows::each_row(self, header, file, report, visit),
            Rows::Json(objects) => {
                json_rows::each_row(&self.bytes, objects, schema, file, report, visit)
            }
        }
    }
}
