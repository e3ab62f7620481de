//! Which exchange rates a month takes.

use num_rational::BigRational;

use super::number::{ratio, to_12_decimals};
use crate::world::{Name, Quote, hours};

const CURRENCIES: [Name; 4] = ["EUR", "GBP", "JPY", "USD"];

/// From one currency to another, directly or through a third.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    from: Name,
    /// Each has one rate, or those that are averaged, all quoted the same way.
    legs: Vec<Vec<Quote>>,
}

/// The rates that serve one month.
pub struct Rates {
    serving: Vec<Quote>,
    averages: bool,
    /// A locked rate is a fact of the month only for these days.
    days: (i64, i64),
}

impl Rates {
    pub fn new(quotes: &[Vec<Quote>], month: usize, averages: bool) -> Self {
        let (first, next) = (hours(month).start / 24, hours(month).end / 24);
        let oldest = if averages { first } else { next - 1 - 7 };
        let serves = |quote: &&Quote| match quote.until {
            Some(until) => quote.day <= first && until >= next,
            None => (oldest..next).contains(&quote.day),
        };
        let mut serving: Vec<Quote> = quotes.iter().flatten().filter(serves).copied().collect();
        serving.sort_by_key(|quote| (quote.until.is_some(), quote.day));
        Self { serving, averages, days: (first, next) }
    }

    fn leg(&self, one: Name, other: Name) -> Option<Vec<Quote>> {
        let joins = |it: &&Quote| [(one, other), (other, one)].contains(&(it.from, it.to));
        let between = || self.serving.iter().filter(joins).copied();
        let best = between().next_back()?;
        Some(match best.until {
            Some(_) => vec![Quote { day: self.days.0, until: Some(self.days.1), ..best }],
            None if self.averages => between().filter(|quote| quote.from == best.from).collect(),
            None => vec![best],
        })
    }

    /// No two currencies here have more than one other in common.
    pub fn route(&self, from: Name, to: Name) -> Option<Route> {
        let through = |third: Name| Some(vec![self.leg(from, third)?, self.leg(third, to)?]);
        let direct = self.leg(from, to).map(|leg| vec![leg]);
        let routes = direct.into_iter().chain(CURRENCIES.into_iter().filter_map(through));
        let routes = routes.map(|legs| Route { from, legs });
        routes.max_by_key(|route| (route.is_locked(), route.legs.len() == 1))
    }
}

impl Route {
    fn is_locked(&self) -> bool {
        self.legs.iter().flatten().all(|quote| quote.until.is_some())
    }

    pub fn convert(&self, mut amount: BigRational) -> BigRational {
        let mut currency = self.from;
        for leg in &self.legs {
            let mean = ratio(leg.iter().map(|quote| quote.rate).sum(), 1000 * leg.len() as i64);
            (amount, currency) = match leg[0].from == currency {
                true => (amount * mean, leg[0].to),
                false => (amount / mean, leg[0].from),
            };
        }
        to_12_decimals(&amount)
    }

    /// For the tally.
    pub fn form(&self) -> Name {
        match &self.legs[..] {
            [_] if self.is_locked() => "locked rate",
            [leg] if leg.len() > 1 => "mean rate",
            [_] => "closing rate",
            _ => "cross rate",
        }
    }
}
