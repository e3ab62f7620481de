//! Gathers the blockers that come from outside a run, for a draft, a close and a restatement.

use chargebook_base::error::Result;
use chargebook_format::calendar::Period;
use chargebook_format::record::Blocker;
use chargebook_store::Db;

use crate::facts::{cloud_bill, vanished};
use crate::stored::late;

/// The blockers of a draft or a close, when the log had that size.
pub fn of_open_period(db: &mut Db<'_>, period: Period, log_size: u64) -> Result<Vec<Blocker>> {
    let mut blockers = vanished::blockers(db, period)?;
    blockers.extend(late::blockers(db, period, log_size)?);
    blockers.extend(cloud_bill::missing::blockers(db, period, log_size)?);
    Ok(blockers)
}

/// The blockers of a restatement, as the store now stands.
pub fn of_closed_period(db: &mut Db<'_>, period: Period) -> Result<Vec<Blocker>> {
    vanished::blockers(db, period)
}
