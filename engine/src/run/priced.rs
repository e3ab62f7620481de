//! Joins the days, and runs the adjust steps that need the whole period.

use std::collections::BTreeMap;

use chargebook_format::Result;
use chargebook_format::calendar::Day;
use chargebook_format::scaled::Quantity;
use chargebook_sandbox::memory::{self, Items};

use super::day_pricing::Phases;
use super::day_totals::DayTotals;
use super::failed_steps::FailedSteps;
use super::joining::{join_kinds, join_sums};
use super::survey::Measured;
use crate::call::{Caller, Output, Sum, SumKey};
use crate::plan::{Kinds, Plan, UsageKind};
use crate::program::Step;
use crate::stage::adjust::adjust;
use crate::stage::cells::Cells;

/// The period after its price and adjust stages.
pub(super) struct PricedPeriod {
    pub kinds: Kinds,
    /// For each day, the numbers that its kinds have among `kinds`, until its sums are taken.
    day_numbers: Vec<Vec<u32>>,
    /// One kind for each cost center and each way to pass the filters, which is all that drivers
    /// tell apart. There are far fewer of these groups than kinds, where a book has dimensions.
    pub groups: Vec<UsageKind>,
    /// By group.
    pub measured: Vec<Measured>,
    /// By each driver that is a measure, and then by group.
    pub measures: BTreeMap<String, Vec<Quantity>>,
    /// By pool.
    pub cells: BTreeMap<usize, Cells>,
    pub output: Output,
    pub failed_steps: FailedSteps,
}

impl PricedPeriod {
    /// Joins all of the days but their sums, which `finish` takes.
    pub fn join(plan: &Plan<'_>, days: &[(Day, DayTotals)]) -> Self {
        let (kinds, numbers) = join_kinds(&Vec::from_iter(days.iter().map(|(_, day)| &day.kinds)));
        let (groups, group_of) = driver_groups(&kinds);
        let mut measured = vec![Measured::default(); groups.len()];
        let mut measures: BTreeMap<String, Vec<Quantity>> = BTreeMap::new();
        let mut output = Output::default();
        let mut cells = BTreeMap::<usize, Cells>::new();
        for ((_, day), numbers) in days.iter().zip(&numbers) {
            let rank = |kind: u32| numbers[kind as usize];
            let group = |kind: u32| group_of[rank(kind) as usize] as usize;
            for (kind, more) in (0..).zip(&day.survey.measured) {
                measured[group(kind)].add(more);
            }
            for (driver, by_kind) in &day.survey.measures {
                let sums = measures
                    .entry(driver.clone())
                    .or_insert_with(|| vec![Quantity::ZERO; groups.len()]);
                for (kind, more) in (0..).zip(by_kind) {
                    sums[group(kind)].add(*more);
                }
            }
            for (pool, more) in &day.cells {
                cells.entry(*pool).or_default().append(more, rank);
            }
            output.calls.extend(day.calls.iter().cloned());
            output.findings.merge(day.findings.clone());
        }
        let cells =
            cells.into_iter().map(|(pool, cells)| (pool, cells.merged(|hour| hour))).collect();

        Self {
            kinds,
            day_numbers: numbers,
            groups,
            measured,
            measures,
            cells,
            output,
            failed_steps: FailedSteps::of_days(plan, days),
        }
    }

    /// Takes the days' sums, and runs the later steps. The days lose all that grows with the kinds
    /// of usage, which makes room for the lines.
    pub fn finish(&mut self, caller: &Caller<'_>, days: &mut [(Day, DayTotals)]) -> Result<()> {
        for (_, day) in days.iter_mut() {
            day.drop_kinds();
        }
        memory::release_if_many(Items::Lines(self.kinds.all.len()));
        let numbers = std::mem::take(&mut self.day_numbers);
        self.output.sums = join_sums(days.iter_mut().zip(numbers).map(|((_, day), numbers)| {
            std::mem::take(&mut day.sums).into_iter().map(move |sum| {
                let payer = sum.key.payer.renumbered(|kind| numbers[kind as usize]);
                Sum { key: SumKey { payer, ..sum.key }, ..sum }
            })
        }));
        for (index, pool) in caller.plan.program.pools.iter().enumerate() {
            let Phases { daily, later } = Phases::of(caller.plan, pool);
            let mut earlier_failure =
                daily.last().and_then(|step| self.failed_steps.cause(step.index));
            for step in later {
                match (earlier_failure, &step.broken) {
                    (Some(cause), _) => self.failed_steps.skip(step, cause),
                    (None, Some(fault)) => self.failed_steps.fail(step, None, fault),
                    (None, None) => self.adjust(caller, step, index, days)?,
                }
                earlier_failure = self.failed_steps.cause(step.index);
            }
        }
        let output = &mut self.output;
        let counts = |step: usize| self.failed_steps.cause(step).is_none();
        output.calls.retain(|call| counts(call.id.step));
        output.sums.retain(|sum| counts(sum.key.step as usize));
        output.findings.all.retain(|finding, _| finding.step.is_none_or(counts));
        Ok(())
    }

    fn adjust(
        &mut self,
        caller: &Caller<'_>,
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
            match adjust(caller, step, day, &self.kinds, self.cells.entry(pool).or_default())? {
                Ok(output) => self.output.append(output),
                Err(fault) => {
                    self.failed_steps.fail(step, day, &fault);
                    break;
                }
            }
        }
        Ok(())
    }
}

/// The first kind of each group, and each kind's group.
fn driver_groups(kinds: &Kinds) -> (Vec<UsageKind>, Vec<u32>) {
    let mut groups = Vec::new();
    let mut places: BTreeMap<(u32, u32), u32> = BTreeMap::new();
    let group_of = |kind: &UsageKind| {
        *places.entry((kind.center, kind.filters)).or_insert_with(|| {
            groups.push(*kind);
            groups.len() as u32 - 1
        })
    };
    let group_of = kinds.all.iter().map(group_of).collect();
    (groups, group_of)
}
