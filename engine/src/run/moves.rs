//! Cost centers that get other parents during a period, and how their lines are split there.

use std::collections::BTreeMap;
use std::ops::Range;

use chargebook_sdk::LocalHour;
use chargebook_sdk::abi::{Stage, spread};
use foldhash::HashMap;

use super::Plan;
use crate::calendar::Calendar;
use crate::ledger::{Line, Part};
use crate::money::shown;
use crate::program::Step;
use crate::rules::{Parents, Tree};
use crate::{EngineVersion, Result};

/// By cost center, the places in the calendar of the hours at which it or one above it moves.
#[derive(Default)]
pub(crate) struct Moves(HashMap<u32, Vec<u16>>);

impl Moves {
    pub fn of(engine: EngineVersion, tree: &Tree, calendar: &Calendar) -> Self {
        let hours = calendar.period.hours();
        let mut moves = Self::default();
        if !engine.splits_lines_at_moves() || !tree.changes().any(|hour| hours.contains(&hour)) {
            return moves;
        }
        let place = |stretch: &Range<LocalHour>| {
            calendar.hours.iter().position(|hour| hour.local >= stretch.start).map(|at| at as u16)
        };
        for center in tree.all() {
            let stretches = tree.stretches(center, hours.clone());
            if let [_, later @ ..] = &stretches[..]
                && !later.is_empty()
            {
                moves.0.insert(center, later.iter().filter_map(place).collect());
            }
        }
        moves
    }

    #[inline]
    pub fn has(&self, center: u32) -> bool {
        !self.0.is_empty() && self.0.contains_key(&center)
    }

    /// The hour of its latest move up to that hour, or 0 if it has made none.
    #[inline]
    pub fn latest(&self, center: u32, hour: u32) -> u16 {
        if self.0.is_empty() {
            return 0;
        }
        let moves = self.0.get(&center).into_iter().flatten().copied();
        moves.take_while(|moved_at| u32::from(*moved_at) <= hour).last().unwrap_or(0)
    }
}

impl Plan<'_> {
    /// The hours that an allocate step shares out: the period's, and those of its window so far.
    fn shared_hours(&self, step: &Step) -> Range<LocalHour> {
        let first = self.earlier(step).map(|carry| carry.period).min();
        first.unwrap_or(self.calendar.period).hours().start..self.calendar.period.hours().end
    }

    /// The stretches of those hours in which the cost center was in the step's scope.
    fn stretches_in_scope(&self, step: &Step, center: u32) -> Vec<Range<LocalHour>> {
        let tree = &self.program.tree;
        let mut stretches = tree.stretches(center, self.shared_hours(step));
        stretches.retain(|it| step.scope.is_none_or(|top| tree.is_under(center, top, it.start)));
        stretches
    }

    /// How many of those hours the cost center was open in.
    fn open_hours(&self, center: u32, hours: &Range<LocalHour>) -> i128 {
        let end = self.program.tree.until(center).map_or(hours.end, |until| until.min(hours.end));
        (i128::from(end.hours()) - i128::from(hours.start.hours())).max(0)
    }

    fn follows_moves(&self, step: &Step) -> bool {
        self.engine.splits_lines_at_moves() && step.stage == Stage::Allocate && step.scope.is_some()
    }

    /// The last hour in which a step counts the cost center as in its scope, if it does at all.
    /// A re-split has all that were ever in it, and another step those at the period's end.
    pub(crate) fn last_hour_in_scope(&self, step: &Step, center: u32) -> Option<LocalHour> {
        if self.follows_moves(step) {
            let end = self.stretches_in_scope(step, center).last()?.end;
            return Some(LocalHour::from_hours(end.hours().saturating_sub(1)));
        }
        let is_under = |top| self.program.tree.is_under(center, top, self.last_hour());
        step.scope.is_none_or(is_under).then(|| self.last_hour())
    }

    /// For a re-split: the hours in which an open member was in the unit, and all of its hours.
    pub(crate) fn time_in_scope(&self, step: &Step, center: u32) -> (i128, i128) {
        if !self.follows_moves(step) {
            return (1, 1);
        }
        let inside = self.stretches_in_scope(step, center);
        let inside = inside.iter().map(|stretch| self.open_hours(center, stretch)).sum();
        (inside, self.open_hours(center, &self.shared_hours(step)))
    }

    /// A share of an allocate step, split among the cost center's parents by days.
    pub(super) fn split_by_days(&self, step: &Step, center: u32, line: Line) -> Line {
        let is_settled = step.spec.window.is_none() && !self.moves.has(center);
        if is_settled || !self.engine.splits_lines_at_moves() {
            return line;
        }
        let mut weights: BTreeMap<Parents, i128> = BTreeMap::new();
        for stretch in self.stretches_in_scope(step, center) {
            let parents = self.program.tree.parents(center, stretch.start);
            *weights.entry(parents).or_default() += self.open_hours(center, &stretch);
        }
        self.split_by_weights(center, line, weights)
    }

    pub(super) fn split_by_weights(
        &self,
        center: u32,
        line: Line,
        weights: BTreeMap<Parents, i128>,
    ) -> Line {
        let sizes: Vec<i128> = weights.values().copied().collect();
        let quantities = spread(line.quantity.scaled(), &sizes).map(shown);
        let parts = quantities.zip(line.amount.spread(&sizes));
        let parts = parts.map(|(quantity, amount)| Part { quantity, amount });
        let parts = weights.into_keys().zip(parts).collect();
        self.with_parts(center, line, parts)
    }

    /// A line with its exact quantity and amount from each move on. Rounding the running total
    /// makes the parts add up to the line.
    pub(super) fn split_at_moves(
        &self,
        center: u32,
        line: Line,
        exact: &BTreeMap<u16, (i128, i128)>,
    ) -> Result<Line> {
        let mut parts: BTreeMap<Parents, Part> = BTreeMap::new();
        let mut so_far = 0;
        for (moved_at, (quantity, amount)) in exact {
            let round = |sum| self.program.rules.currency.round(sum, || "a part of a line".into());
            let before = round(so_far)?;
            so_far += amount;
            let part = Part { quantity: shown(*quantity), amount: round(so_far)?.minus(before) };
            let hour = self.calendar.hours[usize::from(*moved_at)].local;
            parts.entry(self.program.tree.parents(center, hour)).or_default().add(part);
        }
        Ok(self.with_parts(center, line, parts))
    }

    /// A line that lies wholly where its cost center is at the period's end has no parts.
    pub(super) fn with_parts(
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
        Line { parts, ..line }
    }
}
