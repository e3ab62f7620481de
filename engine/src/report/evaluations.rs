//! Evaluations as flat rows, which a spreadsheet can add up to the lines.

use chargebook_sdk::abi::Stage;
use serde::Serialize;

use super::Subtree;
use super::statement::stated;
use crate::facts::pairs;
use crate::ledger::line_id;
use crate::money::shown;
use crate::run::{Charge, Evaluation, Input, Outcome, SHARE_RULE};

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
    pub quantity: Option<String>,
    pub rate: Option<String>,
    pub amount: Option<String>,
}

impl Evaluation<'_> {
    /// Each charge, or one `None` if there is none.
    pub(crate) fn entries(&self) -> impl Iterator<Item = Option<&Charge>> {
        self.charges.iter().map(Some).chain(self.charges.is_empty().then_some(None))
    }

    /// The rule that its line has.
    pub(crate) fn line_rule(&self) -> &str {
        if self.step.stage == Stage::Allocate { SHARE_RULE } else { &self.rule.name }
    }

    pub(crate) fn line_id(&self, charge: &Charge) -> Option<String> {
        let names = [self.on.payer, &self.step.spec.name, self.line_rule(), self.sku(Some(charge))];
        (!self.on.payer.starts_with("pool:"))
            .then(|| line_id(self.plan.calendar.period, names, pairs(self.on.dimensions)))
    }

    /// A weight is worked out from everyone's totals, which its rate may spell out.
    pub(super) fn row_within(
        &self,
        charge: Option<&Charge>,
        within: &Subtree<'_>,
    ) -> EvaluationRow {
        let row = self.row(charge);
        if self.step.stage == Stage::Allocate && !within.holds_step(self.step) {
            return EvaluationRow { rate: None, amount: None, ..row };
        }
        row
    }

    pub(crate) fn row(&self, charge: Option<&Charge>) -> EvaluationRow {
        let (record, span) = match &self.on.input {
            Input::Slice(slice) => (Some(slice.id().to_owned()), Some(slice.span())),
            Input::Bucket { span, .. } | Input::Time(span) => (None, Some(span.clone())),
            Input::Target => (None, None),
        };
        let number =
            |number: fn(&Charge) -> i128| charge.map(|charge| shown(number(charge)).to_string());
        EvaluationRow {
            line: charge.and_then(|charge| self.line_id(charge)),
            stage: self.step.stage.name(),
            step: self.step.spec.name.clone(),
            rule: self.rule.name.clone(),
            cost_center: self.on.payer.to_owned(),
            sku: stated(self.plan.sku_name(self.sku(charge))),
            input: self.rule.on.name(),
            record,
            from: span.as_ref().map(|span| self.plan.calendar.show(span.start)),
            until: span.map(|span| self.plan.calendar.show(span.end)),
            outcome: self.outcome,
            reason: self.reason.to_owned(),
            quantity: number(|charge| charge.quantity),
            rate: number(|charge| charge.rate),
            amount: number(|charge| charge.amount),
        }
    }
}
