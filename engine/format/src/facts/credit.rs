//! A grant, a promotion or a prepayment, on which a cost center's bills draw.

use std::collections::BTreeMap;

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::fold;

use crate::calendar::Period;
use crate::canonical;
use crate::money::Money;

/// The pool that pays for a credit which names none.
pub const CREDITS_POOL: &str = "credits";

/// By a credit's key, what was drawn on it. A credit with no draw is left out.
pub type Draws = BTreeMap<String, Money>;

canonical! {
    #[derive(PartialOrd, Ord)]
    pub struct Credit {
        /// As the file spells it.
        pub name: String,
        pub cost_center: String,
        pub amount: Decimal,
        pub from: Period,
        /// Exclusive.
        pub until: Option<Period>,
        /// The lowest number is drawn on first.
        pub priority: u32,
        pub pool: String,
    }
}

impl Credit {
    pub fn key(&self) -> String {
        fold(&self.name).into_owned()
    }

    pub fn holds_in(&self, period: Period) -> bool {
        self.from <= period && self.until.is_none_or(|until| period < until)
    }
}

/// The draws of `total`, with those that are `undone` taken out and those that are `made` put in.
pub fn changed_draws(total: &Draws, undone: &Draws, made: &Draws) -> Draws {
    let mut draws = total.clone();
    let undone = undone.iter().map(|(key, amount)| (key, amount.negated()));
    for (key, amount) in undone.chain(made.iter().map(|(key, amount)| (key, *amount))) {
        draws.entry(key.clone()).or_default().add(amount);
    }
    draws.retain(|_, amount| *amount != Money::ZERO);
    draws
}

/// What other periods than one have drawn on its `credits`. `total` is over all closed periods, and
/// includes the period's `own` draws.
pub fn drawn_by_others(credits: &[Credit], total: &Draws, own: &Draws) -> Draws {
    let others = changed_draws(total, own, &Draws::new());
    let drawn = |credit: &Credit| others.get_key_value(&credit.key());
    credits.iter().filter_map(drawn).map(|(key, amount)| (key.clone(), *amount)).collect()
}
