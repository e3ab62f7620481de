//! What one pool has charged so far, summed by kind and hour. Buckets are made of these cells.

use std::collections::BTreeMap;
use std::ops::Range;

use chargebook_sdk::abi::{mul_div, spread};

use super::kinds::Kinds;
use super::slices::Slices;
use crate::canonical;

canonical! {
    /// Its numbers are scaled by 10^12.
    #[derive(Copy)]
    pub(crate) struct Cell {
        pub kind: u32,
        pub hour: u32,
        /// What no step has taken, and what has been charged for that.
        pub quantity: i128,
        pub amount: i128,
        /// All that has been charged, taken or not.
        pub total: i128,
    }

    #[derive(Default)]
    pub(crate) struct Cells {
        /// In the order of kind and hour.
        pub all: Vec<Cell>,
        /// Charges that are on no usage, by cost center and hour.
        pub fees: BTreeMap<(u32, u32), i128>,
    }
}

impl Cells {
    /// The cells of those kinds, which are in order.
    pub fn of(slices: &Slices<'_>, kinds: &[u32], amounts: &[i128]) -> Self {
        let indexes = || kinds.iter().map(|kind| slices.of_kind(*kind));
        let mut cells = Self::default();
        cells.all.reserve(indexes().map(|own| own.len().min(25)).sum());
        for index in indexes().flatten() {
            let (slice, amount) = (&slices.all[index], amounts[index]);
            cells.push(Cell {
                kind: slice.kind,
                hour: slice.hour,
                quantity: slice.quantity,
                amount,
                total: amount,
            });
        }
        cells
    }

    #[inline]
    fn push(&mut self, cell: Cell) {
        match self.all.last_mut() {
            Some(last) if (last.kind, last.hour) == (cell.kind, cell.hour) => {
                last.quantity += cell.quantity;
                last.amount += cell.amount;
                last.total += cell.total;
            }
            _ => self.all.push(cell),
        }
    }

    /// Adds cells of later hours, whose kinds are numbered otherwise. Call `merged` after the last.
    pub fn append(&mut self, later: &Self, kind: impl Fn(u32) -> u32) {
        self.all.extend(later.all.iter().map(|cell| Cell { kind: kind(cell.kind), ..*cell }));
        later.fees.iter().for_each(|(key, fee)| *self.fees.entry(*key).or_default() += fee);
    }

    /// In order again, with each cell moved to the hour that stands for its own.
    pub fn merged(mut self, stands_for: impl Fn(u32) -> u32) -> Self {
        self.all.sort_by_key(|cell| cell.kind);
        let mut merged = Self::default();
        self.all.iter().for_each(|cell| merged.push(Cell { hour: stands_for(cell.hour), ..*cell }));
        for ((center, hour), fee) in self.fees {
            *merged.fees.entry((center, stands_for(hour))).or_default() += fee;
        }
        merged
    }

    pub fn of_center(&self, kinds: &Kinds, center: u32) -> Range<usize> {
        let kinds = kinds.of_center(center);
        let before = |kind| self.all.partition_point(|cell| cell.kind < kind);
        before(kinds.start)..before(kinds.end)
    }

    /// Books a step's charges on a bucket, and what it took of it, to the bucket's cells by their
    /// quantities. The charges leave with what was taken, if anything was.
    pub fn settle(&mut self, bucket: &[u32], charged: i128, taken: i128) {
        if let [only] = bucket {
            return self.all[*only as usize].settle(charged, taken, taken == 0);
        }
        let weights: Vec<i128> = bucket.iter().map(|it| self.all[*it as usize].quantity).collect();
        let parts = spread(charged, &weights).zip(spread(taken, &weights));
        for (index, (charged, taken_here)) in bucket.iter().zip(parts) {
            self.all[*index as usize].settle(charged, taken_here, taken == 0);
        }
    }
}

impl Cell {
    fn settle(&mut self, charged: i128, taken: i128, keeps_charge: bool) {
        self.total += charged;
        if keeps_charge {
            self.amount += charged;
        } else {
            self.amount -= mul_div(self.amount, taken, self.quantity).unwrap_or(0);
            self.quantity -= taken;
        }
    }
}
