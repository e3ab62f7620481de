//! What a line does not say: how much of it is spot, and which quantity its prices are for.

use std::collections::BTreeMap;

use chargebook_engine::call::{Evaluation, Input, Observer, SliceView};
use chargebook_engine::program::Step;
use chargebook_format::facts::pairs;
use chargebook_format::scaled::{Amount, Quantity};
use chargebook_sdk::abi::{RuleSpec, Stage, UNIT_MONEY, UNIT_USAGE};
use foldhash::HashMap;

use crate::buckets::{Bucket, Buckets};

#[derive(Clone, Copy, Default)]
pub(super) struct Metered {
    /// The quantity that was given its first price in the pool.
    pub priced: Quantity,
    /// What the slices so priced held, which is more on a `used` basis.
    pub held: Quantity,
    /// The amount before discounts and surcharges.
    pub list: Amount,
    pub amount: Amount,
}

impl Metered {
    pub fn add(&mut self, more: &Self) {
        self.priced.add(more.priced);
        self.held.add(more.held);
        self.list.add(more.list);
        self.amount.add(more.amount);
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct ByClass {
    pub on_demand: Metered,
    pub spot: Metered,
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
    pub(super) fn by_line(&self) -> BTreeMap<LineKey<'_>, ByClass> {
        let texts = &self.buckets.texts;
        let mut lines = BTreeMap::<_, ByClass>::new();
        for ((bucket, step, rule), sum) in &self.sums {
            let dimensions = pairs(texts.get(bucket.dimensions)).collect();
            let key = (bucket.center, *step, *rule, texts.get(bucket.sku), dimensions);
            let line = lines.entry(key).or_default();
            if bucket.spot {
                line.spot.add(sum);
            } else {
                line.on_demand.add(sum);
            }
        }
        lines
    }
}

impl Observer for Meter {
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
            let payer = evaluation.on.payer.cost_center();
            let Some(center) = payer.and_then(|name| evaluation.plan.program.tree.find(name))
            else {
                return;
            };
            for charge in charges {
                let sku = self.buckets.texts.add(evaluation.sku(Some(charge)));
                let bucket = Bucket { center, sku, ..Bucket::default() };
                self.sums
                    .entry((bucket, step.index, number))
                    .or_default()
                    .amount
                    .add(charge.amount);
            }
            return;
        };
        let sum = self.sums.entry((bucket, step.index, number)).or_default();
        let amount: Amount = charges.iter().map(|charge| charge.amount).sum();
        sum.amount.add(amount);
        let Input::Slice(slice) = &evaluation.on.input else { return };
        let pool = Some(step.pool as u32);
        let is_first = rule.unit == UNIT_USAGE
            && self
                .priced_in
                .get_mut(slice.index)
                .is_some_and(|last| std::mem::replace(last, pool) != pool);
        if is_first || has_own_unit(step, rule) {
            sum.priced.add(charges.iter().map(|charge| charge.quantity).sum());
            sum.held.add(slice.quantity());
            sum.list.add(amount);
        } else if step.base && amount.is_positive() {
            sum.list.add(amount);
        }
    }
}
