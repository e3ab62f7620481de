//! The steps whose charges do not count, because they or an earlier step failed.

use std::collections::BTreeMap;

use chargebook_format::calendar::Day;
use chargebook_format::record::{Blocker, BlockerKind};
use chargebook_format::words::list;
use chargebook_sandbox::Fault;

use super::day_pricing::Phases;
use super::day_totals::DayTotals;
use crate::plan::Plan;
use crate::program::Step;

pub(super) struct FailedSteps {
    /// By step: `None` if it counts, else the failed step that is the cause.
    cause: Vec<Option<usize>>,
    /// By failed step: when, and what its policy did.
    faults: BTreeMap<usize, String>,
}

impl FailedSteps {
    /// The failures among the steps that ran with each day.
    pub fn of_days(plan: &Plan<'_>, days: &[(Day, DayTotals)]) -> Self {
        let cause = vec![None; plan.program.steps.len()];
        let mut failed = Self { cause, faults: BTreeMap::new() };
        for pool in &plan.program.pools {
            let mut earlier_failure = None;
            for step in Phases::of(plan, pool).daily {
                let mut faults = days
                    .iter()
                    .filter_map(|(day, totals)| Some((day, totals.faults.get(&step.index)?)));
                match (earlier_failure, &step.broken, faults.next()) {
                    (Some(cause), ..) => failed.skip(step, cause),
                    (None, Some(fault), _) => failed.fail(step, None, fault),
                    (None, None, Some((day, fault))) => {
                        failed.fail(step, Some(day), &Fault(fault.clone()))
                    }
                    (None, None, None) => {}
                }
                earlier_failure = failed.cause(step.index);
            }
        }
        failed
    }

    pub fn fail(&mut self, step: &Step, when: Option<&Day>, fault: &Fault) {
        let when = when.map(|day| format!(" on {}", day.date)).unwrap_or_default();
        self.faults.insert(step.index, format!("{when}: policy `{}` {fault}", step.spec.policy));
        self.cause[step.index] = Some(step.index);
    }

    pub fn skip(&mut self, step: &Step, cause: usize) {
        self.cause[step.index] = Some(cause);
    }

    pub fn cause(&self, step: usize) -> Option<usize> {
        self.cause[step]
    }

    pub fn blockers(&self, plan: &Plan<'_>) -> Vec<Blocker> {
        let steps = &plan.program.steps;
        let blocker = |(failed, fault): (&usize, &String)| {
            let mut message = format!(
                "step `{}` failed{fault}. None of its charges is kept",
                steps[*failed].spec.name
            );
            let skipped = steps
                .iter()
                .filter(|step| step.index != *failed && self.cause[step.index] == Some(*failed));
            let skipped: Vec<&str> = skipped.map(|step| step.spec.name.as_str()).collect();
            if !skipped.is_empty() {
                message += &format!(", and {} did not run", list(skipped));
            }
            Blocker::new(
                BlockerKind::PolicyFailed,
                message,
                "mend the policy or its parameters; `run --save-failed FILE` keeps the call for `policy rerun`",
            )
        };
        self.faults.iter().map(blocker).collect()
    }
}
