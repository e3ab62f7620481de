//! What calls leave behind: their record, their charges in sum, and what they could not price.

use chargebook_format::blob::Blob;
use chargebook_format::canonical;
use chargebook_format::record::Call;
use chargebook_format::scaled::{Amount, Proportions, Quantity};

use super::findings::Findings;
use crate::plan::Kinds;
use crate::program::Step;

canonical! {
    /// Whom a charge is for: a kind of usage, or else a cost center and perhaps one of the step's
    /// declared SKUs. It is two numbers and not an enum, so that it sorts and hashes quickly.
    #[derive(Copy, PartialOrd, Ord, Hash)]
    pub struct Payer {
        /// `USAGE`, `FEE`, or `FEE_OF_FIRST_SKU` plus the place of the SKU.
        tag: u32,
        /// The kind for `USAGE`, and else the cost center.
        number: u32,
    }

    #[derive(Copy, PartialOrd, Ord, Hash)]
    pub struct SumKey {
        pub step: u16,
        pub rule: u32,
        pub payer: Payer,
        /// Which parents the payer had, as `Moves` counts.
        pub moved_at: u16 [since V2],
    }

    /// The quantity and the amount of some charges.
    #[derive(Copy, Default)]
    pub struct Subtotal {
        pub quantity: Quantity,
        pub amount: Amount,
    }

    #[derive(Copy)]
    pub struct Sum {
        pub key: SumKey,
        pub subtotal: Subtotal,
    }
}

/// What one rule of one call charged some of a day's groups of usage. A group may come more than once.
pub struct GroupCharges {
    pub step: u16,
    pub rule: u32,
    pub charges: Vec<(u32, Subtotal)>,
}

/// What one rule of an adjust step charged the usage of one kind in one hour, or in one era.
#[derive(Clone, Copy)]
pub struct CellCharge {
    pub step: u16,
    pub rule: u32,
    pub kind: u32,
    pub hour: u32,
    pub subtotal: Subtotal,
}

/// What a payer's line says of the usage. A fee has at most a SKU.
#[derive(Default)]
pub struct PayerTexts<'a> {
    pub sku: &'a str,
    pub dimensions: &'a str,
    pub unit: &'a str,
}

impl Payer {
    const USAGE: u32 = 0;
    const FEE: u32 = 1;
    const FEE_OF_FIRST_SKU: u32 = 2;

    #[inline]
    pub fn of_kind(kind: u32) -> Self {
        Self { tag: Self::USAGE, number: kind }
    }

    pub fn of_fee(center: u32, sku: Option<usize>) -> Self {
        let tag = sku.map_or(Self::FEE, |sku| Self::FEE_OF_FIRST_SKU + sku as u32);
        Self { tag, number: center }
    }

    /// The same payer, where kinds have other numbers.
    #[inline]
    pub fn renumbered(self, kind: impl Fn(u32) -> u32) -> Self {
        if self.tag == Self::USAGE { Self::of_kind(kind(self.number)) } else { self }
    }

    /// `None` for a fee.
    pub fn kind(self) -> Option<u32> {
        (self.tag == Self::USAGE).then_some(self.number)
    }

    #[inline]
    pub fn center(self, kinds: &Kinds) -> u32 {
        if self.tag == Self::USAGE { kinds.get(self.number).center } else { self.number }
    }

    pub fn texts<'a>(self, kinds: &'a Kinds, step: &'a Step) -> PayerTexts<'a> {
        match self.tag {
            Self::USAGE => {
                let kind = kinds.get(self.number);
                PayerTexts {
                    sku: kinds.text(kind.sku),
                    dimensions: kinds.text(kind.dimensions),
                    unit: kinds.text(kind.unit),
                }
            }
            Self::FEE => PayerTexts::default(),
            tag => {
                let sku = &step.skus[(tag - Self::FEE_OF_FIRST_SKU) as usize];
                PayerTexts { sku, ..PayerTexts::default() }
            }
        }
    }
}

impl SumKey {
    #[inline]
    pub fn new(step: &Step, rule: usize, payer: Payer, moved_at: u16) -> Self {
        Self { step: step.index as u16, rule: rule as u32, payer, moved_at }
    }
}

impl Subtotal {
    #[inline]
    pub fn add(&mut self, more: Self) {
        self.quantity.add(more.quantity);
        self.amount.add(more.amount);
    }

    /// Spreads a charge over some usage, given as each part's quantity and its charges so far. A
    /// credit undoes earlier charges, so it follows those. Any other charge follows the quantities.
    pub fn spread_over(self, usage: impl Iterator<Item = Self> + Clone) -> Vec<Self> {
        let quantities: Proportions = usage.clone().map(|part| part.quantity).collect();
        let is_credit =
            self.amount.is_negative() && usage.clone().any(|part| part.amount.is_positive());
        let charges: Option<Proportions> =
            is_credit.then(|| usage.map(|part| part.amount.max(Amount::ZERO)).collect());
        let amounts = self.amount.spread(charges.as_ref().unwrap_or(&quantities));
        self.quantity
            .spread(&quantities)
            .zip(amounts)
            .map(|(quantity, amount)| Self { quantity, amount })
            .collect()
    }
}

#[derive(Default)]
pub struct Output {
    pub calls: Vec<Call>,
    pub responses: Vec<Blob>,
    /// A key may come more than once.
    pub sums: Vec<Sum>,
    pub findings: Findings,
    /// Empty unless the caller traces usage, like `by_cell`.
    pub by_group: Vec<GroupCharges>,
    pub by_cell: Vec<CellCharge>,
}

impl Output {
    pub fn append(&mut self, mut later: Self) {
        self.calls.append(&mut later.calls);
        self.responses.append(&mut later.responses);
        self.sums.append(&mut later.sums);
        self.by_group.append(&mut later.by_group);
        if self.by_cell.is_empty() {
            self.by_cell = later.by_cell;
        } else {
            self.by_cell.append(&mut later.by_cell);
        }
        self.findings.merge(later.findings);
    }
}

/// The sums in order, each key once.
pub fn compact(mut sums: Vec<Sum>) -> Vec<Sum> {
    // The sums come as runs that are in order already, which this sort merges.
    sums.sort_by_key(|sum| sum.key);
    sums.dedup_by(|later, first| {
        let is_same = later.key == first.key;
        if is_same {
            first.subtotal.add(later.subtotal);
        }
        is_same
    });
    sums.shrink_to_fit();
    sums
}
