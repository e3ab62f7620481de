//! `report efficiency`: what a period's usage held, used, did and cost.

use chargebook_engine::calendar::Period;
use chargebook_engine::report::{Efficiency, Grouping, Work};

use super::{App, View};
use crate::error::Result;
use crate::store::NOW;

impl App<'_> {
    /// Corrections that were posted into the period are left out: they are for other usage.
    pub fn efficiency(
        &self,
        period: Period,
        view: View,
        by: Grouping,
        cost_center: Option<&str>,
    ) -> Result<Efficiency> {
        let (stored, status) = self.read(|db| {
            let closings = db.closings(NOW)?;
            self.reported(db, &closings, period, view)
        })?;
        let audit = self.open(stored)?;
        let team = self.team(&audit.trail.program.rules, period, cost_center)?;
        let mut work = Work::new(&audit.trail, by, team)?;
        audit.walk(Some(&mut work))?;
        Ok(work.finish(status)?)
    }
}
