//! What one pool has charged so far, summed by kind and hour. Buckets are made of these cells.

use std::collections::BTreeMap;
use std::ops::Range;

use chargebook_format::canonical;
use chargebook_format::scaled::{Amount, Proportions, Quantity};

use crate::plan::{Kinds, Slices};
use crate::program::{PriceList, Step};

canonical! {
    #[derive(Copy)]
    pub struct Cell {
        pub kind: u32,
        pub hour: u32,
        /// What no step has taken, and what has been charged for that.
        pub quantity: Quantity,
        pub amount: Amount,
        /// All that has been charged, taken or not.
        pub total: Amount,
    }

    #[derive(Default)]
    pub struct Cells {
        /// In the order of kind and hour.
        pub all: Vec<Cell>,
        /// Charges that are on no usage, by cost center and hour.
        pub fees: BTreeMap<(u32, u32), Amount>,
        /// By the pool's price list and then by cell, the part of `amount` that is its list price.
        list_prices: Vec<Vec<Option<Amount>>> [since V2],
    }
}

/// What the steps of one price list have charged each of a day's slices.
pub struct SliceListPrices {
    amounts: Vec<Amount>,
    has_source: Vec<bool>,
}

impl SliceListPrices {
    pub fn new(slices: usize) -> Self {
        Self { amounts: vec![Amount::ZERO; slices], has_source: vec![false; slices] }
    }

    /// `before` has the amounts of the `selected` slices before the step, and `after` the amounts
    /// of all slices now.
    pub fn add(
        &mut self,
        list: &PriceList,
        step: &Step,
        selected: &[u32],
        before: &[Amount],
        after: &[Amount],
    ) {
        let is_source = list.sources.contains(&step.index);
        if !list.counts(step.index) {
            return;
        }
        for (slice, before) in selected.iter().map(|slice| *slice as usize).zip(before) {
            self.amounts[slice].add(after[slice].minus(*before));
            self.has_source[slice] |= is_source;
        }
    }

    /// Makes it ready for another pool. `charged` has every slice that it has an amount for.
    pub fn clear(&mut self, charged: impl Iterator<Item = u32>) {
        for slice in charged.map(|slice| slice as usize) {
            self.amounts[slice] = Amount::ZERO;
            self.has_source[slice] = false;
        }
    }
}

impl Cells {
    /// The cells of those kinds, which are in order.
    pub fn of(
        slices: &Slices<'_>,
        kinds: &[u32],
        amounts: &[Amount],
        lists: &[SliceListPrices],
    ) -> Self {
        let indexes = || kinds.iter().map(|kind| slices.of_kind(*kind));
        let mut cells = Self { list_prices: vec![Vec::new(); lists.len()], ..Self::default() };
        let most_cells = indexes().map(|own| own.len().min(25)).sum();
        cells.all.reserve(most_cells);
        for prices in &mut cells.list_prices {
            prices.reserve(most_cells);
        }
        for index in indexes().flatten() {
            let slice = &slices.all[index];
            let amount = amounts[index];
            let cell = Cell {
                kind: slice.kind,
                hour: slice.hour,
                quantity: slice.quantity,
                amount,
                total: amount,
            };
            cells.push(cell, |list| {
                lists[list].has_source[index].then(|| lists[list].amounts[index])
            });
        }
        cells
    }

    #[inline]
    fn push(&mut self, cell: Cell, list_price: impl Fn(usize) -> Option<Amount>) {
        let lists = self.list_prices.iter_mut().enumerate();
        match self.all.last_mut() {
            Some(last) if (last.kind, last.hour) == (cell.kind, cell.hour) => {
                last.quantity.add(cell.quantity);
                last.amount.add(cell.amount);
                last.total.add(cell.total);
                // The same steps select all of one cell, so its parts all have a list price, or none has.
                for (list, prices) in lists {
                    if let Some(Some(sum)) = prices.last_mut() {
                        sum.add(list_price(list).unwrap_or_default());
                    }
                }
            }
            _ => {
                self.all.push(cell);
                for (list, prices) in lists {
                    prices.push(list_price(list));
                }
            }
        }
    }

    /// Adds cells of later hours, whose kinds are numbered otherwise. Call `merged` after the last.
    pub fn append(&mut self, later: &Self, kind: impl Fn(u32) -> u32) {
        self.all.extend(later.all.iter().map(|cell| Cell { kind: kind(cell.kind), ..*cell }));
        for (key, fee) in &later.fees {
            self.fees.entry(*key).or_default().add(*fee);
        }
        self.list_prices.resize(later.list_prices.len(), Vec::new());
        for (prices, more) in self.list_prices.iter_mut().zip(&later.list_prices) {
            prices.extend(more);
        }
    }

    /// The cells in order again, each moved to the hour that `stands_for` gives for its own hour.
    pub fn merged(self, stands_for: impl Fn(u32) -> u32) -> Self {
        let mut order: Vec<usize> = (0..self.all.len()).collect();
        order.sort_by_key(|index| self.all[*index].kind);
        let mut merged =
            Self { list_prices: vec![Vec::new(); self.list_prices.len()], ..Self::default() };
        for index in order {
            let cell = Cell { hour: stands_for(self.all[index].hour), ..self.all[index] };
            merged.push(cell, |list| self.list_prices[list][index]);
        }
        for ((center, hour), fee) in self.fees {
            merged.fees.entry((center, stands_for(hour))).or_default().add(fee);
        }
        merged
    }

    /// `None` if the cell has charges, and no source of the list selects it.
    #[inline]
    pub fn list_price(&self, list: usize, cell: u32) -> Option<Amount> {
        let listed = *self.list_prices.get(list)?.get(cell as usize)?;
        listed.or(self.all[cell as usize].amount.is_zero().then_some(Amount::ZERO))
    }

    pub fn of_center(&self, kinds: &Kinds, center: u32) -> Range<usize> {
        let kinds = kinds.of_center(center);
        let before = |kind| self.all.partition_point(|cell| cell.kind < kind);
        before(kinds.start)..before(kinds.end)
    }

    /// Books a step's charges on a bucket, and the quantity that the step took, to the bucket's cells
    /// by their quantities. The charges leave with what was taken, if anything was. Charges that
    /// stay add to the `lists` that name the step.
    pub fn settle(&mut self, bucket: &[u32], charged: Amount, taken: Quantity, lists: &[usize]) {
        let settle = |cells: &mut Self, index: u32, charged: Amount, taken_here: Quantity| {
            cells.all[index as usize].total.add(charged);
            if taken.is_zero() {
                cells.charge(index as usize, charged, lists);
            } else {
                cells.take(index as usize, taken_here);
            }
        };
        if let [only] = bucket {
            return settle(self, *only, charged, taken);
        }
        let quantities: Proportions =
            bucket.iter().map(|cell| self.all[*cell as usize].quantity).collect();
        let parts = charged.spread(&quantities).zip(taken.spread(&quantities));
        for (index, (charged, taken_here)) in bucket.iter().zip(parts) {
            settle(self, *index, charged, taken_here);
        }
    }

    fn charge(&mut self, index: usize, charged: Amount, lists: &[usize]) {
        self.all[index].amount.add(charged);
        for list in lists {
            self.list_prices[*list][index].get_or_insert_default().add(charged);
        }
    }

    fn take(&mut self, index: usize, taken: Quantity) {
        let cell = &mut self.all[index];
        let list_prices = self.list_prices.iter_mut().filter_map(|prices| prices[index].as_mut());
        for amount in list_prices.chain([&mut cell.amount]) {
            amount.subtract(amount.prorated(taken, cell.quantity).unwrap_or_default());
        }
        cell.quantity.subtract(taken);
    }
}
