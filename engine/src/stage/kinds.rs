//! Usage sorted into kinds: groups that every step treats alike, apart from their hour.

use std::ops::Range;

use foldhash::HashMap;

use crate::canonical;
use crate::facts::{Dictionary, Texts};

canonical! {
    /// All but `center` and `moved_at` are numbers of texts. The first four fields name a bucket.
    #[derive(Copy, PartialOrd, Ord, Hash)]
    pub(crate) struct Kind {
        pub center: u32,
        pub sku: u32,
        pub class: u32,
        /// The labels that are the book's dimensions, as pairs.
        pub dimensions: u32,
        pub unit: u32,
        /// A `0` or `1` for each of the program's filters.
        pub filters: u32,
        /// The hour from which its cost center has had the parents that it has, as `Moves` counts.
        pub moved_at: u16 [since V2],
    }

    /// Texts and kinds are both sorted, so their numbers follow from the data alone.
    #[derive(Default)]
    pub(crate) struct Kinds {
        texts: Texts,
        pub all: Vec<Kind>,
    }
}

impl Kind {
    /// What tells buckets apart. The unit does only for a step that reads it.
    pub fn bucket(&self, by_unit: bool) -> [u32; 5] {
        [self.center, self.sku, self.class, self.dimensions, if by_unit { self.unit } else { 0 }]
    }

    fn renumbered(&self, numbers: &[u32]) -> Self {
        let [sku, class, dimensions, unit, filters] =
            [self.sku, self.class, self.dimensions, self.unit, self.filters]
                .map(|old| numbers[old as usize]);
        Self { sku, class, dimensions, unit, filters, ..*self }
    }
}

impl Kinds {
    #[inline]
    pub fn get(&self, kind: u32) -> &Kind {
        &self.all[kind as usize]
    }

    #[inline]
    pub fn text(&self, number: u32) -> &str {
        self.texts.get(number as usize)
    }

    pub fn of_center(&self, center: u32) -> Range<u32> {
        let before = |center| self.all.partition_point(|kind| kind.center < center) as u32;
        before(center)..before(center + 1)
    }
}

#[derive(Default)]
pub(crate) struct KindsBuilder {
    pub texts: Dictionary,
    numbers: HashMap<Kind, u32>,
}

impl KindsBuilder {
    #[inline(always)]
    pub fn add(&mut self, kind: Kind) -> u32 {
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
        let (mut texts, mut ranks) = (Texts::default(), vec![0; sorted.len()]);
        for (text, old) in sorted {
            ranks[old] = texts.len() as u32;
            texts.push(text);
        }
        let mut kinds: Vec<(Kind, u32)> =
            self.numbers.iter().map(|(kind, old)| (kind.renumbered(&ranks), *old)).collect();
        kinds.sort_unstable();
        let mut numbers = vec![0; kinds.len()];
        kinds.iter().zip(0..).for_each(|((_, old), new)| numbers[*old as usize] = new);
        (Kinds { texts, all: kinds.into_iter().map(|(kind, _)| kind).collect() }, numbers)
    }
}
