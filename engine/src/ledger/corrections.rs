//! What a restatement posts: the difference between two runs of one period.

use std::collections::BTreeMap;

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::fold;

use super::{Line, Movements, Part, Transfer};
use crate::money::{Money, shown};
use crate::rules::Tree;
use crate::run::Run;

/// One run of a period, with the tree of its rules.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub run: &'a Run,
    pub tree: &'a Tree,
}

impl Version<'_> {
    /// What must be posted to get from `before` to this run. A line that has not changed is left out.
    ///
    /// Each correction has its parts, so it goes where the corrected usage went, whenever it is posted.
    pub fn since(self, before: Self) -> Movements {
        let has_parts = self.run.engine.splits_lines_at_moves();
        let (mut costs, mut transfers, mut lines) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for (Version { run, tree }, undo) in [(self, false), (before, true)] {
            let signed = |amount: Money| if undo { amount.negated() } else { amount };
            let signed_quantity = |quantity: Decimal| if undo { -quantity } else { quantity };
            for (pool, cost) in &run.movements.costs {
                costs.entry(pool.clone()).or_insert(Money::ZERO).add(signed(*cost));
            }
            for transfer in &run.movements.transfers {
                let key = (fold(&transfer.step), &transfer.from, &transfer.to);
                let blank = || Transfer { amount: Money::ZERO, ..transfer.clone() };
                transfers.entry(key).or_insert_with(blank).amount.add(signed(transfer.amount));
            }
            for line in &run.movements.lines {
                let key = (
                    [&line.cost_center, &line.step, &line.pool].map(|name| fold(name)),
                    &line.rule,
                    &line.sku,
                    &line.dimensions,
                );
                let change = lines.entry(key).or_insert_with(|| Line {
                    quantity: Decimal::ZERO,
                    amount: Money::ZERO,
                    parts: BTreeMap::new(),
                    ..line.clone()
                });
                change.quantity =
                    shown(change.quantity.scaled() + signed_quantity(line.quantity).scaled());
                change.amount.add(signed(line.amount));
                if !has_parts {
                    continue;
                }
                for (parents, Part { quantity, amount }) in
                    line.parts_at(tree, run.period().last_hour())
                {
                    let part = Part { quantity: signed_quantity(quantity), amount: signed(amount) };
                    change.parts.entry(parents).or_default().add(part);
                }
                change.parts.retain(|_, part| *part != Part::default());
            }
        }
        let has_changed = |line: &Line| {
            line.amount != Money::ZERO || line.parts.values().any(|part| part.amount != Money::ZERO)
        };
        Movements {
            costs: costs.into_iter().filter(|(_, cost)| *cost != Money::ZERO).collect(),
            transfers: transfers
                .into_values()
                .filter(|transfer| transfer.amount != Money::ZERO)
                .collect(),
            lines: lines.into_values().filter(has_changed).collect(),
        }
    }
}
