//! A month in cents: its lines, its pools, and the allocate steps that move money between them.

use std::collections::{BTreeMap, BTreeSet};

use super::number::{half_even, ratio};
use super::rounding::{self, Ties};
use super::weights::{self, Drivers};
use super::{Lines, Month, key};
use crate::world::{Allocate, Name, Step};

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

#[derive(Clone, Debug, Default)]
pub struct Books {
    pub lines: Lines,
    pub pools: BTreeMap<Name, Pool>,
    /// The price and adjust lines, by pool and team.
    pub priced: BTreeMap<(Name, Name), i64>,
    /// All lines but those of entries, by pool and team.
    pub charged: BTreeMap<(Name, Name), i64>,
    /// What each team's entries have left in each pool.
    pub entered: BTreeMap<(Name, Name), i64>,
    pub drivers: Drivers,
    /// Their kinds, but for `late_data`.
    pub blockers: BTreeSet<&'static str>,
    pub ties: Ties,
}

impl Books {
    /// Only an entry between two teams has no pool.
    pub(super) fn post(&mut self, team: Name, line: [&str; 3], pool: Option<Name>, cents: i64) {
        *self.lines.entry(key(team, line)).or_default() += cents;
        self.lines.retain(|_, cents| *cents != 0);
        if let Some(pool) = pool.filter(|_| cents != 0) {
            self.pools.entry(pool).or_default().charged += cents;
            if line[0] != "entry" {
                *self.charged.entry((pool, team)).or_default() += cents;
            }
        }
    }

    pub(super) fn enter(&mut self, number: usize, (debit, credit, cents): (Name, Name, i64)) {
        for (account, other, side, cents) in
            [(debit, credit, "debit", cents), (credit, debit, "credit", -cents)]
        {
            if !account.starts_with("pool:") {
                let line = ["entry", &format!("{number}-{side}"), ""];
                self.post(account, line, other.strip_prefix("pool:"), cents);
                if let Some(pool) = other.strip_prefix("pool:") {
                    *self.entered.entry((pool, account)).or_default() -= cents;
                }
            }
        }
    }

    /// The other targets bear what each team's entries have left in the step's pool.
    pub(super) fn share_entries(&mut self, month: &Month<'_>, step: &Step, policy: &Allocate) {
        let mut left = self.entered.clone();
        let mut drivers = self.drivers.clone();
        for (_, earlier) in month.earlier.range(step.window(month.number).start..month.number) {
            for (key, cents) in &earlier.entered {
                *left.entry(*key).or_default() += cents;
            }
            for (key, value) in &earlier.drivers {
                drivers.entry(*key).or_default().add(value);
            }
        }
        let rule = format!("shared-{}", step.pool);
        let line = ["entry", rule.as_str(), ""];
        for ((_, team), cents) in left.into_iter().filter(|((pool, _), _)| *pool == step.pool) {
            let cents = half_even(&ratio(cents * step.share.unwrap_or(1000), 1000));
            let mut weights = weights::of(step, policy, &drivers);
            weights.remove(team);
            if weights.is_empty() || cents == 0 {
                continue;
            }
            *self.entered.entry((step.pool, team)).or_default() -= cents;
            let so_far = |team| self.lines.get(&key(team, line)).copied().unwrap_or(0);
            let engine = |team| month.engine_line(team, line) - so_far(team);
            for (target, cents) in rounding::apportion(cents, &weights, engine, &mut self.ties) {
                match target.strip_prefix("pool:") {
                    Some(pool) => {
                        self.transfer(step.pool, pool, cents);
                        *self.entered.entry((pool, team)).or_default() += cents;
                    }
                    None => self.post(target, line, Some(step.pool), cents),
                }
            }
        }
    }

    fn transfer(&mut self, from: Name, to: Name, cents: i64) {
        self.pools.entry(from).or_default().transferred -= cents;
        self.pools.entry(to).or_default().transferred += cents;
    }

    fn residual(&self, pool: Name) -> i64 {
        self.pools.get(pool).map_or(0, Pool::residual)
    }

    pub(super) fn allocate(&mut self, month: &Month<'_>, step: &Step, policy: &Allocate) {
        let mut left = self.residual(step.pool);
        let mut drivers = self.drivers.clone();
        let mut is_funded = self.is_funded(step.pool);
        for (_, earlier) in month.earlier.range(step.window(month.number).start..month.number) {
            let entered = earlier.entered.iter().filter(|((pool, _), _)| *pool == step.pool);
            left += earlier.residual(step.pool) - entered.map(|(_, cents)| cents).sum::<i64>();
            is_funded |= earlier.is_funded(step.pool);
            for (key, value) in &earlier.drivers {
                drivers.entry(*key).or_default().add(value);
            }
        }
        let in_unit =
            |pool: Name, team| step.unit.is_some() && pool == step.pool && step.covers(team);
        let mut credits = self.charged.clone();
        credits.retain(|(pool, team), _| in_unit(pool, team));
        let cents = match step.unit {
            Some(_) => credits.values().sum(),
            None => half_even(&ratio(left * step.share.unwrap_or(1000), 1000)),
        };
        if cents == 0 {
            return;
        }
        if step.unit.is_none() && cents < 0 && !is_funded {
            self.blockers.insert("no_cost");
            return;
        }
        let weights = weights::of(step, policy, &drivers);
        if weights.is_empty() {
            self.blockers.insert("unallocated");
            return;
        }
        for ((_, team), cents) in credits {
            self.post(team, [&step.name, "credit", ""], Some(step.pool), -cents);
        }
        let line = [step.name.as_str(), "share", ""];
        let engine = |team| month.engine_line(team, line);
        for (target, cents) in rounding::apportion(cents, &weights, engine, &mut self.ties) {
            match target.strip_prefix("pool:") {
                Some(pool) => self.transfer(step.pool, pool, cents),
                None => self.post(target, line, Some(step.pool), cents),
            }
        }
    }

    /// No cost in this world is 0.
    pub(super) fn is_funded(&self, pool: Name) -> bool {
        self.pools.get(pool).is_some_and(|pool| pool.cost != 0 || pool.transferred != 0)
    }

    /// Whether a later month of a window could tell the two apart.
    pub fn carries_as(&self, other: &Self) -> bool {
        let totals = |books: &Self| {
            let residuals = books.pools.iter().map(|(name, pool)| ((*name, ""), pool.residual()));
            let drivers = books.drivers.iter().map(|(key, value)| (*key, value.millionths()));
            let mut totals: [BTreeMap<_, _>; 5] = [
                books.entered.clone(),
                books.priced.clone(),
                books.charged.clone(),
                residuals.collect(),
                drivers.collect(),
            ];
            totals.iter_mut().for_each(|totals| totals.retain(|_, number| *number != 0));
            totals
        };
        totals(self) == totals(other)
    }
}
