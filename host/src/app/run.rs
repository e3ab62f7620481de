//! `run`: loads the book and computes a draft.

use chargebook_engine::blob::Blob;
use chargebook_engine::calendar::{Calendar, Period};
use chargebook_engine::program::Program;
use chargebook_engine::report::{Statement, Status};
use chargebook_engine::run::{Answers, Job, Plan, Run};

use super::archive::Recording;
use super::basis::{Basis, Needs, Snapshot};
use super::{Amount, App, Manner};
use crate::book::Book;
use crate::error::Result;
use crate::store::{Db, Keep, StoredRun};

/// A run whose days are stored, and which is not yet visible.
pub struct Computed {
    pub run: Run,
    pub basis: Basis,
    pub snapshot: Snapshot,
    responses: Vec<Blob>,
}

impl App<'_> {
    pub fn run(&self, book: &Book, period: Period, manner: Manner<'_>) -> Result<Statement> {
        let (program, log_size) = self.load(book, period, manner)?;
        let computed = self.compute(
            &program,
            Calendar::new(period, &program.rules.timezone)?,
            log_size,
            true,
        )?;
        self.write(|db| {
            let stored = computed.store(db)?;
            db.set_draft(period, stored)
        })?;
        Ok(Statement::new(&program.rules, &computed.run, Status::Draft, &[], None)?)
    }

    pub(super) fn compute(
        &self,
        program: &Program,
        calendar: Calendar,
        log_size: u64,
        reuse: bool,
    ) -> Result<Computed> {
        let snapshot =
            self.read(|db| Snapshot::read(db, Needs::of(program, calendar), log_size))?;
        let (calendar, spellings, days) =
            (&snapshot.needs.calendar, self.spellings(program)?, snapshot.needs.calendar.days());
        let plan = Plan::new(program, calendar, &snapshot.facts, &spellings)?;
        let (segments, period) = (&snapshot.segments, calendar.period);
        let archive = Recording {
            app: *self,
            segments,
            period,
            plan_key: plan.day_key()?,
            reuse,
            failure: Default::default(),
        };
        self.listener.begin(&format!("Billing {period}"), Amount::Days(days.len() as u64));
        let (run, responses) =
            Job::new(&plan, &self.runtime.sandbox, &archive, Answers::Execute).compute()?;
        let days =
            days.iter().map(|day| segments.listing(day)).zip(run.usage.iter().copied()).collect();
        let basis =
            Basis { needs: snapshot.needs.clone(), facts: run.facts, days, blockers: Vec::new() };
        Ok(Computed { run, basis, snapshot, responses })
    }
}

impl Computed {
    pub fn store(&self, db: &mut Db<'_>) -> Result<StoredRun> {
        self.responses
            .iter()
            .try_for_each(|response| db.put_blob(response, Keep::Result).map(drop))?;
        db.put_document(&self.snapshot.facts, Keep::Input)?;
        let (run, basis) = (
            db.put_document(&self.run, Keep::Result)?,
            db.put_document(&self.basis, Keep::Result)?,
        );
        Ok(StoredRun { log_size: self.snapshot.log_size, run, basis })
    }
}
