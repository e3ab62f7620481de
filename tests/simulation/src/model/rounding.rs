//! From fractions to cents.
//!
//! The engine keeps 12 decimals, so where a number has more it may fall on the other side of a
//! tie. Only there is its answer taken, if the number's slack can explain it, and each time counts.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use num_rational::BigRational;
use num_traits::Zero;

use super::Parts;
use super::number::{Number, floor, half_even, ratio};
use super::weights::Weights;
use crate::world::{Milli, Name, Parents};

/// A month has a few doubts at most. This bounds the search if the engine is simply wrong.
const MOST_TRIES: usize = 300;

#[derive(Clone, Copy, Debug, Default)]
pub struct Ties {
    /// Lines of exactly half a cent over, with no slack, which only half-even settles.
    pub exact: u64,
    /// Lines and allocations in which the engine's answer was taken over the model's.
    pub conceded: u64,
}

/// The cents that the amount may round to.
pub fn within_reach(amount: &Number) -> RangeInclusive<i64> {
    let cents = |amount: BigRational| half_even(&(amount * ratio(100, 1)));
    cents(&amount.value - amount.slack())..=cents(&amount.value + amount.slack())
}

/// `stretches` are in the order of time. Each gets what it adds to the rounded running total.
pub fn line(stretches: &[(Parents, Number)], engine: &Parts, ties: &mut Ties) -> Parts {
    let parts = |totals: &[i64]| {
        let mut parts = Parts::new();
        let mut before = 0;
        for ((parents, _), total) in stretches.iter().zip(totals) {
            *parts.entry(parents.clone()).or_default() += total - before;
            before = *total;
        }
        parts.retain(|_, cents| *cents != 0);
        parts
    };
    let mut total = Number::default();
    let mut own = Vec::new();
    let mut possible = vec![Vec::new()];
    for (_, amount) in stretches {
        total.add(amount);
        let cents = &total.value * ratio(100, 1);
        ties.exact += u64::from(total.slack().is_zero() && *cents.denom() == 2.into());
        own.push(half_even(&cents));
        let reach = within_reach(&total);
        let longer =
            |totals: Vec<i64>| reach.clone().map(move |next| [&totals[..], &[next]].concat());
        possible = possible.into_iter().flat_map(longer).collect();
    }
    let own = parts(&own);
    if own != *engine && possible.iter().any(|totals| parts(totals) == *engine) {
        ties.conceded += 1;
        return engine.clone();
    }
    own
}

/// Goes through the ways of settling the ties that are in doubt, starting with the model's own.
#[derive(Default)]
pub struct Doubts {
    /// For each doubt in turn, the way to take.
    ways: Vec<usize>,
    /// For each doubt met in this try, the way taken and how many there are.
    met: Vec<(usize, usize)>,
    tries: usize,
}

impl Doubts {
    fn choose(&mut self, count: usize) -> usize {
        let way = self.ways.get(self.met.len()).copied().unwrap_or(0);
        self.met.push((way, count));
        way
    }

    /// False if all have been tried.
    pub fn try_next(&mut self) -> bool {
        let met = std::mem::take(&mut self.met);
        let Some(last) = met.iter().rposition(|(way, count)| way + 1 < *count) else {
            return false;
        };
        self.ways = met[..=last].iter().map(|(way, _)| *way).collect();
        self.ways[last] += 1;
        self.tries += 1;
        self.tries < MOST_TRIES
    }
}

/// By largest remainder, with ties to the first name.
pub fn apportion(cents: i64, weights: &Weights, doubts: &mut Doubts) -> BTreeMap<Name, i64> {
    let total: Number = weights.values().sum();
    let scale = ratio(cents.abs(), 1) / &total.value;
    let quotas: Vec<BigRational> = weights.values().map(|weight| &weight.value * &scale).collect();
    let rests: Vec<BigRational> = quotas.iter().map(BigRational::fract).collect();
    let spare = (cents.abs() - quotas.iter().map(floor).sum::<i64>()) as usize;
    let mut order: Vec<usize> = (0..quotas.len()).collect();
    order.sort_by_cached_key(|at| -&rests[*at]);

    // A way has a bit for each target that gets a spare cent.
    let own: u32 = order[..spare].iter().map(|at| 1 << at).sum();
    let slack = (total.slack() * scale * ratio(2, 1)).min(ratio(1, 100));
    let is_possible = |way: &u32| {
        let gets = |at: &&usize| way >> **at & 1 == 1;
        let least_served = order.iter().rfind(gets);
        let most_passed = order.iter().find(|at| !gets(at));
        least_served
            .zip(most_passed)
            .is_some_and(|(one, other)| &rests[*other] - &rests[*one] <= slack)
    };
    let mut ways = vec![own];
    if !slack.is_zero() {
        let others = (0..1u32 << quotas.len()).filter(|way| *way != own);
        ways.extend(others.filter(|way| way.count_ones() == own.count_ones()).filter(is_possible));
    }
    let way = ways[doubts.choose(ways.len())];
    let part = |at: usize| (floor(&quotas[at]) + i64::from(way >> at & 1)) * cents.signum();
    weights.keys().enumerate().map(|(at, name)| (*name, part(at))).collect()
}

/// Each part is what its size adds to the rounded running total.
pub fn spread(cents: i64, sizes: &Parts) -> Parts {
    let total: i64 = sizes.values().map(|size| size.abs()).sum();
    let up_to = |size: i64| half_even(&ratio(cents * size, total));
    let mut so_far = 0;
    let part = |(parents, size): (&Parents, &i64)| {
        so_far += size.abs();
        (parents.clone(), up_to(so_far) - up_to(so_far - size.abs()))
    };
    sizes.iter().map(part).collect()
}

/// So many thousandths of the cents.
pub fn fraction_of(cents: i64, fraction: Milli) -> i64 {
    half_even(&ratio(cents * fraction, 1000))
}
