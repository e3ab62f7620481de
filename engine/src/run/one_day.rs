//! A line on one day. With the other days' totals at hand, tracing it reads only that day's usage.

use chargebook_format::calendar::Day;
use chargebook_format::facts::pairs;
use chargebook_format::ledger::Line;
use chargebook_format::scaled::Amount;

use super::day_totals::DayTotals;
use crate::call::{Evaluation, Observer, SliceView, Sum};
use crate::program::{Program, Step};

/// What one day charged.
#[derive(Clone, Copy, Default)]
pub struct DayCharges {
    pub to_line: Amount,
    /// To all the lines of the line's cost center.
    pub to_cost_center: Amount,
}

impl DayTotals {
    pub fn charged_to(&self, program: &Program, line: &Line) -> DayCharges {
        let center = program.tree.find(&line.cost_center);
        let mut charges = DayCharges::default();
        for Sum { key, subtotal } in &self.sums {
            if Some(key.payer.center(&self.kinds)) != center {
                continue;
            }
            charges.to_cost_center.add(subtotal.amount);
            let step = &program.steps[key.step as usize];
            let texts = key.payer.texts(&self.kinds, step);
            if step.spec.name == line.step
                && step.rules[key.rule as usize].name == line.rule
                && texts.sku == line.sku
                && pairs(texts.dimensions).eq(line.dimensions.iter())
            {
                charges.to_line.add(subtotal.amount);
            }
        }
        charges
    }
}

/// Passes on the slices and evaluations of one day, and the evaluations of the whole period.
pub struct OneDay<'a> {
    pub day: &'a Day,
    pub observer: &'a mut dyn Observer,
}

impl Observer for OneDay<'_> {
    fn follows(&self, step: &Step) -> bool {
        self.observer.follows(step)
    }

    fn slice(&mut self, slice: &SliceView<'_>) {
        if self.day.span.contains(&slice.span().start) {
            self.observer.slice(slice);
        }
    }

    fn evaluation(&mut self, evaluation: &Evaluation<'_>) {
        if [0, self.day.number()].contains(&evaluation.call.day) {
            self.observer.evaluation(evaluation);
        }
    }
}
