//! `compare`.

use std::path::PathBuf;

use super::Ending;
use super::args::Month;
use super::session::{Missing, Session};
use crate::app::{Load, Manner};
use crate::book::Book;
use crate::error::Result;
use crate::print::Printable;

#[derive(clap::Args)]
pub struct Compare {
    #[command(flatten)]
    pub month: Month,
    /// Another book.toml. The facts are still this book's
    #[arg(long, value_name = "FILE")]
    pub with: PathBuf,
}

pub fn compare(session: &Session<'_>, compare: &Compare) -> Result<Ending> {
    let book = Book::open(&session.options.book)?;
    let other = Book::open_file(&session.input_path(&compare.with), &book)?;
    let load = Load::Book(&book, Manner::default());
    let comparison =
        session.app(Missing::Create, |app| app.what_if(load, compare.month.period, &other))?;
    session.print(&comparison).map(|()| Ending::of(comparison.is_blocked()))
}
