//! What happened in all the seeds. A simulation in which nothing happens would pass too.

use std::collections::BTreeMap;

use chargebook_book::standard;

use super::model::Books;
use super::world::Rules;

const EVENTS: [&str; 7] =
    ["close", "correction", "failure", "late_data", "conflict", "verify", "replay"];
const RARER: [&str; 21] = [
    "committed GPUs",
    "spend at a discount",
    "spend at prices",
    "each team's allowance",
    "pooled allowance",
    "graduated tiers",
    "volume tiers",
    "monthly subscription",
    "windowed subscription",
    "true-up",
    "re-split",
    "transfer",
    "restate",
    "reprice",
    "restated for its window alone",
    "entry",
    "void",
    "unallocated",
    "no_cost",
    "unrated",
    "exact ties",
];

/// Events, and the lines other than zero that each policy and each form of one made.
#[derive(Debug, Default)]
pub struct Tally(BTreeMap<&'static str, u64>);

impl Tally {
    pub fn add(&mut self, what: &'static str, count: u64) {
        *self.0.entry(what).or_default() += count;
    }

    fn get(&self, what: &str) -> u64 {
        self.0.get(what).copied().unwrap_or(0)
    }

    /// Counts a month in which the engine and the model agreed.
    pub fn agreed(&mut self, rules: &Rules, books: &Books) {
        for step in &rules.steps {
            let lines = books.lines.keys().filter(|[_, name, ..]| *name == step.name).count();
            step.forms().into_iter().for_each(|form| self.add(form, lines as u64));
        }
        books.blockers.iter().for_each(|kind| self.add(kind, 1));
        self.add("transfer", books.pools.values().any(|pool| pool.transferred != 0).into());
        self.add("lines", books.lines.len() as u64);
        self.add("exact ties", books.ties.exact);
        self.add("ties conceded", books.ties.conceded);
    }

    fn require(&self, wanted: impl Iterator<Item = &'static str>) {
        let missing: Vec<_> = wanted.filter(|what| self.get(what) == 0).collect();
        assert!(missing.is_empty(), "no seed came to {missing:?}");
    }

    pub fn require_every_policy(&self) {
        self.require(standard::names().chain(EVENTS));
    }

    pub fn require_every_form(&self) {
        self.require(RARER.into_iter());
        let conceded = self.get("ties conceded");
        let lines = self.get("lines");
        assert!(conceded * 100 < lines, "the engine settled {conceded} ties in {lines} lines");
    }
}
