//! A month's facts: only the rows that it uses, so that any change to them makes it late.

use std::collections::BTreeMap;

use super::Entry;
use super::assets::AssetCost;
use super::credits::in_turn;
use super::exchange::Route;
use crate::world::{Bid, Capacity, Credit, Name, Records, Sheet, Tariff};

#[derive(Clone, Debug, PartialEq)]
pub struct Facts {
    pub records: Records,
    pub sheet: Sheet,
    pub asset_costs: Vec<AssetCost>,
    /// From each currency of the costs that has rates.
    pub conversions: BTreeMap<Name, Route>,
    /// To each currency of the customers that has rates.
    pub invoice_conversions: BTreeMap<Name, Route>,
    pub capacity: Vec<Capacity>,
    /// Only if the rules read it.
    pub tariff: Option<Tariff>,
    /// The month's own, if the rules read them.
    pub bids: Option<Vec<Bid>>,
    pub credits: BTreeMap<Name, Credit>,
    pub entries: Vec<Entry>,
}

impl Facts {
    /// Whether a month that was posted with the facts `then` is late. A credit's new end counts
    /// only if a team would draw in another order, so with a new order the answer is `None`.
    pub fn are_late(&self, then: &Self) -> Option<bool> {
        let without_ends = |facts: &Self| {
            let mut facts = facts.clone();
            facts.credits.values_mut().for_each(|credit| credit.until = None);
            facts
        };
        let differ = without_ends(self) != without_ends(then);
        (differ || in_turn(&self.credits) == in_turn(&then.credits)).then_some(differ)
    }
}
