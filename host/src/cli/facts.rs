//! `ingest` and `void`.

use std::path::{Path, PathBuf};

use chargebook_engine::rules::name_fault;
use clap::Args;

use super::args::{Amend, reason};
use super::session::{Missing, Session};
use crate::app::Manner;
use crate::book::{Book, InputFile};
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
    #[arg(value_name = "ID", required_unless_present = "source", conflicts_with = "source")]
    pub ids: Vec<String>,
    /// All usage from this file or source
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    /// Why, for the log
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    pub reason: String,
}

pub fn ingest(session: &Session<'_>, ingest: &Ingest) -> Result<()> {
    let (book, stdin) = (Book::open(&session.options.book)?, Path::new("-"));
    let source = ingest.source.as_deref().unwrap_or("stdin");
    if ingest.source.is_some() && !ingest.files.iter().any(|file| file == stdin) {
        return Err(Error::new(
            "--source names standard input, and a file goes by its path",
            "remove --source, or pipe the file in and give -",
        ));
    }
    if let Some(cause) =
        name_fault(source).or(source.starts_with('(').then_some("starts with a bracket"))
    {
        return Err(Error::new(format!("the source's name {cause}"), "choose another"));
    }
    let mut files: Vec<UsageFile> = Vec::new();
    for path in &ingest.files {
        let InputFile { name, path: found } =
            InputFile::new(book.folder(), &session.input_path(path));
        files.push(if path == stdin {
            UsageFile { name: source.to_owned(), path: None }
        } else {
            UsageFile { name, path: Some(found) }
        });
    }
    files.sort_by(|a, b| a.name.cmp(&b.name));
    files.dedup_by(|a, b| a.name == b.name && a.path.is_some() == b.path.is_some());
    let manner = Manner { restore: ingest.restore, ..ingest.amend.manner() };
    session.print(
        &session
            .app(Missing::Create, |app| app.ingest(files, &Settings::of_book(&book), manner))?,
    )
}

pub fn void(session: &Session<'_>, void: &Void) -> Result<()> {
    session.print(&session.app(Missing::Refuse, |app| match &void.source {
        Some(name) => {
            let as_path =
                InputFile::new(&session.options.book, &session.input_path(Path::new(name))).name;
            app.void_source(&[name.clone(), as_path], &void.reason)
        }
        None => app.void_records(&void.ids, &void.reason),
    })?)
}
