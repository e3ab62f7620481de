//! `run`: loads the book and computes a draft.

use chargebook_engine::EngineVersion;
use chargebook_engine::calendar::{Calendar, Period};
use chargebook_engine::report::Statement;
use chargebook_engine::run::SavedCall;

use super::ahead::Ahead;
use super::basis::Needs;
use super::compute::Computed;
use super::{App, Load, View, blockers, late};
use crate::error::Result;
use crate::store::{Db, NOW};

pub struct Drafted {
    pub statement: Statement,
    /// The first call on which a policy failed.
    pub failure: Option<SavedCall>,
}

impl App<'_> {
    /// Whether it has a draft or is the next to be closed.
    pub fn is_awaiting_close(&self, period: Period) -> Result<bool> {
        self.read(|db| {
            Ok(db.draft(period)?.is_some() || db.closings(NOW)?.first_open() == Some(period))
        })
    }

    /// A closed period never changes, so for one this loads the book and gives the close.
    pub fn run(&self, load: Load<'_>, period: Period) -> Result<Drafted> {
        let ahead = Ahead::default();
        let app = App { ahead: Some(&ahead), ..*self };
        let (program, log_size) = app.load(load, period)?;
        if let Some(latest) = self.read(|db| db.closings(NOW))?.of(period).next_back() {
            let late = self.read(|db| late::blocker(db, latest, log_size))?;
            self.listener.warn(
                &late.map_or(format!("{period} is closed, so this is its close"), |late| {
                    format!("{}; {}", late.message, late.remedy)
                }),
            );
            for lost in self.read(|db| blockers::of_closed_period(db, period, log_size))? {
                self.listener.warn(&format!("{}; {}", lost.message, lost.remedy));
            }
            return Ok(Drafted {
                statement: self.statement(period, View::Closed, None)?,
                failure: None,
            });
        }
        let calendar = Calendar::new(period, &program.rules.timezone)?;
        let needs = Needs::of(EngineVersion::NEWEST, &program, calendar);
        let mut computed = app.compute(&program, needs, log_size, true)?;
        computed.basis.blockers = self.read(|db| blockers::of_open_period(db, period, log_size))?;
        computed.block_on_misspelt_drivers(&program);
        let keep = || self.write(|db| computed.keep_as_draft(db));
        let show = || self.read(|db| computed.statement(db, &program, &[]));
        let (kept, statement) = self.runtime.sandbox.work(|| rayon::join(keep, show));
        Ok(Drafted {
            statement: kept.and(statement)?,
            failure: computed.failure.take().map(|call| SavedCall::new(&program, call)),
        })
    }
}

impl Computed<'_> {
    /// Unless the period was closed meanwhile.
    pub(super) fn keep_as_draft(&self, db: &mut Db<'_>) -> Result<()> {
        if db.closings(NOW)?.of(self.run.period()).next().is_some() {
            return Ok(());
        }
        let stored = self.store(db)?;
        db.set_draft(self.run.period(), stored)
    }
}
