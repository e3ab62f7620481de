//! The price stage: one step over one pass's slices, a batch to a call.

use chargebook_format::Result;
use chargebook_format::party::Party;
use chargebook_format::record::CallId;
use chargebook_format::scaled::Amount;
use chargebook_sandbox::Fault;

use super::slice_columns;
use crate::call::{
    Caller, EvaluatedInput, GroupCharges, Input, InputCounts, Outcome, Output, Payer, Request,
    Response, SliceView, Subtotal, Sum, SumKey,
};
use crate::plan::{Slice, Slices};
use crate::program::Step;

/// Fewer would not pay for an instance, and more would fall out of the processor's cache.
pub const BATCH_SLICES: usize = 4096;

/// `first` is the id of the first call. `amounts` has what each slice has been charged so far in
/// the step's pool. `groups` has each slice's group, or is empty if usage is not traced.
pub fn price(
    caller: &Caller<'_>,
    step: &Step,
    first: CallId,
    slices: &Slices<'_>,
    groups: &[u32],
    selected: &[u32],
    amounts: &mut [Amount],
) -> Result<Result<Output, Fault>> {
    if selected.is_empty() {
        return Ok(Ok(Output::default()));
    }
    let preamble = caller.plan.preamble(step)?;
    let batches: Vec<&[u32]> = selected.chunks(BATCH_SLICES).collect();
    let so_far = &*amounts;
    let answered = caller.each_call(&batches, |part, indexes| {
        let batch = Batch { step, slices, groups, indexes };
        let request = Request {
            id: CallId { part: first.part + part as u32, ..first },
            bytes: &slice_columns::request(preamble.clone(), step, slices, indexes, so_far),
            inputs: InputCounts { main: indexes.len(), ..InputCounts::default() },
            describe: &|input| batch.describe(input),
        };
        caller.call(&request, |response, output| {
            caller.show(request.id, response, |verdict| batch.evaluated(verdict.input));
            batch.take_in(so_far, response, output)
        })
    })?;
    Ok(answered.map(|(output, totals)| {
        for (indexes, totals) in batches.iter().zip(totals) {
            for (index, total) in indexes.iter().zip(totals) {
                amounts[*index as usize] = total;
            }
        }
        output
    }))
}

/// Sums charges by group, as far as it can with no hash table. A kind's groups have neighbouring
/// numbers and its slices come together, so a group's last sum is found by its number's low bits.
struct ChargesByGroup {
    charges: Vec<(u32, Subtotal)>,
    last_places: [u32; 256],
}

impl ChargesByGroup {
    fn with_capacity(charges: usize) -> Self {
        Self { charges: Vec::with_capacity(charges), last_places: [0; _] }
    }

    #[inline]
    fn add(&mut self, group: u32, charge: Subtotal) {
        let place = &mut self.last_places[usize::from(group as u8)];
        match self.charges.get_mut(*place as usize) {
            Some((own, sum)) if *own == group => sum.add(charge),
            _ => {
                *place = self.charges.len() as u32;
                self.charges.push((group, charge));
            }
        }
    }
}

/// The slices of one call. An input is a place in `indexes`.
struct Batch<'a> {
    step: &'a Step,
    slices: &'a Slices<'a>,
    groups: &'a [u32],
    indexes: &'a [u32],
}

impl<'a> Batch<'a> {
    fn slice(&self, input: usize) -> &'a Slice {
        &self.slices.all[self.indexes[input] as usize]
    }

    fn describe(&self, input: usize) -> String {
        let slice = self.slice(input);
        let start = self.slices.plan.calendar.show(self.slices.span(slice).start);
        format!("record `{}` at {start}", self.slices.record_id(slice))
    }

    fn evaluated(&self, input: usize) -> EvaluatedInput<'a> {
        let view = SliceView::new(self.slices, self.indexes[input] as usize);
        EvaluatedInput {
            payer: Party::CostCenter(view.cost_center()),
            sku: view.sku(),
            dimensions: view.dimensions(),
            input: Input::Slice(view),
        }
    }

    /// Returns each slice's new amount so far.
    fn take_in(
        &self,
        so_far: &[Amount],
        response: &Response<'_>,
        output: &mut Output,
    ) -> Result<Vec<Amount>, Fault> {
        let mut totals: Vec<Amount> =
            self.indexes.iter().map(|index| so_far[*index as usize]).collect();
        match response.long_subtotals() {
            Some(charges) => self.add_up(response, charges, &mut totals, output),
            None => self.add_up(response, response.subtotals(), &mut totals, output),
        }
        if response.has_unrated() {
            self.note_unrated(response, output);
        }
        match totals.iter().position(|total| !total.is_in_range()) {
            None => Ok(totals),
            Some(input) => {
                let id = self.slices.record_id(self.slice(input));
                Err(Fault(format!("took the amount of record `{id}` past 10^15, an overflow")))
            }
        }
    }

    /// Adds each charge to its kind's sum in `output`, and its amount to its slice's total.
    #[inline(never)]
    fn add_up(
        &self,
        response: &Response<'_>,
        mut charges: impl Iterator<Item = Subtotal>,
        totals: &mut [Amount],
        output: &mut Output,
    ) {
        for (rule, counts) in response.counts().enumerate() {
            let mut by_group = ChargesByGroup::with_capacity(counts.len().min(self.groups.len()));
            for (kind, inputs) in self.slices.runs(self.indexes) {
                let mut subtotal = Subtotal::default();
                let mut any_count = 0;
                let own = counts[inputs.clone()].iter().zip(&self.indexes[inputs.clone()]);
                for ((count, slice), total) in own.zip(&mut totals[inputs]) {
                    any_count |= count;
                    for _ in 0..*count {
                        let Some(charge) = charges.next() else { return };
                        total.add(charge.amount);
                        subtotal.add(charge);
                        if let Some(group) = self.groups.get(*slice as usize) {
                            by_group.add(*group, charge);
                        }
                    }
                }
                if any_count != 0 {
                    let moved_at = self.slices.kinds.get(kind).moved_at;
                    let key = SumKey::new(self.step, rule, Payer::of_kind(kind), moved_at);
                    output.sums.push(Sum { key, subtotal });
                }
            }
            // They are held until the pass ends.
            by_group.charges.shrink_to_fit();
            let (step, rule) = (self.step.index as u16, rule as u32);
            output.by_group.push(GroupCharges { step, rule, charges: by_group.charges });
        }
    }

    /// Names the record, and the labels and measures that it lacks. A policy's reasons are
    /// constants, so they cannot hold a name that comes from its parameters.
    fn describe_unrated(&self, slice: &Slice) -> String {
        let id = self.slices.record_id(slice);
        let absent = slice_columns::absent_names(self.step, self.slices, slice);
        if absent.is_empty() {
            return format!("record `{id}`");
        }
        format!("record `{id}`, which has no `{}`", absent.join("` or `"))
    }

    fn note_unrated(&self, response: &Response<'_>, output: &mut Output) {
        response.each_unskipped(|verdict| {
            if verdict.outcome == Outcome::Unrated {
                let slice = self.slice(verdict.input);
                let sku = self.slices.sku(slice);
                let example = || self.describe_unrated(slice);
                let reason = response.reason(&verdict);
                output.findings.unrated(
                    Some(self.step.index),
                    reason,
                    sku,
                    slice.quantity,
                    example,
                );
            }
        });
    }
}
