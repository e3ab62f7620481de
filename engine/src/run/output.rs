//! What calls leave behind: their record, their charges in sum, and what they could not price.

use super::Call;
use super::findings::Findings;
use crate::blob::Blob;
use crate::canonical;
use crate::program::Step;
use crate::stage::kinds::Kinds;

canonical! {
    /// A kind of usage, or else a cost center and perhaps one of the step's declared SKUs.
    #[derive(Copy, PartialOrd, Ord, Hash)]
    pub(crate) struct Payer {
        /// 0 for a kind, 1 for a cost center alone, and else two more than the SKU's place.
        sort: u32,
        number: u32,
    }

    #[derive(Copy, PartialOrd, Ord, Hash)]
    pub(crate) struct SumKey {
        pub step: u16,
        pub rule: u32,
        pub payer: Payer,
        /// Which parents the payer had, as `Moves` counts.
        pub moved_at: u16 [since V2],
    }

    /// Exact, and scaled by 10^12.
    #[derive(Copy)]
    pub(crate) struct Sum {
        pub key: SumKey,
        pub quantity: i128,
        pub amount: i128,
    }
}

impl Payer {
    #[inline]
    pub fn of_kind(kind: u32) -> Self {
        Self { sort: 0, number: kind }
    }

    pub fn of_fee(center: u32, sku: Option<usize>) -> Self {
        Self { sort: sku.map_or(1, |sku| sku as u32 + 2), number: center }
    }

    /// The same payer, where kinds have other numbers.
    #[inline]
    pub fn renumbered(self, kind: impl Fn(u32) -> u32) -> Self {
        if self.sort == 0 { Self::of_kind(kind(self.number)) } else { self }
    }

    #[inline]
    pub fn center(self, kinds: &Kinds) -> u32 {
        if self.sort == 0 { kinds.get(self.number).center } else { self.number }
    }

    /// Its SKU, dimensions and unit.
    pub fn texts<'a>(self, kinds: &'a Kinds, step: &'a Step) -> [&'a str; 3] {
        match self.sort {
            0 => {
                let kind = kinds.get(self.number);
                [kind.sku, kind.dimensions, kind.unit].map(|text| kinds.text(text))
            }
            1 => [""; 3],
            sort => [&step.skus[sort as usize - 2], "", ""],
        }
    }
}

#[derive(Default)]
pub(crate) struct Output {
    pub calls: Vec<Call>,
    pub responses: Vec<Blob>,
    /// A key may come more than once.
    pub sums: Vec<Sum>,
    pub findings: Findings,
}

impl Output {
    #[inline]
    pub fn add(
        &mut self,
        step: &Step,
        rule: usize,
        (payer, moved_at): (Payer, u16),
        (quantity, amount): (i128, i128),
    ) {
        let key = SumKey { step: step.index as u16, rule: rule as u32, payer, moved_at };
        self.sums.push(Sum { key, quantity, amount });
    }

    pub fn append(&mut self, mut later: Self) {
        self.calls.append(&mut later.calls);
        self.responses.append(&mut later.responses);
        self.sums.append(&mut later.sums);
        self.findings.merge(later.findings);
    }
}

/// The sums in order, each key once.
pub(crate) fn compact(mut sums: Vec<Sum>) -> Vec<Sum> {
    // They come as runs that are in order already, which this sort merges.
    sums.sort_by_key(|sum| sum.key);
    sums.dedup_by(|later, first| {
        let is_same = later.key == first.key;
        if is_same {
            first.quantity += later.quantity;
            first.amount += later.amount;
        }
        is_same
    });
    sums.shrink_to_fit();
    sums
}
