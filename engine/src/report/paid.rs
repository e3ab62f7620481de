//! What a team paid, net, for just the usage that one price line charged.

use std::collections::BTreeMap;
use std::ops::Range;

use chargebook_sdk::abi::{Stage, mul_div};

use crate::Result;
use crate::facts::pairs;
use crate::ledger::Line;
use crate::money::Money;
use crate::program::{Program, Step};
use crate::run::{Evaluation, Input, SliceView, Witness};

/// An adjust step, and whether the usage is spot.
type BucketKey = (usize, bool);

/// One of the team's slices with the line's SKU and dimensions.
struct Slice {
    start: i64,
    quantity: i128,
    /// What the pool's price steps charged it.
    amount: i128,
    is_in_line: bool,
    buckets: Vec<BucketKey>,
}

/// Watches a run. What an adjust step charged on a bucket counts by the line's part of its quantity.
pub struct PaidForUsage<'a> {
    program: &'a Program,
    line: &'a Line,
    step: &'a Step,
    /// By their places among the slices of the day in hand.
    slices: BTreeMap<usize, Slice>,
    priced: i128,
    /// By when the slices start: the line's quantity, and all of it.
    quantities: BTreeMap<(BucketKey, i64), (i128, i128)>,
    adjustments: Vec<(BucketKey, Range<i64>, i128)>,
}

impl<'a> PaidForUsage<'a> {
    /// `None` unless the line is a price step's.
    pub fn new(program: &'a Program, line: &'a Line) -> Option<Self> {
        let step = program.steps.iter().find(|step| step.spec.name == line.step)?;
        (step.stage == Stage::Price).then(|| Self {
            program,
            line,
            step,
            slices: BTreeMap::new(),
            priced: 0,
            quantities: BTreeMap::new(),
            adjustments: Vec::new(),
        })
    }

    fn is_own(&self, cost_center: &str, sku: &str, dimensions: &str) -> bool {
        let own = self.line.dimensions.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        cost_center == self.line.cost_center && sku == self.line.sku && pairs(dimensions).eq(own)
    }

    fn end_day(&mut self) {
        for slice in std::mem::take(&mut self.slices).into_values() {
            let in_line = if slice.is_in_line { slice.quantity } else { 0 };
            self.priced += if slice.is_in_line { slice.amount } else { 0 };
            for bucket in slice.buckets {
                let sums = self.quantities.entry((bucket, slice.start)).or_default();
                *sums = (sums.0 + in_line, sums.1 + slice.quantity);
            }
        }
    }

    pub fn finish(mut self) -> Result<Money> {
        self.end_day();
        let mut paid = self.priced;
        for (bucket, span, amount) in &self.adjustments {
            let during = self.quantities.range((*bucket, span.start)..(*bucket, span.end));
            let (in_line, all) = during.fold((0, 0), |sum, (_, it)| (sum.0 + it.0, sum.1 + it.1));
            paid += mul_div(*amount, in_line, all).unwrap_or(0);
        }
        self.program.rules.currency.round(paid, || "what the usage was charged".to_owned())
    }
}

impl Witness for PaidForUsage<'_> {
    fn follows(&self, step: &Step) -> bool {
        step.pool == self.step.pool && step.stage != Stage::Allocate
    }

    fn slice(&mut self, slice: &SliceView<'_>) {
        if slice.index == 0 {
            self.end_day();
        }
        if !self.is_own(slice.cost_center(), slice.sku(), slice.dimensions()) {
            return;
        }
        let steps =
            self.program.pools[self.step.pool].steps.iter().map(|it| &self.program.steps[*it]);
        let adjusting =
            steps.filter(|step| step.stage == Stage::Adjust && slice.is_selected_by(step));
        let own = Slice {
            start: slice.span().start,
            quantity: slice.quantity(),
            amount: 0,
            is_in_line: false,
            buckets: adjusting.map(|step| (step.index, slice.class() == "spot")).collect(),
        };
        self.slices.insert(slice.index, own);
    }

    fn evaluation(&mut self, evaluation: &Evaluation<'_>) {
        let Evaluation { step, rule, charges, on, .. } = evaluation;
        if charges.is_empty() || !self.is_own(on.payer, on.sku, on.dimensions) {
            return;
        }
        let amount: i128 = charges.iter().map(|charge| charge.amount).sum();
        match &on.input {
            Input::Slice(slice) => {
                if let Some(own) = self.slices.get_mut(&slice.index) {
                    own.amount += amount;
                    own.is_in_line |= step.index == self.step.index && rule.name == self.line.rule;
                }
            }
            Input::Bucket { span, class, .. } => {
                self.adjustments.push(((step.index, *class == "spot"), span.clone(), amount));
            }
            Input::Time(_) | Input::Target => {}
        }
    }
}
