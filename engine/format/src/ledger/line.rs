//! A line of a bill: what one rule of one step charged a cost center.

use std::collections::BTreeMap;

use chargebook_sdk::abi::fold;
use chargebook_sdk::{Decimal, LocalHour};

use super::line_kind::LineKind;
use crate::blob::Hash;
use crate::calendar::Period;
use crate::canonical;
use crate::codec::{Canonical, put_text};
use crate::money::Money;
use crate::party::Party;
use crate::rules::{Parents, Tree};
use crate::scaled::Quantity;

canonical! {
    #[derive(Default)]
    pub struct Line {
        /// As the book spells it, like `step` and `pool`.
        pub cost_center: String,
        pub step: String,
        pub rule: String,
        /// Empty for a manual entry between two cost centers.
        pub pool: String,
        /// In lower case, or empty.
        pub sku: String,
        pub dimensions: BTreeMap<String, String>,
        pub unit: String,
        pub quantity: Decimal,
        pub amount: Money,
        /// How much of the line fell under which parents. With no parts, the line lies wholly where
        /// its cost center was at the end of the period that the line is for.
        pub parts: BTreeMap<Parents, Part> [since V2],
        /// Whether it is a draw on a credit. A book with no credits may have a step of that name.
        pub is_draw: bool [since V2],
    }

    #[derive(Copy, Default)]
    pub struct Part {
        pub quantity: Decimal,
        pub amount: Money,
    }
}

/// With a period and dimensions, these tell a line from all others.
pub struct LineNames<'a> {
    pub cost_center: &'a str,
    pub step: &'a str,
    pub rule: &'a str,
    pub sku: &'a str,
}

impl LineNames<'_> {
    /// A line has the same id in every run. `dimensions` come in the order of their names.
    pub fn id<'d>(
        &self,
        period: Period,
        dimensions: impl Iterator<Item = (&'d str, &'d str)>,
    ) -> String {
        let mut out = Vec::with_capacity(128);
        out.extend(b"chargebook/line/1\n");
        period.put(&mut out);
        put_text(&fold(self.cost_center), &mut out);
        put_text(&fold(self.step), &mut out);
        put_text(self.rule, &mut out);
        put_text(self.sku, &mut out);
        for (name, value) in dimensions {
            put_text(name, &mut out);
            put_text(value, &mut out);
        }
        Hash::of(&out).short()
    }
}

impl Part {
    pub fn add(&mut self, other: Self) {
        self.quantity = Quantity::from(self.quantity).plus(other.quantity.into()).shown();
        self.amount.add(other.amount);
    }

    pub(crate) fn negated(self) -> Self {
        Self { quantity: -self.quantity, amount: self.amount.negated() }
    }
}

impl Line {
    pub fn kind(&self) -> LineKind<'_> {
        if self.is_draw {
            LineKind::Draw { credit: &self.rule }
        } else {
            LineKind::parse(&self.step, &self.rule)
        }
    }

    /// Who is credited with what the cost center is charged.
    pub fn counterparty(&self) -> Party<&str> {
        Party::of_pool_field(&self.pool)
    }

    /// The whole line, as one part.
    pub fn whole(&self) -> Part {
        Part { quantity: self.quantity, amount: self.amount }
    }

    /// The line's parts, or if it has none, the whole line under its cost center's parents in that hour.
    pub fn parts_at(&self, tree: &Tree, hour: LocalHour) -> BTreeMap<Parents, Part> {
        if !self.parts.is_empty() {
            return self.parts.clone();
        }
        let parents = tree.find(&self.cost_center).map(|center| tree.parents(center, hour));
        BTreeMap::from([(parents.unwrap_or_default(), self.whole())])
    }

    /// Each dimension's name and value, in the order of the names.
    pub fn dimension_pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.dimensions.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn id(&self, period: Period) -> String {
        let Self { cost_center, step, rule, sku, .. } = self;
        LineNames { cost_center, step, rule, sku }.id(period, self.dimension_pairs())
    }

    /// What the line is for, in a few words.
    pub(super) fn memo(&self) -> String {
        let dimensions = self.dimensions.iter().map(|(name, value)| format!("{name}={value}"));
        let words = [&self.step, &self.rule, &self.sku].into_iter().cloned().chain(dimensions);
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    }
}
