//! Where the closed periods end.

use chargebook_base::error::Result;
use chargebook_format::calendar::{Calendar, Instant};
use chargebook_format::rules::Rules;
use chargebook_store::{Db, NOW};

use super::rules::in_force;

/// The instant at which the last closed period ends.
pub(crate) fn closed_until(db: &mut Db<'_>) -> Result<Instant> {
    let Some(first_open) = db.closings(NOW)?.first_open() else { return Ok(Instant::MIN) };
    let version = in_force(db)?;
    let rules: Rules = db.document(version.rules)?;
    Ok(Calendar::new(first_open, &rules.timezone)?.start())
}
