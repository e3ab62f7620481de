//! What is remembered of an imported cloud bill, so that a later import can be told to be the same
//! bill again, or more of it. No run reads this: a run has only the costs.

use std::collections::BTreeMap;

use super::Cost;
use crate::calendar::{Instant, Period};
use crate::canonical;

/// How many rows of each day a sample holds.
const ROWS_PER_DAY: usize = 16;

canonical! {
    /// What one import gave a source for one billing month.
    pub struct Delivery {
        pub period: Period,
        /// The month of the bill that the rows came with. That is `period`, except for stray rows.
        pub bill_month: Period,
        /// A bill's own rows share this id with the stray rows that came with them.
        pub bill_id: u64,
        /// In order.
        pub accounts: Vec<String>,
        /// From the first charge's start to the last charge's end.
        pub charges: Option<(Instant, Instant)>,
        /// Whether some row was not charged in another month than `period`.
        pub has_own_charge: bool,
        /// All its rows, whatever the filters. Empty for costs that were stored with no delivery.
        pub rows: RowSample,
        /// The rows whose costs were taken.
        pub taken: RowSample,
        pub costs: Vec<Cost>,
    }

    /// The smallest hashes among each day's rows. Two bills with the same rows have the same sample,
    /// so samples show whether bills of any size repeat each other.
    #[derive(Default)]
    pub struct RowSample {
        /// By the day, counted from 1970. Each list is in order.
        days: BTreeMap<i64, Vec<u64>>,
    }
}

impl Delivery {
    /// Whether the delivery is a few rows that came with another month's bill.
    pub fn is_stray(&self) -> bool {
        self.bill_month != self.period
    }
}

/// How many sampled rows of one bill another has, out of the rows for which the other's sample can tell.
#[derive(Clone, Copy, Default)]
pub struct SharedRows {
    found: usize,
    tested: usize,
}

impl SharedRows {
    pub fn is_none(self) -> bool {
        self.found == 0
    }

    pub fn is_most(self) -> bool {
        self.found * 2 > self.tested
    }
}

impl RowSample {
    pub fn add(&mut self, day: i64, hash: u64) {
        let hashes = self.days.entry(day).or_default();
        if let Err(place @ ..ROWS_PER_DAY) = hashes.binary_search(&hash) {
            hashes.truncate(ROWS_PER_DAY - 1);
            hashes.insert(place, hash);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (day, hashes) in &other.days {
            for hash in hashes {
                self.add(*day, *hash);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.days.is_empty()
    }

    pub fn day_count(&self) -> usize {
        self.days.len()
    }

    pub fn hashes(&self) -> impl Iterator<Item = u64> {
        self.days.values().flatten().copied()
    }

    fn each_day_found_in(&self, other: &Self) -> impl Iterator<Item = SharedRows> {
        self.days.iter().map(|(day, hashes)| {
            let others = other.days.get(day).map_or(&[][..], Vec::as_slice);
            // A full list says nothing of the hashes above its last.
            let highest = others.get(ROWS_PER_DAY - 1).copied().unwrap_or(u64::MAX);
            SharedRows {
                found: hashes.iter().filter(|hash| others.contains(hash)).count(),
                tested: hashes.iter().filter(|hash| **hash <= highest).count(),
            }
        })
    }

    pub fn found_in(&self, other: &Self) -> SharedRows {
        self.each_day_found_in(other).fold(SharedRows::default(), |all, day| SharedRows {
            found: all.found + day.found,
            tested: all.tested + day.tested,
        })
    }

    /// Whether, on some day, most rows of one of the two are also in the other.
    pub fn repeats_a_day_of(&self, other: &Self) -> bool {
        self.each_day_found_in(other).chain(other.each_day_found_in(self)).any(SharedRows::is_most)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(rows: impl Iterator<Item = u64>) -> RowSample {
        let mut sample = RowSample::default();
        for row in rows {
            sample.add((row / 1000).cast_signed(), row.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        }
        sample
    }

    #[test]
    fn a_later_export_repeats_an_earlier_one_and_the_parts_of_one_export_do_not() {
        let early = sample(0..2500);
        let late = sample(0..30_000);
        assert!(early.found_in(&late).is_most() && late.repeats_a_day_of(&early));
        let mut even = sample((0..30_000).step_by(2));
        let odd = sample((1..30_000).step_by(2));
        assert!(even.found_in(&odd).is_none() && !even.repeats_a_day_of(&odd));
        even.merge(&odd);
        assert_eq!(even, late);
    }
}
