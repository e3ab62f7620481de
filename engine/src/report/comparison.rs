//! One period under two sets of rules: who wins and who loses.

use std::collections::BTreeMap;

use chargebook_sdk::abi::fold;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Subtree;
use crate::blob::Hash;
use crate::calendar::Period;
use crate::ledger::Movements;
use crate::money::{Currency, Money};
use crate::run::{Blocker, Run};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    pub period: Period,
    pub currency: String,
    pub total: Change,
    /// Each one's own lines, from the one that pays most more to the one that saves most.
    pub cost_centers: Vec<TeamChange>,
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

impl Comparison {
    /// `before` is empty for a tenant that has no rules yet.
    pub fn new(before: &Movements, after: &Run, currency: &Currency, within: &Subtree<'_>) -> Self {
        let (mut total, mut teams, mut pools) = ([Money::ZERO; 2], Sums::new(), Sums::new());
        let mut steps = BTreeMap::<String, Sums<'_>>::new();
        let sides = [before, &after.movements];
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
        Self {
            period: after.period(),
            currency: currency.code.clone(),
            total: change(&("Total", total)),
            cost_centers: teams.iter().map(team).collect(),
            pools: pools.values().map(change).collect(),
            blockers: after.blockers.clone(),
            digest: after.digest(),
        }
    }
}
