//! The gap check: an hour whose data a collector lacked must not pass as an idle hour.

use super::{Blocker, BlockerKind, Plan};
use crate::facts::Gap;
use crate::words::count;

const SHOWN: usize = 5;

/// One for each cluster.
pub(super) fn check(plan: &Plan<'_>) -> Vec<Blocker> {
    let blocker = |gaps: &[Gap]| {
        let hours = plan.calendar.hours.iter();
        let hours =
            hours.filter(|hour| gaps.iter().any(|gap| (gap.from..gap.until).contains(&hour.local)));
        let mut listed: Vec<String> = gaps.iter().take(SHOWN).map(Gap::to_string).collect();
        if gaps.len() > SHOWN {
            listed.push(format!("and {}", count(gaps.len() - SHOWN, "more gap")));
        }
        let of_cluster = match gaps[0].cluster.as_str() {
            "" => String::new(),
            cluster => format!(" of cluster `{cluster}`"),
        };
        let (hours, listed) = (count(hours.count(), "hour"), listed.join("; "));
        Blocker::new(
            BlockerKind::UsageGap,
            format!("usage data{of_cluster} is missing in {hours}: {listed}"),
            "collect those hours again; if their data is lost, close with --accept usage_gap --reason TEXT",
        )
    };
    plan.facts.gaps.chunk_by(|a, b| a.cluster == b.cluster).map(blocker).collect()
}
