//! Finds where the first `commit-discount` and `tiers` modules give a wrong amount.

use std::collections::BTreeSet;

use chargebook_sdk::abi::mul_div;

use super::Call;
use crate::money::shown;
use crate::run::Output;
use crate::stage::response::Response;

const CANCELS: &str = "cancels other steps' surcharges and refunds on the usage that it covers";
const MIXES_UNITS: &str = "adds up usage in different units";

impl Call<'_> {
    pub(super) fn note_outdated_results(&self, response: &Response<'_>, output: &mut Output) {
        let pool_steps = &self.plan.program.pools[self.step.pool].steps;
        // With one step before it, all of the amount is that step's price.
        let is_second = pool_steps.get(1) == Some(&self.step.index);
        let taken = || self.buckets.iter().enumerate().filter(|(row, _)| response.taken(*row) != 0);
        let cells = taken().flat_map(|(_, bucket)| &self.cells[bucket.cells()]);
        let units: BTreeSet<u32> =
            cells.map(|cell| self.kinds.get(self.pool.all[*cell as usize].kind).unit).collect();
        // A commitment to a spend counts money, whatever the usage is in.
        let mixes_units = units.len() > 1 && !self.step.spec.params.contains("\"spend\":");
        for (row, bucket) in taken() {
            let unlisted = if is_second { bucket.amount } else { 0 };
            let others = bucket.amount - self.list_price(bucket).unwrap_or(unlisted);
            let (fault, at_stake) =
                if mixes_units { (MIXES_UNITS, bucket.amount) } else { (CANCELS, others) };
            let amount = mul_div(at_stake, response.taken(row), bucket.quantity).unwrap_or(0);
            if mixes_units || !shown(amount).round(6).is_zero() {
                output.findings.outdated(self.step, fault, amount.abs(), || self.describe(row));
            }
        }
    }
}
