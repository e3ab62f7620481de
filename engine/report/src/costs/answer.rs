//! A query's rows, ranked.

use std::cmp::Reverse;
use std::sync::Arc;

use chargebook_format::money::{Currency, Money};
use schemars::JsonSchema;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::comparison::Compared;
use super::keys::CostKey;
use super::rows::{RowKey, Sums};
use super::table::CostTable;
use crate::Figure;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CostAnswer {
    pub currency: String,
    pub by: Vec<String>,
    /// The sum of the rows' amounts.
    pub total: Figure,
    /// All rows together. It counts each usage's hours once, and no unused hours.
    pub totals: CostQueryRow,
    /// Whether the rows' hours add up. They do not by step, rule, pool or category.
    pub hours_add_up: bool,
    /// The largest first. In a comparison, that which grew most.
    pub rows: Vec<CostQueryRow>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CostQueryRow {
    #[serde(flatten)]
    #[schemars(with = "std::collections::BTreeMap<String, Option<String>>")]
    pub keys: RowKeys,
    /// Set on the last row if it holds the rest: how many rows that is. Its keys are null.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rest: Option<usize>,
    #[serde(flatten)]
    pub figures: CostFigures,
    /// The same row in the range that is compared with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Box<CostFigures>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Box<CostChange>>,
}

#[derive(Clone, Debug, Default)]
pub struct RowKeys {
    names: Arc<[String]>,
    /// In the order of the query's keys.
    pub values: Vec<Option<String>>,
}

impl Serialize for RowKeys {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(Some(self.values.len()))?;
        for (name, value) in self.names.iter().zip(&self.values) {
            map.serialize_entry(name, value)?;
        }
        map.end()
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CostFigures {
    pub gpu_hours: Figure,
    /// What price and adjust steps charged for the usage.
    pub direct: Figure,
    /// The usage's part of the rest of its team's bill.
    pub shared: Figure,
    pub amount: Figure,
    /// The amount for each GPU-hour, if there are any.
    pub rate: Option<Figure>,
}

/// `amount` is the sum of the other three.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CostChange {
    pub amount: Figure,
    /// More or less of each SKU, at its average price before.
    pub quantity: Figure,
    /// Other rates, discounts, commitments and fees.
    pub price: Figure,
    /// Allocations, manual entries and credits.
    pub shared: Figure,
}

impl CostFigures {
    fn new(sums: &Sums, currency: &Currency) -> Self {
        let money = |amount: Money| Figure::money(amount, currency);
        Self {
            gpu_hours: sums.gpu_hours.into(),
            direct: money(sums.direct),
            shared: money(sums.shared),
            amount: money(sums.amount()),
            rate: Figure::ratio(currency.exact(sums.amount()), sums.gpu_hours)
                .map(|rate| rate.fixed(4)),
        }
    }
}

impl CostChange {
    fn new(compared: &Compared, currency: &Currency) -> Self {
        let Compared { before, after, by_quantity } = compared;
        let money = |amount: Money| Figure::money(amount, currency);
        let shared = after.shared.minus(after.fees).minus(before.shared.minus(before.fees));
        Self {
            amount: money(compared.change()),
            quantity: money(*by_quantity),
            price: money(compared.change().minus(*by_quantity).minus(shared)),
            shared: money(shared),
        }
    }
}

/// How rows are to be shown.
struct Ranking<'a> {
    by: &'a [CostKey],
    top: Option<usize>,
    currency: &'a Currency,
    total: Compared,
    is_compared: bool,
}

impl CostTable {
    /// With `top`, one last row holds all but that many. To compare with a table `before`, both must
    /// be made by the query's `for_comparison`.
    pub fn answer(
        mut self,
        by: &[CostKey],
        before: Option<Self>,
        top: Option<usize>,
        currency: &Currency,
    ) -> CostAnswer {
        let mut total = Compared { after: self.total, ..Compared::default() };
        let Some(before) = before else {
            let rows = self.rows.take();
            let alone = |after: &Sums| Compared { after: *after, ..Compared::default() };
            let ranking = Ranking { by, top, currency, total, is_compared: false };
            return self.ranked(&ranking, &rows, alone);
        };
        total.before = before.total;
        let rows = Vec::from_iter(self.compared_with(before, by.len(), currency));
        total.by_quantity = rows.iter().map(|(_, row)| row.by_quantity).sum();
        self.ranked(&Ranking { by, top, currency, total, is_compared: true }, &rows, |row| *row)
    }

    fn ranked<R>(
        &self,
        &Ranking { by, top, currency, total, is_compared }: &Ranking<'_>,
        rows: &[(RowKey, R)],
        figures: impl Fn(&R) -> Compared,
    ) -> CostAnswer {
        let texts = &self.texts;
        let mut order = Vec::from_iter(
            rows.iter()
                .zip(0u32..)
                .map(|((_, row), place)| (Reverse(figures(row).change()), place)),
        );
        let names = |place: u32| {
            rows[place as usize].0.into_iter().map(|text| (text == 0, texts.get(text)))
        };
        let ranking = |a: &(Reverse<Money>, u32), b: &(Reverse<Money>, u32)| {
            a.0.cmp(&b.0).then_with(|| names(a.1).cmp(names(b.1)))
        };
        let shown = top.filter(|top| *top < order.len()).unwrap_or(order.len());
        if shown < order.len() {
            order.select_nth_unstable_by(shown, ranking);
        }
        let (listed, others) = order.split_at_mut(shown);
        listed.sort_unstable_by(ranking);

        let key_names: Arc<[String]> = by.iter().map(ToString::to_string).collect();
        let row = |key: &[u32], compared: &Compared| CostQueryRow {
            keys: RowKeys {
                names: Arc::clone(&key_names),
                values: key
                    .iter()
                    .map(|text| (*text != 0).then(|| texts.get(*text).to_owned()))
                    .collect(),
            },
            rest: None,
            figures: CostFigures::new(&compared.after, currency),
            before: is_compared.then(|| Box::new(CostFigures::new(&compared.before, currency))),
            change: is_compared.then(|| Box::new(CostChange::new(compared, currency))),
        };
        let listed = listed.iter().map(|(_, place)| &rows[*place as usize]);
        let mut answered =
            Vec::from_iter(listed.map(|(key, own)| row(&key[..by.len()], &figures(own))));
        if !others.is_empty() {
            let mut rest = Compared::default();
            for (_, place) in others.iter() {
                rest.add(&figures(&rows[*place as usize].1));
            }
            answered
                .push(CostQueryRow { rest: Some(others.len()), ..row(&vec![0; by.len()], &rest) });
        }
        CostAnswer {
            currency: currency.code.clone(),
            by: key_names.to_vec(),
            total: Figure::money(total.after.amount(), currency),
            totals: row(&[], &total),
            hours_add_up: !by.iter().any(CostKey::is_of_charge),
            rows: answered,
        }
    }
}
