//! One day: its slices through the price stage, and through each pool's leading hourly adjustments.
//!
//! No day depends on another, so days run on any thread in any order, and can be reused.

use std::collections::BTreeMap;
use std::sync::Mutex;

use chargebook_sdk::abi::Stage;

use super::activity::{self, Activity};
use super::findings::Findings;
use super::output::{Output, Sum, compact};
use super::survey::{Survey, find_overlaps, find_unassigned};
use super::{Call, Job, Plan, SliceView};
use crate::blob::{Blob, Hash};
use crate::calendar::Day;
use crate::codec::Document;
use crate::program::{Pool, Step};
use crate::sandbox::Fault;
use crate::stage::adjust::adjust;
use crate::stage::cells::{Cells, SliceListPrices};
use crate::stage::kinds::Kinds;
use crate::stage::price::price;
use crate::stage::slices::Slices;
use crate::{Result, canonical};

canonical! {
    /// All that the rest of a run needs of one day. It is a cache: no digest covers this encoding.
    pub struct DayTotals as "chargebook/day" {
        /// The hash of the day's canonical usage.
        pub usage: Hash,
        pub origins: Hash,
        pub calls: Vec<Call>,
        /// Whether every step ran to its end. Only such a day can be reused.
        pub whole: bool,
        pub(crate) kinds: Kinds,
        pub(crate) sums: Vec<Sum>,
        /// By pool, for those whose later steps need them.
        pub(crate) cells: BTreeMap<usize, Cells>,
        pub(crate) survey: Survey,
        pub(crate) activities: Vec<Activity>,
        pub(crate) findings: Findings,
        /// By step, what its policy did wrong.
        pub(crate) faults: BTreeMap<usize, String>,
    }
}

/// The days on which steps are known to have failed, so that later days need not try them. An
/// earlier day still does, which makes the failure reported the same in any order of work.
#[derive(Default)]
pub(super) struct Failures(Mutex<BTreeMap<usize, u32>>);

impl Failures {
    fn failed_before(&self, step: &Step, day: &Day) -> bool {
        self.0
            .lock()
            .is_ok_and(|days| days.get(&step.index).is_some_and(|first| *first < day.number()))
    }

    fn note(&self, step: &Step, day: &Day) {
        if let Ok(mut days) = self.0.lock() {
            days.entry(step.index)
                .and_modify(|first| *first = day.number().min(*first))
                .or_insert(day.number());
        }
    }
}

/// A pool's steps: those that run with each day, and the adjust steps that wait for the period.
pub(super) fn phases<'a>(plan: &Plan<'a>, pool: &Pool) -> (Vec<&'a Step>, Vec<&'a Step>) {
    let steps = pool.steps.iter().map(|index| &plan.program.steps[*index]);
    let in_force = |step: &&Step| step.term.hours_of(&plan.calendar.period.hours()) > 0;
    let mut daily: Vec<&Step> =
        steps.filter(|step| step.stage != Stage::Allocate).filter(in_force).collect();
    let later =
        daily.split_off(daily.iter().position(|step| !step.is_daily()).unwrap_or(daily.len()));
    (daily, later)
}

/// Whether the `charges` driver is needed under a filter, which only cells can give.
pub(super) fn narrows_charges(plan: &Plan<'_>) -> bool {
    plan.program
        .steps
        .iter()
        .any(|step| step.filter.is_some() && step.drivers().any(|driver| driver == "charges"))
}

struct Work<'a, 'j> {
    job: &'a Job<'j>,
    day: &'a Day,
    slices: &'a Slices<'a>,
    failures: &'a Failures,
    /// By slice: what the pool in hand has charged it, and whether a base step selects it.
    amounts: Vec<i128>,
    based: Vec<bool>,
    /// By slice, what the pools before have charged it.
    priced: Vec<i128>,
    output: Output,
    faults: BTreeMap<usize, String>,
    whole: bool,
}

pub(super) fn compute(
    job: &Job<'_>,
    day: &Day,
    failures: &Failures,
) -> Result<(DayTotals, Vec<Blob>)> {
    let (plan, usage) = (job.plan, job.archive.usage(day)?);
    let slices = Slices::cut(plan, day, &usage)?;
    job.with_witness(|witness| {
        (0..slices.all.len()).for_each(|index| witness.slice(&SliceView::new(&slices, index)))
    });
    let (amounts, based) = (vec![0; slices.all.len()], vec![false; slices.all.len()]);
    let (output, faults) = Default::default();
    let mut work = Work {
        job,
        day,
        slices: &slices,
        failures,
        priced: vec![0; amounts.len()],
        amounts,
        based,
        output,
        faults,
        whole: true,
    };
    let (mut cells, all_cells) = (BTreeMap::new(), narrows_charges(plan));
    for (index, pool) in plan.program.pools.iter().enumerate() {
        cells.extend(work.pool(pool, all_cells)?.map(|kept| (index, kept)));
    }
    let Work { mut output, priced, based, faults, whole, .. } = work;
    if plan.program.steps.iter().any(|step| step.base) {
        for (slice, _) in slices.all.iter().zip(based).filter(|(_, based)| !based) {
            let (sku, id) = (
                slices.kinds.text(slices.kinds.get(slice.kind).sku),
                usage.records.id(slice.record as usize),
            );
            output.findings.unrated(None, "", sku, slice.quantity, || format!("record `{id}`"));
        }
    }
    find_unassigned(&slices, &mut output.findings);
    find_overlaps(day, &usage.records, &mut output.findings);
    let totals = DayTotals {
        usage: Blob::hash_of(&usage.records.encode())?,
        origins: usage.sources.hash(),
        calls: output.calls,
        whole,
        sums: compact(output.sums),
        cells,
        survey: Survey::of(day, &slices),
        activities: activity::of(&slices, &priced),
        findings: output.findings,
        faults,
        kinds: slices.kinds,
    };
    Ok((totals, output.responses))
}

impl Work<'_, '_> {
    /// Runs a pool's daily steps, and returns its cells if the period will need them.
    fn pool(&mut self, pool: &Pool, all_cells: bool) -> Result<Option<Cells>> {
        let (job, day, slices) = (self.job, self.day, self.slices);
        let (daily, later) = phases(job.plan, pool);
        let (prices, adjustments) =
            daily.split_at(daily.partition_point(|step| step.stage == Stage::Price));
        let (mut running, mut charged) = (true, Vec::new());
        let lists = job.plan.price_lists(pool).iter();
        let mut lists: Vec<_> =
            lists.map(|list| SliceListPrices::new(list, slices.all.len())).collect();
        for step in prices {
            let selected = slices.selected(step);
            if step.base {
                selected.iter().for_each(|index| self.based[*index as usize] = true);
            }
            let listed = if lists.is_empty() { &[] } else { &selected[..] };
            let before: Vec<i128> = listed.iter().map(|it| self.amounts[*it as usize]).collect();
            running = running
                && self
                    .attempt(step, |amounts| price(job, step, day, slices, &selected, amounts))?;
            for list in &mut lists {
                list.add(step, &selected, &before, &self.amounts);
            }
            charged.push(selected);
        }
        let readers = adjustments.iter().chain(&later).chain(prices.iter().filter(|_| all_cells));
        let scopes: BTreeMap<_, _> = readers.map(|step| (step.scope, step)).collect();
        let mut kinds: Vec<u32> =
            scopes.values().flat_map(|step| slices.kinds_in_scope(step)).collect();
        kinds.sort();
        kinds.dedup();
        let mut cells = Cells::of(slices, &kinds, &self.amounts, &lists);
        // Steps mostly select the same slices, and one pass over those is enough.
        charged.dedup();
        for index in charged.iter().flatten().map(|index| *index as usize) {
            self.priced[index] += std::mem::take(&mut self.amounts[index]);
        }
        for step in adjustments {
            running = running
                && self
                    .attempt(step, |_| adjust(job, step, Some(day), &slices.kinds, &mut cells))?;
        }
        if later.iter().any(|step| step.is_daily()) {
            return Ok(Some(cells));
        }
        Ok((all_cells || !later.is_empty())
            .then(|| cells.merged(|hour| job.plan.eras[hour as usize])))
    }

    /// Whether the step ran to its end.
    fn attempt(
        &mut self,
        step: &Step,
        run: impl FnOnce(&mut [i128]) -> Result<Result<Output, Fault>>,
    ) -> Result<bool> {
        if step.broken.is_none() && !self.failures.failed_before(step, self.day) {
            match run(&mut self.amounts)? {
                Ok(output) => {
                    self.output.append(output);
                    return Ok(true);
                }
                Err(Fault(cause)) => {
                    self.failures.note(step, self.day);
                    self.faults.insert(step.index, cause);
                }
            }
        }
        self.whole = false;
        Ok(false)
    }
}
