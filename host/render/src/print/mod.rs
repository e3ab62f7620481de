//! Each result as text for people, as JSON and as CSV: for standard output and for the API alike.

mod advice;
mod authoring;
mod book_change;
mod cluster_check;
mod comparison;
mod controls;
mod efficiency;
mod estimates;
mod evidence;
mod explanation;
mod facts;
mod forecast;
mod grid;
mod imports;
mod invoices;
mod key_ring;
mod ledger;
mod market;
mod outlook;
mod page;
mod policy;
mod posting;
mod printable;
mod query;
mod quotas;
mod ranges;
mod rate_plan;
mod replay;
mod retention;
mod sample;
mod service;
mod statement;
mod stream;
mod tenants;
mod text;
mod year;

use std::io::{self, Write};

use chargebook_base::error::{Error, Result};

pub use self::authoring::{Trial, Used, Written};
pub use self::evidence::Bundled;
pub use self::grid::Grid;
pub use self::page::Page;
pub use self::printable::{Format, Printable};
pub use self::retention::BucketMove;
pub use self::service::json_name;
pub use self::statement::Summary;
pub use self::stream::EvaluationStream;
pub use self::tenants::TenantMove;
pub use self::text::{plain, shell_word};

pub fn write(format: Format, result: &impl Printable, out: &mut impl Write) -> io::Result<()> {
    match format {
        Format::Table => {
            let mut page = Page::default();
            result.page(&mut page);
            page.write(out)
        }
        Format::Json => result.write_json(out).and_then(|()| writeln!(out)),
        Format::Csv => result.grid().write_csv(out, grid::CsvHeader::Written),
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

/// A reader that stops early, as `head` does, is no failure.
pub fn delivered(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io("write to", "standard output".as_ref())(error))
        }
        _ => Ok(()),
    }
}
