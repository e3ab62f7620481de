//! `run`: loads the book and computes a draft.

use chargebook_base::clock;
use chargebook_base::error::Result;
use chargebook_engine::call::SavedCall;
use chargebook_format::calendar::{Calendar, Period};
use chargebook_report::Statement;
use chargebook_store::{Job, NOW, StoredClosing, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::blockers;
use super::compute::{Days, compute};
use super::estimates::warn_of_open_estimates;
use super::withdraw::{load_and_withdraw, withdrawal_reason};
use crate::access::Access;
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, JobOperation, Operation, UseCase};
use crate::reason::Reason;
use crate::stored::inputs::{FactQuery, Snapshot};
use crate::stored::jobs::{NewJob, start_job};
use crate::stored::late;
use crate::stored::period::StoredPeriod;
use crate::stored::signing::warn_of_missing_key;
use crate::stored::view::View;

pub struct Drafted {
    pub statement: Statement,
    /// The first call on which a policy failed.
    pub failure: Option<SavedCall>,
}

/// A closed period never changes, so for one this loads the book and gives the close.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Running")]
pub struct RunPeriod {
    pub period: Period,
    /// Withdraw the facts that have vanished. It takes a reason, and the role `ingest` too.
    #[serde(default)]
    pub withdraw: bool,
    pub reason: Option<Reason>,
}

impl Operation for RunPeriod {
    const ENDPOINT: Endpoint = Endpoint {
        id: "run",
        route: "POST /periods/{period}/run",
        access: Access::DRAFT,
        body: Body::JSON,
        summary: "Compute a draft",
    };
}

impl UseCase for RunPeriod {
    type Reply = Drafted;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Drafted> {
        let tenant = viewer.whole_tenant()?;
        let period = self.period;
        let withdraw = withdrawal_reason(tenant, self.withdraw, &self.reason)?;
        let (program, log_size) = load_and_withdraw(tenant, period, withdraw)?;
        warn_of_missing_key(tenant)?;
        if let Some(latest) = tenant.read(|db| db.closings(NOW))?.of(period).next_back() {
            warn_of_changes(tenant, latest, log_size)?;
            let statement = StoredPeriod::open(viewer, period, View::Closed)?.statement(None)?;
            return Ok(Drafted { statement, failure: None });
        }
        let calendar = Calendar::new(period, &program.rules.timezone)?;
        if clock::now() < calendar.start().micros() {
            let warning =
                format!("{period} has not begun; if that is a mistake, discard its draft");
            tenant.progress().warn(&warning);
        }
        let query = FactQuery::of(tenant.engine(), &program, calendar);
        let mut computed = compute(tenant, &program, query, log_size, Days::ReuseUnchanged)?;
        computed.inputs.blockers =
            tenant.read(|db| blockers::of_open_period(db, period, log_size))?;
        warn_of_early_rates(tenant, &computed.snapshot);
        computed.block_on_misspelt_drivers(&program);
        computed.block_on_unapproved(tenant, &program)?;
        let keep = || tenant.write(|db| computed.keep_as_draft(db));
        let show = || tenant.read(|db| computed.statement(db, &program, &[]));
        let (kept, statement) = tenant.runtime().sandbox.work(|| rayon::join(keep, show));
        kept?;
        warn_of_open_estimates(tenant, period)?;
        let failure = computed.failure.take().map(|call| SavedCall::new(&program, call));
        Ok(Drafted { statement: statement?, failure })
    }
}

impl JobOperation for RunPeriod {
    fn start(self, tenant: &WholeTenant<'_>) -> Result<Job> {
        let withdraw = withdrawal_reason(tenant, self.withdraw, &self.reason)?;
        start_job(tenant, NewJob { task: Task::Run { period: self.period }, withdraw, slot: None })
    }
}

impl RunPeriod {
    pub fn new(period: Period) -> Self {
        Self { period, withdraw: false, reason: None }
    }
}

/// A month that is still running has no closing rate or average yet.
fn warn_of_early_rates(tenant: &WholeTenant<'_>, snapshot: &Snapshot) {
    let period = snapshot.query.calendar.period;
    for (code, conversion) in
        snapshot.facts.conversions.iter().filter(|_| snapshot.query.is_running)
    {
        if let Some(date) = conversion.quoted_on() {
            tenant.progress().warn(&format!(
                "{period} has not ended, so costs in {code} are converted by the rates up to {date}; its close will take later ones"
            ));
        }
    }
}

/// Says that the period is closed, and what a restatement of it would have to deal with.
fn warn_of_changes(tenant: &WholeTenant<'_>, latest: &StoredClosing, log_size: u64) -> Result<()> {
    let period = latest.closing.period;
    let late = tenant.read(|db| late::blocker(db, latest, log_size))?;
    if late.is_none() {
        tenant.progress().warn(&format!("{period} is closed, so this is its close"));
    }
    let lost = tenant.read(|db| blockers::of_closed_period(db, period))?;
    for blocker in late.iter().chain(&lost) {
        tenant.progress().warn(&format!("{}; {}", blocker.message, blocker.remedy));
    }
    Ok(())
}

/// Whether the period has a draft, or is the next to be closed.
pub fn is_awaiting_close(tenant: &WholeTenant<'_>, period: Period) -> Result<bool> {
    tenant.read(|db| {
        Ok(db.draft(period)?.is_some() || db.closings(NOW)?.first_open() == Some(period))
    })
}
