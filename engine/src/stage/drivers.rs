//! Drivers: those that the facts give, weighted by days, and who may see which of their values.

use std::collections::BTreeMap;

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::mul_div;

use crate::Result;
use crate::calendar::Period;
use crate::facts::Facts;
use crate::money::{decimal, shown};
use crate::program::Step;
use crate::rules::Tree;
use crate::run::Plan;

/// By the lower-case name of a cost center, or `pool:NAME`.
pub(crate) type Values = BTreeMap<String, Decimal>;

#[derive(Default)]
pub(crate) struct Stated {
    pub drivers: BTreeMap<String, Values>,
    /// Names that the rules do not know, with the sum of their values.
    pub strangers: BTreeMap<String, i128>,
}

impl Stated {
    pub fn of(period: Period, facts: &Facts, tree: &Tree) -> Result<Self> {
        let mut stated = Self::default();
        // By driver and target, then by first day. A cost center and its aliases are one series.
        let mut series: BTreeMap<(&str, &str), BTreeMap<Option<i32>, i128>> = BTreeMap::new();
        for row in &facts.drivers {
            let target = match tree.find(&row.target) {
                Some(center) => tree.key(center),
                None if row.target.starts_with("pool:") => &row.target,
                None => {
                    *stated.strangers.entry(row.target.clone()).or_default() += row.value.scaled();
                    continue;
                }
            };
            let values = series.entry((&row.driver, target)).or_default();
            *values.entry(row.from.map(|from| from.days())).or_default() += row.value.scaled();
        }
        let (first, end) = (period.first_day().days(), period.next().first_day().days());
        for ((driver, target), values) in series {
            let (mut until, mut value_days) = (end, 0);
            for (from, value) in values.iter().rev() {
                let from = from.unwrap_or(end).clamp(first, end).min(until);
                value_days += value * i128::from(std::mem::replace(&mut until, from) - from);
            }
            let mean = mul_div(value_days, 1, (end - first).into()).unwrap_or(0);
            let value = decimal(values.get(&None).copied().unwrap_or(mean), || {
                format!("driver `{driver}`")
            })?;
            stated.drivers.entry(driver.to_owned()).or_default().insert(target.to_owned(), value);
        }
        Ok(stated)
    }
}

/// The values of open cost centers and of pools; for a step with `for`, those of its subtree alone.
/// In a re-split, a team that moved in or out counts for its days in the unit.
pub(crate) fn visible(plan: &Plan<'_>, step: &Step, values: Option<&Values>) -> Values {
    let (tree, Some(values)) = (&plan.program.tree, values) else { return Values::new() };
    if step.scope.is_some() {
        let value = |center: u32| {
            let (inside, all) = plan.time_in_scope(step, center);
            let value = mul_div(values.get(tree.key(center))?.scaled(), inside, all)?;
            Some((tree.key(center).to_owned(), shown(value)))
        };
        return plan
            .subtree(step)
            .filter(|center| plan.is_open(*center))
            .filter_map(value)
            .collect();
    }
    let open = |name: &str| {
        tree.find(name).map_or(name.starts_with("pool:"), |center| plan.is_open(center))
    };
    values
        .iter()
        .filter(|(name, _)| open(name))
        .map(|(name, value)| (name.clone(), *value))
        .collect()
}
