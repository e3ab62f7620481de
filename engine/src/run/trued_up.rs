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

    /// The sum over the periods before the step's window.
    pub fn before_window(&self, plan: &Plan<'_>, step: &Step) -> Money {
        if self.0.is_empty() || !plan.engine.keeps_true_ups() {
            return Money::ZERO;
        }
        let first = plan.earlier(step).map(|carry| carry.period).min();
        self.0.range(..first.unwrap_or(plan.calendar.period)).map(|(_, amount)| *amount).sum()
    }
}
