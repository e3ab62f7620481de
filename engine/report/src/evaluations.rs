//! Evaluations as flat rows, which a spreadsheet can add up to the lines.

use crate::Figure;
use chargebook_engine::call::{Charge, Evaluation, Input, Outcome};
use chargebook_format::facts::TextField;
use chargebook_sdk::abi::Stage;
use serde::Serialize;

use crate::Subtree;
use crate::line_row::stated;

/// One charge of an evaluation, or an evaluation that charged nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct EvaluationRow {
    /// The line that the amount goes to. For an allocate step the amount is a weight, which
    /// a limited reader gets only from a step inside their own subtree.
    pub line: Option<String>,
    pub stage: &'static str,
    pub step: String,
    pub rule: String,
    pub cost_center: String,
    pub sku: Option<String>,
    /// `slice`, `bucket`, `hour`, `member`, `call` or `target`.
    pub input: &'static str,
    pub record: Option<String>,
    pub from: Option<String>,
    pub until: Option<String>,
    pub outcome: Outcome,
    pub reason: String,
    pub quantity: Option<Figure>,
    pub rate: Option<Figure>,
    pub amount: Option<Figure>,
    /// The record's.
    pub workload: Option<String>,
}

impl EvaluationRow {
    /// A weight is worked out from everyone's totals, which its rate may spell out.
    pub(crate) fn within(
        evaluation: &Evaluation<'_>,
        charge: Option<&Charge>,
        within: &Subtree<'_>,
    ) -> Self {
        let row = Self::new(evaluation, charge);
        if evaluation.step.stage == Stage::Allocate && !within.holds_step(evaluation.step) {
            return Self { rate: None, amount: None, ..row };
        }
        row
    }

    pub(crate) fn new(evaluation: &Evaluation<'_>, charge: Option<&Charge>) -> Self {
        let (record, span) = match &evaluation.on.input {
            Input::Slice(slice) => (Some(slice.id().to_owned()), Some(slice.span())),
            Input::Bucket { span, .. } | Input::Time(span) => (None, Some(span.clone())),
            Input::Target => (None, None),
        };
        let workload = match &evaluation.on.input {
            Input::Slice(slice) => {
                let (records, row) = slice.record();
                stated(records.text(TextField::Workload, row))
            }
            _ => None,
        };

        Self {
            line: charge.and_then(|charge| evaluation.line_id(charge)),
            stage: evaluation.step.stage.name(),
            step: evaluation.step.spec.name.clone(),
            rule: evaluation.rule.name.clone(),
            cost_center: evaluation.on.payer.to_string(),
            sku: stated(evaluation.plan.sku_name(evaluation.sku(charge))),
            input: evaluation.rule.on.name(),
            record,
            from: span.as_ref().map(|span| evaluation.plan.calendar.show(span.start)),
            until: span.map(|span| evaluation.plan.calendar.show(span.end)),
            outcome: evaluation.outcome,
            reason: evaluation.reason.to_owned(),
            quantity: charge.map(|charge| charge.quantity.into()),
            rate: charge.map(|charge| charge.rate.into()),
            amount: charge.map(|charge| charge.amount.into()),
            workload,
        }
    }
}
