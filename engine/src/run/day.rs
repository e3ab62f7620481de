//! One day: its slices through the price stage, and through each pool's leading hourly adjustments.
//!
//! No day depends on another, so days run on any thread in any order, and can be reused.

use chargebook_format::Result;
use chargebook_format::blob::Blob;
use chargebook_format::calendar::Day;
use chargebook_format::codec::Document;
use chargebook_format::facts::DayUsage;

use super::activity::Workloads;
use super::day_costs::GroupCosts;
use super::day_pricing::{DayPricing, FirstFailures};
use super::day_totals::DayTotals;
use super::pass_usage::{PackedPass, PassUsage};
use super::store::DayStore;
use super::survey::{Survey, find_overlaps, find_unassigned};
use crate::call::{Caller, CellCharge, SliceView, compact};
use crate::plan::{Kinds, Passes};

/// The day's totals, and the blobs that are to be kept: its responses and its costs.
pub(super) fn compute(
    caller: &Caller<'_>,
    store: &dyn DayStore,
    day: &Day,
    usage: &DayUsage,
    failures: &FirstFailures,
) -> Result<(DayTotals, Vec<Blob>)> {
    let passes = Passes::of(caller.plan, day, usage)?;
    let mut pricing = DayPricing::new(caller, day, failures);
    let mut costs = caller.traces_usage.then(GroupCosts::default);
    let mut workloads = Workloads::default();
    let mut survey: Option<Survey> = None;
    let mut kinds = Kinds::default();
    let has_adjustments = passes.all.len() > 1 && pricing.has_adjustments();
    let mut waiting: Vec<PackedPass> = Vec::new();
    for pass in &passes.all {
        let slices = passes.cut(pass)?;
        caller.with_observer(|observer| {
            for index in 0..slices.all.len() {
                observer.slice(&SliceView::new(&slices, index));
            }
        });
        let groups = costs.as_mut().map(|costs| costs.add_usage(&slices)).unwrap_or_default();
        let priced = pricing.run_pass(pass, &slices, &groups)?;
        let output = &mut pricing.output;
        find_unassigned(&slices, &mut output.findings);
        workloads.add(&slices, &priced);
        match &mut survey {
            Some(survey) => survey.add_pass(Survey::of(day, &slices)),
            None => survey = Some(Survey::of(day, &slices)),
        }
        let is_last = pass.hours.end == day.hours.end;
        if let Some(costs) = &mut costs {
            costs.add_priced(std::mem::take(&mut output.by_group));
            if is_last {
                let is_adjusted = adjusted_kinds(&slices.kinds, &output.by_cell);
                let usage =
                    PassUsage::of(&slices, &groups, &priced, |kind| is_adjusted[kind as usize]);
                costs.add_adjusted(&usage, &output.by_cell);
            } else if has_adjustments {
                waiting.push(PassUsage::of(&slices, &groups, &priced, |_| true).pack()?);
            }
        }
        if !is_last {
            store.keep_early(&mut output.responses)?;
        }
        kinds = slices.kinds;
    }
    let DayPricing { mut output, cells, faults, whole, .. } = pricing;
    if let Some(costs) = costs.as_mut().filter(|_| !output.by_cell.is_empty()) {
        for packed in waiting {
            store.proceed()?;
            costs.add_adjusted(&packed.unpack()?, &output.by_cell);
        }
    }
    find_overlaps(day, &usage.records, &mut output.findings);
    let costs = costs.map(|costs| costs.finish(kinds.clone(), &usage.records));
    let costs = costs.map(|costs| Blob::pack(&costs.encode())).transpose()?;
    let totals = DayTotals {
        costs: costs.as_ref().map(|blob| blob.hash).unwrap_or_default(),
        usage: usage.records.blob_hash()?,
        origins: usage.sources.hash(),
        calls: output.calls,
        whole,
        sums: compact(output.sums),
        cells,
        survey: survey.unwrap_or_default(),
        activities: workloads.into_activities(&usage.records),
        findings: output.findings,
        faults,
        kinds,
    };
    output.responses.extend(costs);
    Ok((totals, output.responses))
}

/// By kind, whether it has one of the charges.
fn adjusted_kinds(kinds: &Kinds, charges: &[CellCharge]) -> Vec<bool> {
    let mut is_adjusted = vec![false; kinds.all.len()];
    for charge in charges {
        is_adjusted[charge.kind as usize] = true;
    }
    is_adjusted
}
