//! One period under two sets of rules: who wins and who loses.

use crate::Figure;
use std::collections::{BTreeMap, BTreeSet};

use chargebook_engine::program::Program;
use chargebook_format::Result;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::Period;
use chargebook_format::ledger::Movements;
use chargebook_format::money::{Currency, Money};
use chargebook_format::record::{Blocker, Run};
use chargebook_sdk::abi::fold;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CostCenterRow, Statement, Status, Subtree};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    pub period: Period,
    pub currency: String,
    pub total: Change,
    /// Each one's own lines, from the one that pays most more to the one that saves most.
    pub cost_centers: Vec<TeamChange>,
    /// Each cost center that has others below it under either set of rules, with all below it.
    #[serde(default)]
    pub parents: Vec<Change>,
    /// What is left in each pool.
    pub pools: Vec<Change>,
    /// Those under the other rules.
    pub blockers: Vec<Blocker>,
    /// What a run under the other rules has, on the same facts.
    pub digest: Hash,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub name: String,
    pub before: Figure,
    pub after: Figure,
    pub change: Figure,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TeamChange {
    #[serde(flatten)]
    pub bill: Change,
    /// The steps whose sum differs.
    pub steps: Vec<Change>,
}

#[derive(Clone, Copy)]
enum When {
    Before,
    After,
}

/// What one team, step or pool comes to under each set of rules.
#[derive(Default)]
struct Sum<'a> {
    /// As it was last spelt.
    name: &'a str,
    before: Money,
    after: Money,
}

impl Sum<'_> {
    fn add(&mut self, when: When, amount: Money) {
        match when {
            When::Before => self.before.add(amount),
            When::After => self.after.add(amount),
        }
    }

    fn change(&self, currency: &Currency) -> Change {
        Change {
            name: self.name.to_owned(),
            before: Figure::money(self.before, currency),
            after: Figure::money(self.after, currency),
            change: Figure::money(self.after.minus(self.before), currency),
        }
    }
}

/// By the name in lower case.
type Sums<'a> = BTreeMap<String, Sum<'a>>;

fn add<'a>(sums: &mut Sums<'a>, name: &'a str, when: When, amount: Money) {
    let sum = sums.entry(fold(name).into_owned()).or_default();
    sum.name = name;
    sum.add(when, amount);
}

/// A run, and the rules that it was made under.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub program: &'a Program,
    pub run: &'a Run,
}

/// A cost center whose change is no longer what an earlier comparison showed.
pub struct Drift {
    /// As the later comparison has it.
    pub now: Change,
    pub earlier_change: Figure,
    /// Whether the figures are of the cost center with all below it.
    pub is_parent: bool,
}

impl Side<'_> {
    fn roll_up(self, only: Option<&str>) -> Result<Vec<CostCenterRow>> {
        Ok(Statement::new(&self.program.rules, self.run, Status::Draft, &[], only)?.cost_centers)
    }
}

/// The rolled-up bills of the cost centers that are a parent under either set of rules.
fn parents(
    before: &[CostCenterRow],
    after: &[CostCenterRow],
    currency: &Currency,
) -> Result<Vec<Change>> {
    let names = before.iter().chain(after).filter_map(|row| row.parent.as_deref());
    let keys: BTreeSet<_> = names.map(fold).collect();
    let mut sums = Sums::new();
    for (when, rows) in [(When::Before, before), (When::After, after)] {
        for row in rows.iter().filter(|row| keys.contains(&fold(&row.name))) {
            let amount =
                currency.round(row.rolled_up.amount(), || format!("the bill of `{}`", row.name))?;
            add(&mut sums, &row.name, when, amount);
        }
    }
    Ok(sums.values().map(|sum| sum.change(currency)).collect())
}

/// Whether a change has moved by over 1% of the bill. A team with no bill yet is judged by its new one.
fn has_drifted(earlier_change: Figure, now: &Change) -> bool {
    let bill = if now.before.is_zero() { now.after } else { now.before };
    now.change.minus(earlier_change).abs().in_percent() > bill.abs()
}

impl Comparison {
    /// `before` is `None` for a tenant that has no rules yet. With `only`, it holds that cost center
    /// and all below it, and nothing about any other.
    pub fn new(before: Option<Side<'_>>, after: Side<'_>, only: Option<&str>) -> Result<Self> {
        let currency = &after.program.rules.currency;
        let within = Subtree::of_team(&after.program.tree, after.run.period(), only);
        let earlier_roll_up = before.map(|side| side.roll_up(only)).transpose()?;
        let later_roll_up = after.roll_up(only)?;

        let nothing = Movements::default();
        let earlier = before.map_or(&nothing, |side| &side.run.movements);
        let later = &after.run.movements;
        let mut total = Sum { name: "Total", ..Sum::default() };
        let mut teams = Sums::new();
        let mut steps_by_team = BTreeMap::<String, Sums<'_>>::new();
        for (when, movements) in [(When::Before, earlier), (When::After, later)] {
            for line in movements.lines.iter().filter(|line| within.holds_name(&line.cost_center)) {
                total.add(when, line.amount);
                add(&mut teams, &line.cost_center, when, line.amount);
                let steps = steps_by_team.entry(fold(&line.cost_center).into_owned()).or_default();
                add(steps, &line.step, when, line.amount);
            }
        }

        let pool_totals = [(When::Before, earlier.pools()), (When::After, later.pools())];
        let mut pools = Sums::new();
        if within.is_whole() {
            for (when, totals) in &pool_totals {
                for (name, pool) in totals {
                    add(&mut pools, name, *when, pool.residual);
                }
            }
        }

        let mut teams: Vec<_> = teams.into_iter().collect();
        teams.sort_by_key(|(_, bill)| bill.before.minus(bill.after));
        let team_change = |(key, bill): &(String, Sum<'_>)| {
            let changed = steps_by_team[key].values().filter(|step| step.before != step.after);
            let steps = changed.map(|step| step.change(currency)).collect();
            TeamChange { bill: bill.change(currency), steps }
        };
        Ok(Self {
            period: after.run.period(),
            currency: currency.code.clone(),
            total: total.change(currency),
            cost_centers: teams.iter().map(team_change).collect(),
            parents: parents(&earlier_roll_up.unwrap_or_default(), &later_roll_up, currency)?,
            pools: pools.values().map(|pool| pool.change(currency)).collect(),
            blockers: after.run.blockers.clone(),
            digest: after.run.digest(),
        })
    }

    /// By whether it is a parent's total, and then by the cost center's key.
    fn changes(&self) -> BTreeMap<(bool, String), &Change> {
        let teams = self.cost_centers.iter().map(|team| (false, &team.bill));
        let parents = self.parents.iter().map(|parent| (true, parent));
        let all = teams.chain(parents);
        all.map(|(is_parent, row)| ((is_parent, fold(&row.name).into_owned()), row)).collect()
    }

    /// The teams, and then the parents, whose change has moved by over 1% of their bill.
    pub fn drifts_since(&self, earlier: &Self, currency: &Currency) -> Vec<Drift> {
        let zero = Figure::money(Money::ZERO, currency);
        let earlier_changes = earlier.changes();
        let changes = self.changes();
        let mut all = earlier_changes.clone();
        all.extend(changes.clone());
        let mut drifts = Vec::new();
        for (key, row) in all {
            let mut now = row.clone();
            if !changes.contains_key(&key) {
                now = Change { before: zero, after: zero, change: zero, ..now };
            }
            let earlier_change = earlier_changes.get(&key).map_or(zero, |row| row.change);
            if has_drifted(earlier_change, &now) {
                drifts.push(Drift { now, earlier_change, is_parent: key.0 });
            }
        }
        drifts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drifts(earlier_change: &str, [before, after, change]: [&str; 3]) -> bool {
        let now = Change {
            name: "vision".to_owned(),
            before: before.parse().unwrap(),
            after: after.parse().unwrap(),
            change: change.parse().unwrap(),
        };
        has_drifted(earlier_change.parse().unwrap(), &now)
    }

    #[test]
    fn a_change_may_move_by_one_percent_of_the_bill_and_no_more() {
        assert!(!drifts("40.00", ["1000.00", "1050.00", "50.00"]));
        assert!(drifts("39.99", ["1000.00", "1050.00", "50.00"]));
        assert!(drifts("60.01", ["1000.00", "1050.00", "50.00"]));
        assert!(!drifts("-40.00", ["-1000.00", "-1050.00", "-50.00"]));
        assert!(!drifts("990.00", ["0.00", "1000.00", "1000.00"]));
        assert!(drifts("0.01", ["0.00", "0.00", "0.00"]));
    }
}
