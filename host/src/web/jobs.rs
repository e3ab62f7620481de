//! Running, closing and restating a month, and the page that follows a job to its end.

use askama::Template;
use chargebook_engine::calendar::Period;
use chargebook_engine::run::{Blocker, BlockerKind};
use serde::Deserialize;

use super::browser::wrong;
use super::frame::Shown;
use super::visit::Visit;
use super::{charts, show};
use crate::app::jobs::{Job, State, Task, acceptable};
use crate::auth::Access;
use crate::error::Result;
use crate::print::{Format, Rendered};

/// What the page shows of a result that is a statement.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outcome {
    total: String,
    currency: String,
    blockers: Vec<Blocker>,
    posted_in: Option<Period>,
    review: String,
    cost_centers: Vec<TeamAmount>,
}

#[derive(Deserialize)]
struct TeamAmount {
    name: String,
    amount: String,
    rolled_up: String,
}

#[derive(Template)]
#[template(path = "console/job.html")]
struct Progress<'a> {
    v: &'a Visit<'a>,
    job: &'a Job,
    title: &'a str,
    period: Option<Period>,
    outcome: Outcome,
}

impl Progress<'_> {
    fn verdict(&self) -> (&'static str, &'static str) {
        match (self.job.state, &self.job.task, self.outcome.blockers.is_empty()) {
            (State::Queued, ..) => ("plain", "Waiting for its turn"),
            (State::Running, ..) => ("plain", "Running"),
            (State::Failed, ..) => ("bad", "Failed"),
            (State::Cancelled, ..) => ("plain", "Cancelled"),
            (_, Task::Run { .. }, true) => ("good", "The draft is ready"),
            (_, Task::Run { .. }, false) => ("warn", "The draft has blockers"),
            (_, Task::Restate { dry_run: true, .. }, _) => ("plain", "Preview: nothing was posted"),
            (_, _, false) => ("warn", "Blocked: nothing was posted"),
            (_, Task::Close { .. }, _) => ("good", "Closed and signed"),
            _ => ("good", "Done"),
        }
    }

    fn is_restatement(&self) -> bool {
        matches!(self.job.task, Task::Restate { .. })
    }

    /// The reason of a finished preview that can be posted, and whether it reprices.
    fn postable_preview(&self) -> Option<(&str, bool)> {
        let Task::Restate { dry_run: true, reason, reprice, .. } = &self.job.task else {
            return None;
        };
        let can_post = self.job.state == State::Done
            && self.outcome.blockers.iter().all(|blocker| blocker.kind.is_acceptable());
        can_post.then_some((reason, *reprice))
    }

    /// The kinds of the outcome's blockers, each once.
    fn kinds(&self) -> Vec<BlockerKind> {
        let mut kinds: Vec<_> = self.outcome.blockers.iter().map(|blocker| blocker.kind).collect();
        kinds.dedup();
        kinds
    }
}

pub fn page(v: &Visit<'_>) -> Result<Shown> {
    let job = &v.app.job(v.sent.required("id")?)?;
    let (title, period) = match job.task {
        Task::Run { period } => (format!("Run {}", show::month(period)), Some(period)),
        Task::Close { period, .. } => (format!("Close {}", show::month(period)), Some(period)),
        Task::Restate { period, .. } => (format!("Restate {}", show::month(period)), Some(period)),
        _ => (format!("Job {}", job.id), None),
    };
    let mut outcome = Outcome::default();
    if job.state == State::Done && period.is_some() {
        let json = Rendered::unpack(&v.app.job_result(job.id)?)?.into_text(Format::Json);
        outcome = serde_json::from_str(&json).map_err(crate::error::Error::corrupt)?;
    }
    let page = Shown::page("Month", &title, &Progress { v, job, title: &title, period, outcome })?;
    Ok(page.refreshing(!job.state.has_ended()))
}

pub fn start(v: &Visit<'_>, task: Task) -> Result<Shown> {
    let id = v.app.start_job(task)?.id;
    tracing::info!(run_id = id, "job queued");
    Ok(v.go(format_args!("/jobs/{id}")))
}

fn accepted(v: &Visit<'_>) -> Result<Vec<BlockerKind>> {
    let kind = |name| BlockerKind::ALL.iter().copied().find(|kind| kind.name() == name);
    acceptable(
        v.sent.all("accept").map(kind).collect::<Option<_>>().ok_or_else(|| wrong("blocker"))?,
    )
}

pub fn run(v: &Visit<'_>) -> Result<Shown> {
    start(v, Task::Run { period: v.sent.required("period")? })
}

/// It posts only the draft that the person saw.
pub fn close(v: &Visit<'_>) -> Result<Shown> {
    let (period, expect) = (v.sent.required("period")?, v.sent.required("expect")?);
    let first = v.sent.text("first").is_some();
    start(v, Task::close(period, accepted(v)?, &v.sent.any_reason()?, Some(expect), first)?)
}

/// Without a review id it only previews, so it posts only the corrections that the person saw.
pub fn restate(v: &Visit<'_>) -> Result<Shown> {
    let (period, reason) = (v.sent.required("period")?, v.sent.reason()?.to_string());
    let reprice = v.sent.text("reprice").is_some();
    let expect = v.sent.optional("expect")?;
    let dry_run = expect.is_none();
    let task = Task::Restate { period, accept: accepted(v)?, reason, reprice, dry_run, expect };
    if v.sent.text("withdraw").is_none() {
        return start(v, task);
    }
    v.call.caller.admit(v.app.tenant, Access::INGEST)?;
    let job = v.app.start_withdrawing_job(task, &v.sent.reason()?)?;
    Ok(v.go(format_args!("/jobs/{}", job.id)))
}

/// An author cannot stop a close.
pub fn cancel(v: &Visit<'_>) -> Result<Shown> {
    let job = v.app.job(v.sent.required("id")?)?;
    if job.actor != v.app.actor {
        v.call.caller.admit(v.app.tenant, Access::APPROVE)?;
    }
    Ok(v.go(format_args!("/jobs/{}", v.app.cancel_job(job.id)?.id)))
}
