//! From a line down to its rule, its evaluations and its usage.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::{Stage, Subject};
use serde::Serialize;

use super::share::{RuleTotals, Share};
use super::statement::entry_reason;
use super::usage_row::Tally;
use super::{EvaluationRow, LineRow, ShareRow, Subtree, UsageRow};
use crate::blob::Hash;
use crate::facts::{USAGE_DRIVERS, pairs};
use crate::ledger::Line;
use crate::money::shown;
use crate::program::Step;
use crate::run::{CREDIT_RULE, Evaluation, Input, Outcome, Plan, Run, SliceView, Witness};

/// Past this many, terms with the same reason are shown as one, at their mean rate.
const MOST_TERMS: usize = 24;

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct LineExplanation {
    pub line: LineRow,
    pub currency: String,
    /// `None` for a manual entry.
    pub step: Option<StepRow>,
    /// If it was asked for as a correction. The line is then as it stood after that, or as it last
    /// stood if the correction removed it.
    pub correction: Option<CorrectionRow>,
    /// The reason that was given for a manual entry.
    pub entry_reason: Option<String>,
    /// The line's evaluations, added up by rule, reason and rate.
    pub terms: Vec<TermRow>,
    /// The sum of the terms: the amount before it is rounded, or for a share its weight.
    pub exact: String,
    pub share: Option<ShareRow>,
    pub evaluation_count: u64,
    pub evaluations: Vec<EvaluationRow>,
    pub record_count: usize,
    pub records: Vec<UsageRow>,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct CorrectionRow {
    pub corrects: crate::calendar::Period,
    /// The sum of the line's corrections in the period that was asked about.
    pub amount: String,
    /// Why the period was restated. A limited reader gets none, as they are about the whole tenant.
    pub reasons: Vec<String>,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct StepRow {
    pub name: String,
    pub stage: &'static str,
    pub policy: String,
    /// What the module calls itself.
    pub module_name: String,
    pub version: String,
    pub module: Hash,
    pub params: serde_json::Value,
    /// Its `for`, `match`, `from`, `until`, `share` and `window`, where it has them.
    pub settings: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct TermRow {
    pub rule: String,
    pub outcome: Outcome,
    pub reason: String,
    pub count: u64,
    pub quantity: Option<String>,
    /// For a share: this rule's quantity, and its weight, over all the targets.
    pub of_all: Option<(String, String)>,
    /// For a share, `rate` and `amount` are weights. A limited reader gets those only from a step
    /// inside their own subtree.
    pub rate: Option<String>,
    pub amount: Option<String>,
    /// For a share: the money for each unit of `quantity`.
    pub price: Option<String>,
    /// For a share: the money for all of `quantity`, before it is rounded.
    pub cost: Option<String>,
}

#[derive(Clone, Copy, Default)]
struct Term {
    count: u64,
    quantity: i128,
    amount: i128,
}

type TermKey = (Outcome, String, String, Option<i128>);

/// Watches a run for one line.
pub struct LineTracer<'a> {
    plan: &'a Plan<'a>,
    run: &'a Run,
    line: &'a Line,
    step: Option<&'a Step>,
    /// All that the reader may see.
    within: Subtree<'a>,
    /// How many evaluations and records to list.
    limit: usize,
    terms: BTreeMap<TermKey, Term>,
    totals: RuleTotals,
    evaluations: Vec<EvaluationRow>,
    ids: BTreeSet<String>,
    records: BTreeMap<String, (usize, Tally)>,
}

impl<'a> LineTracer<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        run: &'a Run,
        line: &'a Line,
        within: Subtree<'a>,
        limit: usize,
    ) -> Self {
        let step = plan.program.steps.iter().find(|step| step.spec.name == line.step);
        let (terms, totals, evaluations, ids, records) = Default::default();
        Self { plan, run, line, step, within, limit, terms, totals, evaluations, ids, records }
    }

    fn holds(&self, cost_center: &str, sku: &str, dimensions: &str) -> bool {
        let own = self.line.dimensions.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        cost_center == self.line.cost_center && sku == self.line.sku && pairs(dimensions).eq(own)
    }

    fn note(&mut self, slice: &SliceView<'_>) -> Option<&mut Tally> {
        if !self.ids.contains(slice.id()) {
            self.ids.insert(slice.id().to_owned());
            if self.records.len() < self.limit {
                let tally = Tally::new(slice, &self.within);
                self.records.insert(slice.id().to_owned(), (self.records.len(), tally));
            }
        }
        let (_, tally) = self.records.get_mut(slice.id())?;
        tally.add(slice);
        Some(tally)
    }

    pub fn finish(self) -> LineExplanation {
        let (currency, line) = (&self.plan.program.rules.currency, self.line);
        let exact = self.terms.values().map(|term| term.amount).sum();
        let sharing = self
            .run
            .sharings
            .iter()
            .find(|sharing| self.step.is_some_and(|step| step.index == sharing.step));
        let share = self
            .step
            .zip(sharing)
            .map(|(step, sharing)| Share::new(step, sharing, self.totals, currency, &self.within));
        let mut entries =
            if self.step.is_none() { self.plan.facts.entries.clone() } else { Vec::new() };
        self.within.withhold_reasons(&mut entries);
        let mut records: Vec<_> = self.records.into_values().collect();
        records.sort_by_key(|(order, _)| *order);
        LineExplanation {
            line: LineRow::new(line, self.run.period(), currency, &self.run.spellings),
            currency: currency.code.clone(),
            step: self.step.map(|step| StepRow::seen_within(step, &self.within)),
            correction: None,
            entry_reason: entry_reason(&line.rule, &entries).map(str::to_owned),
            exact: shown(exact).to_string(),
            share: share.as_ref().map(|share| share.row(exact)),
            evaluation_count: self.terms.values().map(|term| term.count).sum(),
            terms: term_rows(self.terms, share.as_ref()),
            evaluations: self.evaluations,
            record_count: self.ids.len(),
            records: records.into_iter().map(|(_, tally)| tally.finish()).collect(),
        }
    }
}

impl Witness for LineTracer<'_> {
    fn follows(&self, step: &Step) -> bool {
        step.spec.name == self.line.step
            && !(step.stage == Stage::Allocate && self.line.rule == CREDIT_RULE)
    }

    /// A price line's usage is that of its evaluations. For other lines it is what fed them.
    fn slice(&mut self, slice: &SliceView<'_>) {
        let Some(step) = self
            .step
            .filter(|step| self.follows(step) && slice.cost_center() == self.line.cost_center)
        else {
            return;
        };
        let on_buckets = || {
            step.rules.iter().any(|rule| rule.name == self.line.rule && rule.on == Subject::Bucket)
        };
        let feeds = match step.stage {
            Stage::Price => false,
            Stage::Adjust => {
                self.holds(slice.cost_center(), slice.sku(), slice.dimensions())
                    && on_buckets()
                    && slice.is_selected_by(step)
            }
            Stage::Allocate => {
                let (records, row) = slice.record();
                let weighs = |driver: &str| {
                    USAGE_DRIVERS.contains(&driver)
                        && (driver != "gpu_hours" || records.is_gpu_time(row))
                };
                slice.matches(step) && step.drivers().any(weighs)
            }
        };
        if feeds {
            self.note(slice);
        }
    }

    fn evaluation(&mut self, evaluation: &Evaluation<'_>) {
        if evaluation.step.stage == Stage::Allocate {
            self.totals.add(evaluation, &self.within);
        }
        if evaluation.on.payer != self.line.cost_center || evaluation.line_rule() != self.line.rule
        {
            return;
        }
        let mut charged = None;
        for charge in evaluation.entries() {
            // A rule that is on no usage has no SKU until it charges.
            let skipped_fee = charge.is_none() && matches!(evaluation.on.input, Input::Time(_));
            if !skipped_fee
                && !self.holds(
                    evaluation.on.payer,
                    evaluation.sku(charge),
                    evaluation.on.dimensions,
                )
            {
                continue;
            }
            // Rates that were worked back from an amount differ in their last decimals.
            let rate = charge
                .map(|charge| shown(charge.rate).round(8).scaled())
                .filter(|_| self.terms.len() < 10_000);
            let key = (
                evaluation.outcome,
                evaluation.rule.name.clone(),
                evaluation.reason.to_owned(),
                rate,
            );
            let term = self.terms.entry(key).or_default();
            term.count += 1;
            if let Some(charge) = charge {
                term.quantity += charge.quantity;
                term.amount += charge.amount;
                *charged.get_or_insert(0) += charge.amount;
                if self.evaluations.len() < self.limit {
                    self.evaluations.push(evaluation.row_within(Some(charge), &self.within));
                }
            }
        }
        if let (Input::Slice(slice), Some(charged)) = (&evaluation.on.input, charged)
            && let Some(tally) = self.note(slice)
        {
            *tally.amount.get_or_insert(0) += charged;
        }
    }
}

fn term_rows(terms: BTreeMap<TermKey, Term>, share: Option<&Share<'_>>) -> Vec<TermRow> {
    let (few, mut merged) = (terms.len() <= MOST_TERMS, BTreeMap::<TermKey, Term>::new());
    for ((outcome, rule, reason, rate), term) in terms {
        let sum = merged.entry((outcome, rule, reason, rate.filter(|_| few))).or_default();
        *sum = Term {
            count: sum.count + term.count,
            quantity: sum.quantity + term.quantity,
            amount: sum.amount + term.amount,
        };
    }
    let row = |((outcome, rule, reason, rate), term): (TermKey, Term)| {
        let number =
            |number: i128| (outcome == Outcome::Applied).then(|| shown(number).to_string());
        let (quantity, amount) = (shown(term.quantity), shown(term.amount));
        let gives_amount = |rate: &i128| {
            quantity
                .checked_mul(shown(*rate))
                .is_some_and(|product| product.round(6) == amount.round(6))
        };
        let mean = || amount.checked_div(quantity).map(Decimal::scaled);
        let rate = rate.filter(gives_amount).or_else(mean).and_then(number);
        let share = share.filter(|_| outcome == Outcome::Applied);
        let shows_amount = share.is_none_or(Share::shows_weights);
        let price = share.and_then(|share| share.price(&rule, quantity, term.amount));
        TermRow {
            of_all: share.and_then(|share| share.rule_total(&rule)),
            price: price.map(|price| price.to_string()),
            cost: share.map(|share| share.cost(term.amount).to_string()),
            rule,
            outcome,
            reason,
            count: term.count,
            quantity: number(term.quantity),
            rate: rate.filter(|_| shows_amount),
            amount: number(term.amount).filter(|_| shows_amount),
        }
    };
    merged.into_iter().map(row).collect()
}

impl StepRow {
    /// Parameters and filters can hold other teams' names, rates and weights, and `for` a parent's name.
    fn seen_within(step: &Step, within: &Subtree<'_>) -> Self {
        let mut row = Self::new(step);
        if !within.is_whole() {
            row.params = serde_json::Value::Null;
            row.settings.retain(|key, _| !key.starts_with("match."));
        }
        if !within.holds_step(step) {
            row.settings.remove("for");
        }
        row
    }

    pub(crate) fn new(step: &Step) -> Self {
        let spec = &step.spec;
        let conditions = spec
            .conditions
            .iter()
            .map(|test| (format!("match.{}", test.field), Some(test.globs.join(" or "))));
        let settings = [
            ("for", spec.scope.clone()),
            ("from", spec.term.from.map(|from| from.to_string())),
            ("until", spec.term.until.map(|until| until.to_string())),
            ("share", spec.share.map(|share| share.to_string())),
            ("window", spec.window.map(|window| window.name().to_owned())),
        ];
        let settings =
            settings.into_iter().map(|(key, value)| (key.to_owned(), value)).chain(conditions);
        Self {
            name: spec.name.clone(),
            stage: step.stage.name(),
            policy: spec.policy.clone(),
            module_name: step.policy.manifest().name.clone(),
            version: step.policy.manifest().version.clone(),
            module: spec.module,
            params: serde_json::from_str(&spec.params).unwrap_or_default(),
            settings: settings.filter_map(|(key, value)| Some((key, value?))).collect(),
        }
    }
}
