//! A step's window: the quarter or year whose earlier periods it looks back on.

use std::ops::Range;

use chargebook_format::facts::{Carry, PoolCharges};
use chargebook_format::rules::Term;
use chargebook_sdk::LocalHour;
use chargebook_sdk::abi::Stage;

use super::period::Plan;
use crate::program::Step;

impl<'a> Plan<'a> {
    pub(crate) fn window_hours(&self, step: &Step) -> Range<LocalHour> {
        let window = step.window(self.calendar.period);
        window.start.hours().start..window.end.hours().start
    }

    /// The earlier closed periods of the step's window.
    pub(crate) fn earlier(&self, step: &Step) -> impl Iterator<Item = &'a Carry> + use<'a> {
        let start = self.window_hours(step).start;
        let period = self.calendar.period;
        // A true-up settles the whole window, and an adjust step only the months that it was in.
        let term = if step.stage == Stage::Adjust { step.term } else { Term::default() };
        self.facts.earlier.iter().filter(move |carry| {
            let hours = carry.period.hours();
            start <= hours.start && carry.period < period && term.hours_of(&hours) > 0
        })
    }

    /// What the earlier periods charged a cost center for the step's pool, under any of its names.
    pub(crate) fn charged_earlier(&self, step: &Step, center: u32) -> PoolCharges {
        let pool_key = &self.program.pool_of(step).key;
        let mut sum = PoolCharges::default();
        if self.facts.earlier.is_empty() {
            return sum;
        }
        for pool in self.earlier(step).filter_map(|carry| carry.pools.get(pool_key)) {
            for charges in self.program.tree.keys(center).filter_map(|key| pool.charged.get(key)) {
                sum.priced.add(charges.priced);
                sum.all.add(charges.all);
            }
        }
        sum
    }
}
