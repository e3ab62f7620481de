//! From a usage record up to the lines that it is part of.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::{Stage, mul_div};
use serde::Serialize;

use super::usage_row::Tally;
use super::{EvaluationRow, Subtree, UsageRow};
use crate::money::shown;
use crate::run::{Evaluation, Input, Outcome, SliceView, Witness};

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct RecordExplanation {
    pub record: UsageRow,
    /// Who paid for it. An owner rule or a closure can change that in mid-record.
    pub cost_centers: BTreeSet<String>,
    pub slices: usize,
    pub charges: Vec<ChargeRow>,
    /// What price steps charged for it, exactly.
    pub priced: String,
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
    pub quantity: Option<String>,
    pub rate: Option<String>,
    pub amount: Option<String>,
}

/// A slice of the record, as a bucket would hold it.
struct Held {
    start: i64,
    bucket: [String; 4],
    quantity: i128,
    /// By step.
    selected: Vec<bool>,
}

type ChargeKey = (Stage, usize, String, Outcome, String, Option<String>);

/// Watches a run for one record.
pub struct RecordTracer<'a> {
    id: &'a str,
    within: Subtree<'a>,
    limit: usize,
    tally: Option<Tally>,
    held: Vec<Held>,
    /// The step's name, how many, and the quantity and amount.
    charges: BTreeMap<ChargeKey, (String, u64, i128, i128)>,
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
    fn part(&self, evaluation: &Evaluation<'_>) -> Option<(i128, i128)> {
        let on = &evaluation.on;
        match &on.input {
            Input::Slice(slice) => self.sees(slice).then_some((1, 1)),
            Input::Bucket { span, class, quantity, .. } => {
                let within = self.held.iter().filter(|held| {
                    span.contains(&held.start) && held.selected[evaluation.step.index]
                });
                let held =
                    within.filter(|held| held.bucket == [on.payer, on.sku, class, on.dimensions]);
                held.map(|held| held.quantity)
                    .reduce(|a, b| a + b)
                    .map(|own| (own.min(*quantity), *quantity))
            }
            Input::Time(_) | Input::Target => None,
        }
    }

    /// `None` if the record is not in the period.
    pub fn finish(self) -> Option<RecordExplanation> {
        let priced = self
            .charges
            .iter()
            .filter(|(key, _)| key.0 == Stage::Price)
            .map(|(_, sums)| sums.3)
            .sum();
        let evaluation_count = self.charges.values().map(|sums| sums.1).sum();
        let row = |((stage, _, rule, outcome, reason, line), (step, count, quantity, amount)): (
            ChargeKey,
            _,
        )| {
            let number =
                |number: Decimal| (outcome == Outcome::Applied).then(|| number.to_string());
            let rate =
                shown(amount).checked_div(shown(quantity)).and_then(|rate| number(rate.round(8)));
            let (quantity, amount) = (number(shown(quantity)), number(shown(amount)));
            ChargeRow {
                stage: stage.name(),
                step,
                rule,
                outcome,
                reason,
                line,
                count,
                quantity,
                rate,
                amount,
            }
        };
        Some(RecordExplanation {
            record: self.tally?.finish(),
            cost_centers: self.held.iter().map(|held| held.bucket[0].clone()).collect(),
            slices: self.held.len(),
            charges: self.charges.into_iter().map(row).collect(),
            priced: shown(priced).to_string(),
            evaluation_count,
            evaluations: self.evaluations,
        })
    }
}

impl Witness for RecordTracer<'_> {
    fn slice(&mut self, slice: &SliceView<'_>) {
        if self.sees(slice) {
            self.tally.get_or_insert_with(|| Tally::new(slice, &self.within)).add(slice);
            self.held.push(Held {
                start: slice.span().start,
                bucket: [slice.cost_center(), slice.sku(), slice.class(), slice.dimensions()]
                    .map(str::to_owned),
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
            let key = (
                step.stage,
                step.index,
                evaluation.rule.name.clone(),
                evaluation.outcome,
                evaluation.reason.to_owned(),
                line,
            );
            let sums = self.charges.entry(key).or_insert_with(|| (step.spec.name.clone(), 0, 0, 0));
            sums.1 += 1;
            sums.2 += charge.and_then(|charge| mul_div(charge.quantity, own, all)).unwrap_or(0);
            sums.3 += charge.and_then(|charge| mul_div(charge.amount, own, all)).unwrap_or(0);
            if self.evaluations.len() < self.limit {
                self.evaluations.push(evaluation.row_within(charge, &self.within));
            }
        }
    }
}
