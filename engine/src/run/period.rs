//! Joins the days, runs the adjust steps that need the whole period, and rounds each line once.

use std::collections::BTreeMap;

use chargebook_sdk::abi::{Stage, UNIT_MONEY, UNIT_USAGE};
use foldhash::HashMap;

use super::day::{DayTotals, phases};
use super::output::{Output, Sum, SumKey, compact};
use super::survey::Measured;
use super::{Blocker, BlockerKind, Job, Plan};
use crate::calendar::Day;
use crate::facts::pairs;
use crate::ledger::Line;
use crate::money::decimal;
use crate::program::Step;
use crate::sandbox::Fault;
use crate::stage::adjust::adjust;
use crate::stage::cells::Cells;
use crate::stage::kinds::{Kinds, KindsBuilder};
use crate::words::list;
use crate::{Error, Result};

pub(crate) const MAX_LINES: usize = 2_000_000;

/// Which steps did not count, and why.
pub(super) struct Halts {
    /// By step: `None` if it counts, else the failed step that is the cause.
    cause: Vec<Option<usize>>,
    /// By failed step: when, and what its policy did.
    faults: BTreeMap<usize, String>,
}

impl Halts {
    pub fn fail(&mut self, step: &Step, when: Option<&Day>, fault: &Fault) {
        let when = when.map(|day| format!(" on {}", day.date)).unwrap_or_default();
        self.faults.insert(step.index, format!("{when}: policy `{}` {fault}", step.spec.policy));
        self.cause[step.index] = Some(step.index);
    }

    pub fn skip(&mut self, step: &Step, cause: usize) {
        self.cause[step.index] = Some(cause);
    }

    pub fn cause(&self, step: usize) -> Option<usize> {
        self.cause[step]
    }

    pub fn blockers(&self, plan: &Plan<'_>) -> Vec<Blocker> {
        let steps = &plan.program.steps;
        let blocker = |(failed, fault): (&usize, &String)| {
            let mut message = format!(
                "step `{}` failed{fault}. None of its charges is kept",
                steps[*failed].spec.name
            );
            let skipped = steps
                .iter()
                .filter(|step| step.index != *failed && self.cause[step.index] == Some(*failed));
            let skipped: Vec<&str> = skipped.map(|step| step.spec.name.as_str()).collect();
            if !skipped.is_empty() {
                message += &format!(", and {} did not run", list(skipped));
            }
            Blocker::new(
                BlockerKind::PolicyFailed,
                message,
                "mend the policy or its parameters; `run --save-failed FILE` keeps the call for `policy rerun`",
            )
        };
        self.faults.iter().map(blocker).collect()
    }
}

/// The period after its price and adjust stages.
pub(super) struct Priced {
    pub kinds: Kinds,
    /// By kind.
    pub measured: Vec<Measured>,
    /// By pool.
    pub cells: BTreeMap<usize, Cells>,
    pub output: Output,
    pub halts: Halts,
}

impl Priced {
    pub fn of(job: &Job<'_>, days: &[(Day, DayTotals)]) -> Result<Self> {
        let mut priced = Self::join(job.plan, days);
        for (index, pool) in job.plan.program.pools.iter().enumerate() {
            let (daily, later) = phases(job.plan, pool);
            let mut halted = None;
            for step in daily {
                let mut faults = days
                    .iter()
                    .filter_map(|(day, totals)| Some((day, totals.faults.get(&step.index)?)));
                match (halted, &step.broken, faults.next()) {
                    (Some(cause), ..) => priced.halts.skip(step, cause),
                    (None, Some(fault), _) => priced.halts.fail(step, None, fault),
                    (None, None, Some((day, fault))) => {
                        priced.halts.fail(step, Some(day), &Fault(fault.clone()))
                    }
                    (None, None, None) => {}
                }
                halted = priced.halts.cause(step.index);
            }
            for step in later {
                match (halted, &step.broken) {
                    (Some(cause), _) => priced.halts.skip(step, cause),
                    (None, Some(fault)) => priced.halts.fail(step, None, fault),
                    (None, None) => priced.adjust(job, step, index, days)?,
                }
                halted = priced.halts.cause(step.index);
            }
        }
        let (output, counts) =
            (&mut priced.output, |step: usize| priced.halts.cause(step).is_none());
        output.calls.retain(|call| counts(call.place.step));
        output.sums.retain(|sum| counts(sum.key.step as usize));
        output.findings.all.retain(|finding, _| finding.step.is_none_or(counts));
        Ok(priced)
    }

    fn join(plan: &Plan<'_>, days: &[(Day, DayTotals)]) -> Self {
        let mut kinds = KindsBuilder::default();
        let numbers: Vec<Vec<u32>> =
            days.iter().map(|(_, day)| kinds.add_all(&day.kinds)).collect();
        let (kinds, ranks) = kinds.finish();
        let mut measured = vec![Measured::default(); kinds.all.len()];
        let (mut output, mut cells) = (Output::default(), BTreeMap::<usize, Cells>::new());
        let mut sums: HashMap<SumKey, (i128, i128)> = HashMap::default();
        sums.reserve(days.iter().map(|(_, day)| day.sums.len()).max().unwrap_or(0));
        for ((_, day), numbers) in days.iter().zip(numbers) {
            let rank = |kind: u32| ranks[numbers[kind as usize] as usize];
            for (kind, more) in (0..).zip(&day.survey.measured) {
                let sum = &mut measured[rank(kind) as usize];
                sum.gpu_hours += more.gpu_hours;
                sum.energy_kwh += more.energy_kwh;
                sum.tasks += more.tasks;
                sum.quantity += more.quantity;
            }
            for more in &day.sums {
                let payer = more.key.payer.renumbered(rank);
                let sum = sums.entry(SumKey { payer, ..more.key }).or_default();
                *sum = (sum.0 + more.quantity, sum.1 + more.amount);
            }
            day.cells
                .iter()
                .for_each(|(pool, more)| cells.entry(*pool).or_default().append(more, rank));
            output.calls.extend(day.calls.iter().cloned());
            output.findings.merge(day.findings.clone());
        }
        output.sums = sums
            .into_iter()
            .map(|(key, (quantity, amount))| Sum { key, quantity, amount })
            .collect();
        let cells =
            cells.into_iter().map(|(pool, cells)| (pool, cells.merged(|hour| hour))).collect();
        let halts = Halts { cause: vec![None; plan.program.steps.len()], faults: BTreeMap::new() };
        Self { kinds, measured, cells, output, halts }
    }

    fn adjust(
        &mut self,
        job: &Job<'_>,
        step: &Step,
        pool: usize,
        days: &[(Day, DayTotals)],
    ) -> Result<()> {
        let spans: Vec<Option<&Day>> = if step.is_daily() {
            days.iter().map(|(day, _)| Some(day)).collect()
        } else {
            vec![None]
        };
        for day in spans {
            match adjust(job, step, day, &self.kinds, self.cells.entry(pool).or_default())? {
                Ok(output) => self.output.append(output),
                Err(fault) => {
                    self.halts.fail(step, day, &fault);
                    break;
                }
            }
        }
        Ok(())
    }

    /// A line for each cost center, step, rule, SKU and dimensions, with its cost center.
    pub fn lines(&mut self, plan: &Plan<'_>) -> Result<Vec<(u32, Line)>> {
        let (program, kinds) = (plan.program, &self.kinds);
        let mut exact: BTreeMap<_, (i128, i128, &str)> = BTreeMap::new();
        let mut by_move: BTreeMap<_, BTreeMap<u16, (i128, i128)>> = BTreeMap::new();
        for Sum { key, quantity, amount } in compact(std::mem::take(&mut self.output.sums)) {
            let step = &program.steps[key.step as usize];
            let (center, [sku, dimensions, unit]) =
                (key.payer.center(kinds), key.payer.texts(kinds, step));
            let moved_at = key.moved_at;
            let key = (
                center,
                step.stage == Stage::Adjust,
                step.index,
                key.rule as usize,
                sku,
                dimensions,
            );
            let sum = exact.entry(key).or_insert((0, 0, unit));
            *sum = (sum.0 + quantity, sum.1 + amount, if sum.2 == unit { unit } else { "" });
            if plan.moves.has(center) {
                let part = by_move.entry(key).or_default().entry(moved_at).or_default();
                *part = (part.0 + quantity, part.1 + amount);
            }
            if exact.len() > MAX_LINES {
                return Err(too_many_lines());
            }
        }
        let mut lines = Vec::with_capacity(exact.len());
        for (key, (quantity, amount, unit)) in exact {
            let (center, _, step, rule, sku, dimensions) = key;
            let (step, name) = (&program.steps[step], program.tree.name(center));
            let (rule, currency) = (&step.rules[rule], &program.rules.currency);
            let what = || format!("the line of `{name}` for step `{}`", step.spec.name);
            let unit = match rule.unit.as_str() {
                UNIT_USAGE => unit,
                UNIT_MONEY => &currency.code,
                own => own,
            };
            let line = Line {
                cost_center: name.to_owned(),
                step: step.spec.name.clone(),
                rule: rule.name.clone(),
                pool: program.pools[step.pool].name.clone(),
                sku: sku.to_owned(),
                dimensions: pairs(dimensions)
                    .map(|(name, value)| (name.to_owned(), value.to_owned()))
                    .collect(),
                unit: unit.to_owned(),
                quantity: decimal(quantity, what)?,
                amount: currency.round(amount, what)?,
                parts: BTreeMap::new(),
            };
            lines.push(match by_move.get(&key) {
                Some(parts) => (center, plan.split_at_moves(center, line, parts)?),
                None => (center, line),
            });
        }
        Ok(lines)
    }
}

pub(super) fn too_many_lines() -> Error {
    Error::refused(
        "the period has more than 2,000,000 lines",
        "remove a dimension that has a value for nearly every record",
    )
}
