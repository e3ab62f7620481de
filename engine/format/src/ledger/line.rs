//! A line of a bill: what one rule of one step charged a cost center.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use chargebook_sdk::abi::fold;
use chargebook_sdk::{Decimal, LocalHour};
use foldhash::HashMap;

use super::dimensions::Dimensions;
use super::line_kind::LineKind;
use super::parts::{Part, Parts, SharedParents};
use crate::blob::Hash;
use crate::calendar::Period;
use crate::codec::{Canonical, Layout, get_text, put_text};
use crate::money::Money;
use crate::party::Party;
use crate::rules::{Parents, Tree};
use crate::{canonical_field, in_newest_layout};

/// The fields of its `item` are read as its own, as in `line.step`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    /// As the book spells it.
    pub cost_center: String,
    pub item: Arc<LineItem>,
    pub dimensions: Dimensions,
    pub quantity: Decimal,
    pub amount: Money,
    /// With no parts, the line lies wholly where its cost center was at the end of the period that
    /// the line is for.
    pub parts: Parts,
}

/// What a line charges for. Many lines share one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LineItem {
    /// As the book spells it, like `pool`.
    pub step: String,
    pub rule: String,
    /// Empty for a manual entry between two cost centers.
    pub pool: String,
    /// In lower case, or empty.
    pub sku: String,
    pub unit: String,
    /// Whether it is a draw on a credit. A book with no credits may have a step of that name.
    pub is_draw: bool,
}

impl Deref for Line {
    type Target = LineItem;

    fn deref(&self) -> &LineItem {
        &self.item
    }
}

impl Canonical for Line {
    in_newest_layout!();

    fn put_in(&self, layout: Layout, out: &mut Vec<u8>) {
        let Self { cost_center, item, dimensions, quantity, amount, parts } = self;
        let LineItem { step, rule, pool, sku, unit, is_draw } = &**item;
        for text in [cost_center, step, rule, pool, sku] {
            text.put(out);
        }
        dimensions.put(out);
        unit.put(out);
        quantity.put(out);
        amount.put(out);
        canonical_field!(put parts, layout, out, V2);
        canonical_field!(put is_draw, layout, out, V2);
    }

    fn get_in(layout: Layout, input: &mut &[u8]) -> Option<Self> {
        LineReader::default().read(layout, input)
    }

    fn oldest_layout(&self) -> Layout {
        Layout::V2.of_added_field(&self.parts).max(Layout::V2.of_added_field(&self.is_draw))
    }
}

/// Decodes lines, so that they share their items and their parents.
#[derive(Default)]
pub(super) struct LineReader<'a> {
    items: HashMap<([&'a str; 5], bool), Arc<LineItem>>,
    parents: SharedParents,
}

impl<'a> LineReader<'a> {
    pub fn read(&mut self, layout: Layout, input: &mut &'a [u8]) -> Option<Line> {
        let cost_center = String::get(input)?;
        let step = get_text(input)?;
        let rule = get_text(input)?;
        let pool = get_text(input)?;
        let sku = get_text(input)?;
        let dimensions = Canonical::get(input)?;
        let unit = get_text(input)?;
        let quantity = Canonical::get(input)?;
        let amount = Canonical::get(input)?;
        let mut parts: Parts = canonical_field!(get layout, input, V2);
        let is_draw: bool = canonical_field!(get layout, input, V2);
        self.parents.share(&mut parts);
        let texts = [step, rule, pool, sku, unit];
        let item = self.items.entry((texts, is_draw)).or_insert_with(|| {
            let [step, rule, pool, sku, unit] = texts.map(str::to_owned);
            Arc::new(LineItem { step, rule, pool, sku, unit, is_draw })
        });
        Some(Line { cost_center, item: Arc::clone(item), dimensions, quantity, amount, parts })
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
            return self.parts.iter().map(|(parents, part)| (parents.clone(), *part)).collect();
        }
        let parents = tree.find(&self.cost_center).map(|center| tree.parents(center, hour));
        BTreeMap::from([(parents.unwrap_or_default(), self.whole())])
    }

    /// The line with only that part's quantity and amount, and no parts.
    pub fn cut_to(&self, Part { quantity, amount }: Part) -> Self {
        Self { quantity, amount, parts: Parts::default(), ..self.clone() }
    }

    pub fn id(&self, period: Period) -> String {
        let LineItem { step, rule, sku, .. } = &*self.item;
        LineNames { cost_center: &self.cost_center, step, rule, sku }
            .id(period, self.dimensions.iter())
    }

    /// A little more than its encoding takes, unless its numbers are huge.
    pub(super) fn likely_encoded_bytes(&self) -> usize {
        const LENGTHS_AND_NUMBERS: usize = 28;
        let of_part = |parents: &Parents| {
            LENGTHS_AND_NUMBERS + parents.iter().map(String::len).sum::<usize>()
        };
        let texts = [&self.cost_center, &self.step, &self.rule, &self.pool, &self.sku, &self.unit];
        LENGTHS_AND_NUMBERS
            + texts.into_iter().map(String::len).sum::<usize>()
            + self.dimensions.encoded().len()
            + self.parts.keys().map(of_part).sum::<usize>()
    }

    /// What the line is for, in a few words.
    pub(super) fn memo(&self) -> String {
        let dimensions = self.dimensions.iter().map(|(name, value)| format!("{name}={value}"));
        let words = [&self.step, &self.rule, &self.sku].into_iter().cloned().chain(dimensions);
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    }
}
