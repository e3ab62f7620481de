//! `statement`: what is stored for a period.

use chargebook_engine::calendar::Period;
use chargebook_engine::report::{Statement, Status};
use chargebook_engine::run::Run;

use super::App;
use super::stored::nothing_stored;
use crate::error::Result;

impl App<'_> {
    pub fn statement(&self, period: Period, cost_center: Option<&str>) -> Result<Statement> {
        self.read(|db| {
            let Some(stored) = db.draft(period)? else { return Err(nothing_stored(db, period)?) };
            let run: Run = db.document(stored.run)?;
            Ok(Statement::new(&db.document(run.rules)?, &run, Status::Draft, &[], cost_center)?)
        })
    }
}
