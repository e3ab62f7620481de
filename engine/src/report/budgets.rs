//! Budgets against what has been spent so far, and against where the month is heading.

use std::collections::BTreeMap;

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::{fold, mul_div};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::figures::ratio;
use super::{Correction, Outlook};
use crate::calendar::Period;
use crate::money::Money;
use crate::run::{CREDIT_RULE, SHARE_RULE};

/// One cost center's, for one month.
pub struct Budget {
    pub cost_center: String,
    pub amount: Decimal,
    /// Parts of the amount, in ascending order.
    pub thresholds: Vec<Decimal>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Budgets {
    pub period: Period,
    pub currency: String,
    /// The end of the last hour that counts as gone by, unless none does.
    pub through: Option<String>,
    /// Parents before their children.
    pub cost_centers: Vec<BudgetRow>,
}

/// Each amount is for the cost center and all below it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BudgetRow {
    pub name: String,
    pub depth: usize,
    /// Its own, or else the sum of those below it.
    pub budget: Option<String>,
    pub is_own: bool,
    pub spent: String,
    pub projected: String,
    /// `spent` over `budget`.
    pub used: Option<String>,
    /// The thresholds of its own budget that `spent` has reached.
    pub reached: Vec<String>,
    pub is_over: bool,
    /// Whether `projected` is above `budget`.
    pub is_heading_over: bool,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    spent: Money,
    projected: Money,
    below: Option<Money>,
}

impl Outlook<'_> {
    /// By cost center, what its own lines come to so far, and at the month's end.
    ///
    /// What is charged by the hour goes on at its rate so far. A pool's cost is taken to be the whole
    /// month's, so each further charge for it leaves that much less to be shared.
    fn projections(&self) -> BTreeMap<u32, (Money, Money)> {
        let (tree, currency, days) =
            (self.subtree.tree, &self.rules.currency, self.run.calendar.days());
        let allocates = |line: &crate::ledger::Line| {
            [SHARE_RULE, CREDIT_RULE].contains(&line.rule.as_str())
                && self.run.sharings.iter().any(|it| {
                    self.rules.steps.get(it.step).is_some_and(|step| step.name == line.step)
                })
        };
        // By pool: what is still to be charged by the hour, and what there is to share as things stand.
        let mut pools = BTreeMap::<String, (i128, i128)>::new();
        for (key, pool) in self.run.movements.pools() {
            let dated = self.overview.pools.get(&key).map_or(&[][..], Vec::as_slice);
            let funds = pool.cost.plus(pool.transferred.max(Money::ZERO));
            pools.insert(
                key,
                (self.extend(&days, dated).1 - dated.iter().sum::<i128>(), currency.exact(funds)),
            );
        }
        for line in self.run.movements.lines.iter().filter(|line| !allocates(line)) {
            pools.entry(fold(&line.pool).into_owned()).or_default().1 -=
                currency.exact(line.amount);
        }
        let mut monthly = BTreeMap::<u32, i128>::new();
        for line in &self.run.movements.lines {
            let (amount, pool) = (currency.exact(line.amount), pools.get(&*fold(&line.pool)));
            let less = pool
                .filter(|_| allocates(line))
                .and_then(|(more, left)| mul_div(amount, *more, *left));
            *monthly
                .entry(tree.find(&line.cost_center).unwrap_or(tree.unassigned()))
                .or_default() += amount - less.unwrap_or(0);
        }
        let project = |(center, all): (u32, i128)| {
            let dated =
                self.overview.teams.get(tree.key(center)).map_or(&[][..], |team| &team.spend);
            let ((so_far, extended), undated) =
                (self.extend(&days, dated), all - dated.iter().sum::<i128>());
            let accrued =
                mul_div(undated, self.elapsed as i128, self.run.calendar.hours.len() as i128)
                    .unwrap_or(0);
            (center, (self.money(so_far + accrued), self.money(extended + undated)))
        };
        monthly.into_iter().map(project).collect()
    }

    /// `corrections` were posted into the period, and count as spent.
    pub fn budgets(&self, budgets: &[Budget], corrections: &[Correction]) -> Budgets {
        let (subtree, currency) = (self.subtree, &self.rules.currency);
        let (tree, mut own) = (subtree.tree, self.projections());
        for line in corrections.iter().flat_map(|late| &late.movements.lines) {
            if let Some((spent, projected)) =
                tree.find(&line.cost_center).map(|center| own.entry(center).or_default())
            {
                spent.add(line.amount);
                projected.add(line.amount);
            }
        }
        let budgets: BTreeMap<u32, &Budget> =
            budgets.iter().filter_map(|it| Some((tree.find(&it.cost_center)?, it))).collect();
        // Keyed by the path from the top, which puts each parent before its children.
        let mut sums = BTreeMap::<Vec<u32>, Sums>::new();
        for center in tree.all().filter(|it| {
            subtree.holds(Some(*it)) && (own.contains_key(it) || budgets.contains_key(it))
        }) {
            let mut path: Vec<u32> = tree
                .lineage(center, subtree.end)
                .take_while(|it| subtree.holds(Some(*it)))
                .collect();
            path.reverse();
            let (spent, projected) = own.get(&center).copied().unwrap_or_default();
            let mut passed_up = None::<Money>;
            for depth in (0..path.len()).rev() {
                let sum = sums.entry(path[..=depth].to_vec()).or_default();
                sum.spent.add(spent);
                sum.projected.add(projected);
                passed_up.into_iter().for_each(|more| sum.below.get_or_insert_default().add(more));
                if let Some(budget) = budgets.get(&path[depth]) {
                    passed_up = (path[depth] == center).then(|| self.money(budget.amount.scaled()));
                }
            }
        }
        let row = |(path, sums): (&Vec<u32>, &Sums)| {
            let (center, spent) = (*path.last()?, currency.exact(sums.spent));
            let own = budgets.get(&center);
            let budget = own.map(|own| self.money(own.amount.scaled())).or(sums.below);
            let is_reached = |own: &Budget, part: &Decimal| {
                spent > 0
                    && own.amount.checked_mul(*part).is_some_and(|edge| spent >= edge.scaled())
            };
            let reached = own
                .iter()
                .flat_map(|own| own.thresholds.iter().filter(|part| is_reached(own, part)));
            Some(BudgetRow {
                name: tree.name(center).to_owned(),
                depth: path.len() - 1,
                budget: budget.map(|budget| currency.format(budget)),
                is_own: own.is_some(),
                spent: currency.format(sums.spent),
                projected: currency.format(sums.projected),
                used: budget
                    .and_then(|budget| ratio(spent, currency.exact(budget)))
                    .map(|part| format!("{:.2}", part.round(2))),
                reached: reached.map(ToString::to_string).collect(),
                is_over: budget.is_some_and(|budget| sums.spent > budget),
                is_heading_over: budget.is_some_and(|budget| sums.projected > budget),
            })
        };
        let calendar = &self.run.calendar;
        Budgets {
            period: self.run.period(),
            currency: currency.code.clone(),
            through: self
                .elapsed
                .min(calendar.hours.len())
                .checked_sub(1)
                .map(|last| calendar.show(calendar.span(last).end)),
            cost_centers: sums.iter().filter_map(row).collect(),
        }
    }
}
