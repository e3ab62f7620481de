//! What an allocate step with `for` shares again: the bills of its unit's own cost centers.

use std::collections::BTreeMap;

use chargebook_format::facts::PoolCharges;
use chargebook_format::money::Money;
use chargebook_format::rules::Parents;

use super::books::Books;
use crate::program::Step;

/// What one cost center was charged for the step's pool while it was in the unit.
pub(super) struct UnitBill {
    pub center: u32,
    /// By the parents that the cost center had.
    pub by_parents: BTreeMap<Parents, Money>,
}

impl UnitBill {
    /// Adds one period's charges. What is in none of the `parts` fell under the `last_parents`.
    fn add(
        &mut self,
        charged: Option<&PoolCharges>,
        parts: Option<&BTreeMap<Parents, Money>>,
        last_parents: Parents,
    ) {
        let mut rest = charged.map_or(Money::ZERO, |charged| charged.all);
        for (parents, amount) in parts.into_iter().flatten() {
            self.by_parents.entry(parents.clone()).or_default().add(*amount);
            rest = rest.minus(*amount);
        }
        self.by_parents.entry(last_parents).or_default().add(rest);
    }
}

/// The bills over the step's window. A step with no `for` has none.
pub(super) fn unit_bills(books: &Books<'_>, step: &Step) -> Vec<UnitBill> {
    let plan = books.plan;
    let tree = &plan.program.tree;
    let follows_moves = plan.engine.splits_lines_at_moves();
    let key = &plan.program.pool_of(step).key;
    let pool = &books.pools[key];
    let mut bills = Vec::new();
    for center in plan.subtree(step) {
        let mut bill = UnitBill { center, by_parents: BTreeMap::new() };
        let last_parents = tree.parents(center, plan.last_hour());
        bill.add(pool.charged.get(&center), pool.parts.get(&center), last_parents);
        for carry in plan.earlier(step) {
            let Some(earlier) = carry.pools.get(key) else { continue };
            let last_hour = if follows_moves { carry.period.last_hour() } else { plan.last_hour() };
            for name in tree.keys(center) {
                let parts = earlier.parts.get(name).filter(|_| follows_moves);
                bill.add(earlier.charged.get(name), parts, tree.parents(center, last_hour));
            }
        }
        bill.by_parents.retain(|parents, amount| {
            let mut lineage = parents.iter().map(|name| tree.find(name)).chain([Some(center)]);
            *amount != Money::ZERO && lineage.any(|member| member == step.scope)
        });
        if !bill.by_parents.is_empty() {
            bills.push(bill);
        }
    }
    bills
}
