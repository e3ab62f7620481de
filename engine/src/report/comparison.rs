//! One period under two sets of rules: who wins and who loses.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::fold;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CostCenterRow, Statement, Status, Subtree};
use crate::blob::Hash;
use crate::calendar::Period;
use crate::ledger::Movements;
use crate::money::{Currency, Money};
use crate::program::Program;
use crate::run::{Blocker, Run};
use crate::{Error, Result};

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
    pub before: String,
    pub after: String,
    pub change: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TeamChange {
    #[serde(flatten)]
    pub bill: Change,
    /// The steps whose sum differs.
    pub steps: Vec<Change>,
}

/// By key: the name as it was last spelt, and the sum on each side.
type Sums<'a> = BTreeMap<String, (&'a str, [Money; 2])>;

fn add<'a>(sums: &mut Sums<'a>, name: &'a str, side: usize, amount: Money) {
    let sum = sums.entry(fold(name).into_owned()).or_default();
    sum.0 = name;
    sum.1[side].add(amount);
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
    pub earlier_change: String,
    /// Whether the figures are of the cost center with all below it.
    pub is_parent: bool,
}

impl Side<'_> {
    fn roll_up(self, only: Option<&str>) -> Result<Vec<CostCenterRow>> {
        Ok(Statement::new(&self.program.rules, self.run, Status::Draft, &[], only)?.cost_centers)
    }
}

fn decimal(amount: &str) -> Result<Decimal> {
    amount.parse().map_err(|_| Error::Corrupt(format!("`{amount}` is no amount")))
}

/// The rolled-up bills of the cost centers that are a parent on either side.
fn parents<'a>(roll_ups: &'a [Vec<CostCenterRow>; 2], currency: &Currency) -> Result<Sums<'a>> {
    let names = roll_ups.iter().flatten().filter_map(|row| row.parent.as_deref());
    let keys: BTreeSet<_> = names.map(fold).collect();
    let mut sums = Sums::new();
    for (side, rows) in roll_ups.iter().enumerate() {
        for row in rows.iter().filter(|row| keys.contains(&fold(&row.name))) {
            let exact = decimal(&row.rolled_up)?.scaled();
            let amount = currency.round(exact, || format!("the bill of `{}`", row.name))?;
            add(&mut sums, &row.name, side, amount);
        }
    }
    Ok(sums)
}

/// Whether a change has moved by over 1% of the bill. A team with no bill yet is judged by its new one.
fn has_drifted(earlier_change: &str, now: &Change) -> Result<bool> {
    let moved = decimal(&now.change)?.scaled() - decimal(earlier_change)?.scaled();
    let before = decimal(&now.before)?;
    let bill = if before.is_zero() { decimal(&now.after)? } else { before };
    Ok(100 * moved.abs() > bill.scaled().abs())
}

impl Comparison {
    /// `before` is `None` for a tenant that has no rules yet. With `only`, it holds that cost center
    /// and all below it, and nothing about any other.
    pub fn new(before: Option<Side<'_>>, after: Side<'_>, only: Option<&str>) -> Result<Self> {
        let currency = &after.program.rules.currency;
        let within = Subtree::of_team(&after.program.tree, after.run.period(), only);
        let earlier_roll_up = before.map(|side| side.roll_up(only)).transpose()?;
        let roll_ups = [earlier_roll_up.unwrap_or_default(), after.roll_up(only)?];
        let nothing = Movements::default();
        let (mut total, mut teams, mut pools) = ([Money::ZERO; 2], Sums::new(), Sums::new());
        let mut steps = BTreeMap::<String, Sums<'_>>::new();
        let sides = [before.map_or(&nothing, |side| &side.run.movements), &after.run.movements];
        let residuals = sides.map(Movements::pools);
        for (side, movements) in sides.into_iter().enumerate() {
            for line in movements.lines.iter().filter(|line| within.holds_name(&line.cost_center)) {
                total[side].add(line.amount);
                add(&mut teams, &line.cost_center, side, line.amount);
                let own = steps.entry(fold(&line.cost_center).into_owned()).or_default();
                add(own, &line.step, side, line.amount);
            }
            for (name, pool) in residuals[side].iter().filter(|_| within.is_whole()) {
                add(&mut pools, name, side, pool.residual);
            }
        }
        let change = |(name, [before, after]): &(&str, [Money; 2])| Change {
            name: (*name).to_owned(),
            before: currency.format(*before),
            after: currency.format(*after),
            change: currency.format(after.minus(*before)),
        };
        let mut teams: Vec<_> = teams.into_iter().collect();
        teams.sort_by_key(|(_, (_, [before, after]))| before.minus(*after));
        let team = |(key, sums): &(String, _)| TeamChange {
            bill: change(sums),
            steps: steps[key].values().filter(|(_, [a, b])| a != b).map(change).collect(),
        };
        Ok(Self {
            period: after.run.period(),
            currency: currency.code.clone(),
            total: change(&("Total", total)),
            cost_centers: teams.iter().map(team).collect(),
            parents: parents(&roll_ups, currency)?.values().map(change).collect(),
            pools: pools.values().map(change).collect(),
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
    pub fn drifts_since(&self, earlier: &Self, currency: &Currency) -> Result<Vec<Drift>> {
        let zero = currency.format(Money::ZERO);
        let earlier_changes = earlier.changes();
        let changes = self.changes();
        let mut all = earlier_changes.clone();
        all.extend(changes.clone());
        let mut drifts = Vec::new();
        for (key, row) in all {
            let mut now = row.clone();
            if !changes.contains_key(&key) {
                [now.before, now.after, now.change] = [zero.clone(), zero.clone(), zero.clone()];
            }
            let earlier_change = earlier_changes.get(&key).map_or(&zero, |row| &row.change).clone();
            if has_drifted(&earlier_change, &now)? {
                drifts.push(Drift { now, earlier_change, is_parent: key.0 });
            }
        }
        Ok(drifts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drifts(earlier_change: &str, [before, after, change]: [&str; 3]) -> bool {
        let [name, before, after, change] = ["a", before, after, change].map(str::to_owned);
        has_drifted(earlier_change, &Change { name, before, after, change }).unwrap()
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
