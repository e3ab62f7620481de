//! Parts of a statement's total: what is only shown, and who pays more or less.

use std::cmp::Reverse;

use chargebook_format::ledger::Movements;
use chargebook_format::money::{Currency, Money};
use chargebook_sdk::abi::fold;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Figure, Showback, Statement};

/// A total, split by whether the ERP journal charges it.
pub struct ShowbackSplit {
    pub charged: Figure,
    pub shown_only: Figure,
}

/// What a restatement does to each cost center's own bill. Each list has the largest change first.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BillChanges {
    pub more: Vec<BillChange>,
    pub less: Vec<BillChange>,
    pub total_more: Figure,
    /// Negative, like the amounts of `less`.
    pub total_less: Figure,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BillChange {
    pub cost_center: String,
    pub amount: Figure,
}

impl Statement {
    /// With the decimals of the statement's currency.
    fn sum(&self, amounts: impl Iterator<Item = Figure>) -> Figure {
        amounts.fold(self.total.minus(self.total), Figure::plus)
    }

    /// For the statement of a restatement.
    pub fn bill_changes(&self) -> BillChanges {
        let changed = self.cost_centers.iter().filter(|row| !row.amount.is_zero());
        let mut changes: Vec<BillChange> = changed
            .map(|row| BillChange { cost_center: row.name.clone(), amount: row.amount })
            .collect();
        changes.sort_by_key(|change| Reverse(change.amount.abs()));
        let (more, less): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|change| change.amount.is_positive());
        BillChanges {
            total_more: self.sum(more.iter().map(|change| change.amount)),
            total_less: self.sum(less.iter().map(|change| change.amount)),
            more,
            less,
        }
    }
}

impl ShowbackSplit {
    /// Each batch of movements has the showback of the period that it is for. `None` if the journal
    /// charges everything.
    pub fn of(batches: &[(&Movements, Showback)], currency: &Currency) -> Option<Self> {
        let (mut charged, mut shown_only) = (Money::ZERO, Money::ZERO);
        for (movements, showback) in batches {
            for line in &movements.lines {
                let key = fold(&line.cost_center).into_owned();
                let parts = line.parts.iter().map(|(parents, part)| (Some(parents), part.amount));
                let whole = line.parts.is_empty().then_some((None, line.amount));
                for (parents, amount) in parts.chain(whole) {
                    let is_shown = showback.holds_part(&key, parents);
                    let sum = if is_shown { &mut shown_only } else { &mut charged };
                    sum.add(amount);
                }
            }
        }
        (shown_only != Money::ZERO).then(|| Self {
            charged: Figure::money(charged, currency),
            shown_only: Figure::money(shown_only, currency),
        })
    }
}
