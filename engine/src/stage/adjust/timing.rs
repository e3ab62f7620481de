//! When a call's charges fall: in which hours, and under which of their payer's parents.

use std::collections::BTreeMap;

use chargebook_format::scaled::{Amount, Magnitude, Proportions};
use chargebook_sdk::abi::Subject;

use super::call::AdjustCall;
use crate::call::{Charge, Subtotal, Verdict};

/// A charge that is on no usage, in one hour.
pub(super) struct Fee {
    pub center: u32,
    pub hour: u32,
    pub amount: Amount,
}

/// By the hour of a move, how much of a charge falls from then until the next move.
type Stretches = BTreeMap<u16, i128>;

impl AdjustCall<'_> {
    /// The parts of a charge between its payer's moves, each after the hour of its move. A credit on
    /// usage goes by what the usage was charged, and any other charge on usage by its quantity.
    pub fn split_at_moves(&self, verdict: &Verdict, charge: &Charge) -> Vec<(u16, Subtotal)> {
        let center = self.payer(verdict);
        let mut by_charges = None;
        let stretches = match self.step.rules[verdict.rule].on {
            Subject::Bucket => {
                let indexes = self.cells(&self.buckets.all[verdict.input]).iter();
                let cells = indexes.map(|index| (*index, &self.pool.all[*index as usize]));
                if charge.amount.is_negative() {
                    let charges = cells.clone().map(|(index, cell)| {
                        let listed =
                            self.step.price_list.and_then(|list| self.pool.list_price(list, index));
                        (cell.hour, listed.unwrap_or(cell.amount))
                    });
                    by_charges = Some(self.stretches(center, charges));
                }
                self.stretches(center, cells.map(|(_, cell)| (cell.hour, cell.quantity)))
            }
            Subject::Hour => self.stretches(center, [(self.hours[verdict.input], 1)]),
            _ => self.stretches(center, self.covered_eras(center)),
        };
        let for_quantity: Proportions = stretches.values().copied().collect();
        let for_amount: Proportions =
            by_charges.as_ref().unwrap_or(&stretches).values().copied().collect();
        let parts = charge.quantity.spread(&for_quantity).zip(charge.amount.spread(&for_amount));
        let parts = parts.map(|(quantity, amount)| Subtotal { quantity, amount });
        stretches.into_keys().zip(parts).collect()
    }

    /// Adds up sizes by hour. With no hours at all, everything falls after the last move.
    fn stretches<T: Magnitude>(
        &self,
        center: u32,
        by_hour: impl IntoIterator<Item = (u32, T)>,
    ) -> Stretches {
        let mut stretches = Stretches::new();
        for (hour, size) in by_hour {
            *stretches.entry(self.plan.moves.latest(center, hour)).or_default() += size.magnitude();
        }
        if stretches.is_empty() {
            stretches.insert(self.plan.moves.latest(center, u32::MAX), 1);
        }
        stretches
    }

    fn is_covered(&self, center: u32, hour: u32) -> bool {
        self.step.covers(&self.plan.program.tree, center, self.plan.local_hour(hour))
    }

    /// The first hour of each era in which the call covers the cost center, and the era's length.
    fn covered_eras(&self, center: u32) -> impl Iterator<Item = (u32, usize)> {
        self.plan.eras_of(self.hours).filter(move |(hour, _)| self.is_covered(center, *hour))
    }

    /// A fee on the whole call falls evenly on its hours, for a later step that sees only some.
    pub fn spread_over_time(&self, center: u32, amount: Amount) -> Vec<Fee> {
        let program = self.plan.program;
        let later = program.pool_of(self.step).steps.iter().rev();
        let mut later = later.take_while(|index| **index != self.step.index);
        let is_by_hour = self.plan.engine.spreads_fees_by_hour()
            && !self.step.is_daily()
            && later.any(|index| program.steps[*index].is_daily());
        let (hours, lengths): (Vec<u32>, Vec<usize>) = if is_by_hour {
            let covered = self.hours.iter().filter(|hour| self.is_covered(center, **hour));
            covered.map(|hour| (*hour, 1)).unzip()
        } else {
            self.covered_eras(center).unzip()
        };
        let lengths = Proportions::from_iter(lengths);
        let parts = hours.into_iter().zip(amount.spread(&lengths));
        parts.map(|(hour, amount)| Fee { center, hour, amount }).collect()
    }
}
