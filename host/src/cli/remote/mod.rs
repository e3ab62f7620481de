//! `--server`: the same commands, as requests to the service.

mod client;
mod files;
mod push;

use std::collections::BTreeSet;

use chargebook_engine::calendar::Period;
use chargebook_engine::report::LogRow;
use serde_json::json;

use self::client::{Client, Payload, with_query};
pub use self::push::{Push, RulesCommand};
use super::Ending;
use super::args::{Command, Import};
use super::auditing::{Evaluations, Explain, Trail, filed_checkpoint};
use super::closing::{Close, ManualEntry, Recode, Restate};
use super::facts::Void;
use super::policy::PolicyCommand;
use super::reporting::Report;
use super::serving::TokenCommand;
use super::session::Session;
use super::steering::{Compare, DisputeCommand, Watched};
use crate::app::disputes::Dispute;
use crate::app::jobs::Job;
use crate::app::outlook::PeriodRow;
use crate::app::rules::RuleVersion;
use crate::auth::{Access, Token};
use crate::error::{Error, Kind, Result};
use crate::print::PublicKeys;

#[derive(clap::Subcommand)]
pub enum JobCommand {
    /// List the jobs of the last 30 days
    List,
    /// Print what a job came to
    Result { id: u64 },
    /// Stop a job
    Cancel { id: u64 },
}

/// The other commands need no store, and work here as they always do.
pub fn takes(command: &Command) -> bool {
    match command {
        Command::Explain(Explain { trail: Trail { bundle, .. }, .. })
        | Command::Evaluations(Evaluations { trail: Trail { bundle, .. }, .. }) => bundle.is_none(),
        Command::Policy(command) => matches!(command, PolicyCommand::Upgrade),
        Command::Collect(collect) => !collect.is_dry_run(),
        Command::Import(Import::Sacct(sacct)) => !sacct.storing.dry_run,
        _ => !matches!(
            command,
            Command::Demo { .. }
                | Command::Init { .. }
                | Command::Check
                | Command::Replay(_)
                | Command::Serve(_)
                | Command::Worker(_)
                | Command::CompileModule { .. }
        ),
    }
}

/// A flag that is about a book's folder or this machine, which a service does not see.
fn refuse(flag: &str, is_given: bool, remedy: &str) -> Result<()> {
    if is_given {
        Err(Error::new(format!("{flag} does not work with --server"), remedy))
    } else {
        Ok(())
    }
}

impl Client<'_> {
    /// Runs each month that has never been run, if the token may.
    fn run_if_never(&self, mut periods: BTreeSet<Period>) -> Result<()> {
        if !self.me()?.may(&self.tenant, Access::DRAFT) {
            return Ok(());
        }
        self.list::<PeriodRow>("/periods")?
            .iter()
            .for_each(|known| _ = periods.remove(&known.period));
        periods.into_iter().try_for_each(|period| {
            self.finish_job(&format!("POST /periods/{period}/run"), Payload::Json(&json!({})))
                .map(drop)
        })
    }

    /// A source is looked for by the name as it was typed, and then as a file's path.
    fn void(&self, Void { ids, source, vanished, reason }: &Void) -> Result<Ending> {
        let void = |source: Option<&String>| {
            let body =
                json!({ "ids": ids, "source": source, "vanished": vanished, "reason": reason });
            self.show("POST /voids", Payload::Json(&body))
        };
        let as_path = source.as_ref().map(|name| self.session.input_file(name.as_ref()).name);
        match void(source.as_ref()) {
            Err(error) if error.kind == Kind::Invalid && as_path != *source => {
                void(as_path.as_ref()).or(Err(error))
            }
            outcome => outcome,
        }
    }
}

pub fn dispatch(session: &Session<'_>, command: Command) -> Result<Ending> {
    let client = Client::new(session)?;
    let get =
        |path: &str, query| client.show(&with_query(&format!("GET {path}"), &query), Payload::None);
    let post = |path: &str, body| client.show(&format!("POST {path}"), Payload::Json(&body));
    let job = |path: &str, body| client.show_job(&format!("POST {path}"), Payload::Json(&body));
    let of = |period: Period, what: &str| format!("/periods/{period}/{what}");
    let no_amending = |amend| refuse("--amend", amend, "send the files first, with `push --amend`");
    let done = |printed: Result<()>| printed.map(|()| Ending::Done);
    match command {
        Command::Run { month, amend, withdraw, save_failed } => {
            no_amending(amend.amend)?;
            refuse("--save-failed", save_failed.is_some(), "run the book here, without --server")?;
            client.warn_if_unpushed();
            job(&of(month.period, "run"), json!({ "withdraw": withdraw, "reason": amend.reason }))
        }
        Command::Close(Close { month, accept, expect, first, withdraw, amend }) => {
            no_amending(amend.amend)?;
            client.warn_if_unpushed();
            let body = json!({
                "accept": accept, "reason": amend.reason, "expect": expect, "first": first,
                "withdraw": withdraw,
            });
            job(&of(month.period, "close"), body)
        }
        Command::Restate(Restate {
            month,
            reason,
            reprice,
            rules,
            accept,
            amend,
            withdraw,
            dry_run,
            expect,
        }) => {
            no_amending(amend)?;
            refuse("--rules", rules.is_some(), "have those rules approved, and use --reprice")?;
            let body = json!({
                "accept": accept, "reason": reason, "reprice": reprice,
                "dry_run": dry_run, "expect": expect, "withdraw": withdraw,
            });
            job(&of(month.period, "restate"), body)
        }
        Command::Compare(Compare { month, with: Some(with), .. }) => {
            job(&of(month.period, "compare"), json!({ "book": client.send_rules(Some(&with))? }))
        }
        Command::Compare(Compare { month, to, only, .. }) => {
            client.run_if_never([month.period].into_iter().chain(to).collect())?;
            get(&of(month.period, "variance"), json!({ "to": to, "cost_center": only.cost_center }))
        }
        Command::Budgets(Watched { month, only }) => {
            get(&of(month.period, "budgets"), json!({ "cost_center": only.cost_center }))
        }
        Command::Anomalies(Watched { month, only }) => {
            get(&of(month.period, "anomalies"), json!({ "cost_center": only.cost_center }))
        }
        Command::Report(Report::Efficiency { month, by, only, view }) => {
            let query = json!({
                "by": by.grouping(), "cost_center": only.cost_center, "corrected": view.corrected,
            });
            get(&of(month.period, "efficiency"), query)
        }
        Command::Dispute(DisputeCommand::Open { month, line, reason }) => {
            post("/disputes", json!({ "period": month.period, "line": line, "reason": reason }))
        }
        Command::Dispute(DisputeCommand::List) => {
            done(session.print(&client.list::<Dispute>("/disputes")?))
        }
        Command::Dispute(DisputeCommand::Reject { id, reason }) => {
            post(&format!("/disputes/{id}/reject"), json!({ "reason": reason }))
        }
        Command::Dispute(DisputeCommand::Settle { id, reason }) => {
            post(&format!("/disputes/{id}/settle"), json!({ "reason": reason }))
        }
        Command::Dispute(DisputeCommand::Uphold { id, upholding }) => {
            post(&format!("/disputes/{id}/uphold"), json!(upholding))
        }
        Command::Verify => job("/verify", json!({})),
        Command::Gc => job("/gc", json!({})),
        Command::Statement { month, view, cost_center } => {
            let query = json!({ "corrected": view.corrected, "cost_center": cost_center });
            get(&of(month.period, "statement"), query)
        }
        Command::Explain(Explain { trail, line, record, limit, all }) => {
            let (period, corrected) = (trail.stored_period()?, trail.view.corrected);
            let limit = u16::try_from(limit).ok().filter(|_| !all).unwrap_or(u16::MAX);
            let query =
                json!({ "line": line, "record": record, "limit": limit, "corrected": corrected });
            let shown = match line.is_none() && record.is_none() {
                true => get(&of(period, "lines"), json!({ "corrected": corrected })),
                false => get(&of(period, "explain"), query),
            };
            done(shown.map(drop))
        }
        Command::Evaluations(Evaluations { trail, filters, sample, seed }) => {
            let mut query = json!(filters);
            (query["sample"], query["seed"]) = (json!(sample), json!(seed));
            query["corrected"] = json!(trail.view.corrected);
            get(&of(trail.stored_period()?, "evaluations"), query)
        }
        Command::Void(void) => client.void(&void),
        Command::Entry(ManualEntry { month, debit, credit, amount, reason }) => {
            let amount = amount.to_string();
            let body =
                json!({ "debit": debit, "credit": credit, "amount": amount, "reason": reason });
            post(&of(month.period, "entries"), body)
        }
        Command::Recode(Recode { month, reason }) => {
            post(&of(month.period, "recode"), json!({ "reason": reason }))
        }
        Command::Journal { month } => get(&of(month.period, "journal"), json!({})),
        Command::Balance { period } => get("/balance", json!({ "period": period })),
        Command::Log => done(session.print(&client.list::<LogRow>("/log")?)),
        Command::Checkpoint => get("/checkpoint", json!({})),
        Command::Proof { leaf, since } => {
            let since = since.map(|path| filed_checkpoint(session, &path)).transpose()?;
            get("/proof", json!({ "leaf": leaf, "since": since.map(|since| since.to_string()) }))
        }
        Command::Key(key) => {
            let mut keys: PublicKeys = match key.rotate {
                true => client.fetch("POST /keys", Payload::Json(&json!({ "reason": key.reason }))),
                false => client.fetch("GET /keys", Payload::None),
            }?;
            keys.keys.retain(|other| key.all || *other == keys.key);
            done(session.print(&keys))
        }
        Command::Policy(_) => {
            let active: RuleVersion = client.fetch("GET /rules", Payload::None)?;
            done(session.print(&client.propose(&active.book, "policy upgrade", true)?))
        }
        Command::Token(TokenCommand::Create(new)) => post("/tokens", json!(new)),
        Command::Token(TokenCommand::List) => {
            done(session.print(&client.list::<Token>("/tokens")?))
        }
        Command::Token(TokenCommand::Revoke { id }) => {
            client.show(&format!("DELETE /tokens/{id}"), Payload::None)
        }
        Command::Job(JobCommand::List) => done(session.print(&client.list::<Job>("/jobs")?)),
        Command::Job(JobCommand::Result { id }) => get(&format!("/jobs/{id}/result"), json!({})),
        Command::Job(JobCommand::Cancel { id }) => post(&format!("/jobs/{id}/cancel"), json!({})),
        Command::Push(push) => done(client.push(&push)),
        Command::Rules(command) => client.rules(command),
        other => client.transfer(other),
    }
}
