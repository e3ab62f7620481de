//! The commands that send a file to the service, or fetch one from it.

use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::client::{Client, Payload, with_query};
use super::refuse;
use crate::app::Ingested;
use crate::book::InputFile;
use crate::cli::Ending;
use crate::cli::args::{Command, Import, Month};
use crate::cli::collecting::Collect;
use crate::cli::exporting::{Export, JournalForm, StatementForm, Target};
use crate::cli::facts::Ingest;
use crate::cli::reporting::Report;
use crate::error::{Error, Result};

impl Client<'_> {
    /// Each file is a load of its own.
    fn ingest(&self, ingest: &Ingest) -> Result<()> {
        let mut all = Ingested::default();
        for path in &ingest.files {
            let own =
                InputFile::new(&self.session.options.book, &self.session.input_path(path)).name;
            let source = ingest.source.clone().unwrap_or(if path == Path::new("-") {
                "stdin".to_owned()
            } else {
                own
            });
            let query = json!({ "source": source, "amend": ingest.amend.amend, "restore": ingest.restore, "reason": ingest.amend.reason });
            match self.with_file(path, |path| {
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
                let is_hledger = form.map_or(target.ends_in(&["journal", "hledger"]), |form| {
                    form == JournalForm::Hledger
                });
                self.save(
                    &target,
                    "exports/journal",
                    &json!({ "as": is_hledger.then_some("hledger") }),
                    false,
                )
            }
            Export::Statements { target, only, form } => {
                refuse("-o FOLDER", target.folder().is_some(), "name a .xlsx or a .html file")?;
                let is_html = form
                    .map_or(target.ends_in(&["html", "htm"]), |form| form == StatementForm::Html);
                self.save(
                    &target,
                    "exports/statements",
                    &json!({ "cost_center": only.cost_center, "as": is_html.then_some("html") }),
                    !is_html,
                )
            }
        }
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
            Command::Bundle { month: Month { period }, output } => {
                self.save(&Target { month: Month { period }, output: Some(output) }, "bundle", &json!({}), true)
            }
            Command::Report(Report::Efficiency { month, by, only, view }) => {
                let query = json!({ "by": by.grouping(), "cost_center": only.cost_center, "corrected": view.corrected });
                return self.show(&with_query(&format!("GET /periods/{}/efficiency", month.period), &query), Payload::None);
            }
            _ => refuse("this command", true, "run it without --server"),
        }
        .map(|()| Ending::Done)
    }
}
