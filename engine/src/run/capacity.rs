//! The over-capacity check: in no hour may a SKU's use exceed what was there.

use std::collections::BTreeMap;

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::mul_div;

use super::{Blocker, BlockerKind, Plan};
use crate::facts::Capacity;
use crate::money::shown;
use crate::rules::Term;
use crate::words::{about, count};

/// By SKU and cluster, the GPU-hours in each of the period's hours.
pub(super) type Load = BTreeMap<(String, String), Vec<i128>>;

/// Capacity that names a cluster is that cluster's alone, and capacity that names none is anyone's.
/// A cluster with no capacity of either sort is not checked.
pub(super) fn check(plan: &Plan<'_>, load: &Load) -> Vec<Blocker> {
    let mut blockers = Vec::new();
    for rows in plan.facts.capacity.chunk_by(|a, b| a.sku == b.sku) {
        let sku = &rows[0].sku;
        let clusters = rows.chunk_by(|a, b| a.cluster == b.cluster);
        let declared: BTreeMap<&str, Vec<i128>> =
            clusters.map(|rows| (rows[0].cluster.as_str(), available(plan, rows))).collect();
        let of_sku =
            load.range((sku.clone(), String::new())..).take_while(|((name, _), _)| name == sku);
        let used: BTreeMap<&str, &Vec<i128>> =
            of_sku.map(|((_, cluster), hours)| (cluster.as_str(), hours)).collect();
        let before = blockers.len();
        // By hour, the excess that a cluster's own blocker reports.
        let mut reported = vec![0; plan.calendar.hours.len()];
        for (cluster, hours) in used
            .iter()
            .filter(|(cluster, _)| !cluster.is_empty() && declared.contains_key(*cluster))
        {
            let open_to_it =
                sum(plan, [*cluster, ""].into_iter().filter_map(|cluster| declared.get(cluster)));
            let what = format!("{} in cluster `{cluster}`", plan.sku_name(sku));
            blockers.extend(excess(
                plan,
                &what,
                &format!("{sku} in {cluster}"),
                hours,
                &open_to_it,
            ));
            for (reported, (used, open)) in reported.iter_mut().zip(hours.iter().zip(open_to_it)) {
                *reported += (used - open).max(0);
            }
        }
        let is_checked = |cluster: &str| {
            cluster.is_empty() || declared.contains_key(cluster) || declared.contains_key("")
        };
        let checked = used.iter().filter(|(cluster, _)| is_checked(cluster));
        let mut all_used = sum(plan, checked.map(|(_, hours)| *hours));
        if blockers.len() > before {
            for (used, reported) in all_used.iter_mut().zip(reported) {
                *used -= reported;
            }
        }
        let all_declared = sum(plan, declared.values());
        blockers.extend(excess(plan, plan.sku_name(sku), sku, &all_used, &all_declared));
    }
    blockers
}

fn sum<'a>(plan: &Plan<'_>, series: impl Iterator<Item = &'a Vec<i128>>) -> Vec<i128> {
    let mut total = vec![0; plan.calendar.hours.len()];
    series.for_each(|hours| total.iter_mut().zip(hours).for_each(|(total, more)| *total += more));
    total
}

pub(super) fn available(plan: &Plan<'_>, rows: &[Capacity]) -> Vec<i128> {
    let gpu_hours = |(hour, length): (&crate::calendar::Hour, &i128)| {
        let in_force = rows
            .iter()
            .filter(|row| Term { from: Some(row.from), until: row.until }.holds(hour.local));
        mul_div(in_force.map(|row| row.gpus.scaled()).sum(), *length, Decimal::ONE.scaled())
            .unwrap_or(0)
    };
    plan.calendar.hours.iter().zip(&plan.lengths).map(gpu_hours).collect()
}

fn excess(
    plan: &Plan<'_>,
    what: &str,
    subject: &str,
    used: &[i128],
    available: &[i128],
) -> Option<Blocker> {
    let over: Vec<usize> = (0..used.len())
        .filter(|hour| shown(used[*hour]).round(6) > shown(available[*hour]).round(6))
        .collect();
    let worst = *over.iter().min_by_key(|hour| available[**hour] - used[**hour])?;
    let message = format!(
        "{what} is used beyond its capacity in {}, most at {}: {} GPU-hours used, {} declared",
        count(over.len(), "hour"),
        plan.calendar.hours[worst].local,
        about(shown(used[worst])),
        about(shown(available[worst])),
    );
    let remedy = "correct the capacity file, or look for usage that was sent under two ids";
    let size = over.iter().map(|hour| used[*hour] - available[*hour]).sum();
    Some(Blocker::new(BlockerKind::OverCapacity, message, remedy).about(subject, shown(size)))
}
