//! Runs each pool's daily steps: its price steps on each pass, and its leading hourly adjustments
//! after the last.

use std::collections::BTreeMap;
use std::sync::Mutex;

use chargebook_format::Result;
use chargebook_format::calendar::Day;
use chargebook_format::record::CallId;
use chargebook_format::scaled::Amount;
use chargebook_sandbox::Fault;
use chargebook_sdk::abi::Stage;

use crate::call::{Caller, Output};
use crate::plan::{Plan, Slices};
use crate::program::{Pool, Step};
use crate::stage::adjust::adjust;
use crate::stage::cells::{Cells, SliceListPrices};
use crate::stage::price::{BATCH_SLICES, price};

/// By step, the first day on which it is known to have failed. Later days need not try the step.
/// Earlier days still do, so the same failure is reported in any order of work.
#[derive(Default)]
pub(super) struct FirstFailures(Mutex<BTreeMap<usize, u32>>);

impl FirstFailures {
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

/// A pool's price and adjust steps that are in force in the period, in the order in which they run.
pub(super) struct Phases<'a> {
    /// The steps that run with each day.
    pub daily: Vec<&'a Step>,
    /// The first adjust step that needs the whole period, and all the steps after it.
    pub later: Vec<&'a Step>,
}

impl<'a> Phases<'a> {
    pub fn of(plan: &Plan<'a>, pool: &Pool) -> Self {
        let steps = pool.steps.iter().map(|index| &plan.program.steps[*index]);
        let in_force = |step: &&Step| step.term.hours_of(&plan.local_hours) > 0;
        let mut daily: Vec<&Step> =
            steps.filter(|step| step.stage != Stage::Allocate).filter(in_force).collect();
        let first_later = daily.iter().position(|step| !step.is_daily()).unwrap_or(daily.len());
        let later = daily.split_off(first_later);
        Self { daily, later }
    }
}

/// Whether the `charges` driver is needed under a filter, which only cells can give.
pub(super) fn narrows_charges(plan: &Plan<'_>) -> bool {
    plan.program
        .steps
        .iter()
        .any(|step| step.filter.is_some() && step.drivers().any(|driver| driver == "charges"))
}

/// One day, as its passes are priced one after another.
pub(super) struct DayPricing<'a, 'c> {
    caller: &'a Caller<'c>,
    day: &'a Day,
    failures: &'a FirstFailures,
    /// Whether the period needs the cells of every pool, for the `charges` driver.
    keeps_all_cells: bool,
    /// By step, how many batches it has had.
    batches: Vec<u32>,
    /// By pool. After the last pass, only those that the period needs.
    pub cells: BTreeMap<usize, Cells>,
    pub output: Output,
    pub faults: BTreeMap<usize, String>,
    pub whole: bool,
}

/// One pass, as its pools are priced one after another.
struct PassPricing<'a> {
    slices: &'a Slices<'a>,
    /// By slice, its group. Empty if usage is not traced.
    groups: &'a [u32],
    is_last: bool,
    /// By slice, what the pool in hand has charged it.
    amounts: Vec<Amount>,
    /// By slice, what the pools before have charged it.
    priced: Vec<Amount>,
    /// For the pool in hand, one for each of its price lists. There may be more, which are empty.
    list_prices: Vec<SliceListPrices>,
    /// By slice, whether a base step selects it.
    has_base_step: Vec<bool>,
}

impl<'a, 'c> DayPricing<'a, 'c> {
    pub fn new(caller: &'a Caller<'c>, day: &'a Day, failures: &'a FirstFailures) -> Self {
        Self {
            caller,
            day,
            failures,
            keeps_all_cells: narrows_charges(caller.plan),
            batches: vec![0; caller.plan.program.steps.len()],
            cells: BTreeMap::new(),
            output: Output::default(),
            faults: BTreeMap::new(),
            whole: true,
        }
    }

    /// Whether an adjust step will run after the last pass.
    pub fn has_adjustments(&self) -> bool {
        let plan = self.caller.plan;
        let mut steps = plan.program.pools.iter().flat_map(|pool| Phases::of(plan, pool).daily);
        steps.any(|step| step.stage == Stage::Adjust)
    }

    /// Returns what the price steps of all pools charged each slice.
    pub fn run_pass(
        &mut self,
        pass: &Day,
        slices: &Slices<'_>,
        groups: &[u32],
    ) -> Result<Vec<Amount>> {
        let program = self.caller.plan.program;
        let mut pricing = PassPricing {
            slices,
            groups,
            is_last: pass.hours.end == self.day.hours.end,
            amounts: vec![Amount::ZERO; slices.all.len()],
            priced: vec![Amount::ZERO; slices.all.len()],
            list_prices: Vec::new(),
            has_base_step: vec![false; slices.all.len()],
        };
        for (index, pool) in program.pools.iter().enumerate() {
            let earlier = self.cells.remove(&index);
            if let Some(kept) = self.run_pool(pool, &mut pricing, earlier)? {
                self.cells.insert(index, kept);
            }
        }
        if program.steps.iter().any(|step| step.base) {
            let with_base = slices.all.iter().zip(pricing.has_base_step);
            for (slice, _) in with_base.filter(|(_, has_base)| !has_base) {
                let example = || format!("record `{}`", slices.record_id(slice));
                self.output.findings.unrated(None, "", slices.sku(slice), slice.quantity, example);
            }
        }
        Ok(pricing.priced)
    }

    /// Returns the pool's cells if a later pass or the period will need them. `earlier` has those
    /// of the passes before.
    fn run_pool(
        &mut self,
        pool: &Pool,
        pass: &mut PassPricing<'_>,
        earlier: Option<Cells>,
    ) -> Result<Option<Cells>> {
        let Self { caller, day, keeps_all_cells, .. } = *self;
        let PassPricing { slices, groups, .. } = *pass;
        let Phases { daily, later } = Phases::of(caller.plan, pool);
        let (prices, adjustments) =
            daily.split_at(daily.partition_point(|step| step.stage == Stage::Price));
        let mut running = true;
        let mut charged = Vec::new();
        let lists = caller.plan.price_lists(pool);
        while pass.list_prices.len() < lists.len() {
            pass.list_prices.push(SliceListPrices::new(slices.all.len()));
        }
        let list_prices = &mut pass.list_prices[..lists.len()];
        for step in prices {
            let selected = slices.selected(step);
            if step.base {
                for index in &selected {
                    pass.has_base_step[*index as usize] = true;
                }
            }
            let is_listed = lists.iter().any(|list| list.counts(step.index));
            let listed = if is_listed { &selected[..] } else { &[] };
            let before: Vec<Amount> =
                listed.iter().map(|index| pass.amounts[*index as usize]).collect();
            let first =
                CallId { day: day.number(), step: step.index, part: self.batches[step.index] };
            self.batches[step.index] += selected.len().div_ceil(BATCH_SLICES) as u32;
            running = running
                && self.attempt(step, || {
                    price(caller, step, first, slices, groups, &selected, &mut pass.amounts)
                })?;
            for (prices, list) in list_prices.iter_mut().zip(lists) {
                prices.add(list, step, &selected, &before, &pass.amounts);
            }
            charged.push(selected);
        }
        let readers =
            adjustments.iter().chain(&later).chain(prices.iter().filter(|_| keeps_all_cells));
        let scopes: BTreeMap<_, _> = readers.map(|step| (step.scope, step)).collect();
        let mut kinds: Vec<u32> =
            scopes.values().flat_map(|step| slices.kinds_in_scope(step)).collect();
        kinds.sort();
        kinds.dedup();
        let mut cells = Cells::of(slices, &kinds, &pass.amounts, list_prices);
        // Steps mostly select the same slices, and one pass over each selection is enough.
        charged.dedup();
        for prices in list_prices {
            prices.clear(charged.iter().flatten().copied());
        }
        for index in charged.iter().flatten().map(|index| *index as usize) {
            pass.priced[index].add(std::mem::take(&mut pass.amounts[index]));
        }
        if let Some(mut earlier) = earlier {
            earlier.append(&cells, |kind| kind);
            cells = if pass.is_last { earlier.merged(|hour| hour) } else { earlier };
        }
        if !pass.is_last {
            return Ok(Some(cells));
        }
        for step in adjustments {
            running = running
                && self
                    .attempt(step, || adjust(caller, step, Some(day), &slices.kinds, &mut cells))?;
        }
        if later.iter().any(|step| step.is_daily()) {
            return Ok(Some(cells));
        }
        Ok((keeps_all_cells || !later.is_empty())
            .then(|| cells.merged(|hour| caller.plan.eras[hour as usize])))
    }

    /// Runs a step unless it is known to fail, and tells whether it ran to its end.
    fn attempt(
        &mut self,
        step: &Step,
        run: impl FnOnce() -> Result<Result<Output, Fault>>,
    ) -> Result<bool> {
        let has_failed =
            self.faults.contains_key(&step.index) || self.failures.failed_before(step, self.day);
        if step.broken.is_none() && !has_failed {
            match run()? {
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
