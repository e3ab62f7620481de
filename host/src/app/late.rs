//! Finds closed periods whose facts have changed since they were last posted.

use chargebook_engine::calendar::Period;
use chargebook_engine::codec::Document;
use chargebook_engine::run::{Blocker, BlockerKind};

use super::basis::{Basis, Snapshot};
use crate::error::Result;
use crate::store::{Db, StoredClosing};

/// What has changed, in a few words, if anything has.
pub fn change(db: &mut Db<'_>, basis: &Basis, log_size: u64) -> Result<Option<String>> {
    let now = Snapshot::read(db, basis.needs.clone(), log_size)?;
    for (day, (listing, usage)) in basis.needs.calendar.days().iter().zip(&basis.days) {
        // Other segments can hold the same records, as after a file is renamed.
        if now.segments.listing(day) != *listing
            && now.segments.usage(day, &now.segments.blobs(db, day)?)?.records.hash() != *usage
        {
            return Ok(Some(format!("usage has changed, first on {}", day.date)));
        }
    }
    if now.facts.hash() == basis.facts {
        return Ok(None);
    }
    let (then, now): (chargebook_engine::facts::Facts, _) = (db.document(basis.facts)?, now.facts);
    let parts = [
        (then.costs != now.costs, "costs have"),
        (then.drivers != now.drivers, "drivers have"),
        (then.gaps != now.gaps, "usage gaps have"),
        (then.capacity != now.capacity, "capacity has"),
        (then.tables != now.tables, "tables have"),
        (then.entries != now.entries, "manual entries have"),
    ];
    Ok(Some(format!(
        "{} changed",
        parts
            .into_iter()
            .find(|(changed, _)| *changed)
            .map_or("window's earlier periods have", |(_, part)| part)
    )))
}

pub fn blocker(db: &mut Db<'_>, latest: &StoredClosing, log_size: u64) -> Result<Option<Blocker>> {
    let (period, basis) = (latest.closing.period, db.document(latest.basis)?);
    Ok(change(db, &basis, log_size)?.map(|change| {
        let remedy = format!("post the difference: chargebook restate {period} --reason TEXT");
        Blocker::new(BlockerKind::LateData, format!("{period} is closed, and its {change}"), remedy)
    }))
}

/// One for each closed period before `period` that needs restating.
pub fn blockers(db: &mut Db<'_>, period: Period, log_size: u64) -> Result<Vec<Blocker>> {
    let closings = db.closings(log_size)?;
    closings
        .latest()
        .filter(|latest| latest.closing.period < period)
        .filter_map(|latest| blocker(db, latest, log_size).transpose())
        .collect()
}
