//! What happened in all the seeds. A simulation in which nothing happens would pass too.

use std::collections::BTreeMap;

use chargebook_book::standard;

use super::model::Books;
use super::model::invoices::Invoice;
use super::world::{BOOK_CURRENCY, Rules};

const EVENTS: &[&str] =
    &["close", "correction", "failure", "late_data", "conflict", "verify", "replay"];
/// Each shows that a feature bore on a month in which the engine and the model agreed.
const EFFECTS: &[&str] = &[
    "usage at a clock change",
    "line under an old parent",
    "line with a dimension",
    "usage given by an owner rule",
    "unassigned",
    "over_capacity",
    "vanished",
    "losses withdrawn",
    "losses kept",
    "lost usage settled",
    "rows rolled off",
    "entry for a dispute",
    "asset:depreciation",
    "cost in another currency",
    "no_rate",
    "draw on a credit",
    "invoice with markup",
    "invoice with tax",
    "correcting invoice",
    "version 1 restated",
    "version 1 repriced",
    "version 2 after version 1",
    "small posts",
];
const RARER: &[&str] = &[
    "step after a longer true-up",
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
    "clock put forward",
    "clock put back",
    "clock put back half an hour",
    "usage_gap",
    "dispute's credit reduced",
    "dispute's credit taken back",
    "asset:disposals",
    "closing rate",
    "mean rate",
    "locked rate",
    "cross rate",
    "credit used up over months",
    "invoice in another currency",
    "credit note",
    "outdated_policy",
    "policy upgrade",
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
            let lines = books.lines.iter().filter(|(key, _)| key.step == step.name).count();
            step.forms().into_iter().for_each(|form| self.add(form, lines as u64));
        }
        books.blockers.kinds.iter().chain(&books.effects).for_each(|what| self.add(what, 1));
        self.add("transfer", books.pools.values().any(|pool| pool.transferred != 0).into());
        self.add("lines", books.lines.iter().count() as u64);
        self.add("exact ties", books.ties.exact);
        self.add("ties conceded", books.ties.conceded);
    }

    /// Counts invoices on which the engine and the model agreed.
    pub fn invoiced(&mut self, invoices: &[Invoice]) {
        for Invoice { amounts, customer, corrects, .. } in invoices {
            self.add("invoice with markup", amounts.rows.contains_key("").into());
            self.add("invoice with tax", (amounts.tax != 0).into());
            self.add("correcting invoice", corrects.is_some().into());
            self.add("credit note", (amounts.net < 0).into());
            let is_foreign = customer.pricing.currency != BOOK_CURRENCY;
            self.add("invoice in another currency", is_foreign.into());
        }
    }

    fn require(&self, wanted: impl Iterator<Item = &'static str>) {
        let missing: Vec<_> = wanted.filter(|what| self.get(what) == 0).collect();
        assert!(missing.is_empty(), "no seed came to {missing:?}");
    }

    pub fn require_every_policy_and_feature(&self) {
        self.require(standard::names().chain([EVENTS, EFFECTS].concat()));
    }

    pub fn require_every_form(&self) {
        self.require(RARER.iter().copied());
        let conceded = self.get("ties conceded");
        let lines = self.get("lines");
        assert!(conceded * 100 < lines, "the engine settled {conceded} ties in {lines} lines");
    }
}
