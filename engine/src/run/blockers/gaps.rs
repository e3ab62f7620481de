//! The gap check: hours whose usage is missing must not pass as idle hours.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_format::facts::Gap;
use chargebook_format::record::{Blocker, BlockerKind};
use chargebook_format::scaled::Quantity;
use chargebook_format::words::{about, count};
use chargebook_sdk::Decimal;

use crate::plan::Plan;
use crate::run::survey::{Load, declared_by_hour};

/// A blocker lists this many gaps, and counts the rest.
const SHOWN: usize = 5;

/// A blocker for each cluster that has gaps.
pub(super) fn missing_hours(plan: &Plan<'_>) -> Vec<Blocker> {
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
        let hours = hours.count();
        let listed = listed.join("; ");
        Blocker::new(
            BlockerKind::UsageGap,
            format!("usage data{of_cluster} is missing in {}: {listed}", count(hours, "hour")),
            "collect those hours again; if their data is lost, close with --accept usage_gap --reason TEXT",
        )
        .about(&gaps[0].cluster, Decimal::from(hours as u32))
    };
    plan.facts.gaps.chunk_by(|a, b| a.cluster == b.cluster).map(blocker).collect()
}

/// A blocker for each named cluster that has capacity and no usage at all, unless
/// a collector watched it.
pub(super) fn silent_clusters(plan: &Plan<'_>, load: &Load) -> Vec<Blocker> {
    if !plan.engine.blocks_on_silent_clusters() {
        return Vec::new();
    }
    let mut heard: BTreeSet<&str> = load.keys().map(|(_, cluster)| cluster.as_str()).collect();
    heard.extend(plan.facts.collected_clusters.iter().map(String::as_str));
    let mut declared: BTreeMap<&str, Quantity> = BTreeMap::new();
    for of_sku in plan.facts.capacity.chunk_by(|a, b| a.sku == b.sku) {
        let mut holders = Vec::new();
        for rows in of_sku.chunk_by(|a, b| a.cluster == b.cluster) {
            let gpu_hours: Quantity = declared_by_hour(plan, rows).iter().sum();
            if gpu_hours.is_positive() {
                declared.entry(&rows[0].cluster).or_default().add(gpu_hours);
                holders.push(rows[0].cluster.as_str());
            }
        }
        // Usage that names no cluster can only be from the SKU's one cluster.
        if holders.len() == 1 && load.contains_key(&(of_sku[0].sku.clone(), String::new())) {
            heard.extend(holders);
        }
    }
    declared.retain(|cluster, _| !cluster.is_empty() && !heard.contains(cluster));
    let blocker = |(cluster, gpu_hours): (&str, Quantity)| {
        let message = format!(
            "cluster `{cluster}` has capacity for {} GPU-hours, and no usage names it",
            about(gpu_hours.shown())
        );
        let remedy = "load its usage, with that name in the `cluster` column; if it stood idle, close with --accept usage_gap --reason TEXT";
        Blocker::new(BlockerKind::UsageGap, message, remedy)
            .about(format!("all of {cluster}"), gpu_hours.shown())
    };
    declared.into_iter().map(blocker).collect()
}
