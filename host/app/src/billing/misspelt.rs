//! Finds driver rows whose name is likely a slip, which would leave their cost center out of a split.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_engine::program::Program;
use chargebook_format::facts::{DriverValue, USAGE_DRIVERS};
use chargebook_format::record::{Blocker, BlockerKind};
use chargebook_format::words::{list, nearest};
use chargebook_sdk::Decimal;

use super::compute::Computed;

/// The most blockers of this kind that a run reports.
const SHOWN: usize = 50;

impl Computed<'_> {
    pub(crate) fn block_on_misspelt_drivers(&mut self, program: &Program) {
        self.inputs.blockers.extend(blockers(program, &self.snapshot.facts.drivers));
    }
}

/// A blocker for each driver that no step reads, if a step reads one of nearly that name which has
/// no row for the same cost center and time. `drivers` are one period's.
fn blockers(program: &Program, drivers: &[DriverValue]) -> Vec<Blocker> {
    let read = program.steps.iter().flat_map(|step| step.drivers());
    let read: BTreeSet<&str> = read.filter(|name| !USAGE_DRIVERS.contains(name)).collect();
    let mut unread: BTreeMap<&str, Vec<&DriverValue>> = BTreeMap::new();
    for row in drivers.iter().filter(|row| !read.contains(row.driver.as_str())) {
        unread.entry(&row.driver).or_default().push(row);
    }
    if unread.is_empty() {
        return Vec::new();
    }
    let given: BTreeSet<_> =
        drivers.iter().map(|row| (row.driver.as_str(), row.target.as_str(), row.from)).collect();
    let blocker = |(driver, rows): (&str, Vec<&DriverValue>)| {
        let meant = nearest(driver, read.iter().copied())?;
        let left_out = rows.iter().filter(|row| !given.contains(&(meant, &*row.target, row.from)));
        let targets: BTreeSet<&str> = left_out.map(|row| row.target.as_str()).collect();
        if targets.is_empty() {
            return None;
        }
        let size = Decimal::from(u32::try_from(targets.len()).unwrap_or(u32::MAX));
        let message = format!(
            "no step reads the driver `{driver}`, so the split by `{meant}` leaves out its rows for {}",
            list(targets)
        );
        let remedy = format!("did you mean `{meant}`? If not, remove the rows or accept this");
        Some(Blocker::new(BlockerKind::Unallocated, message, remedy).about(driver, size))
    };
    unread.into_iter().filter_map(blocker).take(SHOWN).collect()
}
