//! What a period's true-ups have shared of the amounts that earlier periods left in a pool.
//!
//! A true-up's lines all fall in this period, so the pool looks overdrawn by that much. A later
//! step whose window leaves those periods out would pay it back to the teams.

use std::collections::BTreeMap;

use chargebook_format::calendar::Period;
use chargebook_format::money::Money;

use crate::plan::Plan;
use crate::program::Step;

#[derive(Default)]
pub(super) struct TruedUp(BTreeMap<Period, Money>);

impl TruedUp {
    /// The step has shared its share of what the period still had of `left`.
    pub fn add(&mut self, step: &Step, period: Period, left: Money) {
        let trued_up = self.0.entry(period).or_default();
        trued_up.add(left.minus(*trued_up).share(step.share()));
    }

    /// The sum over the periods before `first`, which is a step's `Plan::first_trued_up`.
    pub fn before(&self, first: Option<Period>) -> Money {
        first.into_iter().flat_map(|first| self.0.range(..first)).map(|(_, amount)| *amount).sum()
    }
}

impl Plan<'_> {
    /// The first period whose leftovers the step shares. `None` if the engine forgets true-ups.
    pub(super) fn first_trued_up(&self, step: &Step) -> Option<Period> {
        let first = self.earlier(step).map(|carry| carry.period).min();
        self.engine.keeps_true_ups().then(|| first.unwrap_or(self.calendar.period))
    }
}
