//! What a line does not say: how much of it is spot, and which quantity its prices are for.

use std::collections::BTreeMap;

use chargebook_sdk::abi::{RuleSpec, Stage, UNIT_MONEY, UNIT_USAGE};
use foldhash::HashMap;

use super::buckets::{Bucket, Buckets};
use crate::facts::pairs;
use crate::program::Step;
use crate::run::{Evaluation, Input, SliceView, Witness};

/// Exact, and scaled by 10^12.
#[derive(Clone, Copy, Default)]
pub(super) struct Metered {
    /// The quantity that was given its first price in the pool.
    pub priced: i128,
    /// What the slices so priced held, which is more on a `used` basis.
    pub held: i128,
    /// The amount before discounts and surcharges.
    pub list: i128,
    pub amount: i128,
}

impl Metered {
    pub fn add(&mut self, more: &Self) {
        self.priced += more.priced;
        self.held += more.held;
        self.list += more.list;
        self.amount += more.amount;
    }
}

/// A cost center, a step, a rule, a SKU and dimensions.
pub(super) type LineKey<'a> = (u32, usize, usize, &'a str, Vec<(&'a str, &'a str)>);

/// Whether a rule prices something other than the usage itself, such as its energy.
pub(super) fn has_own_unit(step: &Step, rule: &RuleSpec) -> bool {
    step.stage == Stage::Price && ![UNIT_USAGE, UNIT_MONEY].contains(&rule.unit.as_str())
}

#[derive(Default)]
pub struct Meter {
    buckets: Buckets,
    /// By step and rule.
    sums: HashMap<(Bucket, usize, usize), Metered>,
    /// For each of the day's slices, the last pool that priced it. Pools come one after another.
    priced_in: Vec<Option<u32>>,
}

impl Meter {
    /// Each line's on-demand part and its spot part.
    pub(super) fn by_line(&self) -> BTreeMap<LineKey<'_>, [Metered; 2]> {
        let (texts, mut lines) = (&self.buckets.texts, BTreeMap::<_, [Metered; 2]>::new());
        for ((bucket, step, rule), sum) in &self.sums {
            let dimensions = pairs(texts.get(bucket.dimensions)).collect();
            let key = (bucket.center, *step, *rule, texts.get(bucket.sku), dimensions);
            lines.entry(key).or_default()[usize::from(bucket.spot)].add(sum);
        }
        lines
    }
}

impl Witness for Meter {
    fn slice(&mut self, slice: &SliceView<'_>) {
        self.buckets.meet(slice);
        self.priced_in.truncate(slice.index);
        self.priced_in.push(None);
    }

    fn evaluation(&mut self, evaluation: &Evaluation<'_>) {
        let Evaluation { step, rule, charges, .. } = *evaluation;
        if charges.is_empty() {
            return;
        }
        let number = step.rules.iter().position(|known| std::ptr::eq(known, rule)).unwrap_or(0);
        let Some(bucket) = self.buckets.of(evaluation) else {
            let Some(center) = evaluation.plan.program.tree.find(evaluation.on.payer) else {
                return;
            };
            for charge in charges {
                let sku = self.buckets.texts.add(evaluation.sku(Some(charge)));
                let bucket = Bucket { center, sku, ..Bucket::default() };
                self.sums.entry((bucket, step.index, number)).or_default().amount += charge.amount;
            }
            return;
        };
        let sum = self.sums.entry((bucket, step.index, number)).or_default();
        let amount: i128 = charges.iter().map(|charge| charge.amount).sum();
        sum.amount += amount;
        let Input::Slice(slice) = &evaluation.on.input else { return };
        let pool = Some(step.pool as u32);
        let is_first = rule.unit == UNIT_USAGE
            && self
                .priced_in
                .get_mut(slice.index)
                .is_some_and(|last| std::mem::replace(last, pool) != pool);
        if is_first || has_own_unit(step, rule) {
            sum.priced += charges.iter().map(|charge| charge.quantity).sum::<i128>();
            sum.held += slice.quantity();
            sum.list += amount;
        } else if step.base && amount > 0 {
            sum.list += amount;
        }
    }
}
