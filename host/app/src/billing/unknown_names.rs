//! Late usage that names a cost center which the period's own rules do not have, and today's do.
//!
//! Under the old rules it would fall to an owner rule, and so perhaps to the wrong team.

use std::collections::BTreeMap;

use chargebook_base::error::Result;
use chargebook_engine::program::Program;
use chargebook_format::calendar::Calendar;
use chargebook_format::facts::TextField;
use chargebook_format::record::{Blocker, BlockerKind};
use chargebook_format::words::count;
use chargebook_sdk::abi::fold;

use crate::context::WholeTenant;
use crate::stored::inputs::{UsageSince, day_usage, segments};

/// A blocker for each name that only `today` declares, and that more records give than were posted.
pub(crate) fn unknown_name_blockers(
    tenant: &WholeTenant<'_>,
    own: &Program,
    today: &Program,
    usage: &UsageSince<'_>,
) -> Result<Vec<Blocker>> {
    let is_new = |name: &str| own.tree.find(name).is_none() && today.tree.find(name).is_some();
    let centers = today.rules.cost_centers.iter();
    if !centers.flat_map(|it| it.aliases.iter().chain([&it.name])).any(|name| is_new(name)) {
        return Ok(Vec::new());
    }
    let now = records_by_name(tenant, usage.calendar, usage.log_size, &is_new)?;
    if now.is_empty() {
        return Ok(Vec::new());
    }
    let posted = records_by_name(tenant, usage.calendar, usage.posted_at, &is_new)?;
    let period = usage.calendar.period;
    let mut blockers = Vec::new();
    for (name, records) in now {
        let late = records.saturating_sub(posted.get(&name).copied().unwrap_or(0));
        if late == 0 {
            continue;
        }
        let message = format!(
            "`{name}` is the cost center of {}, and the rules of {period} do not have that name",
            count(late, "late record")
        );
        let remedy = format!(
            "use today's rules, which have it: chargebook restate {period} --reprice --reason TEXT"
        );
        let blocker = Blocker::new(BlockerKind::Unassigned, message, remedy);
        blockers.push(blocker.about(format!("late records of {name}"), late.into()));
    }
    Ok(blockers)
}

/// How many of the period's records give each wanted name as their cost center.
fn records_by_name(
    tenant: &WholeTenant<'_>,
    calendar: &Calendar,
    log_size: u64,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<BTreeMap<String, u32>> {
    let segments = tenant.read(|db| segments(db, calendar, log_size))?;
    let mut counts: BTreeMap<String, u32> = BTreeMap::new();
    for day in calendar.days() {
        tenant.progress().proceed()?;
        let records = day_usage(tenant, &segments, &day)?.records;
        for row in 0..records.len() {
            let name = records.text(TextField::CostCenter, row);
            let is_first_day = records.span(row).start.max(calendar.start()) >= day.span.start;
            if is_first_day && is_wanted(name) {
                *counts.entry(fold(name).into_owned()).or_default() += 1;
            }
        }
    }
    Ok(counts)
}
