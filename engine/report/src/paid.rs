//! What a team paid, net, for just the usage that one price line charged.

use std::collections::BTreeMap;

use chargebook_engine::call::{Evaluation, Input, Observer, SliceView};
use chargebook_engine::program::{Program, Step};
use chargebook_format::Result;
use chargebook_format::calendar::{Instant, Span};
use chargebook_format::facts::pairs;
use chargebook_format::ledger::Line;
use chargebook_format::money::Money;
use chargebook_format::party::Party;
use chargebook_format::scaled::{Amount, Quantity};
use chargebook_sdk::abi::Stage;

/// An adjust step, and whether the usage is spot.
type BucketKey = (usize, bool);

/// One of the team's slices with the line's SKU and dimensions.
struct Slice {
    start: Instant,
    quantity: Quantity,
    /// What the pool's price steps charged it.
    amount: Amount,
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
    priced: Amount,
    /// By when the slices start: the line's quantity, and all of it.
    quantities: BTreeMap<(BucketKey, Instant), (Quantity, Quantity)>,
    adjustments: Vec<(BucketKey, Span, Amount)>,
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
            priced: Amount::ZERO,
            quantities: BTreeMap::new(),
            adjustments: Vec::new(),
        })
    }

    fn is_own(&self, payer: Party<&str>, sku: &str, dimensions: &str) -> bool {
        let own = self.line.dimensions.iter();
        payer.cost_center() == Some(&self.line.cost_center)
            && sku == self.line.sku
            && pairs(dimensions).eq(own)
    }

    fn end_day(&mut self) {
        for slice in std::mem::take(&mut self.slices).into_values() {
            let in_line = if slice.is_in_line { slice.quantity } else { Quantity::ZERO };
            if slice.is_in_line {
                self.priced.add(slice.amount);
            }
            for bucket in slice.buckets {
                let sums = self.quantities.entry((bucket, slice.start)).or_default();
                *sums = (sums.0.plus(in_line), sums.1.plus(slice.quantity));
            }
        }
    }

    pub fn finish(mut self) -> Result<Money> {
        self.end_day();
        let mut paid = self.priced;
        for (bucket, span, amount) in &self.adjustments {
            let during = self.quantities.range((*bucket, span.start)..(*bucket, span.end));
            let in_line: Quantity = during.clone().map(|(_, (in_line, _))| in_line).sum();
            let all: Quantity = during.map(|(_, (_, all))| all).sum();
            paid.add(amount.prorated(in_line, all).unwrap_or_default());
        }
        self.program.rules.currency.round(paid, || "what the usage was charged".to_owned())
    }
}

impl Observer for PaidForUsage<'_> {
    fn follows(&self, step: &Step) -> bool {
        step.pool == self.step.pool && step.stage != Stage::Allocate
    }

    fn slice(&mut self, slice: &SliceView<'_>) {
        if slice.index == 0 {
            self.end_day();
        }
        if !self.is_own(Party::CostCenter(slice.cost_center()), slice.sku(), slice.dimensions()) {
            return;
        }
        let steps =
            self.program.pools[self.step.pool].steps.iter().map(|it| &self.program.steps[*it]);
        let adjusting =
            steps.filter(|step| step.stage == Stage::Adjust && slice.is_selected_by(step));
        let own = Slice {
            start: slice.span().start,
            quantity: slice.quantity(),
            amount: Amount::ZERO,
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
        let amount: Amount = charges.iter().map(|charge| charge.amount).sum();
        match &on.input {
            Input::Slice(slice) => {
                if let Some(own) = self.slices.get_mut(&slice.index) {
                    own.amount.add(amount);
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
