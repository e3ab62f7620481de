//! What a query needs of a run besides its lines: where its days' costs are, what their rules are
//! called, and the charges that belong to no one day.

use std::collections::BTreeMap;

use chargebook_format::blob::Hash;
use chargebook_format::calendar::Day;
use chargebook_format::canonical;
use chargebook_sdk::abi::UNIT_USAGE;

use super::day_pricing::Phases;
use super::day_totals::DayTotals;
use crate::call::{CellCharge, Subtotal};
use crate::plan::{Kinds, Plan};
use crate::program::Step;

canonical! {
    #[derive(Default)]
    pub struct CostIndex as "chargebook/cost-index" {
        /// The hash of each day's `DayCosts`.
        pub days: Vec<Hash>,
        /// In the book's order.
        pub steps: Vec<StepRules>,
        /// The kinds that `charges` name.
        pub kinds: Kinds,
        pub charges: Vec<PeriodCharge>,
    }

    pub struct StepRules {
        pub is_commitment: bool,
        /// Each rule's name, and whether its quantity is a part of the usage.
        pub rules: Vec<(String, bool)>,
    }

    /// What a step that waits for the whole period charged one kind of usage, on some days of the month.
    #[derive(Copy)]
    pub struct PeriodCharge {
        pub step: u16,
        pub rule: u32,
        pub kind: u32,
        pub first_day: u32,
        pub last_day: u32,
        pub subtotal: Subtotal,
    }
}

impl CostIndex {
    pub(super) fn new(
        plan: &Plan<'_>,
        days: &[(Day, DayTotals)],
        kinds: &Kinds,
        charges: &[CellCharge],
    ) -> Self {
        let program = plan.program;
        let day_of =
            |hour: usize| days.partition_point(|(day, _)| day.hours.end <= hour) as u32 + 1;
        let keeps_hours = |pool| Phases::of(plan, pool).later.iter().any(|step| step.is_daily());
        let keeps_hours = Vec::from_iter(program.pools.iter().map(keeps_hours));
        let mut sums: BTreeMap<_, Subtotal> = BTreeMap::new();
        for CellCharge { step, rule, kind, hour, subtotal } in charges.iter().copied() {
            // Unless a later step needs the hours, a cell stands for its whole era.
            let last_hour = if keeps_hours[program.steps[usize::from(step)].pool] {
                hour as usize
            } else {
                plan.eras.partition_point(|start| *start <= hour).saturating_sub(1)
            };
            sums.entry((step, rule, kind, day_of(hour as usize), day_of(last_hour)))
                .or_default()
                .add(subtotal);
        }
        let charge = |((step, rule, kind, first_day, last_day), subtotal)| PeriodCharge {
            step,
            rule,
            kind,
            first_day,
            last_day,
            subtotal,
        };
        let step_rules = |step: &Step| StepRules {
            is_commitment: step.is_commitment(),
            rules: step
                .rules
                .iter()
                .map(|rule| (rule.name.clone(), rule.unit == UNIT_USAGE))
                .collect(),
        };
        Self {
            days: days.iter().map(|(_, totals)| totals.costs).collect(),
            steps: program.steps.iter().map(step_rules).collect(),
            kinds: if sums.is_empty() { Kinds::default() } else { kinds.clone() },
            charges: sums.into_iter().map(charge).collect(),
        }
    }
}
