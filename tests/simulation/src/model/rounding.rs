//! From fractions to cents.
//!
//! The engine keeps 12 decimals, so where a number has more it may fall on the other side of a
//! tie. Only there is its answer taken, if the number's slack can explain it, and each time counts.

use std::collections::BTreeMap;

use num_rational::BigRational;
use num_traits::Zero;

use super::number::{Number, floor, half_even, ratio};
use super::weights::Weights;
use crate::world::Name;

#[derive(Clone, Copy, Debug, Default)]
pub struct Ties {
    /// Lines of exactly half a cent over, with no slack, which only half-even settles.
    pub exact: u64,
    /// Lines and allocations in which the engine's answer was taken over the model's.
    pub conceded: u64,
}

pub fn line(amount: &Number, engine: i64, ties: &mut Ties) -> i64 {
    let cents = &amount.value * ratio(100, 1);
    let slack = amount.slack() * ratio(100, 1);
    let own = half_even(&cents);
    ties.exact += u64::from(slack.is_zero() && *cents.denom() == 2.into());
    let within_reach = half_even(&(&cents - &slack))..=half_even(&(&cents + &slack));
    if engine != own && within_reach.contains(&engine) {
        ties.conceded += 1;
        return engine;
    }
    own
}

/// By largest remainder, with ties to the first name. `engine` gives a team's part on the statement.
pub fn apportion(
    cents: i64,
    weights: &Weights,
    engine: impl Fn(Name) -> i64,
    ties: &mut Ties,
) -> BTreeMap<Name, i64> {
    let total: Number = weights.values().sum();
    let scale = ratio(cents.abs(), 1) / &total.value;
    let quotas: Vec<BigRational> = weights.values().map(|weight| &weight.value * &scale).collect();
    let mut parts: Vec<i64> = quotas.iter().map(floor).collect();
    let mut order: Vec<usize> = (0..parts.len()).collect();
    order.sort_by_cached_key(|at| -quotas[*at].fract());
    let spare = (cents.abs() - parts.iter().sum::<i64>()) as usize;
    order[..spare].iter().for_each(|at| parts[*at] += 1);

    let mut theirs: Vec<i64> = weights.keys().map(|name| engine(name) * cents.signum()).collect();
    // A pool's part has no line, so it is what the lines leave.
    if let Some(pool) = weights.keys().position(|name| name.starts_with("pool:")) {
        theirs[pool] = cents.abs() - theirs.iter().sum::<i64>();
    }
    // Parts go by largest remainder just if no two differ from their quotas by over 1 apart.
    let errors = || quotas.iter().zip(&theirs).map(|(quota, part)| quota - ratio(*part, 1));
    let slack = (total.slack() * scale * ratio(2, 1)).min(ratio(1, 100));
    if theirs != parts
        && !slack.is_zero()
        && theirs.iter().sum::<i64>() == cents.abs()
        && errors().max().unwrap() - errors().min().unwrap() <= ratio(1, 1) + slack
    {
        ties.conceded += 1;
        parts = theirs;
    }
    weights.keys().zip(parts).map(|(name, part)| (*name, part * cents.signum())).collect()
}
