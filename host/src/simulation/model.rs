//! What a month should come to, hour by hour in exact fractions. It shares no code with the engine.

use std::collections::BTreeMap;

use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};

use super::world::{Facts, MONTH_STARTS, Rules, TEAMS};

/// Cents, by cost center, step, rule and SKU. A line of nothing is left out.
pub type Lines = BTreeMap<[String; 4], i64>;

fn ratio(above: i64, below: i64) -> BigRational {
    BigRational::new(above.into(), below.into())
}

fn whole(number: &BigRational) -> i64 {
    number.to_integer().to_i64().unwrap()
}

/// The engine keeps 12 decimals, so it may fall on either side of a tie that fractions hit exactly.
fn is_tiny(number: &BigRational) -> bool {
    number.abs() < ratio(1, 1_000_000)
}

fn half_even(cents: &BigRational) -> i64 {
    let (floor, rest) = (whole(&cents.floor()), cents - cents.floor());
    floor + i64::from(rest > ratio(1, 2) || (rest == ratio(1, 2) && floor % 2 != 0))
}

/// The lines, and whether the idle cost had nobody to go to. Only a tie is settled by `engine`.
pub fn month(month: usize, rules: &Rules, facts: &Facts, engine: &Lines) -> (Lines, bool) {
    let (exact, hours) = priced(month, rules, facts);
    let mut lines = Lines::new();
    for (key, cents) in exact {
        let (rounded, theirs) = (half_even(&cents), engine.get(&key).copied().unwrap_or(0));
        let tied = is_tiny(&((&cents - ratio(theirs, 1)).abs() - ratio(1, 2)));
        lines.insert(key, if tied { theirs } else { rounded });
    }
    let mut left = [facts.costs[0] - lines.values().sum::<i64>(), facts.costs[1]];
    for ((debit, credit, cents), number) in facts.entries.iter().zip(1..) {
        for (account, side, cents) in [(debit, "debit", *cents), (credit, "credit", -cents)] {
            match *account {
                "pool:gpu" => left[0] += cents,
                team => {
                    _ = lines.insert(
                        [team, "entry", &format!("{number}-{side}"), ""].map(str::to_owned),
                        cents,
                    )
                }
            }
        }
    }
    let unallocated = left[0] != 0 && hours.iter().all(Zero::is_zero);
    if !unallocated {
        share("idle", left[0], &hours, engine, &mut lines);
    }
    share(
        "staff",
        half_even(&ratio(left[1] * rules.staff_share, 100)),
        &facts.headcount.map(|heads| ratio(heads, 1)),
        engine,
        &mut lines,
    );
    lines.retain(|_, cents| *cents != 0);
    (lines, unallocated)
}

/// The price and adjust lines before rounding, and each team's GPU-hours.
fn priced(
    month: usize,
    rules: &Rules,
    facts: &Facts,
) -> (BTreeMap<[String; 4], BigRational>, [BigRational; 3]) {
    let (mut lines, mut hours) = (BTreeMap::new(), TEAMS.map(|_| BigRational::zero()));
    let mut add = |key: [&str; 4], cents: BigRational| {
        *lines.entry(key.map(str::to_owned)).or_insert_with(BigRational::zero) += cents
    };
    let (mut unused, list) = (BigRational::zero(), ratio(rules.h100, 10));
    for hour in (MONTH_STARTS[month]..MONTH_STARTS[month + 1]).step_by(60) {
        let mut coverable = Vec::new();
        for record in
            facts.records.values().filter(|record| record.start < hour + 60 && record.end > hour)
        {
            let minutes = record.end.min(hour + 60) - record.start.max(hour);
            let quantity =
                ratio(record.count * record.fraction.0 * minutes, record.fraction.1 * 60);
            let charge =
                &quantity * ratio(if record.sku == "h100" { rules.h100 } else { rules.other }, 10);
            hours[TEAMS.iter().position(|team| *team == record.team).unwrap()] += &quantity;
            if record.spot {
                add(
                    [record.team, "spot", "spot", record.sku],
                    -&charge * ratio(rules.discount, 100),
                );
            } else if record.sku == "h100" && record.team != "c" {
                coverable.push((record.team, quantity));
            }
            add([record.team, "rate", "rate", record.sku], charge);
        }
        let Some((gpus, price)) = rules.commitment else { continue };
        let demand: BigRational = coverable.iter().map(|(_, quantity)| quantity).sum();
        let covered = demand.clone().min(ratio(gpus, 1));
        for (team, quantity) in coverable {
            let part = quantity * &covered / &demand;
            add([team, "commit", "credit", "h100"], -&part * &list);
            add([team, "commit", "committed", "h100"], part * ratio(price, 10));
        }
        unused += (ratio(gpus, 1) - covered) * ratio(price, 10);
    }
    add(["lab", "commit", "unused", "h100"], unused);
    (lines, hours)
}

/// By largest remainder, with ties to the first name.
fn share(step: &str, cents: i64, weights: &[BigRational; 3], engine: &Lines, lines: &mut Lines) {
    if cents == 0 {
        return;
    }
    let total: BigRational = weights.iter().sum();
    let exact: Vec<BigRational> =
        weights.iter().map(|weight| weight * ratio(cents.abs(), 1) / &total).collect();
    let mut parts: Vec<i64> = exact.iter().map(whole).collect();
    let mut order = [0, 1, 2];
    order.sort_by_key(|team| -exact[*team].fract());
    let spare = (cents.abs() - parts.iter().sum::<i64>()) as usize;
    order[..spare].iter().for_each(|team| parts[*team] += 1);
    let keys = TEAMS.map(|team| [team, step, "share", ""].map(str::to_owned));
    let theirs: Vec<i64> =
        keys.iter().map(|key| engine.get(key).copied().unwrap_or(0) * cents.signum()).collect();
    let tied = step == "idle"
        && spare > 0
        && is_tiny(&(exact[order[spare - 1]].fract() - exact[order[spare]].fract()));
    let fair = theirs.iter().sum::<i64>() == cents.abs()
        && theirs
            .iter()
            .zip(&exact)
            .all(|(part, exact)| (exact - ratio(*part, 1)).abs() < ratio(1, 1));
    lines.extend(
        keys.into_iter()
            .zip(if tied && fair { theirs } else { parts })
            .map(|(key, part)| (key, part * cents.signum())),
    );
}
