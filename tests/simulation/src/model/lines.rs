//! Lines in cents, each with its part under each list of parents.

use std::collections::BTreeMap;

use crate::world::{Name, Parents, Step};

/// Each of the last three may be empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LineKey {
    pub team: Name,
    pub step: Name,
    pub rule: Name,
    pub pool: Name,
    pub sku: Name,
    pub project: Name,
}

impl LineKey {
    pub fn of_step(team: Name, step: &Step, rule: Name) -> Self {
        Self { team, step: step.name, rule, pool: step.pool, ..Self::default() }
    }

    pub fn is_of_entry(&self) -> bool {
        self.step == "entry"
    }

    /// Whether it comes neither of an entry nor of a credit.
    pub fn is_of_step(&self) -> bool {
        !["entry", "credit"].contains(&self.step)
    }

    /// What two lines on the same usage have in common. A line with no SKU stands alone.
    pub fn usage(self) -> Self {
        if self.sku.is_empty() { self } else { Self { step: "", rule: "", ..self } }
    }
}

pub type Parts = BTreeMap<Parents, i64>;

/// A part of nothing is left out, and so is a line with no parts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lines(BTreeMap<LineKey, Parts>);

impl Lines {
    pub fn add(&mut self, key: LineKey, parts: impl IntoIterator<Item = (Parents, i64)>) {
        let own = self.0.entry(key).or_default();
        parts.into_iter().for_each(|(parents, cents)| *own.entry(parents).or_default() += cents);
        own.retain(|_, cents| *cents != 0);
        if own.is_empty() {
            self.0.remove(&key);
        }
    }

    pub fn plus(&self, other: &Self) -> Self {
        let mut sum = self.clone();
        other.iter().for_each(|(key, parts)| sum.add(*key, parts.clone()));
        sum
    }

    pub fn iter(&self) -> impl Iterator<Item = (&LineKey, &Parts)> {
        self.0.iter()
    }

    pub fn each_part(&self) -> impl Iterator<Item = (&LineKey, &Parents, i64)> {
        self.iter().flat_map(|(key, parts)| parts.iter().map(move |(at, cents)| (key, at, *cents)))
    }

    pub fn parts(&self, key: &LineKey) -> Parts {
        self.0.get(key).cloned().unwrap_or_default()
    }

    /// The sum of the lines that pass the test.
    pub fn sum(&self, test: impl Fn(&LineKey) -> bool) -> i64 {
        self.each_part().filter(|(key, ..)| test(key)).map(|(.., cents)| cents).sum()
    }
}
