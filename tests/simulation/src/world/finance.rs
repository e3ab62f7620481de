//! Assets, exchange rates and credits.

use super::{BOOK_CURRENCY, Dice, Milli, Name, Rules, days_in, hours};

/// The month counts from January 2026, and may be one of 2025. The day counts from 0.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Date {
    pub month: i64,
    pub day: i64,
}

impl Date {
    fn within(dice: &mut Dice, month: i64) -> Self {
        Self { month, day: if dice.one_in(3) { 0 } else { dice.within(0..days_in(month)) } }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The month from which it holds. An asset's first has none.
    pub from: Option<i64>,
    pub pool: Name,
    pub life_months: i64,
    pub residual: i64,
    pub is_declining: bool,
}

/// Its amounts are in cents.
#[derive(Clone, Debug, PartialEq)]
pub struct Asset {
    pub cost: i64,
    pub in_service: Date,
    /// In the order of time.
    pub estimates: Vec<Estimate>,
    /// The first day out of service, and the proceeds.
    pub disposal: Option<(Date, i64)>,
}

impl Asset {
    /// Lives are short, so that they end within the months that are played.
    pub fn new(dice: &mut Dice, month: usize, rules: &Rules) -> Self {
        let age = dice.pick(&[-1, 0, 0, 1, 2, 7]);
        let mut asset = Self {
            cost: dice.within(1000..200_000),
            in_service: Date::within(dice, month as i64 - age),
            estimates: Vec::new(),
            disposal: None,
        };
        asset.estimate(dice, None, age.max(0), rules);
        if dice.one_in(2) {
            let month = month + dice.below(2);
            asset.change(dice, month, rules);
        }
        asset
    }

    fn estimate(&mut self, dice: &mut Dice, from: Option<i64>, age: i64, rules: &Rules) {
        self.estimates.push(Estimate {
            from,
            pool: rules.steps[dice.below(rules.steps.len())].pool,
            life_months: (age + dice.pick(&[-1, 1, 1, 2, 3, 12])).max(1),
            residual: if dice.one_in(2) { 0 } else { dice.within(1..self.cost / 2) },
            is_declining: dice.one_in(2),
        });
    }

    /// A new estimate or a disposal in that month, unless it is too early or too late for either.
    pub fn change(&mut self, dice: &mut Dice, month: usize, rules: &Rules) {
        let month = month as i64;
        let latest = self.estimates.last().unwrap().from.unwrap_or(self.in_service.month);
        let date = Date::within(dice, month);
        if self.disposal.is_some() || month < latest {
            return;
        }
        if month > latest && dice.one_in(2) {
            self.estimate(dice, Some(month), month - self.in_service.month, rules);
        } else if date > self.in_service && date > (Date { month: latest, day: 0 }) {
            self.disposal = Some((date, dice.within(0..self.cost)));
        }
    }
}

/// One `from` buys `rate` of `to`. Days count from the start of 2026.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quote {
    pub day: i64,
    pub from: Name,
    pub to: Name,
    pub rate: Milli,
    /// A locked rate has one.
    pub until: Option<i64>,
}

impl Quote {
    /// Most months have a rate for each currency. That of `GBP` is mostly a cross rate.
    pub fn of_month(dice: &mut Dice, month: usize) -> Vec<Self> {
        let [first, next, after_next] = [0, 1, 2].map(|later| hours(month + later).start / 24);
        let mut pairs = vec![["EUR", BOOK_CURRENCY], ["EUR", "GBP"], [BOOK_CURRENCY, "JPY"]];
        pairs.extend(dice.maybe(4, |_| ["GBP", BOOK_CURRENCY]));
        let mut quotes = Vec::new();
        for pair in pairs {
            // The oldest day that serves as a closing rate is the eighth from the end.
            let mut days = dice.some(&[first + 5, first + 13, next - 9]);
            days.extend(dice.some(&[next - 8, next - 3, next - 1]));
            let mut terms: Vec<_> = days.into_iter().map(|day| (day, None)).collect();
            if dice.one_in(6) {
                let until = dice.pick(&[next, next, next - 1, after_next]);
                terms.push((first + dice.pick(&[0, 0, 0, 2]), Some(until)));
            }
            for (day, until) in terms {
                let is_yen = pair[1] == "JPY";
                let [from, to] = if !is_yen && dice.one_in(4) { [pair[1], pair[0]] } else { pair };
                let rate = dice.within(700..1400) * if is_yen { 137 } else { 1 };
                quotes.push(Self { day, from, to, rate, until });
            }
        }
        quotes
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Credit {
    pub holder: Name,
    pub cents: i64,
    /// Months.
    pub from: usize,
    pub until: Option<usize>,
    pub priority: i64,
    /// Never one with a true-up.
    pub pool: Name,
}

impl Credit {
    /// Some run out in their first month, and some pay several months' whole bills.
    pub fn new(dice: &mut Dice, month: usize) -> Self {
        let from = month - dice.below(2).min(month);
        Self {
            holder: dice.pick(&["lab", "lab", "lab", "a", "b", "c"]),
            cents: dice.within(1..4000) * dice.pick(&[1, 7, 40]),
            from,
            until: dice.maybe(2, |dice| month + 1 + dice.below(3)),
            priority: dice.pick(&[1, 1, 2]),
            pool: dice.pick(&["credits", "credits", "grants", "net"]),
        }
    }

    pub fn holds_in(&self, month: usize) -> bool {
        self.from <= month && self.until.is_none_or(|until| month < until)
    }
}
