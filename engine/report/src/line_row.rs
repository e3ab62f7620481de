//! A line as a statement shows it.

use std::collections::BTreeMap;

use chargebook_format::calendar::Period;
use chargebook_format::facts::Entry;
use chargebook_format::ledger::{Dimensions, Line, LineKind};
use chargebook_format::log::Leaf;
use chargebook_format::money::{Currency, Money};
use serde::Serialize;

use crate::Figure;
use crate::subtree::Subtree;

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct LineRow {
    pub id: String,
    pub cost_center: String,
    pub step: String,
    pub rule: String,
    pub pool: Option<String>,
    pub sku: Option<String>,
    #[schemars(with = "BTreeMap<String, String>")]
    pub dimensions: Dimensions,
    pub quantity: Figure,
    pub unit: Option<String>,
    pub amount: Figure,
    #[serde(skip)]
    pub(super) money: Money,
    #[serde(skip)]
    pub(super) is_draw: bool,
    pub corrects: Option<Period>,
    /// Set for a correction that has been posted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restatement: Option<Restatement>,
    /// How much fell under which parents, for a correction or a team that moved. A narrowed
    /// statement has none, and its line is only what fell inside.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PartRow>,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct PartRow {
    /// In lower case, the nearest first.
    pub parents: Vec<String>,
    pub amount: Figure,
}

/// The restatement that posted a correction.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
pub struct Restatement {
    /// Its leaf of the log, which tells two corrections of one line apart.
    pub leaf: u64,
    /// A narrowed statement has it only if it is public.
    pub reason: Option<String>,
    /// Whether teams and customers may read the reason.
    pub public: bool,
}

impl Restatement {
    pub fn of(leaf: &Leaf) -> Self {
        let public = leaf.event.closing().is_some_and(|closing| closing.has_public_reason());
        Self { leaf: leaf.index, reason: stated(&leaf.reason), public }
    }

    pub fn public_reason(&self) -> Option<&str> {
        self.reason.as_deref().filter(|_| self.public)
    }

    /// As a reader of that part of the tenant may see it.
    pub fn seen_from(&self, subtree: &Subtree<'_>) -> Self {
        let reason = self.reason.clone().filter(|_| self.public || subtree.is_whole());
        Self { reason, ..*self }
    }
}

pub(super) fn stated(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

impl LineRow {
    /// `period` is the one that the line is for.
    pub(super) fn new(
        line: &Line,
        period: Period,
        currency: &Currency,
        spellings: &BTreeMap<String, String>,
    ) -> Self {
        Self {
            id: line.id(period),
            cost_center: line.cost_center.clone(),
            step: line.step.clone(),
            rule: line.rule.clone(),
            pool: stated(&line.pool),
            sku: stated(spellings.get(&line.sku).unwrap_or(&line.sku)),
            dimensions: line.dimensions.clone(),
            quantity: line.quantity.into(),
            unit: stated(&line.unit),
            amount: Figure::money(line.amount, currency),
            money: line.amount,
            is_draw: line.is_draw,
            corrects: None,
            restatement: None,
            parts: Vec::new(),
        }
    }

    pub fn kind(&self) -> LineKind<'_> {
        if self.is_draw {
            LineKind::Draw { credit: &self.rule }
        } else {
            LineKind::parse(&self.step, &self.rule)
        }
    }

    /// Why it was made, if it is one of the period's manual `entries`.
    pub fn reason<'a>(&self, entries: &'a [Entry]) -> Option<&'a str> {
        entry_reason(self.kind(), entries).filter(|_| self.corrects.is_none())
    }

    /// The leaf of the restatement that posted it, if it is a correction.
    pub fn restated_by(&self) -> Option<u64> {
        self.restatement.as_ref().map(|restatement| restatement.leaf)
    }

    pub fn restated_because(&self) -> Option<&str> {
        self.restatement.as_ref()?.reason.as_deref()
    }
}

/// `None` unless the line is one side of a manual entry.
pub(super) fn entry_reason<'a>(kind: LineKind<'_>, entries: &'a [Entry]) -> Option<&'a str> {
    let LineKind::Entry { number, .. } = kind else { return None };
    Some(&entries.get(number.checked_sub(1)?)?.reason)
}
