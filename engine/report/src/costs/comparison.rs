//! Why each row differs between two ranges, in parts that add up exactly.

use chargebook_format::money::{Currency, Money};
use foldhash::HashMap;

use super::keys::{CostKey, CostQuery};
use super::rows::{RowKey, Sums};
use super::table::CostTable;

/// A row in two ranges.
#[derive(Clone, Copy, Default)]
pub(super) struct Compared {
    pub before: Sums,
    pub after: Sums,
    /// What more or less of each SKU would have cost, at its average price before.
    pub by_quantity: Money,
}

impl Compared {
    pub fn add(&mut self, more: &Self) {
        self.before.add(&more.before);
        self.after.add(&more.after);
        self.by_quantity.add(more.by_quantity);
    }

    pub fn change(&self) -> Money {
        self.after.amount().minus(self.before.amount())
    }

    /// For a row of one SKU and unit. What is new has no old price, and what is gone has no new one.
    fn price_quantity(&mut self, currency: &Currency) {
        let Self { before, after, .. } = self;
        let whole_change = after.direct.minus(before.direct);
        let more = after.quantity.minus(before.quantity);
        self.by_quantity = match (before.quantity.is_zero(), after.quantity.is_zero()) {
            (true, true) => Money::ZERO,
            (true, _) | (_, true) => whole_change,
            _ => {
                let exact = currency.exact(before.direct).prorated(more, before.quantity);
                exact.map_or(whole_change, |exact| currency.rounded(exact.shown()))
            }
        };
    }
}

impl CostQuery {
    /// The query that both tables of a comparison are made by. It also tells SKUs and units apart.
    #[must_use]
    pub fn for_comparison(&self) -> Self {
        let mut finer = self.clone();
        finer
            .by
            .extend([CostKey::Sku, CostKey::Unit].into_iter().filter(|key| !self.by.contains(key)));
        finer
    }
}

impl CostTable {
    /// The rows by the first `key_count` keys, with their texts numbered as this table's.
    pub(super) fn compared_with(
        &mut self,
        before: Self,
        key_count: usize,
        currency: &Currency,
    ) -> HashMap<RowKey, Compared> {
        let mut finer: HashMap<RowKey, Compared> = HashMap::default();
        for (key, sums) in self.renumbered(before) {
            finer.entry(key).or_default().before = sums;
        }
        for (key, sums) in self.rows.take() {
            finer.entry(key).or_default().after = sums;
        }
        let mut rows: HashMap<RowKey, Compared> = HashMap::default();
        for (mut key, mut compared) in finer {
            compared.price_quantity(currency);
            key[key_count..].fill(0);
            rows.entry(key).or_default().add(&compared);
        }
        rows
    }
}
