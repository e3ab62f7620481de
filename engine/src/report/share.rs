//! How a line's share of a pool came about, and how much of that a limited reader may see.
//!
//! Such a reader gets their own quantity and the rate for each unit of it. The money that was shared is
//! a pool's whole cost or a parent's bill, so they get that only from a step inside their own subtree.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::mul_div;
use serde::Serialize;

use super::Subtree;
use crate::facts::USAGE_DRIVERS;
use crate::money::{Currency, shown};
use crate::program::Step;
use crate::rules::UNASSIGNED;
use crate::run::{Evaluation, Sharing};

/// A total over fewer other teams than this would give their figures away.
const FEWEST_OTHER_TEAMS: usize = 3;

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct ShareRow {
    /// What was in the pool, or on the unit's bill. `None` where the reader may not see it.
    pub available: Option<String>,
    /// The part of `available` that the step shared.
    pub shared: Option<String>,
    /// `None` where it would give another team's weight away.
    pub total_weight: Option<String>,
    /// `shared` x weight / `total_weight`, before it is rounded.
    pub exact: String,
}

/// What one rule of an allocate step came to, over all the targets.
#[derive(Default)]
struct RuleTotal {
    quantity: i128,
    weight: i128,
    /// Teams with a weight that the reader may not see, up to `FEWEST_OTHER_TEAMS` of them.
    other_teams: BTreeSet<String>,
}

/// By the name of the rule.
#[derive(Default)]
pub(super) struct RuleTotals(BTreeMap<String, RuleTotal>);

impl RuleTotals {
    pub fn add(&mut self, evaluation: &Evaluation<'_>, within: &Subtree<'_>) {
        let payer = evaluation.on.payer;
        let is_team = payer != UNASSIGNED && !payer.starts_with("pool:");
        let is_other_team = is_team && !within.holds_name(payer);
        for charge in evaluation.charges {
            let total = self.0.entry(evaluation.rule.name.clone()).or_default();
            total.quantity += charge.quantity;
            total.weight += charge.amount;
            if is_other_team && charge.amount != 0 && total.other_teams.len() < FEWEST_OTHER_TEAMS {
                total.other_teams.insert(payer.to_owned());
            }
        }
    }

    /// Every rule must have enough, since the weights of a blend tie its drivers' totals together.
    fn cover_enough_teams(&self) -> bool {
        self.0.values().all(|total| total.other_teams.len() >= FEWEST_OTHER_TEAMS)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Disclosure {
    Everything,
    /// The reader's own part, and the totals of the drivers and the weights.
    DriverTotals,
    OwnPart,
}

/// One step's sharing, as one reader may see it.
pub(super) struct Share<'a> {
    sharing: &'a Sharing,
    totals: RuleTotals,
    currency: &'a Currency,
    disclosure: Disclosure,
}

impl<'a> Share<'a> {
    pub fn new(
        step: &Step,
        sharing: &'a Sharing,
        totals: RuleTotals,
        currency: &'a Currency,
        within: &Subtree<'_>,
    ) -> Self {
        // In a parent's re-split, the rate times a driver's total would be the parent's bill.
        let disclosure = if within.holds_step(step) {
            Disclosure::Everything
        } else if step.scope.is_none() && totals.cover_enough_teams() {
            Disclosure::DriverTotals
        } else {
            Disclosure::OwnPart
        };
        Self { sharing, totals, currency, disclosure }
    }

    /// A policy works its weights out from everyone's totals, which its rates may spell out.
    pub fn shows_weights(&self) -> bool {
        self.disclosure == Disclosure::Everything
    }

    /// The money that a weight comes to, before it is rounded.
    pub fn cost(&self, weight: i128) -> Decimal {
        let shared = self.currency.exact(self.sharing.amount);
        shown(mul_div(shared, weight, self.sharing.weight as i128).unwrap_or(0))
    }

    /// What one unit of a rule's quantity costs.
    pub fn price(&self, rule: &str, quantity: Decimal, weight: i128) -> Option<Decimal> {
        // Where a book states weights as fractions of 1, one unit is all that was shared.
        let is_fraction = quantity < Decimal::ONE && !USAGE_DRIVERS.contains(&rule);
        if is_fraction && self.disclosure != Disclosure::Everything {
            return None;
        }
        self.cost(weight).checked_div(quantity).map(|price| price.round(8))
    }

    /// A rule's quantity and its weight, over all the targets.
    pub fn rule_total(&self, rule: &str) -> Option<(String, String)> {
        let total = self.totals.0.get(rule).filter(|_| self.disclosure != Disclosure::OwnPart)?;
        Some((shown(total.quantity).to_string(), shown(total.weight).to_string()))
    }

    /// `weight` is the line's.
    pub fn row(&self, weight: i128) -> ShareRow {
        let shows_money = self.disclosure == Disclosure::Everything;
        let shows_totals = self.disclosure != Disclosure::OwnPart;
        ShareRow {
            available: shows_money.then(|| self.currency.format(self.sharing.available)),
            shared: shows_money.then(|| self.currency.format(self.sharing.amount)),
            total_weight: shows_totals.then(|| shown(self.sharing.weight as i128).to_string()),
            exact: self.cost(weight).to_string(),
        }
    }
}
