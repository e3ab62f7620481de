//! `run`, `close` and `restate` with `--withdraw`.

use chargebook_engine::calendar::Period;
use chargebook_engine::report::Statement;
use chargebook_engine::run::{Blocker, BlockerKind};

use super::settling::Withdrawal;
use crate::app::basis::Snapshot;
use crate::app::{App, CloseOptions, Closed, Consent, Drafted, Load, RestateOptions};
use crate::error::{Error, Kind, Result};
use crate::store::NOW;

/// What a use case does about the facts that files have lost.
#[derive(Clone, Copy)]
pub enum LostFacts<'a> {
    /// They count, and raise `vanished`.
    Block,
    /// Those that block the period are withdrawn once the book is loaded, for this reason.
    Withdraw(&'a str),
    /// The period is computed as if these were withdrawn.
    Preview(&'a Withdrawal),
}

fn check_consent(consent: Consent<'_>) -> Result<()> {
    if consent.accept.contains(&BlockerKind::Vanished) {
        return Err(Error::new(
            "withdrawing takes the vanished facts off the bill, and accepting `vanished` keeps them",
            "choose one of the two",
        ));
    }
    Ok(())
}

impl App<'_> {
    /// In a preview of a withdrawal, takes its facts out of the snapshot.
    pub(in crate::app) fn preview_withdrawal(&self, snapshot: &mut Snapshot) -> Result<()> {
        let LostFacts::Preview(withdrawal) = self.lost_facts else { return Ok(()) };
        self.store.stage(self.tenant, |db| withdrawal.apply_to(db, snapshot))
    }

    /// In a preview of a withdrawal, the blockers that it would leave.
    pub(in crate::app) fn without_previewed(&self, mut blockers: Vec<Blocker>) -> Vec<Blocker> {
        if matches!(self.lost_facts, LostFacts::Preview(_)) {
            blockers.retain(|blocker| blocker.kind != BlockerKind::Vanished);
        }
        blockers
    }

    pub fn run_withdrawing(&self, load: Load<'_>, period: Period, reason: &str) -> Result<Drafted> {
        App { lost_facts: LostFacts::Withdraw(reason), ..*self }.run(load, period)
    }

    /// A close that expects a draft withdraws nothing, since that would make it another draft.
    pub fn close_withdrawing(
        &self,
        load: Load<'_>,
        period: Period,
        options: CloseOptions<'_>,
    ) -> Result<Closed> {
        check_consent(options.consent)?;
        if options.expect.is_none() {
            let lost_facts = LostFacts::Withdraw(options.consent.reason);
            return App { lost_facts, ..*self }.close(load, period, options);
        }
        let closed = self.close(load, period, options)?;
        if closed.statement.blockers.iter().any(|blocker| blocker.kind == BlockerKind::Vanished) {
            return Err(Kind::Conflict.because(
                "the draft that was reviewed still bills the vanished facts, so nothing was withdrawn or posted",
                format!("run {period} with --withdraw, review it, and close it with that draft's review id"),
            ));
        }
        Ok(closed)
    }

    /// The facts are withdrawn only if the restatement is then posted: not by a dry run, and not
    /// when a blocker or the expected review id stops it.
    pub fn restate_withdrawing(
        &self,
        load: Load<'_>,
        period: Period,
        options: RestateOptions<'_>,
    ) -> Result<Statement> {
        check_consent(options.consent)?;
        if self.read(|db| db.closings(NOW))?.of(period).next().is_none() {
            // It refuses a period that is not closed.
            return self.restate(load, period, options);
        }
        if !options.dry_run {
            self.read(|db| self.check_key(db))?;
        }
        self.load(load, period)?;
        let Some(withdrawal) = self.read(|db| Withdrawal::find(db, period))? else {
            return self.restate(Load::Stored, period, options);
        };
        // Workers read the stored facts, so they can have no part in this.
        let previewer = App { lost_facts: LostFacts::Preview(&withdrawal), crew: None, ..*self };
        let preview =
            previewer.restate(Load::Stored, period, RestateOptions { dry_run: true, ..options })?;
        if options.dry_run || !preview.blockers.is_empty() {
            return Ok(preview);
        }
        self.withdraw_listed(period, &withdrawal.blockers()?, options.consent.reason)?;
        self.restate(Load::Stored, period, options)
    }
}
