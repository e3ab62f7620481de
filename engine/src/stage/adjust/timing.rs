//! When a call's charges fall: in which hours, and under which of their payer's parents.

use std::collections::BTreeMap;

use chargebook_sdk::abi::{Subject, spread};

use super::Call;
use crate::run::Charge;
use crate::stage::response::Verdict;

impl Call<'_> {
    /// The stretches between its payer's moves on which a charge falls, and their weights for its
    /// quantity and for its amount. A credit on usage goes by what the usage was charged.
    pub(super) fn stretches(
        &self,
        verdict: &Verdict,
        charge: &Charge,
    ) -> (Vec<u16>, Vec<i128>, Vec<i128>) {
        let center = self.payer(verdict);
        let mut weights: BTreeMap<u16, (i128, i128)> = BTreeMap::new();
        let mut weigh = |hour: u32, quantity: i128, amount: i128| {
            let weight = weights.entry(self.plan.moves.latest(center, hour)).or_default();
            *weight = (weight.0 + quantity, weight.1 + amount);
        };
        match self.step.rules[verdict.rule].on {
            Subject::Bucket => {
                for index in &self.cells[self.buckets[verdict.input].cells()] {
                    let cell = &self.pool.all[*index as usize];
                    let listed =
                        self.step.price_list.and_then(|it| self.pool.list_price(it, *index));
                    let charged = listed.unwrap_or(cell.amount);
                    weigh(
                        cell.hour,
                        cell.quantity,
                        if charge.amount < 0 { charged } else { cell.quantity },
                    );
                }
            }
            Subject::Hour => weigh(self.hours[verdict.input], 1, 1),
            _ => {
                for (hour, count) in self.covered_eras(center) {
                    weigh(hour, count as i128, count as i128);
                }
            }
        }
        if weights.is_empty() {
            weights.insert(self.plan.moves.latest(center, u32::MAX), (1, 1));
        }
        let (by_quantity, by_amount) = weights.values().copied().unzip();
        (weights.into_keys().collect(), by_quantity, by_amount)
    }

    fn is_covered(&self, center: u32, hour: u32) -> bool {
        let local = self.plan.calendar.hours[hour as usize].local;
        self.step.covers(&self.plan.program.tree, center, local)
    }

    /// The first hour of each era in which the call covers the cost center, and the era's length.
    fn covered_eras(&self, center: u32) -> impl Iterator<Item = (u32, usize)> {
        self.plan.eras_of(self.hours).filter(move |(hour, _)| self.is_covered(center, *hour))
    }

    /// A fee on the whole call falls evenly on its hours, for a later step that sees only some.
    pub(super) fn over_time(&self, center: u32, amount: i128) -> Vec<((u32, u32), i128)> {
        let program = self.plan.program;
        let later = program.pools[self.step.pool].steps.iter().rev();
        let mut later = later.take_while(|index| **index != self.step.index);
        let is_by_hour = self.plan.engine.spreads_fees_by_hour()
            && !self.step.is_daily()
            && later.any(|index| program.steps[*index].is_daily());
        let (hours, weights): (Vec<u32>, Vec<i128>) = if is_by_hour {
            let covered = self.hours.iter().filter(|hour| self.is_covered(center, **hour));
            covered.map(|hour| (*hour, 1)).unzip()
        } else {
            self.covered_eras(center).map(|(hour, count)| (hour, count as i128)).unzip()
        };
        hours.into_iter().map(|hour| (center, hour)).zip(spread(amount, &weights)).collect()
    }
}
