//! Runs, closes and all else that is done as a job.

use chargebook_engine::blob::Hash;
use chargebook_engine::run::BlockerKind;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Id, Month, Nothing, Paging};
use crate::app::Reason;
use crate::app::jobs::{Job, Task, acceptable};
use crate::auth::Access;
use crate::error::{Problem, Result};
use crate::http::answer::{Page, Started, Stored};
use crate::http::body::Json;
use crate::http::route::{Call, Route};
use crate::print::Rendered;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new("POST /periods/{period}/run", Access::DRAFT, run, "Compute a draft"),
        Route::new(
            "POST /periods/{period}/compare",
            Access::DRAFT,
            compare,
            "Compute a period under other rules, and post nothing",
        ),
        Route::new(
            "POST /periods/{period}/close",
            Access::APPROVE,
            close,
            "Compute a period afresh, then post and sign it",
        ),
        Route::new(
            "POST /periods/{period}/restate",
            Access::APPROVE,
            restate,
            "Post the corrections of a closed period",
        ),
        Route::new(
            "POST /verify",
            Access::LEDGER,
            verify,
            "Check the store's hashes, log, ledger and lines",
        ),
        Route::new("POST /gc", Access::ADMIN, gc, "Drop what only superseded drafts needed"),
        Route::new("GET /jobs", Access::REVIEW, list_jobs, "The jobs, the newest first"),
        Route::new("GET /jobs/{id}", Access::REVIEW, job, "A job's state and progress"),
        Route::new(
            "GET /jobs/{id}/result",
            Access::REVIEW,
            job_result,
            "What a job's command would print",
        ),
        Route::new("POST /jobs/{id}/cancel", Access::DRAFT, cancel_job, "Stop a job"),
    ]
}

/// Withdrawing takes a reason and a role, as a void does. A dry run withdraws nothing, and needs neither.
fn start(call: &Call<'_>, task: Task, withdraw: bool, reason: Option<Reason>) -> Result<Started> {
    if !withdraw {
        return call.app.start_job(task).map(Started);
    }
    if !matches!(task, Task::Restate { dry_run: true, .. }) {
        call.caller.admit(call.app.tenant, Access::INGEST)?;
        if reason.is_none() {
            let problem = Problem::new("withdrawing takes a reason", "say why, for the log");
            return Err(problem.of_field("reason").into());
        }
    }
    call.app.start_withdrawing_job(task, reason.as_deref().unwrap_or_default()).map(Started)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Running {
    /// Withdraw the facts that have vanished. It takes a reason, and the role `ingest` too.
    #[serde(default)]
    withdraw: bool,
    reason: Option<Reason>,
}

fn run(call: &Call<'_>, Month { period }: Month, Json(running): Json<Running>) -> Result<Started> {
    start(call, Task::Run { period }, running.withdraw, running.reason)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OtherRules {
    /// The text of a `book.toml`.
    book: String,
}

fn compare(
    call: &Call<'_>,
    Month { period }: Month,
    Json(other): Json<OtherRules, 16>,
) -> Result<Started> {
    call.app
        .start_job(Task::Compare { period, rules: call.app.keep_book(&other.book)? })
        .map(Started)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Closing {
    /// Close in spite of these kinds of blocker. It takes a reason.
    #[serde(default)]
    accept: Vec<BlockerKind>,
    reason: Option<Reason>,
    /// Close only the draft with this `review` id.
    expect: Option<Hash>,
    /// Start the books with this period, though an earlier one has a draft.
    #[serde(default)]
    first: bool,
    /// Withdraw the facts that have vanished. It takes a reason, and the role `ingest` too.
    #[serde(default)]
    withdraw: bool,
}

fn close(
    call: &Call<'_>,
    Month { period }: Month,
    Json(closing): Json<Closing>,
) -> Result<Started> {
    let Closing { accept, reason, expect, first, withdraw } = closing;
    let task = Task::close(period, accept, reason.as_deref().unwrap_or_default(), expect, first)?;
    start(call, task, withdraw, reason)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Restating {
    /// Required, unless this is a dry run.
    reason: Option<Reason>,
    #[serde(default)]
    accept: Vec<BlockerKind>,
    /// Use the rules in force, and not those that the period last had.
    #[serde(default)]
    reprice: bool,
    /// Show the corrections, and post nothing.
    #[serde(default)]
    dry_run: bool,
    /// Post only the corrections that a dry run showed with this `review` id.
    expect: Option<Hash>,
    /// Withdraw the facts that have vanished. It takes a reason, and the role `ingest` too.
    #[serde(default)]
    withdraw: bool,
}

fn restate(
    call: &Call<'_>,
    Month { period }: Month,
    Json(restating): Json<Restating>,
) -> Result<Started> {
    let Restating { reason, accept, reprice, dry_run, expect, withdraw } = restating;
    if reason.is_none() && !dry_run {
        let problem = Problem::new("a restatement takes a reason", "say why, for the log");
        return Err(problem.of_field("reason").into());
    }
    let task = Task::Restate {
        period,
        accept: acceptable(accept)?,
        reason: reason.as_deref().unwrap_or_default().to_owned(),
        reprice,
        dry_run,
        expect,
    };
    start(call, task, withdraw, reason)
}

fn verify(call: &Call<'_>, _: Nothing, (): ()) -> Result<Started> {
    call.app.start_job(Task::Verify).map(Started)
}

fn gc(call: &Call<'_>, _: Nothing, (): ()) -> Result<Started> {
    call.app.start_job(Task::Gc).map(Started)
}

fn list_jobs(call: &Call<'_>, paging: Paging, (): ()) -> Result<Page<Job>> {
    paging.page(u64::MAX, |before, limit| call.app.jobs(before, limit), |job| job.id)
}

fn job(call: &Call<'_>, Id { id }: Id, (): ()) -> Result<Job> {
    call.app.job(id)
}

fn job_result(call: &Call<'_>, Id { id }: Id, (): ()) -> Result<Stored> {
    Rendered::unpack(&call.app.job_result(id)?).map(Stored)
}

/// An author cannot stop a close.
fn cancel_job(call: &Call<'_>, Id { id }: Id, (): ()) -> Result<Job> {
    if call.app.job(id)?.actor != call.caller.name {
        call.caller.admit(call.app.tenant, Access::APPROVE)?;
    }
    call.app.cancel_job(id)
}
