//! Computes a period from stored facts, for a draft, a close or a restatement alike.

use chargebook_engine::blob::Blob;
use chargebook_engine::codec::Document;
use chargebook_engine::program::Program;
use chargebook_engine::report::{Statement, Status};
use chargebook_engine::run::{Acceptance, Answers, FailedCall, Job, Plan, Run};

use super::archive::Recording;
use super::basis::{Basis, Needs, Snapshot};
use super::outlook::overview;
use super::statement::corrections;
use super::{Amount, App};
use crate::error::{Kind, Result};
use crate::files::random;
use crate::store::{Db, Keep, NOW, StoredRun};

/// Keeps `gc` away from a period's days, until it is dropped.
pub struct Lease<'a> {
    app: App<'a>,
    id: String,
}

pub(super) fn renew(db: &mut Db<'_>, lease: &str) -> Result<()> {
    let cause = "the run stood still for over an hour, and `gc` has dropped its work";
    db.renew_lease(lease)?.then_some(()).ok_or_else(|| Kind::Stopped.because(cause, "run it again"))
}

impl Drop for Lease<'_> {
    /// If this fails, the lease runs out by itself.
    fn drop(&mut self) {
        let _ = self.app.store.stage(self.app.tenant, |db| {
            self.app.crew.map(|_| db.dequeue(&self.id)).transpose()?;
            db.end_lease(&self.id)
        });
    }
}

/// A run whose days are stored, and which is not yet visible.
pub struct Computed<'a> {
    pub run: Run,
    pub basis: Basis,
    pub snapshot: Snapshot,
    pub failure: Option<FailedCall>,
    /// Those that belong to no day, and the overview.
    responses: Vec<Blob>,
    lease: Lease<'a>,
}

impl<'a> App<'a> {
    /// With `reuse`, a day whose facts and rules are unchanged is not computed again.
    pub(super) fn compute(
        &self,
        program: &Program,
        needs: Needs,
        log_size: u64,
        reuse: bool,
    ) -> Result<Computed<'a>> {
        let (period, lease) = (
            needs.calendar.period,
            Lease { app: *self, id: format!("{:x}", u128::from_le_bytes(random()?)) },
        );
        self.store.stage(self.tenant, |db| db.take_lease(&lease.id, period))?;
        let mut snapshot = self.read(|db| Snapshot::read(db, needs, log_size))?;
        self.preview_withdrawal(&mut snapshot)?;
        let (calendar, spellings, segments) =
            (&snapshot.needs.calendar, self.spellings(program)?, &snapshot.segments);
        let (plan, days) = (
            Plan::new(snapshot.needs.engine, program, calendar, &snapshot.facts, &spellings)?,
            calendar.days(),
        );
        let stored = reuse.then(|| self.read(|db| db.day_keys(period))).transpose()?;
        let archive = Recording {
            app: *self,
            segments,
            period,
            lease: &lease.id,
            failure: Default::default(),
            plan_key: plan.day_key()?,
            reuse,
            stored: stored.into_iter().flatten().collect(),
        };
        self.crew.map(|crew| crew.offer(&archive, program.hash, &snapshot)).transpose()?;
        self.listener.begin(&format!("Billing {period}"), Amount::Days(days.len() as u64));
        let (run, mut responses, timeline) =
            Job::new(&plan, &self.runtime.sandbox, &archive, Answers::Execute)
                .compute_with_timeline()?;
        let before =
            period.previous().map(|before| self.read(|db| overview(db, before))).transpose()?;
        let overview = Blob::pack(&timeline.finish(&run, before.flatten().as_ref()).encode())?;
        let basis = Basis {
            needs: snapshot.needs.clone(),
            facts: run.facts,
            days: days
                .iter()
                .map(|day| segments.listing(day))
                .zip(run.usage.iter().copied())
                .collect(),
            day_keys: days.iter().map(|day| archive.key(day, true)).collect(),
            overview: overview.hash,
            blockers: Vec::new(),
        };
        responses.push(overview);
        let failure = archive.failure.into_inner().unwrap_or_default();
        Ok(Computed { run, basis, snapshot, failure, responses, lease })
    }
}

impl Computed<'_> {
    pub fn store(&self, db: &mut Db<'_>) -> Result<StoredRun> {
        renew(db, &self.lease.id)?;
        db.put_results(&self.responses)?;
        db.put_document(&self.snapshot.facts, Keep::Input)?;
        let (run, basis) = (
            db.put_document(&self.run, Keep::Result)?,
            db.put_document(&self.basis, Keep::Result)?,
        );
        Ok(StoredRun { log_size: self.snapshot.log_size, run, basis })
    }

    /// As a draft, with the corrections that have been posted into its period.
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
        Ok(statement.with_blockers(&self.basis.blockers, accepted))
    }
}
