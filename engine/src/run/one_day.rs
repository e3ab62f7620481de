//! A line on one day. With the other days' totals at hand, tracing it reads only that day's usage.

use super::{DayTotals, Evaluation, SliceView, Witness};
use crate::calendar::Day;
use crate::facts::pairs;
use crate::ledger::Line;
use crate::program::{Program, Step};

impl DayTotals {
    /// What the day charged to a line, and to its cost center in all. Both are scaled by 10^12.
    pub fn charged_to(&self, program: &Program, line: &Line) -> (i128, i128) {
        let (center, mut own, mut all) = (program.tree.find(&line.cost_center), 0, 0);
        let wanted = || line.dimensions.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        for sum in &self.sums {
            let (step, payer) = (&program.steps[sum.key.step as usize], sum.key.payer);
            if Some(payer.center(&self.kinds)) != center {
                continue;
            }
            all += sum.amount;
            let [sku, dimensions, _] = payer.texts(&self.kinds, step);
            if step.spec.name == line.step
                && step.rules[sum.key.rule as usize].name == line.rule
                && sku == line.sku
                && pairs(dimensions).eq(wanted())
            {
                own += sum.amount;
            }
        }
        (own, all)
    }
}

/// Passes on what is of one day, and the evaluations that are of the whole period.
pub struct OneDay<'a>(pub &'a Day, pub &'a mut dyn Witness);

impl Witness for OneDay<'_> {
    fn follows(&self, step: &Step) -> bool {
        self.1.follows(step)
    }

    fn slice(&mut self, slice: &SliceView<'_>) {
        if self.0.span.contains(&slice.span().start) {
            self.1.slice(slice);
        }
    }

    fn evaluation(&mut self, evaluation: &Evaluation<'_>) {
        if [0, self.0.number()].contains(&evaluation.place.day) {
            self.1.evaluation(evaluation);
        }
    }
}
