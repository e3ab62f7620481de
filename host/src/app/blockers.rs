//! Gathers the blockers that come from outside a run, for a draft, a close and a restatement.

use chargebook_engine::calendar::Period;
use chargebook_engine::run::Blocker;

use super::{cloud_bill, late, vanished};
use crate::error::Result;
use crate::store::Db;

/// For a draft or a close, when the log had that size.
pub fn of_open_period(db: &mut Db<'_>, period: Period, log_size: u64) -> Result<Vec<Blocker>> {
    let mut blockers = vanished::blockers(db, period)?;
    blockers.extend(late::blockers(db, period, log_size)?);
    blockers.extend(cloud_bill::missing::blockers(db, period, log_size)?);
    Ok(blockers)
}

/// For a restatement, when the log had that size.
pub fn of_closed_period(db: &mut Db<'_>, period: Period, _: u64) -> Result<Vec<Blocker>> {
    vanished::blockers(db, period)
}
