//! From the days' totals to the record of a run: lines, shares, manual entries and blockers.

use std::collections::BTreeMap;

use chargebook_format::Result;
use chargebook_format::blob::Blob;
use chargebook_format::calendar::Day;
use chargebook_format::codec::Document;
use chargebook_format::facts::Carry;
use chargebook_format::ledger::Line;
use chargebook_format::record::{Run, SourceTotal};

use super::books::Books;
use super::cost_index::CostIndex;
use super::day_totals::DayTotals;
use super::priced::PricedPeriod;
use super::sharing::{Allocation, allocate};
use super::survey::period_load;
use super::usage_drivers::Drivers;
use super::{blockers, lines};
use crate::call::{Caller, Output};
use crate::plan::{Kinds, Plan};

pub struct Finished {
    pub run: Run,
    /// Those that belong to no one day.
    pub responses: Vec<Blob>,
    /// It is of use only if the store keeps the days' costs.
    pub costs: CostIndex,
}

/// `priced` is what `PricedPeriod::join` made of the `days`.
pub(super) fn finish(
    caller: &Caller<'_>,
    mut priced: PricedPeriod,
    days: &mut [(Day, DayTotals)],
) -> Result<Finished> {
    let plan = caller.plan;
    priced.finish(caller, days)?;
    let mut books = Books::open(plan);
    let sums = std::mem::take(&mut priced.output.sums);
    lines::charge(&mut books, &priced.kinds, sums)?;
    if !plan.engine.enters_after_allocation() {
        books.enter_entries()?;
    }
    let drivers = Drivers::measure(plan, &priced, &books)?;
    let Allocation { sharings, weighed } = allocate(caller, &mut priced, &mut books, &drivers)?;
    if plan.engine.enters_after_allocation() {
        books.enter_entries()?;
        books.share_entries(&weighed)?;
    }
    let drawn = books.draw_on_credits()?;
    let carry = Carry {
        drawn,
        period: plan.calendar.period,
        pools: books.carried_pools(),
        drivers: drivers.carried(),
    };
    let (movements, mut blockers) = books.close()?;

    let load = period_load(plan, days.iter().map(|(day, totals)| (day, &totals.survey)));
    blockers.extend(priced.failed_steps.blockers(plan));
    blockers.extend(blockers::of_usage_and_facts(plan, &priced.output.findings, &load));
    blockers.extend(blockers::uninvoiceable(plan, &movements.lines)?);
    blockers.sort_by_key(|blocker| blocker.kind);

    let costs = CostIndex::new(plan, days, &priced.kinds, &priced.output.by_cell);
    let Output { mut calls, mut responses, .. } = priced.output;
    calls.sort_by_key(|call| call.id);
    let mut setups = Vec::new();
    for step in &plan.program.steps {
        setups.push(caller.record(&step.setup_response, &mut responses)?);
    }
    let run = Run {
        engine: plan.engine,
        rules: plan.program.hash,
        calendar: plan.calendar.clone(),
        facts: plan.facts.hash(),
        usage: days.iter().map(|(_, totals)| totals.usage).collect(),
        origins: days.iter().map(|(_, totals)| totals.origins).collect(),
        setups,
        calls,
        spellings: used_spellings(plan, &priced.kinds, &movements.lines),
        movements,
        sharings,
        carry,
        blockers,
        sources: source_totals(days),
    };
    Ok(Finished { run, responses, costs })
}

/// How users spell the SKUs that the period's usage and lines have.
fn used_spellings(plan: &Plan<'_>, kinds: &Kinds, lines: &[Line]) -> BTreeMap<String, String> {
    let of_usage = kinds.all.iter().map(|kind| kinds.text(kind.sku));
    let skus = of_usage.chain(lines.iter().map(|line| line.sku.as_str()));
    // Collecting would first list the SKU of every line.
    let mut used: BTreeMap<&String, &String> = BTreeMap::new();
    used.extend(skus.filter_map(|sku| plan.spellings.get_key_value(sku)));
    used.into_iter().map(|(key, name)| (key.clone(), name.clone())).collect()
}

fn source_totals(days: &[(Day, DayTotals)]) -> BTreeMap<String, SourceTotal> {
    let mut sources: BTreeMap<String, SourceTotal> = BTreeMap::new();
    for (name, total) in days.iter().flat_map(|(_, totals)| &totals.survey.sources) {
        sources.entry(name.clone()).or_default().add(total);
    }
    sources
}
