//! The over-capacity check: in no hour may a SKU's use exceed what was there.

use std::collections::BTreeMap;

use chargebook_format::record::{Blocker, BlockerKind};
use chargebook_format::scaled::Quantity;
use chargebook_format::words::{about, count};

use crate::plan::Plan;
use crate::run::survey::{Load, declared_by_hour};

/// Capacity that names a cluster is that cluster's alone, and capacity that names none is anyone's.
/// A cluster with no capacity of either sort is not checked.
pub(super) fn over_capacity(plan: &Plan<'_>, load: &Load) -> Vec<Blocker> {
    let mut blockers = Vec::new();
    for rows in plan.facts.capacity.chunk_by(|a, b| a.sku == b.sku) {
        let sku = &rows[0].sku;
        let of_sku =
            load.range((sku.clone(), String::new())..).take_while(|((name, _), _)| name == sku);
        let used: BTreeMap<&str, &Vec<Quantity>> =
            of_sku.map(|((_, cluster), hours)| (cluster.as_str(), hours)).collect();
        if used.is_empty() {
            continue;
        }
        // Only the clusters that have usage, and the capacity that names none.
        let mut declared: BTreeMap<&str, Vec<Quantity>> = BTreeMap::new();
        let mut all_declared = vec![Quantity::ZERO; plan.calendar.hours.len()];
        for rows in rows.chunk_by(|a, b| a.cluster == b.cluster) {
            let cluster = rows[0].cluster.as_str();
            let hours = declared_by_hour(plan, rows);
            add(&mut all_declared, &hours);
            if cluster.is_empty() || used.contains_key(cluster) {
                declared.insert(cluster, hours);
            }
        }
        let before = blockers.len();
        // By hour, the excess that a cluster's own blocker reports.
        let mut reported = vec![Quantity::ZERO; plan.calendar.hours.len()];
        for (cluster, hours) in used
            .iter()
            .filter(|(cluster, _)| !cluster.is_empty() && declared.contains_key(*cluster))
        {
            let available =
                sum(plan, [*cluster, ""].into_iter().filter_map(|cluster| declared.get(cluster)));
            let what = format!("{} in cluster `{cluster}`", plan.sku_name(sku));
            blockers.extend(excess(plan, &what, &format!("{sku} in {cluster}"), hours, &available));
            for (reported, (used, open)) in reported.iter_mut().zip(hours.iter().zip(available)) {
                reported.add(used.minus(open).max(Quantity::ZERO));
            }
        }
        let is_checked = |cluster: &str| {
            cluster.is_empty() || declared.contains_key(cluster) || declared.contains_key("")
        };
        let checked = used.iter().filter(|(cluster, _)| is_checked(cluster));
        let mut all_used = sum(plan, checked.map(|(_, hours)| *hours));
        if blockers.len() > before {
            for (used, reported) in all_used.iter_mut().zip(reported) {
                used.subtract(reported);
            }
        }
        blockers.extend(excess(plan, plan.sku_name(sku), sku, &all_used, &all_declared));
    }
    blockers
}

fn sum<'a>(plan: &Plan<'_>, series: impl Iterator<Item = &'a Vec<Quantity>>) -> Vec<Quantity> {
    let mut total = vec![Quantity::ZERO; plan.calendar.hours.len()];
    for hours in series {
        add(&mut total, hours);
    }
    total
}

fn add(total: &mut [Quantity], hours: &[Quantity]) {
    for (total, more) in total.iter_mut().zip(hours) {
        total.add(*more);
    }
}

fn excess(
    plan: &Plan<'_>,
    what: &str,
    subject: &str,
    used: &[Quantity],
    available: &[Quantity],
) -> Option<Blocker> {
    let over: Vec<usize> = (0..used.len())
        .filter(|hour| used[*hour].shown().round(6) > available[*hour].shown().round(6))
        .collect();
    let worst = *over.iter().min_by_key(|hour| available[**hour].minus(used[**hour]))?;
    let message = format!(
        "{what} is used beyond its capacity in {}, most at {}: {} GPU-hours used, {} declared",
        count(over.len(), "hour"),
        plan.calendar.hours[worst].local,
        about(used[worst].shown()),
        about(available[worst].shown()),
    );
    let remedy = "correct the capacity file, or look for usage that was sent under two ids";
    let size: Quantity = over.iter().map(|hour| used[*hour].minus(available[*hour])).sum();
    Some(Blocker::new(BlockerKind::OverCapacity, message, remedy).about(subject, size.shown()))
}
