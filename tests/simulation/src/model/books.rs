//! A month in cents: its lines, its pools and its blockers.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use num_rational::BigRational;

use super::charge::{Basis, Charge};
use super::month::Month;
use super::number::{Number, half_even, ratio};
use super::rounding::{self, Ties};
use super::weights::Drivers;
use super::{Facts, LineKey, Lines, Parts};
use crate::world::{BOOK_CURRENCY, Name, Parents};

/// What follows the adjust steps.
pub enum Stage {
    Allocation,
    Entries,
    SharingEntries,
    Credits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pool {
    pub cost: i64,
    pub transferred: i64,
    pub charged: i64,
}

impl Pool {
    pub fn residual(&self) -> i64 {
        self.cost + self.transferred - self.charged
    }
}

/// All but `late_data`.
#[derive(Clone, Debug, Default)]
pub struct Blockers {
    pub kinds: BTreeSet<Name>,
    /// By kind and subject, for the kinds that the model knows so well.
    sizes: BTreeMap<(Name, String), Number>,
    /// The subjects of `no_rate` for customers who may have lines of nothing, and have no others.
    pub idle_customers: BTreeSet<String>,
}

impl Blockers {
    pub fn raise(&mut self, kind: Name) {
        self.kinds.insert(kind);
    }

    pub fn add(&mut self, kind: Name, subject: String, size: &Number) {
        self.raise(kind);
        self.sizes.entry((kind, subject)).or_default().add(size);
    }

    pub fn count(&mut self, kind: Name, subject: String, size: usize) {
        self.add(kind, subject, &Number::whole(size as i64));
    }

    pub fn extend(&mut self, other: &Self) {
        other
            .sizes
            .iter()
            .for_each(|((kind, subject), size)| self.add(kind, subject.clone(), size));
    }

    /// The subjects of one kind, with their sizes in millionths.
    pub fn sizes(&self, wanted: Name) -> BTreeMap<&str, i64> {
        let own = self.sizes.iter().filter(|((kind, _), _)| *kind == wanted);
        own.map(|((_, subject), size)| (subject.as_str(), size.millionths().abs())).collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Books {
    pub lines: Lines,
    pub pools: BTreeMap<Name, Pool>,
    /// The pools that have a cost or got a transfer, even of nothing.
    pub funded: BTreeSet<Name>,
    /// The costs, by the account that they are credited to.
    pub cost_accounts: BTreeMap<Name, i64>,
    /// The price and adjust lines, by pool and team.
    pub priced: BTreeMap<(Name, Name), i64>,
    /// What each team's entries have left in each pool.
    pub entered: BTreeMap<(Name, Name), i64>,
    /// By credit.
    pub drawn: BTreeMap<Name, i64>,
    pub drivers: Drivers,
    /// By `LineKey::usage`, what the charges on the usage itself may round to, leaving out fees.
    pub usage_prices: BTreeMap<LineKey, RangeInclusive<i64>>,
    pub blockers: Blockers,
    /// What has had a bearing on these books, for the tally.
    pub effects: BTreeSet<Name>,
    pub ties: Ties,
}

impl Books {
    pub(super) fn post(&mut self, key: LineKey, parts: Parts) {
        if !key.pool.is_empty() {
            self.pools.entry(key.pool).or_default().charged += parts.values().sum::<i64>();
        }
        self.lines.add(key, parts);
    }

    pub(super) fn transfer(&mut self, from: Name, to: Name, cents: i64) {
        self.pools.entry(from).or_default().transferred -= cents;
        self.pools.entry(to).or_default().transferred += cents;
        self.funded.insert(to);
    }

    pub(super) fn residual(&self, pool: Name) -> i64 {
        self.pools.get(pool).map_or(0, Pool::residual)
    }

    pub(super) fn add_costs(&mut self, facts: &Facts) {
        let mut totals = BTreeMap::<Name, BigRational>::new();
        for (pool, costs) in &facts.sheet.costs {
            let mut sums = BTreeMap::<Name, i64>::new();
            costs.iter().for_each(|cost| *sums.entry(cost.currency).or_default() += cost.cents);
            let total = totals.entry(pool).or_default();
            for (currency, cents) in sums {
                if currency == BOOK_CURRENCY {
                    *total += ratio(cents, 100);
                } else if let Some(route) = facts.conversions.get(currency) {
                    *total += route.convert(ratio(cents, 100));
                    self.effects.extend(["cost in another currency", route.form()]);
                } else {
                    let size = Number::ratio(cents, 100);
                    self.blockers.add("no_rate", format!("{pool} in {currency}"), &size);
                }
            }
        }
        for cost in &facts.asset_costs {
            *totals.entry(cost.pool).or_default() += ratio(cost.cents, 100);
            *self.cost_accounts.entry(cost.account).or_default() += cost.cents;
            *self.cost_accounts.entry("clearing:costs").or_default() -= cost.cents;
            self.effects.insert(cost.account);
        }
        for (pool, total) in totals {
            let cents = half_even(&(total * ratio(100, 1)));
            self.pools.entry(pool).or_default().cost = cents;
            *self.cost_accounts.entry("clearing:costs").or_default() += cents;
            self.funded.insert(pool);
        }
    }

    /// Makes the lines of the price and adjust steps.
    pub(super) fn round(&mut self, month: &Month<'_>, mut charges: Vec<Charge>, engine: &Lines) {
        charges.sort_by_key(|charge| charge.hour);
        let mut lines = BTreeMap::<LineKey, Vec<(Parents, Number)>>::new();
        let mut on_usage = BTreeMap::<LineKey, Number>::new();
        for Charge { key, basis, hour, amount, .. } in charges {
            if basis == Basis::Usage {
                on_usage.entry(key.usage()).or_default().add(&amount);
            }
            let parents = month.billed_parents(key.team, hour);
            let stretches = lines.entry(key).or_default();
            match stretches.last_mut().filter(|(last, _)| *last == parents) {
                Some((_, sum)) => sum.add(&amount),
                None => stretches.push((parents, amount)),
            }
        }
        for (key, stretches) in lines {
            let parts = rounding::line(&stretches, &engine.parts(&key), &mut self.ties);
            let cents = parts.values().sum();
            self.post(key, parts);
            *self.priced.entry((key.pool, key.team)).or_default() += cents;
            self.drivers.entry(("charges", key.team)).or_default().add(&Number::ratio(cents, 100));
        }
        self.usage_prices =
            on_usage.iter().map(|(usage, sum)| (*usage, rounding::within_reach(sum))).collect();
    }

    /// Whether a later month of a window could tell the two apart.
    pub fn carries_as(&self, other: &Self) -> bool {
        let totals = |books: &Self| {
            let residuals = books.pools.iter().map(|(name, pool)| ((*name, ""), pool.residual()));
            let drivers = books.drivers.iter().map(|(key, value)| (*key, value.millionths()));
            let mut charged = BTreeMap::new();
            for (key, _, cents) in books.lines.each_part().filter(|(key, ..)| key.is_of_step()) {
                *charged.entry((key.pool, key.team)).or_default() += cents;
            }
            let mut totals: [BTreeMap<_, _>; 5] = [
                charged,
                books.entered.clone(),
                books.priced.clone(),
                residuals.collect(),
                drivers.collect(),
            ];
            totals.iter_mut().for_each(|totals| totals.retain(|_, number| *number != 0));
            totals
        };
        totals(self) == totals(other)
    }
}
