//! Usage sorted into kinds: groups that every step treats alike, apart from their hour.

use std::ops::Range;

use chargebook_format::canonical;
use chargebook_format::facts::{Dictionary, Texts};
use foldhash::HashMap;

use crate::program::FilterResults;

canonical! {
    /// All but `center` and `moved_at` are numbers of texts.
    #[derive(Copy, PartialOrd, Ord, Hash)]
    pub struct UsageKind {
        pub center: u32,
        pub sku: u32,
        pub class: u32,
        /// The labels that are the book's dimensions, as pairs.
        pub dimensions: u32,
        pub unit: u32,
        /// The usage's `FilterResults`.
        pub filters: u32,
        /// The hour from which its cost center has had the parents that it has, as `Moves` counts.
        pub moved_at: u16 [since V2],
    }

    /// Texts and kinds are both sorted, so their numbers follow from the data alone.
    #[derive(Default)]
    pub struct Kinds {
        texts: Texts,
        pub all: Vec<UsageKind>,
    }
}

/// Whether usage in different units goes into different buckets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BucketUnits {
    Apart,
    Mixed,
}

/// What tells an adjust step's buckets apart, besides their hours.
#[derive(PartialEq, Eq)]
pub struct BucketKey {
    center: u32,
    sku: u32,
    class: u32,
    dimensions: u32,
    unit: u32,
}

impl UsageKind {
    pub fn bucket(&self, units: BucketUnits) -> BucketKey {
        let Self { center, sku, class, dimensions, .. } = *self;
        let unit = if units == BucketUnits::Apart { self.unit } else { 0 };
        BucketKey { center, sku, class, dimensions, unit }
    }

    pub(crate) fn renumbered(&self, numbers: &[u32]) -> Self {
        let [sku, class, dimensions, unit, filters] =
            [self.sku, self.class, self.dimensions, self.unit, self.filters]
                .map(|old| numbers[old as usize]);
        Self { sku, class, dimensions, unit, filters, ..*self }
    }
}

impl Kinds {
    /// Both lists must be in order, with nothing twice.
    pub(crate) fn of_sorted(texts: Texts, all: Vec<UsageKind>) -> Self {
        Self { texts, all }
    }

    #[inline]
    pub fn get(&self, kind: u32) -> &UsageKind {
        &self.all[kind as usize]
    }

    #[inline]
    pub fn text(&self, number: u32) -> &str {
        self.texts.get(number as usize)
    }

    pub fn texts(&self) -> &Texts {
        &self.texts
    }

    /// Whether usage of that kind passes a filter, or there is no filter.
    #[inline]
    pub fn passes(&self, kind: &UsageKind, filter: Option<usize>) -> bool {
        FilterResults(self.text(kind.filters)).pass(filter)
    }

    pub fn of_center(&self, center: u32) -> Range<u32> {
        let before = |center| self.all.partition_point(|kind| kind.center < center) as u32;
        before(center)..before(center + 1)
    }
}

#[derive(Default)]
pub struct KindsBuilder {
    pub texts: Dictionary,
    numbers: HashMap<UsageKind, u32>,
}

impl KindsBuilder {
    #[inline(always)]
    pub fn add(&mut self, kind: UsageKind) -> u32 {
        self.numbers.get(&kind).copied().unwrap_or_else(|| {
            let next = self.numbers.len() as u32;
            self.numbers.insert(kind, next);
            next
        })
    }

    /// Adds all of `kinds`, and returns their numbers here.
    pub fn add_all(&mut self, kinds: &Kinds) -> Vec<u32> {
        let texts: Vec<u32> = kinds.texts.iter().map(|text| self.texts.add(text)).collect();
        kinds.all.iter().map(|kind| self.add(kind.renumbered(&texts))).collect()
    }

    /// The kinds, and the final number for each number that `add` gave.
    pub fn finish(self) -> (Kinds, Vec<u32>) {
        let mut sorted: Vec<(&str, usize)> = self.texts.texts().iter().zip(0..).collect();
        sorted.sort_unstable();
        let mut texts = Texts::default();
        let mut ranks = vec![0; sorted.len()];
        for (text, old) in sorted {
            ranks[old] = texts.len() as u32;
            texts.push(text);
        }
        let mut kinds: Vec<(UsageKind, u32)> =
            self.numbers.iter().map(|(kind, old)| (kind.renumbered(&ranks), *old)).collect();
        kinds.sort_unstable();
        let mut numbers = vec![0; kinds.len()];
        for ((_, old), new) in kinds.iter().zip(0..) {
            numbers[*old as usize] = new;
        }
        (Kinds { texts, all: kinds.into_iter().map(|(kind, _)| kind).collect() }, numbers)
    }
}
