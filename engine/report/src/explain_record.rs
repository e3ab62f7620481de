//! From a usage record up to the lines that it is part of.

use crate::Figure;
use std::collections::{BTreeMap, BTreeSet};

use chargebook_engine::call::{Evaluation, Input, Observer, Outcome, SliceView};
use chargebook_format::calendar::Instant;
use chargebook_format::scaled::{Amount, Quantity};
use chargebook_sdk::abi::Stage;
use serde::Serialize;

use crate::usage_row::Tally;
use crate::{EvaluationRow, Subtree, UsageRow};

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct RecordExplanation {
    pub record: UsageRow,
    /// Who paid for it. An owner rule or a closure can change that in mid-record.
    pub cost_centers: BTreeSet<String>,
    pub slices: usize,
    pub charges: Vec<ChargeRow>,
    /// What price steps charged for it, exactly.
    pub priced: Figure,
    pub evaluation_count: u64,
    pub evaluations: Vec<EvaluationRow>,
}

/// Evaluations that concern the record, added up.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct ChargeRow {
    pub stage: &'static str,
    pub step: String,
    pub rule: String,
    pub outcome: Outcome,
    pub reason: String,
    pub line: Option<String>,
    pub count: u64,
    /// An adjust step charges whole buckets. This is then the record's part of them, by quantity.
    pub quantity: Option<Figure>,
    pub rate: Option<Figure>,
    pub amount: Option<Figure>,
}

/// A slice of the record, as a bucket would hold it.
struct Held {
    start: Instant,
    cost_center: String,
    sku: String,
    class: String,
    dimensions: String,
    quantity: Quantity,
    /// For each step, whether it selects the slice.
    selected: Vec<bool>,
}

/// The fields are in the order in which rows are listed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ChargeKey {
    stage: Stage,
    step_index: usize,
    step: String,
    rule: String,
    outcome: Outcome,
    reason: String,
    line: Option<String>,
}

#[derive(Default)]
struct ChargeSum {
    count: u64,
    quantity: Quantity,
    amount: Amount,
}

impl ChargeRow {
    fn new(key: ChargeKey, sum: &ChargeSum) -> Self {
        let is_applied = key.outcome == Outcome::Applied;
        let rate = sum.amount.shown().checked_div(sum.quantity.shown());
        Self {
            stage: key.stage.name(),
            step: key.step,
            rule: key.rule,
            outcome: key.outcome,
            reason: key.reason,
            line: key.line,
            count: sum.count,
            quantity: is_applied.then(|| sum.quantity.into()),
            rate: rate.filter(|_| is_applied).map(|rate| Figure::from(rate).rounded(8)),
            amount: is_applied.then(|| sum.amount.into()),
        }
    }
}

/// Watches a run for one record.
pub struct RecordTracer<'a> {
    id: &'a str,
    within: Subtree<'a>,
    limit: usize,
    tally: Option<Tally>,
    held: Vec<Held>,
    charges: BTreeMap<ChargeKey, ChargeSum>,
    evaluations: Vec<EvaluationRow>,
}

impl<'a> RecordTracer<'a> {
    /// It sees only the slices that are billed `within` the subtree.
    pub fn new(id: &'a str, within: Subtree<'a>, limit: usize) -> Self {
        Self {
            id,
            within,
            limit,
            tally: None,
            held: Vec::new(),
            charges: BTreeMap::new(),
            evaluations: Vec::new(),
        }
    }

    fn sees(&self, slice: &SliceView<'_>) -> bool {
        slice.id() == self.id && self.within.holds_name(slice.cost_center())
    }

    /// The record's part of what an evaluation was on, as a numerator and a denominator.
    fn part(&self, evaluation: &Evaluation<'_>) -> Option<(Quantity, Quantity)> {
        let on = &evaluation.on;
        match &on.input {
            Input::Slice(slice) => self.sees(slice).then_some((Quantity::ONE, Quantity::ONE)),
            Input::Bucket { span, class, quantity, .. } => {
                let within = self.held.iter().filter(|held| {
                    span.contains(&held.start) && held.selected[evaluation.step.index]
                });
                let payer = on.payer.cost_center()?;
                let held = within.filter(|held| {
                    held.cost_center == payer
                        && held.sku == on.sku
                        && held.class == *class
                        && held.dimensions == on.dimensions
                });
                held.map(|held| held.quantity)
                    .reduce(Quantity::plus)
                    .map(|own| (own.min(*quantity), *quantity))
            }
            Input::Time(_) | Input::Target => None,
        }
    }

    /// `None` if the record is not in the period.
    pub fn finish(self) -> Option<RecordExplanation> {
        let price_charges = self.charges.iter().filter(|(key, _)| key.stage == Stage::Price);
        let priced: Amount = price_charges.map(|(_, sum)| sum.amount).sum();
        let evaluation_count = self.charges.values().map(|sum| sum.count).sum();
        Some(RecordExplanation {
            record: self.tally?.finish(),
            cost_centers: self.held.iter().map(|held| held.cost_center.clone()).collect(),
            slices: self.held.len(),
            charges: self.charges.into_iter().map(|(key, sum)| ChargeRow::new(key, &sum)).collect(),
            priced: priced.into(),
            evaluation_count,
            evaluations: self.evaluations,
        })
    }
}

impl Observer for RecordTracer<'_> {
    fn slice(&mut self, slice: &SliceView<'_>) {
        if self.sees(slice) {
            self.tally.get_or_insert_with(|| Tally::new(slice, &self.within)).add(slice);
            self.held.push(Held {
                start: slice.span().start,
                cost_center: slice.cost_center().to_owned(),
                sku: slice.sku().to_owned(),
                class: slice.class().to_owned(),
                dimensions: slice.dimensions().to_owned(),
                quantity: slice.quantity(),
                selected: slice
                    .plan()
                    .program
                    .steps
                    .iter()
                    .map(|step| slice.is_selected_by(step))
                    .collect(),
            });
        }
    }

    fn evaluation(&mut self, evaluation: &Evaluation<'_>) {
        let Some((own, all)) = self.part(evaluation) else { return };
        let step = evaluation.step;
        for charge in evaluation.entries() {
            let line = charge.and_then(|charge| evaluation.line_id(charge));
            let key = ChargeKey {
                stage: step.stage,
                step_index: step.index,
                step: step.spec.name.clone(),
                rule: evaluation.rule.name.clone(),
                outcome: evaluation.outcome,
                reason: evaluation.reason.to_owned(),
                line,
            };
            let sum = self.charges.entry(key).or_default();
            sum.count += 1;
            if let Some(charge) = charge {
                sum.quantity.add(charge.quantity.prorated(own, all).unwrap_or_default());
                sum.amount.add(charge.amount.prorated(own, all).unwrap_or_default());
            }
            if self.evaluations.len() < self.limit {
                self.evaluations.push(EvaluationRow::within(evaluation, charge, &self.within));
            }
        }
    }
}
