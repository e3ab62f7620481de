//! What each price policy charges one slice.

use std::cmp::Reverse;

use super::month::Month;
use super::number::Number;
use super::slices::Slice;
use crate::world::{Boundary, Formula, Name, Price, Rate, Tree, Window};

/// The amount of each rule that applies, or `None` if the slice is unrated.
pub fn charges(
    policy: &Price,
    slice: &Slice<'_>,
    so_far: &Number,
    month: &Month<'_>,
) -> Option<Vec<(Name, Number)>> {
    let record = slice.record;
    let milli = Number::milli;
    Some(match policy {
        Price::RateCard { rates, by_use } => {
            let used = milli(if *by_use { record.utilization } else { 1000 });
            let price = milli(rate(rates, slice, &month.rules.tree)?.price);
            vec![("rate", slice.quantity.times(&used).times(&price))]
        }
        Price::SpotDiscount { .. } if !record.spot => Vec::new(),
        Price::SpotDiscount { discount, by_sku } => {
            let discount = by_sku.get(record.sku).or(by_sku.get("*")).unwrap_or(discount);
            vec![("spot", so_far.times(&milli(-discount)))]
        }
        Price::TimeOfUse { holiday, .. } if *holiday == Some(slice.hour.local / 24) => Vec::new(),
        Price::TimeOfUse { windows, .. } => {
            let first = windows.iter().find(|window| holds(window, slice));
            Vec::from_iter(
                first.map(|window| ("window", so_far.times(&milli(window.multiplier - 1000)))),
            )
        }
        Price::Energy { price, gpu_overhead, server_overhead, carbon, skip_missing } => {
            let Some((reading, boundary)) = record.energy else {
                return skip_missing.then(Vec::new);
            };
            let overhead = match boundary {
                Boundary::Gpu => *gpu_overhead,
                Boundary::Server => *server_overhead,
                Boundary::Facility => None,
            };
            let kwh = slice.portion(reading, 1000).times(&milli(overhead.unwrap_or(1000)));
            let carbon = carbon.map(|(kg, per_tonne)| {
                ("carbon", kwh.times(&milli(kg)).times(&Number::ratio(per_tonne, 1_000_000)))
            });
            [("energy", kwh.times(&milli(*price)))].into_iter().chain(carbon).collect()
        }
        Price::Burst { price, skip_missing } => {
            let Some(memory) = record.memory.filter(|memory| memory.limit > memory.request) else {
                return Some(Vec::new());
            };
            let Some(used) = memory.used else { return skip_missing.then(Vec::new) };
            let above = (used.min(memory.limit) - memory.request).max(0) * record.count;
            vec![("burst", slice.hours().times(&Number::whole(above)).times(&milli(*price)))]
        }
        Price::Formula(rules) => {
            let charge =
                |rule: &Formula| Some((rule.name(), formula(*rule, slice, so_far, month)?));
            rules.iter().filter_map(charge).collect()
        }
    })
}

fn rate<'a>(rates: &'a [Rate], slice: &Slice<'_>, tree: &Tree) -> Option<&'a Rate> {
    let lineage = [vec![slice.team], tree.parents(slice.team, slice.hour.local)].concat();
    let distance = |rate: &Rate| match rate.team {
        Some(team) => lineage.iter().position(|above| *above == team),
        None => Some(lineage.len()),
    };
    let in_force = |rate: &&Rate| {
        distance(rate).is_some()
            && ["*", slice.record.sku].contains(&rate.sku)
            && rate.from.is_none_or(|from| from <= slice.hour.local)
    };
    let rank = |rate: &&Rate| (Reverse(distance(rate)), rate.sku != "*", rate.from);
    rates.iter().filter(in_force).max_by_key(rank)
}

fn holds(window: &Window, slice: &Slice<'_>) -> bool {
    let started = slice.hour.local % 24 >= window.from;
    let unfinished = slice.hour.local % 24 < window.until;
    window.days.as_ref().is_none_or(|days| days.contains(&slice.weekday()))
        && if window.from < window.until { started && unfinished } else { started || unfinished }
}

/// `None` if its condition does not hold.
fn formula(rule: Formula, slice: &Slice<'_>, so_far: &Number, month: &Month<'_>) -> Option<Number> {
    let record = slice.record;
    let milli = Number::milli;
    match rule {
        Formula::Urgent { surcharge } => record.urgent.then(|| so_far.times(&milli(surcharge))),
        Formula::Rebate { part } => (record.spot || (slice.team == "c" && record.sku != "h100"))
            .then(|| so_far.times(&milli(-part))),
        Formula::Tokens { price, halved_above } => record.tokens.map(|tokens| {
            let price = Number::ratio(price, if tokens > halved_above { 2000 } else { 1000 });
            slice.portion(tokens, 1).times(&milli(1)).times(&price)
        }),
        Formula::Tariff { from_hour } => {
            let price = month.facts.tariff.as_ref().unwrap().0[record.sku];
            (slice.hour.local % 24 >= from_hour && !["sat", "wed"].contains(&slice.weekday()))
                .then(|| slice.quantity.times(&milli(price)))
        }
        Formula::Waste { below } => (record.utilization < below).then(|| {
            let (above, below) = record.fraction;
            let devices = Number::whole((record.count * above + below - 1) / below);
            slice.hours().times(&devices).times(&milli((1000 - 2 * record.utilization).max(100)))
        }),
    }
}
