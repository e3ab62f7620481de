//! `ingest` and `void`.

use std::path::{Path, PathBuf};

use chargebook_app::context::{ConflictOptions, LocalBook};
use chargebook_app::facts::ingest::{Ingest, Ingested, Sending, ingest_files, source_name};
use chargebook_app::facts::labels::personal_names;
use chargebook_app::facts::void::Void;
use chargebook_app::reason::Reason;
use chargebook_base::error::{Error, Kind, Result};
use chargebook_format::calendar::Period;
use chargebook_import::files::usage::UsageFile;
use clap::Args;

use super::args::{Amend, period};
use super::session::{Ending, IfMissing, Needs, Session};
use crate::client::Client;

#[derive(Args)]
pub struct IngestArgs {
    /// Usage files; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The source to file standard input under [default: stdin]
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    #[command(flatten)]
    amend: Amend,
    /// Take in records that were voided by id
    #[arg(long, requires = "reason")]
    restore: bool,
}

#[derive(Args)]
pub struct VoidArgs {
    /// The ids of usage records
    #[arg(value_name = "ID", required_unless_present_any = ["source", "vanished"], conflicts_with_all = ["source", "vanished"])]
    ids: Vec<String>,
    /// All that this file, collector or import has sent
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// The facts that this period's `vanished` blockers name
    #[arg(long, value_name = "PERIOD", value_parser = period, conflicts_with = "source")]
    vanished: Option<Period>,
    /// Why, for the log
    #[arg(long, value_name = "TEXT")]
    reason: Reason,
}

impl IngestArgs {
    /// Each file once, in the order of their sources.
    fn usage_files(&self, session: &Session<'_>) -> Result<Vec<UsageFile>> {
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

pub fn ingest(session: &Session<'_>, args: &IngestArgs) -> Result<Ending> {
    if let Some(client) = session.client()? {
        return upload(session, client, args);
    }
    let book = session.open_book()?;
    let files =
        args.usage_files(session)?.into_iter().map(|file| (Sending::of(&file), file)).collect();
    let conflicts = ConflictOptions { restore: args.restore, ..args.amend.conflicts() };
    session.print(&session.with_book(LocalBook::new(&book), IfMissing::Create, |app| {
        ingest_files(&app.whole_tenant()?, files, conflicts)
    })?)
}

/// The labels that the book here keeps out of the store, if there is a book.
pub fn personal_labels(session: &Session<'_>) -> Option<String> {
    personal_names(&session.open_book().ok()?)
}

/// Each file is a load of its own.
fn upload(session: &Session<'_>, client: &Client<'_>, args: &IngestArgs) -> Result<Ending> {
    let mut all = Ingested::default();
    let personal = personal_labels(session);
    for file in args.usage_files(session)? {
        let request = Ingest {
            source: Some(file.name.clone()),
            amend: args.amend.amend,
            restore: args.restore,
            file: Some(Sending::of(&file) == Sending::File),
            reason: args.amend.reason.clone(),
            personal: personal.clone(),
            ..Default::default()
        };
        let path = file.path.as_deref().unwrap_or(Path::new("-"));
        match session.with_rereadable(path, |path| client.upload(&request, path)) {
            Ok(more) => all.append(more),
            Err(error) if all.loaded.is_empty() => return Err(error),
            Err(error) => {
                session.print(&all)?;
                return Err(error.with_outcome(format!("Nothing of {} was stored.", file.name)));
            }
        }
    }
    session.print(&all)
}

/// A source is looked for by the name as it was typed, and then as a file's path.
pub fn void(session: &Session<'_>, args: VoidArgs) -> Result<Ending> {
    let source_as_path = args.source.as_ref().map(|name| session.input_file(Path::new(name)).name);
    let mut request = Void {
        ids: args.ids,
        source: args.source,
        vanished: args.vanished,
        reason: args.reason,
        source_as_path,
    };
    let Some(client) = session.client()? else {
        return session.print(&session.perform(request, Needs::Store)?);
    };
    match session.show_remote(client, &request) {
        Err(error) if error.kind == Kind::Invalid && request.source_as_path != request.source => {
            request.source = request.source_as_path.take();
            session.show_remote(client, &request).or(Err(error))
        }
        outcome => outcome,
    }
}
