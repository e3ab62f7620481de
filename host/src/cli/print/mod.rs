//! Standard output: each result as text for people, as JSON and as CSV.

mod authoring;
mod evidence;
mod explanation;
mod facts;
mod ledger;
mod page;
mod policy;
mod statement;
mod stream;

use std::io::{self, Write};

use serde::Serialize;

pub use self::authoring::Written;
pub use self::evidence::{Bundled, PublicKeys, Signed};
pub use self::page::{Grid, Page};
pub use self::statement::{Lines, Summary};
pub use self::stream::EvaluationStream;
use super::args::Format;
use crate::error::{Error, Result};

pub trait Printable: Serialize {
    fn page(&self, page: &mut Page);

    /// Its one most useful table, for a spreadsheet.
    fn grid(&self) -> Grid;
}

pub fn print(format: Format, result: &impl Printable) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    let written = match format {
        Format::Table => {
            let mut page = Page::default();
            result.page(&mut page);
            out.write_all(page.text().as_bytes())
        }
        Format::Json => serde_json::to_writer_pretty(&mut out, result)
            .map_err(io::Error::from)
            .and_then(|()| writeln!(out)),
        Format::Csv => result.grid().write_csv(&mut out, true),
    };
    delivered(written.and_then(|()| out.flush()))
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
