//! The commands that send a file to the service, or fetch one from it.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;

use chargebook_engine::bundle::Bundle;
use chargebook_engine::calendar::Period;
use serde_json::{Value, json};
use zip::ZipArchive;

use super::client::{Client, Payload, with_query};
use super::refuse;
use crate::app::{Ingested, Sending};
use crate::cli::args::{Amend, Command, Import};
use crate::cli::collecting::Collect;
use crate::cli::exporting::{Export, Target, fill_folder};
use crate::cli::facts::Ingest;
use crate::cli::{Ending, auditing};
use crate::error::{Error, Result};
use crate::export::StatementForm;
use crate::import::usage::UsageFile;

impl Client<'_> {
    /// Each file is a load of its own.
    fn ingest(&self, ingest: &Ingest) -> Result<()> {
        let mut all = Ingested::default();
        for file in ingest.usage_files(self.session)? {
            let is_file = Sending::of(&file) == Sending::File;
            let UsageFile { name: source, path } = file;
            let query = json!({
                "source": source, "amend": ingest.amend.amend, "restore": ingest.restore,
                "reason": ingest.amend.reason, "file": is_file.to_string(),
            });
            match self.with_file(path.as_deref().unwrap_or(Path::new("-")), |path| {
                self.fetch(&with_query("POST /usage", &query), Payload::File(path))
            }) {
                Ok(more) => all.append(more),
                Err(error) if all.loaded.is_empty() => return Err(error),
                Err(error) => {
                    return self.session.print(&all).and(Err(Error {
                        outcome: Some(format!("Nothing of {source} was stored.")),
                        ..error
                    }));
                }
            }
        }
        self.session.print(&all)
    }

    fn save(&self, target: &Target, path: &str, query: &Value, is_binary: bool) -> Result<()> {
        let file = self.download(&with_query(
            &format!("GET /periods/{}/{path}", target.month.period),
            query,
        ))?;
        target.send(self.session, is_binary, &|out: &mut dyn Write| {
            io::copy(&mut &file, out).map(drop)
        })
    }

    /// It writes nothing unless every member has the name of a file, with no folder.
    fn unpack(&self, sent: File, folder: &Path) -> Result<()> {
        let unsound = || {
            let cause = "the answer is not a zip file of statements";
            Error::new(cause, "check that --server is the service's URL")
        };
        let mut zip = ZipArchive::new(BufReader::new(sent)).map_err(|_| unsound())?;
        let is_plain = |name: &String| {
            !name.starts_with('.')
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        let members = 0..zip.len();
        let name = |index| String::from_utf8(zip.by_index(index).ok()?.name_raw().to_vec()).ok();
        let names: Option<Vec<String>> = members.map(name).collect();
        let names = names.filter(|names| names.iter().all(is_plain)).ok_or_else(unsound)?;
        let zip = RefCell::new(zip);
        fill_folder(self.session, folder, |save| {
            for (index, name) in names.iter().enumerate() {
                save(name, &|out| io::copy(&mut zip.borrow_mut().by_index(index)?, out).map(drop))?;
            }
            Ok(names.len())
        })
    }

    fn export(&self, export: Export) -> Result<()> {
        match export {
            Export::Focus { target, only } => self.save(
                &target,
                "exports/focus",
                &json!({ "cost_center": only.cost_center }),
                false,
            ),
            Export::Journal { target, form } => {
                let query = json!({ "as": target.journal_form(form) });
                self.save(&target, "exports/journal", &query, false)
            }
            Export::Statements { target, only, form } => {
                if let Some(folder) = target.folder() {
                    let line = format!("GET /periods/{}/exports/statements", target.month.period);
                    let query =
                        json!({ "cost_center": only.cost_center, "as": form, "folder": true });
                    return self.unpack(self.download(&with_query(&line, &query))?, folder);
                }
                let form = target.statement_form(form);
                let query = json!({ "cost_center": only.cost_center, "as": form });
                self.save(&target, "exports/statements", &query, form == StatementForm::Xlsx)
            }
        }
    }

    /// The key is read from the bundle, since the service's may have been rotated meanwhile.
    fn bundle(&self, period: Period, path: &Path) -> Result<()> {
        auditing::bundle(self.session, period, path, |mut file| {
            let mut sent = self.download(&format!("GET /periods/{period}/bundle"))?;
            io::copy(&mut sent, &mut file).map_err(Error::io("write", path))?;
            let bundle = Bundle::open(BufReader::new(sent))
                .map_err(|error| Error::from(error).blaming_bundle(&path.display().to_string()))?;
            Ok(bundle.history.latest_key())
        })
    }

    pub(super) fn transfer(&self, command: Command) -> Result<Ending> {
        let upload = |path: &Path, line, query| {
            self.with_file(path, |path| self.show(&with_query(line, &query), Payload::File(path)))
        };
        match command {
            Command::Ingest(ingest) => self.ingest(&ingest),
            Command::Import(Import::Sacct(sacct)) => {
                let Amend { amend, reason } = sacct.storing.amend;
                let query = json!({ "amend": amend, "reason": reason });
                return upload(&sacct.file, "POST /imports/sacct", query);
            }
            Command::Import(Import::Focus(focus)) => {
                let remedy =
                    "import the parts one by one, the first as usual and the others with --append";
                refuse("more than one file", focus.files.len() > 1, remedy)?;
                let filter: String =
                    focus.filters.iter().map(|it| format!("{}\n", it.typed)).collect();
                let query = json!({
                    "pool": focus.pool, "filter": filter, "cost": focus.cost.name(),
                    "source": focus.source, "dry_run": focus.dry_run,
                    "append": focus.append, "replace": focus.replace,
                });
                return upload(&focus.files[0], "POST /imports/focus", query);
            }
            Command::Collect(Collect::Prometheus(it)) => {
                let is_local = it.url.is_some() || it.token_file.is_some() || it.cluster.is_some();
                let remedy = "leave it out: the service's operator sets where to collect";
                refuse("--url, --token-file or --cluster", is_local, remedy)?;
                let Amend { amend, reason } = it.storing.amend;
                let body =
                    json!({ "from": it.from, "until": it.until, "amend": amend, "reason": reason });
                return self.show_job("POST /collections", Payload::Json(&body));
            }
            Command::Export(export) => self.export(export),
            Command::Bundle { month, output } => self.bundle(month.period, &output),
            _ => refuse("this command", true, "run it without --server"),
        }
        .map(|()| Ending::Done)
    }
}
