//! `close`, `restate`, `recode` and `entry`.

use std::path::PathBuf;

use chargebook_engine::blob::Hash;
use chargebook_engine::facts::Entry;
use chargebook_engine::run::BlockerKind;
use chargebook_sdk::Decimal;
use clap::Args;

use super::Ending;
use super::args::{Amend, Month, reason};
use super::billing::ending;
use super::near_miss::open_book;
use super::session::{Missing, Session};
use crate::app::{App, CloseOptions, Closed, Consent, Load, Manner, Pricing, RestateOptions};
use crate::book::Book;
use crate::error::Result;
use crate::print::Summary;

fn acceptable(text: &str) -> Result<BlockerKind, String> {
    let kinds = BlockerKind::ALL.iter().filter(|kind| kind.is_acceptable()).map(|kind| kind.name());
    let kind = BlockerKind::named(&text.replace('-', "_")).filter(|kind| kind.is_acceptable());
    kind.ok_or_else(|| {
        format!("only these can be accepted: {}", kinds.collect::<Vec<_>>().join(", "))
    })
}

#[derive(Args)]
pub struct Close {
    #[command(flatten)]
    pub month: Month,
    /// Close in spite of this kind of blocker. It is recorded, with the reason
    #[arg(long, value_name = "KIND", value_parser = acceptable, value_delimiter = ',', requires = "reason")]
    pub accept: Vec<BlockerKind>,
    /// Close only the draft that had this review id
    #[arg(long, value_name = "ID")]
    pub expect: Option<Hash>,
    /// Start the books with this period, though an earlier one has a draft and can then never be posted
    #[arg(long)]
    pub first: bool,
    /// Withdraw the facts that files have lost, which the blocker `vanished` names
    #[arg(long, requires = "reason")]
    pub withdraw: bool,
    #[command(flatten)]
    pub amend: Amend,
}

#[derive(Args)]
pub struct Restate {
    #[command(flatten)]
    pub month: Month,
    /// Why, for the log
    #[arg(long, value_name = "TEXT", value_parser = reason, required_unless_present = "dry_run")]
    pub reason: Option<String>,
    /// Show who would pay more and who less, and post nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Post only the corrections that a dry run showed with this review id
    #[arg(long, value_name = "ID")]
    pub expect: Option<Hash>,
    /// Use today's rules, and not those that the period last had
    #[arg(long)]
    pub reprice: bool,
    /// Reprice under the rules in this file
    #[arg(long, value_name = "FILE")]
    pub rules: Option<PathBuf>,
    /// Post in spite of this kind of blocker, besides those accepted before
    #[arg(long, value_name = "KIND", value_parser = acceptable, value_delimiter = ',')]
    pub accept: Vec<BlockerKind>,
    /// Replace stored records whose ids come with other content
    #[arg(long, requires = "reason")]
    pub amend: bool,
    /// Withdraw the facts that files have lost. A dry run only shows the effect
    #[arg(long)]
    pub withdraw: bool,
}

#[derive(Args)]
pub struct ManualEntry {
    #[command(flatten)]
    pub month: Month,
    /// Who is charged: a cost center, or pool:NAME
    #[arg(long, value_name = "ACCOUNT")]
    pub debit: String,
    /// Who is relieved: a cost center, or pool:NAME
    #[arg(long, value_name = "ACCOUNT")]
    pub credit: String,
    /// How much, in the book's currency
    #[arg(long, allow_negative_numbers = true)]
    pub amount: Decimal,
    /// Why, for the log and the explanation
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    pub reason: String,
}

#[derive(Args)]
pub struct Recode {
    #[command(flatten)]
    pub month: Month,
    /// Why, for the log
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    pub reason: String,
}

/// The reason is the load's only if the load amends something.
fn manner(amend: bool, reason: &str) -> Manner<'_> {
    Manner { amend, restore: false, reason: if amend { reason } else { "" } }
}

pub fn close(session: &Session<'_>, close: &Close) -> Result<Ending> {
    let (book, period, reason) = (
        open_book(&session.options.book)?,
        close.month.period,
        close.amend.reason.as_deref().unwrap_or_default(),
    );
    let consent = Consent { accept: &close.accept, reason };
    let options = CloseOptions { consent, expect: close.expect, first: close.first };
    let (Closed { statement, posted, is_first }, keys) = session.app(Missing::Create, |app| {
        let close_period = if close.withdraw { App::close_withdrawing } else { App::close };
        Ok((
            close_period(
                app,
                Load::Book(&book, manner(close.amend.amend, reason)),
                period,
                options,
            )?,
            app.keys.folder.clone().unwrap_or_default(),
        ))
    })?;
    session.print(&Summary(&statement))?;
    let say = |line: String| session.terminal.say(&line);
    match (posted, statement.blockers.iter().find(|blocker| blocker.kind.is_acceptable())) {
        (true, _) => say(format!(
            "{period} is closed. File the output of `{} checkpoint` outside this system.",
            session.command()
        )),
        _ if statement.blockers.is_empty() => {
            say(format!("{period} was closed already, and nothing has changed."))
        }
        (_, Some(blocker)) => say(format!(
            "{period} is not closed. Clear its blockers, or pass one with --accept {} --reason TEXT.",
            blocker.kind.name()
        )),
        (_, None) => say(format!("{period} is not closed. Clear its blockers first.")),
    }
    if is_first {
        say(format!(
            "The ledger now exists only in {}{}: back it up, and the signing key in {}.",
            session.location()?,
            if session.options.db.is_none() { ", which git ignores" } else { "" },
            keys.display()
        ));
    }
    Ok(ending(&statement))
}

pub fn restate(session: &Session<'_>, restate: &Restate) -> Result<Ending> {
    let (book, period) = (open_book(&session.options.book)?, restate.month.period);
    let other = restate
        .rules
        .as_ref()
        .map(|file| Book::open_file(&session.input_path(file), &book))
        .transpose()?;
    let pricing = other
        .as_ref()
        .map_or(if restate.reprice { Pricing::Today } else { Pricing::AsClosed }, Pricing::Of);
    let reason = restate.reason.as_deref().unwrap_or_default();
    let options = RestateOptions {
        consent: Consent { accept: &restate.accept, reason },
        pricing,
        dry_run: restate.dry_run,
        expect: restate.expect,
    };
    let statement = session.app(Missing::Refuse, |app| {
        let restate_period = if restate.withdraw { App::restate_withdrawing } else { App::restate };
        restate_period(app, Load::Book(&book, manner(restate.amend, reason)), period, options)
    })?;
    session.print(&statement)?;
    session.terminal.say(&match statement.posted_in {
        Some(open) => format!("{period} is restated, and its corrections are posted in {open}."),
        None if statement.blockers.is_empty() && restate.dry_run => format!(
            "Nothing was posted. To post just this, replace --dry-run with --expect {} and give a --reason.",
            statement.review
        ),
        None if statement.blockers.is_empty() => format!("{period} is as it was last posted, and nothing has changed."),
        None => "Nothing was posted. Clear the blockers or --accept them; a change to book.toml counts only with --reprice.".to_owned(),
    });
    Ok(ending(&statement))
}

pub fn recode(session: &Session<'_>, Recode { month, reason }: &Recode) -> Result<()> {
    let book = Book::open(&session.options.book)?;
    session.show(|app| app.recode(Load::Book(&book, Manner::default()), month.period, reason))
}

pub fn entry(session: &Session<'_>, manual: ManualEntry) -> Result<()> {
    let (book, ManualEntry { month, debit, credit, amount, reason }) =
        (Book::open(&session.options.book)?, manual);
    session.print(&vec![session.app(Missing::Create, |app| {
        app.entry(
            Load::Book(&book, Manner::default()),
            month.period,
            Entry { debit, credit, amount, reason, dispute: None },
        )
    })?])?;
    session.terminal.say(&format!(
        "It will show in the next run of {}, and post with its close.",
        month.period
    ));
    Ok(())
}
