//! Exact fractions, each with how far from it arithmetic in 12 decimals may land.

use std::iter::Sum;

use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};

const SCALE: i64 = 1_000_000_000_000;
/// Each division multiplies the slack by far more than it does the engine's error.
const MOST_SLACK: i64 = 1_000_000;

pub fn ratio(above: i64, below: i64) -> BigRational {
    BigRational::new(above.into(), below.into())
}

pub fn floor(number: &BigRational) -> i64 {
    number.floor().to_integer().to_i64().unwrap()
}

pub fn half_even(number: &BigRational) -> i64 {
    let below = floor(number);
    let rest = number - number.floor();
    let half = ratio(1, 2);
    below + i64::from(rest > half || (rest == half && below % 2 != 0))
}

pub fn to_12_decimals(number: &BigRational) -> BigRational {
    let whole = number.floor();
    ratio(half_even(&((number - &whole) * ratio(SCALE, 1))), SCALE) + whole
}

/// A whole number that its size does not exceed.
fn bound(number: &BigRational) -> i64 {
    (number.numer() / number.denom()).abs().to_i64().unwrap() + 1
}

#[derive(Clone, Debug, Default)]
pub struct Number {
    pub value: BigRational,
    /// In units of the twelfth decimal. It is 0 if this number, and each that it was computed
    /// from, has no more decimals than that. The engine then has no excuse to differ.
    slack: i64,
}

impl Number {
    fn rounded(value: BigRational, inherited: i64) -> Self {
        let fits = value.denom().to_i64().is_some_and(|below| SCALE % below == 0);
        Self { value, slack: inherited.min(MOST_SLACK) + i64::from(inherited > 0 || !fits) }
    }

    pub fn ratio(above: i64, below: i64) -> Self {
        Self::rounded(ratio(above, below), 0)
    }

    pub fn whole(number: i64) -> Self {
        Self::ratio(number, 1)
    }

    pub fn milli(number: i64) -> Self {
        Self::ratio(number, 1000)
    }

    /// For what is promised to be exact, however many decimals it has.
    pub fn exactly(value: BigRational) -> Self {
        Self { value, slack: 0 }
    }

    pub fn slack(&self) -> BigRational {
        ratio(self.slack.min(MOST_SLACK), SCALE)
    }

    pub fn is_positive(&self) -> bool {
        self.value.is_positive()
    }

    pub fn millionths(&self) -> i64 {
        half_even(&(&self.value * ratio(1_000_000, 1)))
    }

    pub fn add(&mut self, other: &Self) {
        self.value += &other.value;
        self.slack += other.slack;
    }

    pub fn negated(&self) -> Self {
        Self { value: -&self.value, slack: self.slack }
    }

    pub fn abs(&self) -> Self {
        Self { value: self.value.abs(), slack: self.slack }
    }

    pub fn minus(&self, other: &Self) -> Self {
        Self { value: &self.value - &other.value, slack: self.slack + other.slack }
    }

    pub fn times(&self, other: &Self) -> Self {
        let carried = |from: &Self, by: &Self| match from.slack {
            0 => 0,
            _ if by.value.is_zero() && by.slack == 0 => 0,
            slack => slack * bound(&by.value),
        };
        Self::rounded(&self.value * &other.value, carried(self, other) + carried(other, self))
    }

    pub fn over(&self, other: &Self) -> Self {
        let value = &self.value / &other.value;
        let carried = (self.slack + other.slack * bound(&value)) * bound(&other.value.recip());
        Self::rounded(value, carried)
    }

    pub fn min(&self, other: &Self) -> Self {
        let (low, high) = if self.value <= other.value { (self, other) } else { (other, self) };
        // The greater one's doubt matters only if it could be the lesser.
        let is_clear = &high.value - &low.value > high.slack() + low.slack();
        let slack = if is_clear { low.slack } else { low.slack.max(high.slack) };
        Self { value: low.value.clone(), slack }
    }

    pub fn at_least_zero(&self) -> Self {
        self.negated().min(&Self::default()).negated()
    }
}

impl<N: std::borrow::Borrow<Number>> Sum<N> for Number {
    fn sum<I: Iterator<Item = N>>(numbers: I) -> Self {
        let mut sum = Self::default();
        numbers.for_each(|number| sum.add(number.borrow()));
        sum
    }
}
