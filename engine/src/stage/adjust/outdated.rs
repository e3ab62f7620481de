//! Finds where the first `commit-discount` and `tiers` modules give a wrong amount.

use std::collections::BTreeSet;

use chargebook_format::scaled::Amount;

use super::call::AdjustCall;
use crate::call::{Output, Response};

const CANCELS: &str = "cancels other steps' surcharges and refunds on the usage that it covers";
const MIXES_UNITS: &str = "adds up usage in different units";

impl AdjustCall<'_> {
    pub fn note_outdated_results(&self, response: &Response<'_>, output: &mut Output) {
        let pool_steps = &self.plan.program.pool_of(self.step).steps;
        // With one step before this one, all of the amount is that earlier step's price.
        let is_second = pool_steps.get(1) == Some(&self.step.index);
        let taken = || {
            self.buckets.all.iter().enumerate().filter(|(row, _)| !response.taken(*row).is_zero())
        };
        let cells = taken().flat_map(|(_, bucket)| self.cells(bucket));
        let units: BTreeSet<u32> =
            cells.map(|cell| self.kinds.get(self.pool.all[*cell as usize].kind).unit).collect();
        // A commitment to a spend counts money, whatever the usage is in.
        let mixes_units = units.len() > 1 && !self.step.spec.params.contains("\"spend\":");
        for (row, bucket) in taken() {
            let unlisted = if is_second { bucket.amount } else { Amount::ZERO };
            let others = bucket.amount.minus(self.buckets.list_prices[row].unwrap_or(unlisted));
            let (fault, at_stake) =
                if mixes_units { (MIXES_UNITS, bucket.amount) } else { (CANCELS, others) };
            let amount =
                at_stake.prorated(response.taken(row), bucket.quantity).unwrap_or_default();
            if mixes_units || !amount.shown().round(6).is_zero() {
                output.findings.outdated(self.step, fault, amount.abs(), || self.describe(row));
            }
        }
    }
}
