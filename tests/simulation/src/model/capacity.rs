//! Usage beyond the capacity, and clusters that have capacity and no usage.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_format::EngineVersion;

use super::Blockers;
use super::month::Month;
use super::number::Number;
use super::slices::Slice;
use crate::world::{Capacity, Hour, Name};

/// The GPU-minutes that those of the rows which pass the test give in one hour.
fn declared(rows: &[Capacity], hour: &Hour, test: impl Fn(&Capacity) -> bool) -> i64 {
    let gpus = rows.iter().filter(|row| test(row) && row.holds(hour.local)).map(|row| row.gpus);
    gpus.sum::<i64>() * (hour.minutes.end - hour.minutes.start)
}

fn excess(load: &Number, gpu_minutes: i64) -> Option<Number> {
    Some(load.minus(&Number::ratio(gpu_minutes, 60))).filter(|excess| excess.millionths() > 0)
}

pub fn check(month: &Month<'_>, slices: &[Slice<'_>], blockers: &mut Blockers) {
    let rows = &month.facts.capacity;
    // By SKU and the hour's first minute.
    let mut busy_hours = BTreeMap::<(Name, i64), Vec<&Slice<'_>>>::new();
    for slice in slices.iter().filter(|slice| rows.iter().any(|row| row.sku == slice.record.sku)) {
        busy_hours.entry((slice.record.sku, slice.hour.minutes.start)).or_default().push(slice);
    }
    for ((sku, _), usage) in busy_hours {
        let hour = usage[0].hour;
        let clusters: BTreeSet<Name> =
            rows.iter().filter(|row| row.sku == sku).map(|row| row.cluster).collect();
        let load = |test: &dyn Fn(Name) -> bool| -> Number {
            usage.iter().filter(|it| test(it.record.cluster)).map(|it| &it.quantity).sum()
        };
        let is_checked = |cluster: Name| {
            cluster.is_empty() || clusters.contains(cluster) || clusters.contains("")
        };
        let mut unexplained = load(&is_checked);
        for cluster in clusters.iter().filter(|cluster| !cluster.is_empty()) {
            let serves = |row: &Capacity| row.sku == sku && ["", *cluster].contains(&row.cluster);
            if let Some(excess) = excess(&load(&|it| it == *cluster), declared(rows, hour, serves))
            {
                blockers.add("over_capacity", format!("{sku} in {cluster}"), &excess);
                unexplained = unexplained.minus(&excess);
            }
        }
        if let Some(excess) = excess(&unexplained, declared(rows, hour, |row| row.sku == sku)) {
            blockers.add("over_capacity", sku.to_owned(), &excess);
        }
    }
    if month.version != EngineVersion::V1 {
        find_silent_clusters(month, slices, blockers);
    }
}

fn find_silent_clusters(month: &Month<'_>, slices: &[Slice<'_>], blockers: &mut Blockers) {
    let mut minutes = BTreeMap::<(Name, Name), i64>::new();
    for row in &month.facts.capacity {
        let each_hour = month.calendar.iter().map(|hour| declared(&[*row], hour, |_| true));
        *minutes.entry((row.cluster, row.sku)).or_default() += each_hour.sum::<i64>();
    }
    minutes.retain(|_, minutes| *minutes > 0);
    for (&(cluster, _), own) in minutes.iter().filter(|((cluster, _), _)| !cluster.is_empty()) {
        let alone_has =
            |sku: Name| minutes.keys().filter(|(_, other)| *other == sku).eq([&(cluster, sku)]);
        let is_used = slices.iter().map(|slice| slice.record).any(|record| {
            record.cluster == cluster || (record.cluster.is_empty() && alone_has(record.sku))
        });
        if !is_used {
            blockers.add("usage_gap", format!("all of {cluster}"), &Number::ratio(*own, 60));
        }
    }
}
