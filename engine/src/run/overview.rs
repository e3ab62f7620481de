//! A run's totals by team, day and hour. Their size follows the teams, and not the records.
//!
//! No digest covers them, and no amount is computed from them.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::activity::{Activity, Effort};
use super::{DayTotals, Plan, capacity, surveyed};
use crate::calendar::Day;
use crate::canonical;

canonical! {
    /// Amounts and quantities are exact, and scaled by 10^12.
    #[derive(Default)]
    pub struct Overview as "chargebook/overview" {
        /// By the cost center's key.
        pub teams: BTreeMap<String, Team>,
        /// By the pool's key, what was charged for it on each day.
        pub pools: BTreeMap<String, Vec<i128>>,
        /// By SKU, for each hour: the GPU-hours that were held, and those that were declared.
        pub hours: BTreeMap<String, Vec<(i128, i128)>>,
        /// How many of the period's hours had begun when its last usage ended.
        pub elapsed: usize,
        /// By team and day of the month, each day that stands out: what is usual, and its workloads.
        pub unusual: BTreeMap<(String, u32), (i128, Vec<(String, Effort)>)>,
    }

    #[derive(Default)]
    pub struct Team {
        /// By day, what it was charged for that day: by price steps, and by hourly adjustments.
        pub spend: Vec<i128>,
        pub effort: Effort,
        /// By SKU.
        pub quantities: BTreeMap<String, i128>,
        pub idle: Idle,
    }

    /// Workloads on the days on which they were barely used.
    #[derive(Default)]
    pub struct Idle {
        pub all: Effort,
        /// Those that held the most.
        pub workloads: Vec<(String, Effort)>,
    }
}

/// An overview whose unusual days are still to be found.
pub struct Timeline {
    pub(crate) overview: Overview,
    /// Each cost center's key, in order.
    keys: Vec<String>,
    /// By day, and then in the order of cost centers.
    activities: Vec<Vec<Activity>>,
}

impl Timeline {
    pub(super) fn new(plan: &Plan<'_>, overview: Overview, days: Vec<(Day, DayTotals)>) -> Self {
        let tree = &plan.program.tree;
        let keys = tree.all().map(|center| tree.key(center).to_owned()).collect();
        Self {
            overview,
            keys,
            activities: days.into_iter().map(|(_, day)| day.activities).collect(),
        }
    }

    /// A team's dearest workloads on the day with that place.
    pub(crate) fn dearest(&self, team: &str, day: usize) -> Vec<(String, Effort)> {
        let activities = &self.activities[day];
        let found = activities.binary_search_by_key(&team, |it| &self.keys[it.center as usize]);
        found.map(|at| activities[at].dearest.clone()).unwrap_or_default()
    }
}

impl Overview {
    /// `counts` tells whether a step's charges are kept.
    pub(super) fn of(
        plan: &Plan<'_>,
        days: &[(Day, DayTotals)],
        counts: impl Fn(usize) -> bool,
    ) -> Self {
        let (program, length) = (plan.program, days.len());
        let mut overview = Self { hours: hours(plan, days), ..Self::default() };
        let (mut teams, mut pools) =
            (HashMap::<u32, Team>::default(), vec![vec![0; length]; program.pools.len()]);
        let mut idlest = HashMap::<u32, BTreeMap<&String, Effort>>::default();
        let new = || Team { spend: vec![0; length], ..Team::default() };
        for (place, (day, totals)) in days.iter().enumerate() {
            let center = |sum: &super::output::Sum| sum.key.payer.center(&totals.kinds);
            for sums in
                totals.sums.chunk_by(|a, b| (a.key.step, center(a)) == (b.key.step, center(b)))
            {
                let (step, amount) =
                    (sums[0].key.step as usize, sums.iter().map(|sum| sum.amount).sum::<i128>());
                if counts(step) {
                    teams.entry(center(&sums[0])).or_insert_with(new).spend[place] += amount;
                    pools[program.steps[step].pool][place] += amount;
                }
            }
            for (kind, measured) in totals.kinds.all.iter().zip(&totals.survey.measured) {
                let (quantities, sku) = (
                    &mut teams.entry(kind.center).or_insert_with(new).quantities,
                    totals.kinds.text(kind.sku),
                );
                match quantities.get_mut(sku) {
                    Some(quantity) => *quantity += measured.quantity,
                    None => _ = quantities.insert(sku.to_owned(), measured.quantity),
                }
            }
            if !totals.activities.is_empty() {
                overview.elapsed = day.hours.end;
            }
            for activity in &totals.activities {
                let team = teams.entry(activity.center).or_insert_with(new);
                team.effort.add(&activity.all);
                team.idle.all.add(&activity.idle);
                let own = idlest.entry(activity.center).or_default();
                activity.idlest.iter().for_each(|(name, it)| own.entry(name).or_default().add(it));
            }
        }
        for (center, mut team) in teams {
            let own = idlest.remove(&center).unwrap_or_default();
            team.idle
                .workloads
                .extend(own.into_iter().map(|(name, effort)| (name.clone(), effort)));
            team.idle.workloads.sort_by_key(|(_, effort)| -effort.measured_hours);
            team.idle.workloads.truncate(5);
            overview.teams.insert(program.tree.key(center).to_owned(), team);
        }
        overview.pools = program.pools.iter().map(|pool| pool.key.clone()).zip(pools).collect();
        // Storage is often reported for a whole month ahead, so GPU time tells best how far it has come.
        let last = overview
            .hours
            .values()
            .filter_map(|hours| hours.iter().rposition(|(held, _)| *held > 0))
            .max();
        overview.elapsed = last.map_or(overview.elapsed, |last| last + 1);
        overview
    }
}

fn hours(plan: &Plan<'_>, days: &[(Day, DayTotals)]) -> BTreeMap<String, Vec<(i128, i128)>> {
    let (mut hours, none) =
        (BTreeMap::<String, Vec<(i128, i128)>>::new(), || vec![(0, 0); plan.calendar.hours.len()]);
    for ((sku, _), held) in surveyed(plan, days).0 {
        let all = hours.entry(plan.sku_name(&sku).to_owned()).or_insert_with(none);
        all.iter_mut().zip(held).for_each(|(hour, held)| hour.0 += held);
    }
    for rows in plan.facts.capacity.chunk_by(|a, b| a.sku == b.sku) {
        let all = hours.entry(plan.sku_name(&rows[0].sku).to_owned()).or_insert_with(none);
        all.iter_mut()
            .zip(capacity::available(plan, rows))
            .for_each(|(hour, declared)| hour.1 = declared);
    }
    hours
}
