//! Finds where rules of one time meet records that were stored under the `[labels]` of another.

use std::collections::BTreeSet;

use chargebook_base::error::Result;
use chargebook_book::labels::{policy_faults, rule_faults};
use chargebook_engine::program::Program;
use chargebook_format::calendar::show_utc;
use chargebook_format::record::{Blocker, BlockerKind};
use chargebook_import::files::labels::{PersonalLabels, Treatment};
use chargebook_store::TreatedLabel;

use crate::context::WholeTenant;
use crate::stored::closed::closed_until;
use crate::stored::inputs::UsageSince;
use crate::stored::log::month_log;

fn treatment_of(treated: &TreatedLabel) -> Treatment {
    if treated.is_hashed { Treatment::Hash } else { Treatment::Drop }
}

/// Whether the rules need more of the label than was stored.
fn needs_plain(program: &Program, treated: &TreatedLabel) -> bool {
    let labels = PersonalLabels([(treated.label.clone(), treatment_of(treated))].into());
    !rule_faults(&program.rules, &labels).is_empty() || !policy_faults(program, &labels).is_empty()
}

/// Warns of each label that records of an open period may have lost, and that today's rules read.
pub fn warn_of_unreadable_records(tenant: &WholeTenant<'_>, today: &Program) -> Result<()> {
    let all_treated = tenant.read(|db| db.treated_labels())?;
    if all_treated.is_empty() {
        return Ok(());
    }
    let closed_until = tenant.read(closed_until)?;
    for treated in &all_treated {
        if treated.ends_at > closed_until && needs_plain(today, treated) {
            tenant.progress().warn(&format!(
                "the rules read the label `{}`, which was {} in usage up to {}; send again any of that usage which is not in the book's files",
                treated.label,
                treatment_of(treated).participle(),
                show_utc(treated.ends_at.micros())
            ));
        }
    }
    Ok(())
}

/// A blocker for each label that a closed period's rules read, and that its late usage may have lost.
pub(crate) fn unreadable_label_blockers(
    tenant: &WholeTenant<'_>,
    own: &Program,
    usage: &UsageSince<'_>,
) -> Result<Vec<Blocker>> {
    let mut unreadable = tenant.read(|db| db.treated_labels())?;
    unreadable.retain(|it| it.ends_at > usage.calendar.start() && needs_plain(own, it));
    if unreadable.is_empty() {
        return Ok(Vec::new());
    }
    let log = tenant.read(|db| month_log(db, usage.calendar, &BTreeSet::new(), usage.log_size))?;
    let late = log.usage.iter().filter(|logged| !logged.is_before(usage.posted_at));
    let segments = late.flat_map(|logged| &logged.change.segments);
    let records: u64 = segments.filter(|it| it.is_usage()).map(|it| it.records).sum();
    let period = usage.calendar.period;
    let blocker = |treated: &TreatedLabel| {
        let message = format!(
            "the rules of {period} read the label `{}`, which is {} at intake, so its late usage may go to the wrong team",
            treated.label,
            treatment_of(treated).participle()
        );
        let remedy =
            format!("use today's rules: chargebook restate {period} --reprice --reason TEXT");
        let subject = format!("late records with the label {}", treated.label);
        let size = u32::try_from(records).unwrap_or(u32::MAX);
        Blocker::new(BlockerKind::Unassigned, message, remedy).about(subject, size.into())
    };
    Ok(unreadable.iter().filter(|_| records > 0).map(blocker).collect())
}
