//! How a line's share of a pool came about, and how much of that a limited reader may see.
//!
//! Such a reader gets their own quantity and the rate for each unit of it. The money that was shared is
//! a pool's whole cost or a parent's bill, so they get that only from a step inside their own subtree.

use crate::Figure;
use std::collections::{BTreeMap, BTreeSet};

use chargebook_engine::call::Evaluation;
use chargebook_engine::program::Step;
use chargebook_format::facts::USAGE_DRIVERS;
use chargebook_format::money::Currency;
use chargebook_format::record::Sharing;
use chargebook_format::rules::UNASSIGNED;
use chargebook_format::scaled::{Quantity, Weight};
use chargebook_sdk::Decimal;
use serde::Serialize;

use crate::Subtree;

/// A total over fewer other teams than this would give their figures away.
const FEWEST_OTHER_TEAMS: usize = 3;

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct ShareRow {
    /// What was in the pool, or on the unit's bill. `None` where the reader may not see it.
    pub available: Option<Figure>,
    /// The part of `available` that the step shared.
    pub shared: Option<Figure>,
    /// `None` where it would give another team's weight away.
    pub total_weight: Option<Figure>,
    /// `shared` x weight / `total_weight`, before it is rounded.
    pub exact: Figure,
}

/// A rule's quantity and its weight, over all the targets. JSON has it as a pair.
pub type RuleTotalRow = (Figure, Figure);

/// What one rule of an allocate step came to, over all the targets.
#[derive(Default)]
struct RuleTotal {
    quantity: Quantity,
    weight: Weight,
    /// Teams with a weight that the reader may not see, up to `FEWEST_OTHER_TEAMS` of them.
    other_teams: BTreeSet<String>,
}

/// By the name of the rule.
#[derive(Default)]
pub(super) struct RuleTotals(BTreeMap<String, RuleTotal>);

impl RuleTotals {
    pub fn add(&mut self, evaluation: &Evaluation<'_>, within: &Subtree<'_>) {
        let team = evaluation.on.payer.cost_center().filter(|name| *name != UNASSIGNED);
        let other_team = team.filter(|name| !within.holds_name(name));
        for charge in evaluation.charges {
            let total = self.0.entry(evaluation.rule.name.clone()).or_default();
            total.quantity.add(charge.quantity);
            total.weight.add(charge.amount.as_weight());
            if let Some(team) = other_team
                && !charge.amount.is_zero()
                && total.other_teams.len() < FEWEST_OTHER_TEAMS
            {
                total.other_teams.insert(team.to_owned());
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
    pub fn cost(&self, weight: Weight) -> Decimal {
        let shared = self.currency.exact(self.sharing.amount);
        shared.prorated(weight, self.sharing.weight).unwrap_or_default().shown()
    }

    /// What one unit of a rule's quantity costs.
    pub fn price(&self, rule: &str, quantity: Decimal, weight: Weight) -> Option<Decimal> {
        // Where a book states weights as fractions of 1, one unit is all that was shared.
        let is_fraction = quantity < Decimal::ONE && !USAGE_DRIVERS.contains(&rule);
        if is_fraction && self.disclosure != Disclosure::Everything {
            return None;
        }
        self.cost(weight).checked_div(quantity).map(|price| price.round(8))
    }

    pub fn rule_total(&self, rule: &str) -> Option<RuleTotalRow> {
        let total = self.totals.0.get(rule).filter(|_| self.disclosure != Disclosure::OwnPart)?;
        Some((total.quantity.into(), total.weight.as_quantity().into()))
    }

    /// `weight` is the line's.
    pub fn row(&self, weight: Weight) -> ShareRow {
        let shows_money = self.disclosure == Disclosure::Everything;
        let shows_totals = self.disclosure != Disclosure::OwnPart;
        ShareRow {
            available: shows_money.then(|| Figure::money(self.sharing.available, self.currency)),
            shared: shows_money.then(|| Figure::money(self.sharing.amount, self.currency)),
            total_weight: shows_totals.then(|| self.sharing.weight.as_quantity().into()),
            exact: self.cost(weight).into(),
        }
    }
}
