//! `ingest` and `void`.

use std::path::{Path, PathBuf};

use chargebook_engine::calendar::Period;
use clap::Args;

use super::args::{Amend, period, reason};
use super::session::{Missing, Session};
use crate::app::{Manner, Sending, source_name};
use crate::book::Book;
use crate::error::{Error, Result};
use crate::import::Settings;
use crate::import::usage::UsageFile;

#[derive(Args)]
pub struct Ingest {
    /// Usage files; - is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The source to file standard input under [default: stdin]
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    #[command(flatten)]
    pub amend: Amend,
    /// Take in records that were voided by id
    #[arg(long, requires = "reason")]
    pub restore: bool,
}

#[derive(Args)]
pub struct Void {
    /// The ids of usage records
    #[arg(value_name = "ID", required_unless_present_any = ["source", "vanished"], conflicts_with_all = ["source", "vanished"])]
    pub ids: Vec<String>,
    /// All that this file, collector or import has sent
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    /// The facts that this period's `vanished` blockers name
    #[arg(long, value_name = "PERIOD", value_parser = period, conflicts_with = "source")]
    pub vanished: Option<Period>,
    /// Why, for the log
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    pub reason: String,
}

impl Ingest {
    /// Each once, in the order of their sources.
    pub fn usage_files(&self, session: &Session<'_>) -> Result<Vec<UsageFile>> {
        let stdin = Path::new("-");
        if self.source.is_some() && !self.files.iter().any(|file| file == stdin) {
            return Err(Error::new(
                "--source names standard input, and a file goes by its path",
                "remove --source, or pipe the file in and give -",
            ));
        }
        let source = source_name(self.source.as_deref().unwrap_or("stdin"))?;
        let file = |path: &PathBuf| match path == stdin {
            true => UsageFile { name: source.clone(), path: None },
            false => UsageFile::from(&session.input_file(path)),
        };
        let mut files: Vec<UsageFile> = self.files.iter().map(file).collect();
        files.sort_by(|a, b| a.name.cmp(&b.name));
        files.dedup_by(|a, b| a.name == b.name && a.path.is_some() == b.path.is_some());
        Ok(files)
    }
}

pub fn ingest(session: &Session<'_>, ingest: &Ingest) -> Result<()> {
    let (book, files) = (Book::open(&session.options.book)?, ingest.usage_files(session)?);
    let manner = Manner { restore: ingest.restore, ..ingest.amend.manner() };
    let files = files.into_iter().map(|file| (Sending::of(&file), file)).collect();
    let settings = Settings::of_book(&book);
    session.print(&session.app(Missing::Create, |app| app.ingest(files, &settings, manner))?)
}

pub fn void(session: &Session<'_>, void: &Void) -> Result<()> {
    session.show(|app| match (&void.source, void.vanished) {
        (Some(name), _) => {
            let as_path = session.input_file(Path::new(name)).name;
            app.void_source(&[name.clone(), as_path], &void.reason)
        }
        (None, Some(period)) => app.withdraw_vanished(period, &void.reason),
        (None, None) => app.void_records(&void.ids, &void.reason),
    })
}
