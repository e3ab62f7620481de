//! Shares a run among workers, a day to a task.
//!
//! Workers start from the last day, and the run itself from the first. A worker only stores a day
//! where the run would look for it, so a task may be done twice or never, and the result is the same.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chargebook_base::error::{Error, Result};
use chargebook_engine::call::Answers;
use chargebook_engine::plan::Plan;
use chargebook_engine::run::Computation;
use chargebook_format::blob::Hash;
use chargebook_format::codec::Document;
use chargebook_store::DAY_TASK;
use serde::{Deserialize, Serialize};

use super::recording::{Recording, task_key};
use crate::context::{DayDispatch, WholeTenant};
use crate::stored::inputs::{FactQuery, Snapshot, sku_spellings};
use crate::stored::rules::stored_program;

/// All that a worker needs to find a day's facts and rules.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DayOrder {
    pub tenant: String,
    /// The run's lease, which identifies the run and ends with it.
    pub lease: String,
    pub day: u32,
    rules: Hash,
    log_size: u64,
    /// The run's [`FactQuery`], encoded and in base64.
    #[serde(rename = "needs")]
    query: String,
    reuse: bool,
    #[serde(rename = "crew")]
    pub dispatch: DayDispatch,
}

/// Whether the run that gave this order still goes on.
pub fn is_wanted(tenant: &WholeTenant<'_>, order: &DayOrder) -> Result<bool> {
    tenant.read(|db| db.has_lease(&order.lease))
}

/// Queues each day of the run that is not stored yet.
pub(crate) fn offer_days(
    dispatch: DayDispatch,
    run: &Recording<'_>,
    rules: Hash,
    snapshot: &Snapshot,
) -> Result<()> {
    let mut order = DayOrder {
        tenant: run.tenant.name().to_owned(),
        lease: run.lease.to_owned(),
        day: 0,
        rules,
        log_size: snapshot.log_size,
        query: BASE64_STANDARD.encode(snapshot.query.encode()),
        reuse: run.reuse,
        dispatch,
    };
    run.tenant.stage(|db| {
        // Every run's priorities start at 0, so a new run's days go before the rest of a long run's.
        let mut priority = 0;
        for day in snapshot.query.calendar.days().iter().rev() {
            if db.day_totals(run.whole_day_key(day))?.is_none() {
                order.day = day.number();
                let lane = format!("/days/{}", priority % dispatch.lanes.max(1));
                db.enqueue(DAY_TASK, &task_key(run.lease, day), &lane, priority.into(), &order)?;
                priority += 1;
            }
        }
        Ok(())
    })
}

/// A day that is refused, or on which a policy fails, is left for the run to meet and report.
pub fn compute_day(tenant: &WholeTenant<'_>, order: &DayOrder) -> Result<()> {
    let query = FactQuery::decode(&BASE64_STANDARD.decode(&order.query).map_err(Error::corrupt)?)?;
    let program = stored_program(tenant, order.rules)?;
    let snapshot = tenant.read(|db| Snapshot::read(db, query, order.log_size))?;
    let calendar = &snapshot.query.calendar;
    let spellings = sku_spellings(tenant, &program)?;
    let plan = Plan::new(snapshot.query.engine, &program, calendar, &snapshot.facts, &spellings)?;
    let recording = Recording {
        tenant,
        dispatch: Some(order.dispatch),
        segments: &snapshot.segments,
        period: calendar.period,
        plan_key: plan.day_key()?,
        reuse: order.reuse,
        stored: Default::default(),
        failure: Default::default(),
        lease: &order.lease,
    };
    let computation =
        Computation::new(&plan, &tenant.runtime().sandbox, &recording, Answers::Execute);
    match calendar.days().iter().find(|day| day.number() == order.day) {
        Some(day) => Ok(computation.compute_day(day)?),
        None => Ok(()),
    }
}
