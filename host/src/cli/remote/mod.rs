//! `--server`: the same commands, as requests to the service.

mod client;
mod files;
mod push;

use std::collections::BTreeSet;

use chargebook_engine::calendar::Period;
use serde_json::json;

use self::client::{Client, Payload, with_query};
pub use self::push::{Push, RulesCommand};
use super::Ending;
use super::args::Command;
use super::auditing::{Evaluations, Explain, Trail};
use super::facts::Void;
use super::policy::PolicyCommand;
use super::serving::TokenCommand;
use super::session::Session;
use super::steering::{Compare, DisputeCommand, Watched};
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
        Command::Import(super::args::Import::Sacct(sacct)) => !sacct.storing.dry_run,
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
    fn void(&self, Void { ids, source, reason }: &Void) -> Result<Ending> {
        let void = |source: Option<&String>| {
            let body = json!({ "ids": ids, "source": source, "reason": reason });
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
    let no_amending = |amend| refuse("--amend", amend, "send the files first, with `push --amend`");
    match command {
        Command::Run { month, amend, save_failed } => {
            no_amending(amend.amend)?;
            refuse("--save-failed", save_failed.is_some(), "run the book here, without --server")?;
            client.warn_if_unpushed();
            return job(&format!("/periods/{}/run", month.period), json!({}));
        }
        Command::Close(close) => {
            no_amending(close.amend.amend)?;
            client.warn_if_unpushed();
            let body = json!({ "accept": close.accept, "reason": close.amend.reason, "expect": close.expect });
            return job(&format!("/periods/{}/close", close.month.period), body);
        }
        Command::Restate(restate) => {
            no_amending(restate.amend)?;
            refuse("--rules", restate.rules.is_some(), "have those rules approved, and use --reprice")?;
            let body = json!({ "accept": restate.accept, "reason": restate.reason, "reprice": restate.reprice });
            return job(&format!("/periods/{}/restate", restate.month.period), body);
        }
        Command::Compare(Compare { month, with: Some(with), .. }) => {
            return job(&format!("/periods/{}/compare", month.period), json!({ "book": client.send_rules(Some(&with))? }));
        }
        Command::Compare(Compare { month, to, only, .. }) => {
            client.run_if_never([month.period].into_iter().chain(to).collect())?;
            return get(&format!("/periods/{}/variance", month.period), json!({ "to": to, "cost_center": only.cost_center }));
        }
        Command::Budgets(Watched { month, only }) => return get(&format!("/periods/{}/budgets", month.period), json!({ "cost_center": only.cost_center })),
        Command::Anomalies(Watched { month, only }) => return get(&format!("/periods/{}/anomalies", month.period), json!({ "cost_center": only.cost_center })),
        Command::Dispute(DisputeCommand::Open { month, line, reason }) => {
            return post("/disputes", json!({ "period": month.period, "line": line, "reason": reason }));
        }
        Command::Dispute(DisputeCommand::List) => session.print(&client.list::<crate::app::disputes::Dispute>("/disputes")?),
        Command::Dispute(DisputeCommand::Reject { id, reason }) => return post(&format!("/disputes/{id}/reject"), json!({ "reason": reason })),
        Command::Dispute(DisputeCommand::Uphold { id, upholding }) => return post(&format!("/disputes/{id}/uphold"), json!(upholding)),
        Command::Verify => return job("/verify", json!({})),
        Command::Gc => return job("/gc", json!({})),
        Command::Statement { month, view, cost_center } => {
            return get(&format!("/periods/{}/statement", month.period), json!({ "corrected": view.corrected, "cost_center": cost_center }));
        }
        Command::Explain(Explain { trail, line, record, limit, all }) => {
            let (period, corrected) = (trail.stored_period()?, trail.view.corrected);
            let limit = u16::try_from(limit).ok().filter(|_| !all).unwrap_or(u16::MAX);
            match line.is_none() && record.is_none() {
                true => get(&format!("/periods/{period}/lines"), json!({ "corrected": corrected })),
                false => get(&format!("/periods/{period}/explain"), json!({ "line": line, "record": record, "limit": limit, "corrected": corrected })),
            }
            .map(drop)
        }
        Command::Evaluations(Evaluations { trail, filters, sample, seed }) => {
            let mut query = json!(filters);
            (query["sample"], query["seed"]) = (json!(sample), json!(seed));
            query["corrected"] = json!(trail.view.corrected);
            return get(&format!("/periods/{}/evaluations", trail.stored_period()?), query);
        }
        Command::Void(void) => return client.void(&void),
        Command::Entry(entry) => {
            let body = json!({ "debit": entry.debit, "credit": entry.credit, "amount": entry.amount.to_string(), "reason": entry.reason });
            return post(&format!("/periods/{}/entries", entry.month.period), body);
        }
        Command::Journal { month } => return get(&format!("/periods/{}/journal", month.period), json!({})),
        Command::Balance { period } => return get("/balance", json!({ "period": period })),
        Command::Log => session.print(&client.list::<chargebook_engine::report::LogRow>("/log")?),
        Command::Checkpoint => return get("/checkpoint", json!({})),
        Command::Proof { leaf, since } => {
            let since = since.map(|path| super::auditing::filed_checkpoint(session, &path)).transpose()?;
            return get("/proof", json!({ "leaf": leaf, "since": since.map(|since| since.to_string()) }));
        }
        Command::Key(key) => {
            let mut keys: PublicKeys = match key.rotate {
                true => client.fetch("POST /keys", Payload::Json(&json!({ "reason": key.reason }))),
                false => client.fetch("GET /keys", Payload::None),
            }?;
            keys.keys.retain(|other| key.all || *other == keys.key);
            session.print(&keys)
        }
        Command::Policy(_) => {
            let active: RuleVersion = client.fetch("GET /rules", Payload::None)?;
            session.print(&client.propose(&active.book, "policy upgrade", true)?)
        }
        Command::Token(TokenCommand::Create(new)) => return post("/tokens", json!(new)),
        Command::Token(TokenCommand::List) => session.print(&client.list::<Token>("/tokens")?),
        Command::Token(TokenCommand::Revoke { id }) => return client.show(&format!("DELETE /tokens/{id}"), Payload::None),
        Command::Job(JobCommand::List) => session.print(&client.list::<Job>("/jobs")?),
        Command::Job(JobCommand::Result { id }) => return get(&format!("/jobs/{id}/result"), json!({})),
        Command::Job(JobCommand::Cancel { id }) => return post(&format!("/jobs/{id}/cancel"), json!({})),
        Command::Push(push) => client.push(&push),
        Command::Rules(command) => return client.rules(command),
        other => return client.transfer(other),
    }
    .map(|()| Ending::Done)
}
