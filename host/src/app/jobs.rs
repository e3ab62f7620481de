//! Jobs: work that takes too long for a request. A tenant's run one at a time, in order.

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Period;
use chargebook_engine::run::BlockerKind;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::App;
use crate::error::{Error, Kind, Problem, Result};
use crate::files::moment;
use crate::store::{Db, JOB_TASK};

const MAX_UNFINISHED: u64 = 100;

/// Each can be done again after a crash, and posts nothing twice.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Task {
    Run {
        period: Period,
    },
    Close {
        period: Period,
        accept: Vec<BlockerKind>,
        reason: String,
        expect: Option<Hash>,
        #[serde(default)]
        first: bool,
    },
    Restate {
        period: Period,
        accept: Vec<BlockerKind>,
        reason: String,
        reprice: bool,
        #[serde(default)]
        dry_run: bool,
        expect: Option<Hash>,
    },
    Compare {
        period: Period,
        rules: Hash,
    },
    Effect {
        proposal: u64,
        period: Option<Period>,
    },
    /// Its times are microseconds since 1970.
    Collect {
        from: i64,
        until: i64,
        amend: bool,
        reason: String,
    },
    Verify,
    Gc,
    Nightly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Queued,
    Running,
    /// It has a result. For a close, that says whether blockers stopped it.
    Done,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    pub id: u64,
    #[serde(flatten)]
    pub task: Task,
    /// For a run, close or restatement that withdraws the facts that have vanished: the reason.
    pub withdraw: Option<String>,
    pub actor: String,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    pub state: State,
    pub progress: Progress,
    /// Whether it has been asked to stop.
    pub cancelling: bool,
    /// How often it has been started without ending.
    pub attempts: u32,
    pub warnings: Vec<String>,
    /// Why it failed.
    pub errors: Vec<Problem>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub doing: String,
    /// In days, or in bytes for the first part of `verify`.
    pub done: u64,
    pub total: u64,
}

/// What the queue holds for a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobOrder {
    pub tenant: String,
    pub id: u64,
}

/// Each kind once. It is an error if any cannot be accepted.
pub fn acceptable(mut kinds: Vec<BlockerKind>) -> Result<Vec<BlockerKind>> {
    kinds.sort();
    kinds.dedup();
    match kinds.iter().find(|kind| !kind.is_acceptable()) {
        Some(kind) => Err(Error::new(format!("`{}` cannot be accepted", kind.name()), "clear it")),
        None => Ok(kinds),
    }
}

impl Task {
    pub fn close(
        period: Period,
        accept: Vec<BlockerKind>,
        reason: &str,
        expect: Option<Hash>,
        first: bool,
    ) -> Result<Self> {
        if reason.is_empty() && !accept.is_empty() {
            return Err(Error::new("accepting a blocker takes a reason", "say why, for the log"));
        }
        Ok(Self::Close {
            period,
            accept: acceptable(accept)?,
            reason: reason.to_owned(),
            expect,
            first,
        })
    }
}

impl State {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

pub fn find(db: &mut Db<'_>, id: u64) -> Result<Job> {
    let missing =
        || Kind::Missing.because(format!("there is no job {id}"), "a job is kept for 30 days");
    db.job(id)?.ok_or_else(missing)
}

impl App<'_> {
    pub fn start_job(&self, task: Task) -> Result<Job> {
        self.write(|db| {
            db.enrol()?;
            self.add_job(db, task, None)
        })
    }

    /// Like `start_job`, for a run, close or restatement with `--withdraw`.
    pub fn start_withdrawing_job(&self, task: Task, reason: &str) -> Result<Job> {
        self.write(|db| {
            db.enrol()?;
            let job = Job { withdraw: Some(reason.to_owned()), ..self.add_job(db, task, None)? };
            db.update_job(&job, &[]).map(|()| job)
        })
    }

    /// Of all the calls for one `slot`, from any server, only the first starts a job.
    pub fn schedule_job(&self, task: Task, slot: &str) -> Result<()> {
        self.write(|db| self.add_job(db, task, Some(slot))).map(drop)
    }

    pub(super) fn add_job(&self, db: &mut Db<'_>, task: Task, slot: Option<&str>) -> Result<Job> {
        if db.unfinished_jobs()? >= MAX_UNFINISHED {
            let cause = format!("this tenant has {MAX_UNFINISHED} jobs waiting");
            return Err(Kind::TooMany.because(cause, "wait for them, or cancel some"));
        }
        let (id, actor, (progress, warnings, errors)) =
            (db.next_job()?, self.actor.to_owned(), Default::default());
        let job = Job {
            id,
            task,
            withdraw: None,
            actor,
            created_at: moment(),
            state: State::Queued,
            progress,
            cancelling: false,
            attempts: 0,
            warnings,
            errors,
        };
        if db.add_job(&job, slot.unwrap_or(&id.to_string()))? {
            let order = JobOrder { tenant: self.tenant.to_owned(), id };
            db.enqueue(JOB_TASK, &format!("/job/{id}"), "/jobs", 0, &order)?;
        }
        Ok(job)
    }

    pub fn job(&self, id: u64) -> Result<Job> {
        self.read(|db| find(db, id))
    }

    /// Up to `limit` of those before an id, the newest first.
    pub fn jobs(&self, before: u64, limit: u64) -> Result<Vec<Job>> {
        self.read(|db| db.jobs(before, limit))
    }

    pub fn job_result(&self, id: u64) -> Result<Vec<u8>> {
        self.read(|db| match find(db, id)?.state {
            State::Done => db.job_result(id),
            _ => Err(Kind::Conflict
                .because(format!("job {id} has no result"), "wait until its state is `done`")),
        })
    }

    /// A running job stops at its next call of a policy. One that is past its last goes on to its end.
    pub fn cancel_job(&self, id: u64) -> Result<Job> {
        self.write(|db| {
            let mut job = find(db, id)?;
            match job.state {
                State::Queued if job.attempts == 0 => job.state = State::Cancelled,
                State::Queued | State::Running => job.cancelling = true,
                _ => return Ok(job),
            }
            db.update_job(&job, &[]).map(|()| job)
        })
    }
}
