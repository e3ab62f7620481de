//! The companies that are invoiced.

use super::{BOOK_CURRENCY, Dice, Milli, Name, TEAMS, Tree};

#[derive(Clone, Debug, PartialEq)]
pub struct Customer {
    pub key: Name,
    pub teams: Vec<Name>,
    pub pricing: Pricing,
}

/// What a correction keeps from the original invoice.
#[derive(Clone, Debug, PartialEq)]
pub struct Pricing {
    pub currency: Name,
    pub markup: Option<Milli>,
    pub at_cost: Vec<Name>,
    pub tax: Option<Milli>,
}

impl Customer {
    /// In the order of their keys. No team is ever under two of them.
    pub fn some(dice: &mut Dice, tree: &Tree, pools: &[Name], currencies: &[Name]) -> Vec<Self> {
        let mut candidates = if dice.one_in(2) { vec!["lab", "c"] } else { TEAMS.to_vec() };
        dice.shuffle(&mut candidates);
        let mut units: Vec<Name> = Vec::new();
        for team in candidates {
            let is_nested =
                |unit: &Name| tree.is_ever_under(team, unit) || tree.is_ever_under(unit, team);
            if !units.iter().any(is_nested) {
                units.push(team);
            }
        }
        let keys = dice.some(&["north", "south", "west"]);
        let mut customers: Vec<Self> = Vec::new();
        for (key, team) in keys.into_iter().zip(&units) {
            let pricing = Pricing::new(dice, pools, currencies);
            customers.push(Self { key, teams: vec![team], pricing });
        }
        if let Some(spare) = units.get(customers.len()).filter(|_| dice.one_in(2)) {
            customers[0].teams.push(spare);
        }
        customers
    }
}

impl Pricing {
    fn new(dice: &mut Dice, pools: &[Name], currencies: &[Name]) -> Self {
        Self {
            currency: if dice.one_in(3) { BOOK_CURRENCY } else { dice.pick(currencies) },
            markup: Some(dice.pick(&[50, 125, 333, 500])).filter(|_| !dice.one_in(4)),
            at_cost: dice.maybe(2, |dice| dice.some(pools)).unwrap_or_default(),
            tax: Some(dice.pick(&[190, 81, 250])).filter(|_| !dice.one_in(4)),
        }
    }
}
