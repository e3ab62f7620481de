//! `push` and `rules`: a book goes to the service, and someone else puts its rules in force.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Period;
use chargebook_engine::report::LogRow;
use serde::Serialize;
use serde_json::json;

use super::client::{Client, Payload, with_query};
use crate::app::proposals::{Proposal, Proposed};
use crate::app::rules::RuleVersion;
use crate::app::{Ingested, Listener};
use crate::auth::Access;
use crate::book::document::Document;
use crate::book::{Book, FILE_NAME};
use crate::cli::Ending;
use crate::cli::args::{period, reason};
use crate::cli::near_miss::open_book;
use crate::error::{Error, Kind, Result};
use crate::files::read_at_most;
use crate::http::{SentFile, SentSheets, SheetKind};
use crate::print::{Grid, Page, Printable};

#[derive(clap::Args)]
pub struct Push {
    /// Why, for the approver and the log
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: Option<String>,
    /// Replace stored records whose ids come with other content
    #[arg(long, requires = "reason")]
    amend: bool,
}

#[derive(clap::Subcommand)]
pub enum RulesCommand {
    /// Propose the book's rules, and send no facts
    Propose {
        /// Why, for the approver and the log
        #[arg(long, value_name = "TEXT", value_parser = reason)]
        reason: String,
        /// Propose this file instead. An author who is limited to a cost center gives its steps
        #[arg(long, value_name = "FILE")]
        file: Option<std::path::PathBuf>,
    },
    /// List the proposals
    List,
    /// Print a proposal's diff, and its effect on each team's bill
    Show {
        id: u64,
        /// Compute the effect on this month
        #[arg(long, value_parser = period)]
        period: Option<Period>,
    },
    /// Put another person's proposal in force
    Approve {
        id: u64,
        /// The id of the effect that `rules show` printed
        #[arg(long, value_name = "ID")]
        effect: Hash,
        /// Why, for the log
        #[arg(long, value_name = "TEXT", value_parser = reason)]
        reason: Option<String>,
    },
    /// Turn a proposal down
    Reject {
        id: u64,
        /// Why, for the log
        #[arg(long, value_name = "TEXT", value_parser = reason)]
        reason: String,
    },
    /// List the versions that have been in force
    Versions,
    /// Print the book.toml that is in force, or that of an earlier version
    Get { version: Option<u64> },
}

#[derive(Default, Serialize)]
struct Pushed {
    #[serde(flatten)]
    rules: Option<Proposed>,
    #[serde(flatten)]
    facts: Ingested,
}

impl Printable for Pushed {
    fn page(&self, page: &mut Page) {
        self.facts.page(page);
        self.rules.iter().for_each(|rules| rules.page(page));
    }

    fn grid(&self) -> Grid {
        self.facts.grid()
    }
}

impl Client<'_> {
    /// Sends the modules that the file's steps name, and returns its text.
    pub(super) fn send_rules(&self, file: Option<&std::path::Path>) -> Result<String> {
        let path = file.map_or_else(
            || self.session.options.book.join(FILE_NAME),
            |file| self.session.input_path(file),
        );
        let document = Document::read(&path, &path.display().to_string())?;
        let steps = document.root.get("step").map_or(&[][..], |steps| steps.items());
        let names = steps
            .iter()
            .filter_map(|step| step.get("policy")?.text().ok())
            .filter(|name| name.ends_with(".wasm"));
        for name in names.collect::<std::collections::BTreeSet<_>>() {
            let line = with_query("PUT /modules", &json!({ "name": name }));
            self.fetch::<serde_json::Value>(
                &line,
                Payload::File(&path.with_file_name("").join(&name)),
            )?;
        }
        Ok(document.text)
    }

    pub(super) fn propose(&self, book: &str, reason: &str, upgrade: bool) -> Result<Proposed> {
        self.fetch(
            "POST /proposals",
            Payload::Json(&json!({ "book": book, "reason": reason, "upgrade": upgrade })),
        )
    }

    /// A run in the service uses what the service has, which someone here may have forgotten.
    pub(super) fn warn_if_unpushed(&self) {
        let books = Book::open(&self.session.options.book)
            .and_then(|book| Ok((book, self.fetch::<RuleVersion>("GET /rules", Payload::None)?)));
        if books.is_ok_and(|(own, active)| own.text() != active.book) {
            self.session.terminal.warn("the book here is not the one in force, which is what the service uses; `push` proposes it");
        }
    }

    fn send_facts(&self, book: &Book, push: &Push) -> Result<Ingested> {
        let (inputs, mut files) = (book.inputs()?, Vec::new());
        let lists = [
            (SheetKind::Costs, &inputs.costs),
            (SheetKind::Drivers, &inputs.drivers),
            (SheetKind::Capacity, &inputs.capacity),
        ];
        let lists = lists
            .into_iter()
            .flat_map(|(kind, files)| files.iter().map(move |file| (kind, None, file)));
        let tables =
            inputs.tables.iter().map(|(name, file)| (SheetKind::Table, Some(name.clone()), file));
        for (kind, table, file) in lists.chain(tables) {
            let bytes =
                read_at_most(&file.path, 64 << 20).map_err(Error::io("read", &file.path))?;
            files.push(SentFile {
                kind,
                name: file.name.clone(),
                table,
                text: None,
                base64: Some(BASE64_STANDARD.encode(bytes)),
            });
        }
        let sheets = SentSheets {
            source: None,
            files,
            reason: push.reason.as_ref().and_then(|reason| reason.parse().ok()),
        };
        let mut all: Ingested = self.fetch("PUT /sheets", Payload::Json(&json!(sheets)))?;
        for file in &inputs.usage {
            let query = json!({ "source": file.name, "routine": true, "amend": push.amend, "reason": push.reason });
            all.append(self.fetch(&with_query("POST /usage", &query), Payload::File(&file.path))?);
        }
        let names = Vec::from_iter(inputs.usage.iter().map(|file| &file.name));
        let listed = json!({ "names": names });
        all.append(self.fetch("PUT /usage/files", Payload::Json(&listed))?);
        inputs.unmatched.iter().for_each(|pattern| {
            self.session.terminal.warn(&format!("no file matches `{pattern}`"))
        });
        Ok(all)
    }

    /// Facts go first, so that a proposal's effect is computed on them.
    pub(super) fn push(&self, push: &Push) -> Result<()> {
        let (book, me, terminal) =
            (open_book(&self.session.options.book)?, self.me()?, self.session.terminal);
        let [sends_facts, proposes] =
            [Access::INGEST, Access::PROPOSE].map(|access| me.may(&self.tenant, access));
        let facts = match sends_facts || !proposes {
            true => self.send_facts(&book, push),
            false => Err(Kind::Forbidden.because("the token lacks the role ingest", "")),
        };
        // New facts may be valid only under the new rules, so those are proposed in any case.
        let reason = push.reason.as_deref().unwrap_or("pushed from the book");
        let rules =
            proposes.then(|| self.propose(&self.send_rules(None)?, reason, false)).transpose()?;
        if !proposes {
            terminal.warn("the rules were not sent: the token lacks the role author");
        }
        let facts = match facts {
            Err(error) if proposes && matches!(error.kind, Kind::Conflict | Kind::Forbidden) => {
                let again = if sends_facts { "; push again once it has" } else { "" };
                terminal.warn(&format!("the facts were not sent: {error}{again}"));
                Ingested::default()
            }
            Err(error) => {
                return self.session.print(&Pushed { rules, ..Pushed::default() }).and(Err(error));
            }
            Ok(facts) => facts,
        };
        self.session.print(&Pushed { rules, facts })
    }

    pub(super) fn rules(&self, command: RulesCommand) -> Result<Ending> {
        let session = self.session;
        match command {
            RulesCommand::Propose { reason, file } => {
                session.print(&self.propose(&self.send_rules(file.as_deref())?, &reason, false)?)
            }
            RulesCommand::List => session.print(&self.list::<Proposal>("/proposals")?),
            RulesCommand::Versions => session.print(&self.list::<LogRow>("/rules/versions")?),
            RulesCommand::Get { version } => {
                return self.show(
                    &version
                        .map_or("GET /rules".to_owned(), |id| format!("GET /rules/versions/{id}")),
                    Payload::None,
                );
            }
            RulesCommand::Show { id, period } => {
                // Facts may have come since it was proposed.
                if period.is_some() || self.me()?.admit(&self.tenant, Access::DRAFT).is_ok() {
                    return self.show_job(
                        &format!("POST /proposals/{id}/effect"),
                        Payload::Json(&json!({ "period": period })),
                    );
                }
                return self.show(&format!("GET /proposals/{id}"), Payload::None);
            }
            RulesCommand::Approve { id, effect, reason } => {
                return self.show(
                    &format!("POST /proposals/{id}/approve"),
                    Payload::Json(&json!({ "effect": effect, "reason": reason })),
                );
            }
            RulesCommand::Reject { id, reason } => {
                return self.show(
                    &format!("POST /proposals/{id}/reject"),
                    Payload::Json(&json!({ "reason": reason })),
                );
            }
        }
        .map(|()| Ending::Done)
    }
}
