//! Stored runs, opened so that they can be walked through again from their recorded responses.

use std::collections::BTreeMap;

use chargebook_engine::calendar::Period;
use chargebook_engine::facts::Facts;
use chargebook_engine::program::Program;
use chargebook_engine::rules::Rules;
use chargebook_engine::run::{Answers, Job, Place, Plan, Run, Witness};
use chargebook_engine::sandbox::Admitted;
use chargebook_engine::words::list;

use super::archive::Reading;
use super::basis::Segments;
use super::{Amount, App};
use crate::error::{Error, Result};
use crate::store::{Db, StoredRun};

/// A stored run with all that it was computed from.
pub struct Opened {
    pub program: Program,
    pub run: Run,
    facts: Facts,
    segments: Segments,
}

impl Opened {
    pub fn plan(&self) -> Result<Plan<'_>> {
        Ok(Plan::new(&self.program, &self.run.calendar, &self.facts, &self.run.spellings)?)
    }
}

pub fn nothing_stored(db: &mut Db<'_>, period: Period) -> Result<Error> {
    let others = db.draft_periods()?;
    let others = if others.is_empty() {
        String::new()
    } else {
        format!("; there are drafts of {}", list(others.iter().rev().map(Period::to_string)))
    };
    Ok(Error::new(
        format!("{period} has not been run"),
        format!("compute it with `chargebook run {period}`{others}"),
    ))
}

impl App<'_> {
    pub(super) fn stored_program(&self, rules: Rules) -> Result<Program> {
        let mut modules = BTreeMap::new();
        for step in &rules.steps {
            if let std::collections::btree_map::Entry::Vacant(slot) = modules.entry(step.module) {
                slot.insert(
                    Admitted::new(&self.read(|db| db.blob(step.module))?.unpack()?)
                        .map_err(Error::corrupt)?,
                );
            }
        }
        Ok(Program::new(rules, &self.runtime.policies(&modules)?, &self.runtime.sandbox)?)
    }

    pub(super) fn open(&self, stored: StoredRun) -> Result<Opened> {
        let (run, rules, facts, segments) = self.read(|db| {
            let run: Run = db.document(stored.run)?;
            let segments = Segments::read(db, &run.calendar, stored.log_size)?;
            let (rules, facts) = (db.document(run.rules)?, db.document(run.facts)?);
            Ok((run, rules, facts, segments))
        })?;
        Ok(Opened { program: self.stored_program(rules)?, run, facts, segments })
    }

    /// Rebuilds every request, and takes each response from the store. It is an error if the lines
    /// do not follow from those.
    pub(super) fn walk(&self, opened: &Opened, witness: Option<&mut dyn Witness>) -> Result<()> {
        let (plan, archive) = (opened.plan()?, Reading { app: *self, segments: &opened.segments });
        let recorded = |place: Place| {
            opened
                .run
                .call(place)
                .map(|call| self.read(|db| db.blob(call.response))?.unpack())
                .transpose()
        };
        let mut job =
            Job::new(&plan, &self.runtime.sandbox, &archive, Answers::Recorded(&recorded));
        if let Some(witness) = witness {
            job = job.seen_by(witness);
        }
        self.listener.begin("Reading the audit trail", Amount::Days(opened.run.usage.len() as u64));
        if job.compute()?.0.digest() != opened.run.digest() {
            return Err(Error::corrupt(format_args!(
                "the lines of {} do not follow from its facts and recorded responses",
                opened.run.period()
            )));
        }
        Ok(())
    }
}
