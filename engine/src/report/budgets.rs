//! Budgets against what has been spent so far, and against where the month is heading.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::{fold, mul_div};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::figures::ratio;
use super::{Correction, Outlook};
use crate::calendar::Period;
use crate::ledger::Line;
use crate::money::Money;
use crate::rules::Parents;
use crate::run::CREDIT_RULE;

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

/// A unit's re-split moves a part of each bill, and so that part of what is spent and projected.
/// `figures` are those three, and each line is a cost center, whether it is a credit, and an amount.
fn re_split(
    figures: &mut BTreeMap<u32, [i128; 3]>,
    lines: impl Iterator<Item = (u32, bool, i128)>,
) {
    let (credits, shares): (Vec<_>, Vec<_>) = lines.partition(|(_, is_credit, _)| *is_credit);
    let part =
        |of: [i128; 3], amount| of.map(|figure| mul_div(figure, amount, of[0]).unwrap_or(amount));
    let mut moved = [0; 3];
    for (center, _, amount) in credits {
        let own = figures.entry(center).or_default();
        for (place, less) in part(*own, amount).into_iter().enumerate() {
            (own[place], moved[place]) = (own[place] + less, moved[place] - less);
        }
    }
    for (center, _, amount) in shares {
        let own = figures.entry(center).or_default();
        own.iter_mut().zip(part(moved, amount)).for_each(|(figure, more)| *figure += more);
    }
}

impl Outlook<'_> {
    /// By cost center, what its own lines come to so far, and at the month's end.
    ///
    /// What is charged by the hour goes on at its rate so far. A pool's cost is taken to be the whole
    /// month's, so each further charge for it leaves that much less to be shared.
    fn projections(&self) -> BTreeMap<u32, (Money, Money)> {
        let (tree, currency, days) =
            (self.subtree.tree, &self.rules.currency, self.run.calendar.days());
        let steps = self.run.sharings.iter().filter_map(|it| self.rules.steps.get(it.step));
        let (re_splits, shares): (Vec<_>, Vec<_>) = steps.partition(|step| step.scope.is_some());
        let [own, shares] = [&re_splits, &shares]
            .map(|steps| steps.iter().map(|step| &step.name).collect::<BTreeSet<_>>());
        let lines = || self.run.movements.lines.iter().filter(|line| !own.contains(&line.step));
        let allocates = |line: &Line| shares.contains(&line.step);
        let center = |line: &Line| tree.find(&line.cost_center).unwrap_or(tree.unassigned());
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
        for line in lines().filter(|line| !allocates(line)) {
            pools.entry(fold(&line.pool).into_owned()).or_default().1 -=
                currency.exact(line.amount);
        }
        // By cost center: its bill as it stands, and with the shares that it will have.
        let mut monthly = BTreeMap::<u32, (i128, i128)>::new();
        for line in lines() {
            let (amount, pool) = (currency.exact(line.amount), pools.get(&*fold(&line.pool)));
            let less = pool
                .filter(|_| allocates(line))
                .and_then(|(more, left)| mul_div(amount, *more, *left));
            let sums = monthly.entry(center(line)).or_default();
            *sums = (sums.0 + amount, sums.1 + amount - less.unwrap_or(0));
        }
        let project = |(center, (bill, all)): (u32, (i128, i128))| {
            let dated =
                self.overview.teams.get(tree.key(center)).map_or(&[][..], |team| &team.spend);
            let ((so_far, extended), undated) =
                (self.extend(&days, dated), all - dated.iter().sum::<i128>());
            let accrued =
                mul_div(undated, self.elapsed as i128, self.run.calendar.hours.len() as i128)
                    .unwrap_or(0);
            (center, [bill, so_far + accrued, extended + undated])
        };
        let mut figures: BTreeMap<u32, [i128; 3]> = monthly.into_iter().map(project).collect();
        for step in re_splits {
            let lines = self.run.movements.lines.iter().filter(|line| line.step == step.name);
            re_split(
                &mut figures,
                lines.map(|line| {
                    (center(line), line.rule == CREDIT_RULE, currency.exact(line.amount))
                }),
            );
        }
        figures
            .into_iter()
            .map(|(center, [_, spent, projected])| {
                (center, (self.money(spent), self.money(projected)))
            })
            .collect()
    }

    /// By parent, what to add to its spent and projected amounts, so that each has what fell under
    /// it and not all that its teams at the period's end owe. `own` has each team's two amounts.
    fn moved_amounts(
        &self,
        own: &BTreeMap<u32, (Money, Money)>,
        corrections: &[Correction],
    ) -> BTreeMap<u32, (Money, Money)> {
        let (tree, end) = (self.subtree.tree, self.subtree.end);
        let mut moved: BTreeMap<u32, (Money, Money)> = BTreeMap::new();
        if !self.run.engine.splits_lines_at_moves() {
            return moved;
        }
        let with_parts = self.run.movements.lines.iter().filter(|line| !line.parts.is_empty());
        let corrections = corrections.iter().flat_map(|late| {
            late.movements.lines.iter().map(|line| (line, late.corrects.last_hour()))
        });
        let mut elsewhere: BTreeMap<(u32, Parents), Money> = BTreeMap::new();
        for (line, hour) in with_parts.map(|line| (line, end)).chain(corrections) {
            let Some(center) = tree.find(&line.cost_center) else { continue };
            for (parents, part) in line.parts_at(tree, hour) {
                elsewhere.entry((center, parents)).or_default().add(part.amount);
            }
        }
        elsewhere.retain(|(center, parents), _| *parents != tree.parents(*center, end));
        let is_running = self.elapsed < self.run.calendar.hours.len();
        for ((center, parents), amount) in elsewhere {
            // In a month that is still running, a share is only spent as the days go by.
            let so_far = own.get(&center).map_or(Money::ZERO, |(spent, _)| *spent);
            let spent = if is_running { amount.min(so_far.max(Money::ZERO)) } else { amount };
            let then = parents.iter().filter_map(|name| tree.find(name));
            let now = tree.lineage(center, end).skip(1);
            let changes = (then.map(|parent| (parent, spent, amount)))
                .chain(now.map(|parent| (parent, spent.negated(), amount.negated())));
            for (parent, spent, projected) in changes {
                let sums = moved.entry(parent).or_default();
                sums.0.add(spent);
                sums.1.add(projected);
            }
        }
        moved
    }

    /// `corrections` were posted into the period, and count as spent.
    pub fn budgets(&self, budgets: &[Budget], corrections: &[Correction]) -> Budgets {
        let (subtree, currency) = (&self.subtree, &self.rules.currency);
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
        for (center, (spent, projected)) in self.moved_amounts(&own, corrections) {
            let path = tree.lineage(center, subtree.end).take_while(|it| subtree.holds(Some(*it)));
            let mut path: Vec<u32> = path.collect();
            path.reverse();
            for depth in 1..path.len() {
                sums.entry(path[..depth].to_vec()).or_default();
            }
            if !path.is_empty() {
                let sum = sums.entry(path).or_default();
                sum.spent.add(spent);
                sum.projected.add(projected);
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
