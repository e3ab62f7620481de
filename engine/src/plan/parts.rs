//! Splits a line among the parents that its cost center had.

use std::collections::BTreeMap;

use chargebook_format::Result;
use chargebook_format::ledger::{Line, Part};
use chargebook_format::rules::Parents;
use chargebook_format::scaled::{Amount, Magnitude, Proportions, Quantity};

use super::period::Plan;
use crate::program::Step;

impl Plan<'_> {
    /// A share of an allocate step, split among the cost center's parents by days.
    pub(crate) fn split_by_days(&self, step: &Step, center: u32, line: Line) -> Line {
        let is_settled = step.spec.window.is_none() && !self.moves.has(center);
        if is_settled || !self.engine.splits_lines_at_moves() {
            return line;
        }
        let mut weights: BTreeMap<Parents, i64> = BTreeMap::new();
        for stretch in self.stretches_in_scope(step, center) {
            let parents = self.program.tree.parents(center, stretch.start);
            *weights.entry(parents).or_default() += self.open_hours(center, &stretch);
        }
        self.split_by_weights(center, line, weights)
    }

    pub(crate) fn split_by_weights(
        &self,
        center: u32,
        line: Line,
        weights: BTreeMap<Parents, impl Magnitude>,
    ) -> Line {
        let proportions: Proportions = weights.values().copied().collect();
        let quantities = Quantity::from(line.quantity).spread(&proportions);
        let parts = quantities.zip(line.amount.spread(&proportions));
        let parts = parts.map(|(quantity, amount)| Part { quantity: quantity.shown(), amount });
        let parts = weights.into_keys().zip(parts).collect();
        self.with_parts(center, line, parts)
    }

    /// `exact` has the hour of each move in order, with the line's quantity and amount from then on.
    /// Rounding the running total makes the parts add up to the line.
    pub(crate) fn split_at_moves(
        &self,
        center: u32,
        line: Line,
        exact: impl Iterator<Item = (u16, Quantity, Amount)>,
    ) -> Result<Line> {
        let round = |sum| self.program.rules.currency.round(sum, || "a part of a line".into());
        let mut parts: BTreeMap<Parents, Part> = BTreeMap::new();
        let mut so_far = Amount::ZERO;
        for (moved_at, quantity, amount) in exact {
            let before = round(so_far)?;
            so_far.add(amount);
            let part = Part { quantity: quantity.shown(), amount: round(so_far)?.minus(before) };
            let hour = self.calendar.hours[usize::from(moved_at)].local;
            parts.entry(self.program.tree.parents(center, hour)).or_default().add(part);
        }
        Ok(self.with_parts(center, line, parts))
    }

    /// A line that lies wholly where its cost center is at the period's end has no parts.
    pub(crate) fn with_parts(
        &self,
        center: u32,
        line: Line,
        mut parts: BTreeMap<Parents, Part>,
    ) -> Line {
        parts.retain(|_, part| *part != Part::default());
        let last = self.program.tree.parents(center, self.last_hour());
        if parts.keys().all(|parents| *parents == last) {
            parts.clear();
        }
        Line { parts: parts.into(), ..line }
    }
}
