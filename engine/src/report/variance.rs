//! Why each team's bill differs between two months, in parts that add up exactly.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_sdk::abi::{fold, mul_div};
use schemars::JsonSchema;
use serde::Serialize;

use super::Outlook;
use crate::calendar::Period;
use crate::money::{Currency, Money};
use crate::program::ENTRY_STEP;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Variance {
    pub from: Period,
    pub to: Period,
    pub currency: String,
    pub total: VarianceRow,
    /// Each one's own lines, from the greatest rise to the greatest fall.
    pub cost_centers: Vec<VarianceRow>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct VarianceRow {
    pub name: String,
    pub before: String,
    pub after: String,
    /// The sum of the three parts below.
    pub change: String,
    /// More or less of each SKU, at the first month's average price.
    pub quantity: String,
    /// Other rates, discounts, commitments and fees.
    pub price: String,
    /// Allocations and manual entries.
    pub shared: String,
}

/// One team in one month.
#[derive(Default)]
struct Side<'a> {
    name: &'a str,
    all: Money,
    shared: Money,
    skus: BTreeMap<&'a str, Money>,
}

fn row(
    name: &str,
    [before, after, quantity, shared]: [Money; 4],
    currency: &Currency,
) -> VarianceRow {
    let (name, change) = (name.to_owned(), after.minus(before));
    let [before, after, change, quantity, price, shared] =
        [before, after, change, quantity, change.minus(quantity).minus(shared), shared]
            .map(|it| currency.format(it));
    VarianceRow { name, before, after, change, quantity, price, shared }
}

impl<'a> Outlook<'a> {
    /// By the key that the team has in `later`, so that one that was renamed is still itself.
    fn sides(&self, later: &Self) -> BTreeMap<String, (Side<'a>, String)> {
        let steps =
            self.run.sharings.iter().filter_map(|sharing| self.rules.steps.get(sharing.step));
        let shared: BTreeSet<&str> =
            steps.map(|step| step.name.as_str()).chain([ENTRY_STEP]).collect();
        let (mut sides, tree) = (BTreeMap::<String, (Side<'a>, String)>::new(), later.subtree.tree);
        for line in
            self.run.movements.lines.iter().filter(|line| self.visible(&line.cost_center).is_some())
        {
            let own = fold(&line.cost_center);
            let key = tree.find(&own).map_or(&*own, |center| tree.key(center)).to_owned();
            let (side, _) = sides.entry(key).or_insert_with(|| {
                (Side { name: &line.cost_center, ..Side::default() }, own.into_owned())
            });
            side.all.add(line.amount);
            if shared.contains(line.step.as_str()) {
                &mut side.shared
            } else {
                side.skus.entry(&line.sku).or_default()
            }
            .add(line.amount);
        }
        sides
    }

    /// Corrections are left out of both months: they are for other months' usage.
    pub fn variance(&self, later: &Self) -> Variance {
        let (currency, none) = (&later.rules.currency, (Side::default(), String::new()));
        let (first, second) = (self.sides(later), later.sides(later));
        let mut rows = Vec::new();
        for key in first.keys().chain(second.keys()).collect::<BTreeSet<_>>() {
            let [(then, then_key), (now, now_key)] =
                [&first, &second].map(|sides| sides.get(key).unwrap_or(&none));
            let quantity = |sku: &&str| {
                let [before, after] = [(self, then_key), (later, now_key)].map(|(month, key)| {
                    month
                        .overview
                        .teams
                        .get(key)
                        .and_then(|team| team.quantities.get(*sku))
                        .copied()
                        .unwrap_or(0)
                });
                let [paid, pays] =
                    [then, now].map(|side| side.skus.get(sku).copied().unwrap_or_default());
                match (before, after) {
                    (0, 0) => Money::ZERO,
                    // What is new has no old price, and what is gone has no new one.
                    (0, _) | (_, 0) => pays.minus(paid),
                    _ => mul_div(currency.exact(paid), after - before, before)
                        .map_or(pays.minus(paid), |exact| later.money(exact)),
                }
            };
            let skus: BTreeSet<&&str> = then.skus.keys().chain(now.skus.keys()).collect();
            let name = if now.name.is_empty() { then.name } else { now.name };
            rows.push((
                name,
                [
                    then.all,
                    now.all,
                    skus.into_iter().map(quantity).sum(),
                    now.shared.minus(then.shared),
                ],
            ));
        }
        rows.sort_by_key(|(_, [before, after, ..])| before.minus(*after));
        Variance {
            from: self.run.period(),
            to: later.run.period(),
            currency: currency.code.clone(),
            total: row(
                "Total",
                [0, 1, 2, 3].map(|part| rows.iter().map(|(_, parts)| parts[part]).sum()),
                currency,
            ),
            cost_centers: rows
                .into_iter()
                .map(|(name, parts)| row(name, parts, currency))
                .collect(),
        }
    }
}
