//! From a line down to its rule, its evaluations and its usage.

use crate::Figure;
use crate::share::RuleTotalRow;
use crate::step_row::StepRow;
use std::collections::BTreeMap;
use std::ops::Range;

use chargebook_engine::call::{Evaluation, Input, Observer, Outcome, SliceView};
use chargebook_engine::plan::Plan;
use chargebook_engine::program::Step;
use chargebook_format::facts::{
    Draws, TextField, is_usage_driver, measure_of_driver, pairs, value_of,
};
use chargebook_format::ledger::{Line, LineKind};
use chargebook_format::money::Currency;
use chargebook_format::party::Party;
use chargebook_format::record::Run;
use chargebook_format::scaled::{Amount, Quantity};
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::{Stage, Subject, fold};
use serde::Serialize;

use crate::line_row::entry_reason;
use crate::ranked_usage::{ListedUsage, RankedUsage};
use crate::share::{RuleTotals, Share};
use crate::{CostRow, EvaluationRow, LineRow, ShareRow, Subtree, UsageRow, UsageTotal};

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
    /// For a draw on a credit that the reader may see.
    pub credit: Option<DrawRow>,
    /// The line's evaluations, added up by rule, reason and rate.
    pub terms: Vec<TermRow>,
    /// The sum of the terms: the amount before it is rounded, or for a share its weight.
    pub exact: Figure,
    pub share: Option<ShareRow>,
    pub evaluation_count: u64,
    pub evaluations: Vec<EvaluationRow>,
    pub record_count: usize,
    /// The largest first: by what the line charges for each, or else by quantity.
    pub records: Vec<UsageRow>,
    #[serde(skip)]
    pub unlisted_records: UsageTotal,
    #[serde(skip)]
    pub all_records: UsageTotal,
    /// How many cost rows the line's pool has. A limited reader is shown none.
    pub cost_count: usize,
    pub costs: Vec<CostRow>,
    /// The exact sum of all those rows, in the book's currency.
    #[serde(skip)]
    pub cost_total: Figure,
}

impl LineExplanation {
    /// For a correction whose run is not at hand. `line` is the correction itself.
    pub fn of_correction_alone(
        line: LineRow,
        currency: &Currency,
        correction: CorrectionRow,
    ) -> Self {
        Self {
            exact: line.amount,
            line,
            currency: currency.code.clone(),
            step: None,
            correction: Some(CorrectionRow { is_alone: true, ..correction }),
            entry_reason: None,
            credit: None,
            terms: Vec::new(),
            share: None,
            evaluation_count: 0,
            evaluations: Vec::new(),
            record_count: 0,
            records: Vec::new(),
            unlisted_records: UsageTotal::default(),
            all_records: UsageTotal::default(),
            cost_count: 0,
            costs: Vec::new(),
            cost_total: Figure::ZERO,
        }
    }

    /// What the line has beyond its terms: the rounding, and any days that were not followed.
    pub fn beyond_terms(&self) -> Figure {
        self.line.amount.minus(self.share.as_ref().map_or(self.exact, |share| share.exact))
    }

    /// Adds the first `limit` of its pool's cost rows.
    #[must_use]
    pub fn with_costs(self, mut costs: Vec<CostRow>, limit: usize) -> Self {
        let pool = self.line.pool.as_deref().map(fold);
        costs.retain(|cost| pool.as_deref() == Some(&cost.pool));
        let cost_count = costs.len();
        let converted = costs.iter().filter_map(|cost| cost.converted).map(Figure::amount);
        let cost_total = converted.sum::<Amount>().into();
        costs.truncate(limit);
        Self { cost_count, cost_total, costs, ..self }
    }
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct DrawRow {
    /// Whose credit it is.
    pub cost_center: String,
    /// What the other closed periods had left of it.
    pub balance: Figure,
    /// What all bills of the period drew on it.
    pub drawn: Figure,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct CorrectionRow {
    pub corrects: chargebook_format::calendar::Period,
    /// The sum of the line's corrections in the period that was asked about.
    pub amount: Figure,
    /// Why the period was restated. A limited reader gets only the reasons that are public.
    pub reasons: Vec<String>,
    /// Whether the line is the correction alone, since the bundle of the corrected period has its run.
    pub is_alone: bool,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct TermRow {
    pub rule: String,
    pub outcome: Outcome,
    pub reason: String,
    pub count: u64,
    pub quantity: Option<Figure>,
    /// For a share: this rule's quantity, and its weight, over all the targets.
    pub of_all: Option<RuleTotalRow>,
    /// For a share, `rate` and `amount` are weights. A limited reader gets those only from a step
    /// inside their own subtree.
    pub rate: Option<Figure>,
    pub amount: Option<Figure>,
    /// For a share: the money for each unit of `quantity`.
    pub price: Option<Figure>,
    /// For a share: the money for all of `quantity`, before it is rounded.
    pub cost: Option<Figure>,
}

#[derive(Clone, Copy, Default)]
struct Term {
    count: u64,
    quantity: Quantity,
    amount: Amount,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TermKey {
    outcome: Outcome,
    rule: String,
    reason: String,
    /// `None` where terms with different rates are added up.
    rate: Option<Decimal>,
}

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
    records: RankedUsage,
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
        Self {
            plan,
            run,
            line,
            step,
            within,
            limit,
            terms: BTreeMap::new(),
            totals: RuleTotals::default(),
            evaluations: Vec::new(),
            records: RankedUsage::new(0..limit),
        }
    }

    /// Lists the records in these places, where the largest has place 0.
    #[must_use]
    pub fn listing_records(self, places: Range<usize>) -> Self {
        Self { records: RankedUsage::new(places), ..self }
    }

    /// Whether usage of the line's own cost center belongs to the line.
    fn holds(&self, sku: &str, dimensions: &str) -> bool {
        sku == self.line.sku && pairs(dimensions).eq(self.line.dimensions.iter())
    }

    fn draw_row(&self) -> Option<DrawRow> {
        let (facts, currency) = (self.plan.facts, &self.plan.program.rules.currency);
        let credit =
            facts.credits.iter().find(|it| self.line.is_draw && it.name == self.line.rule)?;
        let drawn_in = |draws: &Draws| draws.get(&credit.key()).copied().unwrap_or_default();
        let balance = currency.rounded(credit.amount).minus(drawn_in(&facts.drawn));
        self.within.holds_name(&credit.cost_center).then(|| DrawRow {
            cost_center: credit.cost_center.clone(),
            balance: Figure::money(balance, currency),
            drawn: Figure::money(drawn_in(&self.run.carry.drawn), currency),
        })
    }

    pub fn finish(self) -> LineExplanation {
        let credit = self.draw_row();
        let currency = &self.plan.program.rules.currency;
        let line = self.line;
        let exact: Amount = self.terms.values().map(|term| term.amount).sum();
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
        let ListedUsage { rows, unlisted, total } = self.records.finish();
        LineExplanation {
            line: LineRow::new(line, self.run.period(), currency, &self.run.spellings),
            currency: currency.code.clone(),
            step: self.step.map(|step| StepRow::seen_within(step, &self.within)),
            correction: None,
            entry_reason: entry_reason(line.kind(), &entries).map(str::to_owned),
            credit,
            exact: exact.into(),
            share: share.as_ref().map(|share| share.row(exact.as_weight())),
            evaluation_count: self.terms.values().map(|term| term.count).sum(),
            terms: term_rows(self.terms, share.as_ref()),
            evaluations: self.evaluations,
            record_count: total.count,
            records: rows,
            unlisted_records: unlisted,
            all_records: total,
            cost_count: 0,
            costs: Vec::new(),
            cost_total: Figure::ZERO,
        }
    }
}

impl Observer for LineTracer<'_> {
    fn follows(&self, step: &Step) -> bool {
        step.spec.name == self.line.step
            && !(step.stage == Stage::Allocate && self.line.kind() == LineKind::Credit)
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
                self.holds(slice.sku(), slice.dimensions())
                    && on_buckets()
                    && slice.is_selected_by(step)
            }
            Stage::Allocate => {
                let (records, row) = slice.record();
                let has =
                    |name: &str| !value_of(records.text(TextField::Measures, row), name).is_empty();
                let weighs = |driver: &str| {
                    is_usage_driver(driver, self.plan.engine)
                        && measure_of_driver(driver).is_none_or(has)
                        && (driver != "gpu_hours" || records.is_gpu_time(row))
                };
                slice.matches(step) && step.drivers().any(weighs)
            }
        };
        if feeds {
            self.records.add(slice, None, &self.within);
        }
    }

    fn evaluation(&mut self, evaluation: &Evaluation<'_>) {
        if evaluation.step.stage == Stage::Allocate {
            self.totals.add(evaluation, &self.within);
        }
        if evaluation.on.payer != Party::CostCenter(self.line.cost_center.as_str())
            || evaluation.line_rule() != self.line.rule
        {
            return;
        }
        let mut charged: Option<Amount> = None;
        for charge in evaluation.entries() {
            // A rule that is on no usage has no SKU until it charges.
            let skipped_fee = charge.is_none() && matches!(evaluation.on.input, Input::Time(_));
            if !skipped_fee && !self.holds(evaluation.sku(charge), evaluation.on.dimensions) {
                continue;
            }
            // Rates that were worked back from an amount differ in their last decimals.
            let rate = charge
                .map(|charge| charge.rate.shown().round(8))
                .filter(|_| self.terms.len() < 10_000);
            let key = TermKey {
                outcome: evaluation.outcome,
                rule: evaluation.rule.name.clone(),
                reason: evaluation.reason.to_owned(),
                rate,
            };
            let term = self.terms.entry(key).or_default();
            term.count += 1;
            if let Some(charge) = charge {
                term.quantity.add(charge.quantity);
                term.amount.add(charge.amount);
                charged.get_or_insert_default().add(charge.amount);
                if self.evaluations.len() < self.limit {
                    self.evaluations.push(EvaluationRow::within(
                        evaluation,
                        Some(charge),
                        &self.within,
                    ));
                }
            }
        }
        if let (Input::Slice(slice), Some(_)) = (&evaluation.on.input, charged) {
            self.records.add(slice, charged, &self.within);
        }
    }
}

fn term_rows(terms: BTreeMap<TermKey, Term>, share: Option<&Share<'_>>) -> Vec<TermRow> {
    let keeps_rates = terms.len() <= MOST_TERMS;
    let mut merged = BTreeMap::<TermKey, Term>::new();
    for (key, term) in terms {
        let rate = key.rate.filter(|_| keeps_rates);
        let sum = merged.entry(TermKey { rate, ..key }).or_default();
        sum.count += term.count;
        sum.quantity.add(term.quantity);
        sum.amount.add(term.amount);
    }
    let row = |(TermKey { outcome, rule, reason, rate }, term): (TermKey, Term)| {
        let number = |number: Decimal| (outcome == Outcome::Applied).then(|| Figure::from(number));
        let quantity = term.quantity.shown();
        let amount = term.amount.shown();
        let gives_amount = |rate: &Decimal| {
            quantity.checked_mul(*rate).is_some_and(|product| product.round(6) == amount.round(6))
        };
        let mean = || amount.checked_div(quantity);
        let rate = rate.filter(gives_amount).or_else(mean).and_then(number);
        let share = share.filter(|_| outcome == Outcome::Applied);
        let shows_amount = share.is_none_or(Share::shows_weights);
        let price = share.and_then(|share| share.price(&rule, quantity, term.amount.as_weight()));
        TermRow {
            of_all: share.and_then(|share| share.rule_total(&rule)),
            price: price.map(Figure::from),
            cost: share.map(|share| share.cost(term.amount.as_weight()).into()),
            rule,
            outcome,
            reason,
            count: term.count,
            quantity: number(quantity),
            rate: rate.filter(|_| shows_amount),
            amount: number(amount).filter(|_| shows_amount),
        }
    };
    merged.into_iter().map(row).collect()
}
