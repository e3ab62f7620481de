//! What is needed of a pass's slices to spread an adjust step's charges over them. Adjust steps run
//! after a day's last pass, so the earlier passes wait in this form, packed.

use std::ops::Range;

use chargebook_format::blob::Blob;
use chargebook_format::codec::Document;
use chargebook_format::facts::Integers;
use chargebook_format::scaled::{Amount, Quantity};
use chargebook_format::{Result, canonical};

use crate::call::Subtotal;
use crate::plan::Slices;

canonical! {
    struct PackedSlices as "chargebook/pass-usage" {
        hours: Integers,
        groups: Integers,
        quantities: Integers,
        amounts: Integers,
    }
}

pub(super) struct PricedSlice {
    hour: u32,
    pub group: u32,
    /// Its quantity, and what price steps charged it.
    pub so_far: Subtotal,
}

pub(super) struct PassUsage {
    /// By kind, its range of `slices`.
    ranges: Vec<Range<usize>>,
    slices: Vec<PricedSlice>,
}

pub(super) struct PackedPass {
    ranges: Vec<Range<usize>>,
    slices: Blob,
}

impl PassUsage {
    /// `groups` and `amounts` are by slice. A kind that is not wanted is left with no slices.
    pub fn of(
        slices: &Slices<'_>,
        groups: &[u32],
        amounts: &[Amount],
        is_wanted: impl Fn(u32) -> bool,
    ) -> Self {
        let mut kept = Vec::new();
        let priced = |index: usize| PricedSlice {
            hour: slices.all[index].hour,
            group: groups[index],
            so_far: Subtotal { quantity: slices.all[index].quantity, amount: amounts[index] },
        };
        let keep = |kind: u32| {
            let start = kept.len();
            if is_wanted(kind) {
                kept.extend(slices.of_kind(kind).map(priced));
            }
            start..kept.len()
        };
        let ranges = (0..slices.kinds.all.len() as u32).map(keep).collect();
        Self { ranges, slices: kept }
    }

    pub fn of_cell(&self, kind: u32, hour: u32) -> &[PricedSlice] {
        let of_kind = &self.slices[self.ranges[kind as usize].clone()];
        let before = |hour| of_kind.partition_point(|slice| slice.hour < hour);
        &of_kind[before(hour)..before(hour + 1)]
    }

    pub fn pack(self) -> Result<PackedPass> {
        let slices = || self.slices.iter();
        let packed = PackedSlices {
            hours: Integers::of(slices().map(|slice| slice.hour)),
            groups: Integers::of(slices().map(|slice| slice.group)),
            quantities: Integers::of(slices().map(|slice| slice.so_far.quantity.scaled())),
            amounts: Integers::of(slices().map(|slice| slice.so_far.amount.scaled())),
        };
        Ok(PackedPass { ranges: self.ranges, slices: Blob::pack(&packed.encode())? })
    }
}

impl PackedPass {
    pub fn unpack(self) -> Result<PassUsage> {
        let PackedSlices { hours, groups, quantities, amounts } =
            PackedSlices::decode(&self.slices.unpack()?)?;
        let columns =
            hours.places().zip(groups.places()).zip(quantities.iter().zip(amounts.iter()));
        let slices = columns.map(|((hour, group), (quantity, amount))| {
            let quantity = Quantity::from_scaled(quantity);
            PricedSlice {
                hour,
                group,
                so_far: Subtotal { quantity, amount: Amount::from_scaled(amount) },
            }
        });
        Ok(PassUsage { ranges: self.ranges, slices: slices.collect() })
    }
}
