//! The commands that send a file to the service, or fetch one from it.

use std::io::{self, BufReader, Write};
use std::path::Path;

use chargebook_engine::bundle::Bundle;
use chargebook_engine::calendar::Period;
use serde_json::{Value, json};

use super::client::{Client, Payload, with_query};
use super::refuse;
use crate::app::Ingested;
use crate::cli::args::{Command, Import};
use crate::cli::collecting::Collect;
use crate::cli::exporting::{Export, Target};
use crate::cli::facts::Ingest;
use crate::cli::reporting::Report;
use crate::cli::{Ending, auditing};
use crate::error::{Error, Result};
use crate::export::StatementForm;
use crate::import::usage::UsageFile;

impl Client<'_> {
    /// Each file is a load of its own.
    fn ingest(&self, ingest: &Ingest) -> Result<()> {
        let mut all = Ingested::default();
        for UsageFile { name: source, path } in ingest.usage_files(self.session)? {
            let query = json!({ "source": source, "amend": ingest.amend.amend, "restore": ingest.restore, "reason": ingest.amend.reason });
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
                refuse("-o FOLDER", target.folder().is_some(), "name a .xlsx or a .html file")?;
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
            Ok(bundle.history.keys.last().map(|(_, key)| key.to_string()).unwrap_or_default())
        })
    }

    pub(super) fn transfer(&self, command: Command) -> Result<Ending> {
        let upload = |path: &Path, line, query| {
            self.with_file(path, |path| self.show(&with_query(line, &query), Payload::File(path)))
        };
        match command {
            Command::Ingest(ingest) => self.ingest(&ingest),
            Command::Import(Import::Sacct(sacct)) => {
                let amend = sacct.storing.amend;
                return upload(&sacct.file, "POST /imports/sacct", json!({ "amend": amend.amend, "reason": amend.reason }));
            }
            Command::Import(Import::Focus(focus)) => {
                refuse("more than one file", focus.files.len() > 1, "import each with its own --source")?;
                let filter = focus.filters.iter().map(|filter| format!("{}\n", filter.typed)).collect::<String>();
                let query = json!({ "pool": focus.pool, "filter": filter, "cost": focus.cost.name(), "source": focus.source, "dry_run": focus.dry_run });
                return upload(&focus.files[0], "POST /imports/focus", query);
            }
            Command::Collect(Collect::Prometheus(it)) => {
                let is_local = it.url.is_some() || it.token_file.is_some() || it.cluster.is_some();
                refuse("--url, --token-file or --cluster", is_local, "leave it out: the service's operator sets where to collect")?;
                let body = json!({ "from": it.from, "until": it.until, "amend": it.storing.amend.amend, "reason": it.storing.amend.reason });
                return self.show_job("POST /collections", Payload::Json(&body));
            }
            Command::Export(export) => self.export(export),
            Command::Bundle { month, output } => self.bundle(month.period, &output),
            Command::Report(Report::Efficiency { month, by, only, view }) => {
                let query = json!({ "by": by.grouping(), "cost_center": only.cost_center, "corrected": view.corrected });
                return self.show(&with_query(&format!("GET /periods/{}/efficiency", month.period), &query), Payload::None);
            }
            _ => refuse("this command", true, "run it without --server"),
        }
        .map(|()| Ending::Done)
    }
}
