//! `push`: sends the book's files to the service, and proposes its rules.

use chargebook_app::facts::ingest::{Ingest, Ingested};
use chargebook_app::facts::labels::personal_names;
use chargebook_app::facts::near_miss::open_book;
use chargebook_app::facts::sent_files::SheetKind;
use chargebook_app::facts::sheets::{ListBookFiles, PutSheets};
use chargebook_app::reason::Reason;
use chargebook_app::rules::proposals::{Propose, Proposed};
use chargebook_app::rules::versions::GetRules;
use chargebook_base::error::{Kind, Result};
use chargebook_base::progress::Progress;
use chargebook_book::Book;
use chargebook_render::print::{Grid, Page, Printable};
use serde::Serialize;

use super::rules::send_rules;
use super::sent_files::{sent_file, sent_tables};
use super::session::{Ending, Session};
use crate::client::Client;

#[derive(clap::Args)]
pub struct PushArgs {
    /// Why, for the approver and the log
    #[arg(long, value_name = "TEXT")]
    reason: Option<Reason>,
    /// Replace stored records whose ids come with other content
    #[arg(long, requires = "reason")]
    amend: bool,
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
        if let Some(rules) = &self.rules {
            rules.page(page);
        }
    }

    fn grid(&self) -> Grid {
        self.facts.grid()
    }
}

/// A run in the service uses what the service has, which someone here may have forgotten.
pub fn warn_if_unpushed(session: &Session<'_>, client: &Client<'_>) {
    if let Ok(own) = session.open_book()
        && let Ok(active) = client.perform(&GetRules {})
        && own.text() != active.book
    {
        session.terminal.warn(
            "the book here is not the one in force, which is what the service uses; \
             `push` proposes it",
        );
    }
}

fn send_facts(
    session: &Session<'_>,
    client: &Client<'_>,
    book: &Book,
    args: &PushArgs,
) -> Result<Ingested> {
    let inputs = book.inputs()?;
    let mut files = Vec::new();
    for (kind, of_kind) in [
        (SheetKind::Costs, &inputs.costs),
        (SheetKind::Drivers, &inputs.drivers),
        (SheetKind::Capacity, &inputs.capacity),
        (SheetKind::Assets, &inputs.assets),
        (SheetKind::ExchangeRates, &inputs.exchange_rates),
        (SheetKind::Credits, &inputs.credits),
    ] {
        for file in of_kind {
            files.push(sent_file(kind, None, file)?);
        }
    }
    // An author's proposal carries the tables that need approval. For anyone else the service makes one.
    let in_force = client.may::<Propose>()?.then(|| client.perform(&GetRules {}).ok()).flatten();
    let controls =
        in_force.map(|version| Book::of_text(&version.book)).transpose()?.map(|it| it.controls);
    files.extend(sent_tables(&inputs.tables, |key| {
        controls.as_ref().is_none_or(|it| it.is_feed(key))
    })?);
    let mut all =
        client.perform(&PutSheets { source: None, files, reason: args.reason.clone() })?;
    for file in &inputs.usage {
        let request = Ingest {
            source: Some(file.name.clone()),
            routine: true,
            personal: personal_names(book),
            amend: args.amend,
            reason: args.reason.clone(),
            ..Ingest::default()
        };
        all.append(client.upload(&request, &file.path)?);
    }
    let names = inputs.usage.iter().map(|file| file.name.clone()).collect();
    all.append(client.perform(&ListBookFiles { names })?);
    for pattern in &inputs.unmatched {
        session.terminal.warn(&format!("no file matches `{pattern}`"));
    }
    Ok(all)
}

/// Facts go first, so that a proposal's effect is computed on them.
pub fn push(session: &Session<'_>, args: &PushArgs) -> Result<Ending> {
    let client = session.required_client()?;
    let book = open_book(&session.options.book)?;
    let may_ingest = client.may::<Ingest>()?;
    let may_propose = client.may::<Propose>()?;
    let facts = if may_ingest || !may_propose {
        send_facts(session, client, &book, args)
    } else {
        Err(Kind::Forbidden.because("the token lacks the role ingest", ""))
    };
    // New facts may be valid only under the new rules, so those are proposed in any case.
    let rules = if may_propose {
        let reason = args.reason.clone().unwrap_or_else(|| Reason::fixed("pushed from the book"));
        Some(client.perform(&Propose {
            book: send_rules(session, client, None)?,
            reason,
            upgrade: false,
            tables: sent_tables(&book.tables()?, |_| true)?,
        })?)
    } else {
        session.terminal.warn("the rules were not sent: the token lacks the role author");
        None
    };
    let facts = match facts {
        Ok(facts) => facts,
        Err(error) if may_propose && matches!(error.kind, Kind::Conflict | Kind::Forbidden) => {
            let again = if may_ingest { "; push again once it has" } else { "" };
            session.terminal.warn(&format!("the facts were not sent: {error}{again}"));
            Ingested::default()
        }
        Err(error) => {
            session.print(&Pushed { rules, ..Pushed::default() })?;
            return Err(error);
        }
    };
    session.print(&Pushed { rules, facts })
}
