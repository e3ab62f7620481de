//! `compare --with`: a period's facts under other rules. It posts nothing, and leaves the draft alone.

use chargebook_engine::EngineVersion;
use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::{Calendar, Period};
use chargebook_engine::program::Program;
use chargebook_engine::report::{Comparison, Side};

use super::basis::Needs;
use super::{App, Load};
use crate::book::Book;
use crate::error::{Error, Result};

impl App<'_> {
    pub fn what_if(&self, load: Load<'_>, period: Period, other: &Book) -> Result<Comparison> {
        let other = self.program(other)?;
        let (today, log_size) = self.load(load, period)?;
        self.compare(Some(&today), &other, period, log_size, None)
    }

    /// Checks and stores rules without putting them in force, so that a job can compare them.
    pub fn keep_book(&self, text: &str) -> Result<Hash> {
        let program = self.program(&self.sent_book(text, |_| true)?)?;
        self.store.write(self.tenant, |db| Self::keep_rules(db, &program)).map(|()| program.hash)
    }

    pub fn what_if_stored(&self, period: Period, rules: Hash) -> Result<Comparison> {
        let (today, log_size) = self.active_program()?;
        self.compare(Some(&today), &self.stored_program(rules)?, period, log_size, None)
    }

    pub(super) fn compare(
        &self,
        before: Option<&Program>,
        after: &Program,
        period: Period,
        log_size: u64,
        unit: Option<&str>,
    ) -> Result<Comparison> {
        let currency = &after.rules.currency;
        if before.is_some_and(|before| before.rules.currency != *currency) {
            return Err(Error::new(
                "the two sets of rules have different currencies",
                "give them the same",
            ));
        }
        let run = |program: &Program| -> Result<_> {
            let calendar = Calendar::new(period, &program.rules.timezone)?;
            let needs = Needs::of(EngineVersion::NEWEST, program, calendar);
            Ok(self.compute(program, needs, log_size, true)?.run)
        };
        let run_before = before.map(run).transpose()?;
        let run_after = run(after)?;
        let before = before.zip(run_before.as_ref()).map(|(program, run)| Side { program, run });
        Ok(Comparison::new(before, Side { program: after, run: &run_after }, unit)?)
    }
}
