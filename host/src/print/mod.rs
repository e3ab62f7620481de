//! Each result as text for people, as JSON and as CSV: for standard output and for the API alike.

mod authoring;
mod comparison;
mod efficiency;
mod evidence;
mod explanation;
mod facts;
mod imports;
mod ledger;
mod outlook;
mod page;
mod policy;
mod service;
mod statement;
mod stream;

use std::borrow::Cow;
use std::io::{self, Write};

use chargebook_engine::blob::Blob;
use serde::{Deserialize, Serialize};

pub use self::authoring::Written;
pub use self::evidence::{Bundled, PublicKeys, Signed};
pub use self::page::{Grid, Page};
pub use self::statement::{Lines, Summary};
pub use self::stream::EvaluationStream;
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
}

impl Format {
    pub const fn extension(self) -> &'static str {
        match self {
            Self::Table => "txt",
            Self::Json => "json",
            Self::Csv => "csv",
        }
    }

    pub const fn media_type(self) -> &'static str {
        match self {
            Self::Table => "text/plain; charset=utf-8",
            Self::Json => "application/json",
            Self::Csv => "text/csv; charset=utf-8",
        }
    }
}

pub trait Printable: Serialize {
    fn page(&self, page: &mut Page);

    /// Its one most useful table, for a spreadsheet.
    fn grid(&self) -> Grid;

    /// Whether it has blockers.
    fn is_blocked(&self) -> bool {
        false
    }
}

fn write(format: Format, result: &impl Printable, out: &mut impl Write) -> io::Result<()> {
    match format {
        Format::Table => {
            let mut page = Page::default();
            result.page(&mut page);
            out.write_all(page.text().as_bytes())
        }
        Format::Json => serde_json::to_writer_pretty(&mut *out, result)
            .map_err(io::Error::from)
            .and_then(|()| writeln!(out)),
        Format::Csv => result.grid().write_csv(out, true),
    }
}

pub fn print(format: Format, result: &impl Printable) -> Result<()> {
    let mut out = io::BufWriter::with_capacity(1 << 18, io::stdout().lock());
    delivered(write(format, result, &mut out).and_then(|()| out.flush()))
}

pub fn render(format: Format, result: &impl Printable) -> Result<String> {
    let mut bytes = Vec::new();
    write(format, result, &mut bytes).map_err(Error::corrupt)?;
    String::from_utf8(bytes).map_err(Error::corrupt)
}

/// A job's result, in whichever format it may be asked for.
#[derive(Serialize, Deserialize)]
pub struct Rendered {
    table: String,
    json: String,
    csv: String,
    pub is_blocked: bool,
}

impl Rendered {
    pub fn of(result: &impl Printable) -> Result<Self> {
        let [table, json, csv] =
            [Format::Table, Format::Json, Format::Csv].map(|format| render(format, result));
        Ok(Self { table: table?, json: json?, csv: csv?, is_blocked: result.is_blocked() })
    }

    pub fn into_text(self, format: Format) -> String {
        match format {
            Format::Table => self.table,
            Format::Json => self.json,
            Format::Csv => self.csv,
        }
    }

    /// Its hash, then its compressed bytes.
    pub fn pack(&self) -> Result<Vec<u8>> {
        let blob = Blob::pack(&serde_json::to_vec(self).map_err(Error::corrupt)?)?;
        Ok([&blob.hash.0[..], &blob.packed].concat())
    }

    pub fn unpack(bytes: &[u8]) -> Result<Self> {
        let (hash, packed) =
            bytes.split_first_chunk().ok_or_else(|| Error::corrupt("a job has no result"))?;
        let blob = Blob { hash: chargebook_engine::blob::Hash(*hash), packed: packed.to_vec() };
        serde_json::from_slice(&blob.unpack()?).map_err(Error::corrupt)
    }
}

/// The text with control characters, and those that reorder text, written as escapes.
pub fn plain(text: &str) -> Cow<'_, str> {
    let steers = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(steers) {
        return text.into();
    }
    text.chars()
        .map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// A reader that stops early, as `head` does, is no failure.
pub fn delivered(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io("write to", "standard output".as_ref())(error))
        }
        _ => Ok(()),
    }
}

/// A path or name as one word of a command that the reader may paste.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./:@+=,".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', "'\\''"))
    }
}
