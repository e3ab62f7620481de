//! Computes a period from stored facts, for a draft, a close or a restatement alike.

use std::collections::BTreeMap;

use chargebook_base::error::Result;
use chargebook_base::progress::WorkSize;
use chargebook_base::random::random;
use chargebook_engine::call::{Answers, FailedCall};
use chargebook_engine::plan::Plan;
use chargebook_engine::program::Program;
use chargebook_engine::run::{Computation, Finished};
use chargebook_format::blob::Blob;
use chargebook_format::calendar::Period;
use chargebook_format::codec::Document;
use chargebook_format::facts::Table;
use chargebook_format::record::{Acceptance, Run};
use chargebook_report::{Statement, Status};
use chargebook_sandbox::memory::{self, Items};
use chargebook_store::{Db, Keep, NOW, StoredRun};

use super::dispatch::offer_days;
use super::recording::{Recording, renew_lease};
use crate::context::WholeTenant;
use crate::facts::vanished::Withdrawal;
use crate::stored::bids::as_read_in;
use crate::stored::inputs::{FactQuery, RunInputs, Snapshot, sku_spellings};
use crate::stored::period::{corrections, overview};

/// Keeps `gc` away from a period's days, until it is dropped.
struct Lease<'a> {
    tenant: WholeTenant<'a>,
    id: String,
}

impl<'a> Lease<'a> {
    fn take(tenant: &WholeTenant<'a>, period: Period) -> Result<Self> {
        let lease = Self { tenant: *tenant, id: format!("{:x}", u128::from_le_bytes(random()?)) };
        tenant.stage(|db| db.take_lease(&lease.id, period))?;
        Ok(lease)
    }
}

impl Drop for Lease<'_> {
    /// If this fails, the lease runs out by itself.
    fn drop(&mut self) {
        let _ = self.tenant.stage(|db| {
            if self.tenant.dispatch().is_some() {
                db.dequeue(&self.id)?;
            }
            db.end_lease(&self.id)
        });
    }
}

/// Which of a period's days are computed, and from what.
#[derive(Clone, Copy)]
pub(crate) enum Days<'a> {
    /// A day whose facts and rules are unchanged is taken from an earlier run.
    ReuseUnchanged,
    ExecuteAll,
    /// Every day is executed, as if these facts had been withdrawn.
    ExecuteWithout(&'a Withdrawal),
    /// Every day is executed, as if these tables had been loaded.
    ExecuteWithTables(&'a BTreeMap<String, Table>),
}

/// A run whose days are stored, and which is not yet visible.
pub struct Computed<'a> {
    pub run: Run,
    pub inputs: RunInputs,
    pub snapshot: Snapshot,
    pub failure: Option<FailedCall>,
    /// The policies' responses that belong to no day, and the run's overview and index of costs.
    responses: Vec<Blob>,
    lease: Lease<'a>,
}

/// Computes a period from the facts that were stored when the log had that size.
pub(crate) fn compute<'a>(
    tenant: &WholeTenant<'a>,
    program: &Program,
    query: FactQuery,
    log_size: u64,
    days: Days<'_>,
) -> Result<Computed<'a>> {
    let period = query.calendar.period;
    let lease = Lease::take(tenant, period)?;
    let mut snapshot = tenant.read(|db| Snapshot::read(db, query, log_size))?;
    // Workers read the stored facts, so they can have no part in a run on other facts.
    let dispatch = match days {
        Days::ReuseUnchanged | Days::ExecuteAll => tenant.dispatch(),
        Days::ExecuteWithout(withdrawal) => {
            tenant.stage(|db| withdrawal.apply_to(db, &mut snapshot))?;
            None
        }
        Days::ExecuteWithTables(tables) => {
            for (key, table) in tables.iter().filter(|(it, _)| snapshot.query.tables.contains(it)) {
                let table = tenant.read(|db| as_read_in(db, period, key, table))?;
                snapshot.facts.tables.insert(key.clone(), table);
            }
            None
        }
    };
    let calendar = &snapshot.query.calendar;
    let spellings = sku_spellings(tenant, program)?;
    let plan = Plan::new(snapshot.query.engine, program, calendar, &snapshot.facts, &spellings)?;
    let reuse = matches!(days, Days::ReuseUnchanged);
    let stored = if reuse { tenant.read(|db| db.day_keys(period))? } else { Vec::new() };
    let recording = Recording {
        tenant,
        dispatch,
        segments: &snapshot.segments,
        period,
        lease: &lease.id,
        failure: Default::default(),
        plan_key: plan.day_key()?,
        reuse,
        stored: stored.into_iter().collect(),
    };
    if let Some(dispatch) = dispatch {
        offer_days(dispatch, &recording, program.hash, &snapshot)?;
    }

    let dates = calendar.days();
    tenant.progress().begin(&format!("Billing {period}"), WorkSize::Days(dates.len() as u64));
    let sandbox = &tenant.runtime().sandbox;
    let (Finished { run, mut responses, costs }, timeline) =
        Computation::new(&plan, sandbox, &recording, Answers::Execute).compute_with_timeline()?;

    memory::release_if_many(Items::Lines(run.movements.lines.len()));

    let month_before = match period.previous() {
        Some(previous) => tenant.read(|db| overview(db, previous))?,
        None => None,
    };
    let overview = Blob::pack(&timeline.finish(&run, month_before.as_ref()).encode())?;
    let costs = Blob::pack(&costs.encode())?;
    let listings = dates.iter().map(|day| snapshot.segments.listing(day));
    let inputs = RunInputs {
        query: snapshot.query.clone(),
        facts: run.facts,
        days: listings.zip(run.usage.iter().copied()).collect(),
        day_keys: dates.iter().map(|day| recording.whole_day_key(day)).collect(),
        overview: overview.hash,
        blockers: Vec::new(),
        costs: Some(costs.hash),
    };
    responses.extend([overview, costs]);
    let failure = recording.failure.into_inner().unwrap_or_default();
    Ok(Computed { run, inputs, snapshot, failure, responses, lease })
}

impl Computed<'_> {
    /// Makes the run its period's draft, unless the period was closed meanwhile.
    pub fn keep_as_draft(&self, db: &mut Db<'_>) -> Result<()> {
        if db.closings(NOW)?.is_closed(self.run.period()) {
            return Ok(());
        }
        let stored = self.store(db)?;
        db.set_draft(self.run.period(), stored)
    }

    pub fn store(&self, db: &mut Db<'_>) -> Result<StoredRun> {
        renew_lease(db, &self.lease.id)?;
        db.put_results(&self.responses)?;
        db.put_document(&self.snapshot.facts, Keep::Input)?;
        let run = db.put_document(&self.run, Keep::Result)?;
        let inputs = db.put_document(&self.inputs, Keep::Result)?;
        Ok(StoredRun { log_size: self.snapshot.log_size, run, inputs })
    }

    /// The run's statement as a draft, with the corrections that have been posted into its period.
    pub fn statement(
        &self,
        db: &mut Db<'_>,
        program: &Program,
        accepted: &[Acceptance],
    ) -> Result<Statement> {
        let closings = db.closings(NOW)?;
        let statement = Statement::new(
            &program.rules,
            &self.run,
            Status::Draft,
            &corrections(db, &closings, self.run.period())?,
            None,
        )?;
        Ok(statement
            .with_descriptions(&self.snapshot.facts.costs)
            .with_blockers(&self.inputs.blockers, accepted))
    }
}
