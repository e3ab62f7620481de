//! Exact numbers with 12 decimals, a type for each thing that they measure.
//!
//! Every number comes in as a [`Decimal`], and so is at most 10^15. These types hold sums of such
//! numbers, with room for 10^11 of the largest, which is terabytes of input. A sum is checked against
//! the limit once, where it becomes a `Decimal` or money again.

use std::fmt;
use std::iter::Sum;

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::{mul_div, spread};

use crate::codec::encoded_as;
use crate::{Error, Result};

const ONE: i128 = Decimal::ONE.scaled();
const LIMIT: i128 = Decimal::MAX.scaled();

/// A number that can be set against others of its own type. The scale cancels in such a ratio.
pub trait Magnitude: Copy {
    fn magnitude(self) -> i128;
}

macro_rules! counts_have_magnitudes {
    ($($count:ty),*) => {$(
        impl Magnitude for $count {
            #[inline]
            fn magnitude(self) -> i128 {
                self as i128
            }
        }
    )*};
}
counts_have_magnitudes!(i32, i64, i128, usize);

/// The sizes by which a total is spread. Their signs do not count, and all zeros spread it evenly.
#[derive(Clone, Debug)]
pub struct Proportions(Vec<i128>);

impl<T: Magnitude> FromIterator<T> for Proportions {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(sizes: I) -> Self {
        Self(sizes.into_iter().map(T::magnitude).collect())
    }
}

impl Proportions {
    /// Rounding the running total makes the parts add up to `total`.
    #[inline]
    pub(crate) fn parts_of(&self, total: i128) -> impl Iterator<Item = i128> {
        spread(total, &self.0)
    }
}

macro_rules! scaled_numbers {
    ($($(#[$doc:meta])* pub struct $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(i128);

        encoded_as! {
            $name as i128: $name::scaled, |scaled| Some($name(scaled));
        }

        impl $name {
            pub const ZERO: Self = Self(0);

            /// The number `scaled` / 10^12.
            #[inline]
            pub const fn from_scaled(scaled: i128) -> Self {
                Self(scaled)
            }

            /// The number times 10^12, as a policy's request holds it.
            #[inline]
            pub const fn scaled(self) -> i128 {
                self.0
            }

            #[inline]
            pub const fn is_zero(self) -> bool {
                self.0 == 0
            }

            #[inline]
            pub const fn is_positive(self) -> bool {
                self.0 > 0
            }

            #[inline]
            pub const fn is_negative(self) -> bool {
                self.0 < 0
            }

            #[inline]
            pub const fn plus(self, other: Self) -> Self {
                Self(self.0 + other.0)
            }

            #[inline]
            pub const fn minus(self, other: Self) -> Self {
                Self(self.0 - other.0)
            }

            #[inline]
            pub const fn add(&mut self, other: Self) {
                self.0 += other.0;
            }

            #[inline]
            pub const fn subtract(&mut self, other: Self) {
                self.0 -= other.0;
            }

            /// For estimates, whose terms are ratios and so have no bound.
            #[inline]
            pub const fn saturating_plus(self, other: Self) -> Self {
                Self(self.0.saturating_add(other.0))
            }

            #[inline]
            pub const fn saturating_times(self, factor: i32) -> Self {
                Self(self.0.saturating_mul(factor as i128))
            }

            #[inline]
            pub const fn negated(self) -> Self {
                Self(self.0.saturating_neg())
            }

            #[inline]
            pub const fn abs(self) -> Self {
                Self(self.0.saturating_abs())
            }

            /// The number x `part` / `whole`, rounded half-even. `None` if `whole` is zero, or if the
            /// result does not fit.
            #[inline]
            pub fn prorated<T: Magnitude>(self, part: T, whole: T) -> Option<Self> {
                mul_div(self.0, part.magnitude(), whole.magnitude()).map(Self)
            }

            /// Parts that add up to the number exactly.
            #[inline]
            pub fn spread(self, proportions: &Proportions) -> impl Iterator<Item = Self> {
                proportions.parts_of(self.0).map(Self)
            }

            /// Whether the number is within 10^15, as a `Decimal` must be.
            #[inline]
            pub const fn is_in_range(self) -> bool {
                Decimal::from_scaled(self.0).is_some()
            }

            /// `what` names the number in the error, if it is past 10^15.
            pub fn decimal(self, what: impl FnOnce() -> String) -> Result<Decimal> {
                Decimal::from_scaled(self.0).ok_or_else(|| Error::overflow(what()))
            }

            /// For a figure that is only shown: a number past 10^15 becomes 10^15.
            #[inline]
            pub fn shown(self) -> Decimal {
                Decimal::from_scaled(self.0.clamp(-LIMIT, LIMIT)).unwrap_or_default()
            }
        }

        impl From<Decimal> for $name {
            #[inline]
            fn from(number: Decimal) -> Self {
                Self(number.scaled())
            }
        }

        impl Magnitude for $name {
            #[inline]
            fn magnitude(self) -> i128 {
                self.0
            }
        }

        impl Sum for $name {
            #[inline]
            fn sum<I: Iterator<Item = Self>>(numbers: I) -> Self {
                numbers.fold(Self::ZERO, Self::plus)
            }
        }

        impl<'a> Sum<&'a Self> for $name {
            #[inline]
            fn sum<I: Iterator<Item = &'a Self>>(numbers: I) -> Self {
                numbers.copied().sum()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.shown().fmt(f)
            }
        }
    )*};
}

scaled_numbers! {
    /// Money before it is rounded to the minor unit, in whole units of the currency.
    pub struct Amount;

    /// How much was used, held or counted: GPU-hours, hours, kWh, tasks, or a driver's value.
    pub struct Quantity;

    /// An amount for each unit of a quantity.
    pub struct Rate;
}

impl Amount {
    /// For what is measured in money, such as the `charges` driver or a commitment to a spend.
    #[inline]
    pub const fn as_quantity(self) -> Quantity {
        Quantity(self.0)
    }

    /// An allocate step's charges have weights where other steps' have amounts.
    #[inline]
    pub const fn as_weight(self) -> Weight {
        Weight(self.0.unsigned_abs())
    }
}

impl Quantity {
    pub const ONE: Self = Self(ONE);

    pub fn of_count(count: u64) -> Self {
        Self(i128::from(count) * ONE)
    }

    /// The product, rounded half-even, as GPUs times hours are GPU-hours. `None` if it does not fit.
    #[inline]
    pub fn times(self, other: Self) -> Option<Self> {
        self.prorated(other, Self::ONE)
    }
}

/// A target's claim on what an allocate step shares. It is never negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Weight(u128);

encoded_as! {
    Weight as u128: Weight::scaled, |scaled| Some(Weight(scaled));
}

impl Weight {
    pub const ZERO: Self = Self(0);

    /// The weight times 10^12.
    pub const fn scaled(self) -> u128 {
        self.0
    }

    pub const fn add(&mut self, other: Self) {
        self.0 += other.0;
    }

    /// A share's line has the weight as its quantity.
    pub fn as_quantity(self) -> Quantity {
        Quantity(self.magnitude())
    }
}

impl Magnitude for Weight {
    fn magnitude(self) -> i128 {
        self.0.try_into().unwrap_or(i128::MAX)
    }
}

impl Sum for Weight {
    fn sum<I: Iterator<Item = Self>>(weights: I) -> Self {
        Self(weights.map(Self::scaled).sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::Canonical;

    fn encoded(value: &impl Canonical) -> Vec<u8> {
        let mut out = Vec::new();
        value.put(&mut out);
        out
    }

    #[test]
    fn each_type_is_encoded_as_its_scaled_integer() {
        assert_eq!(encoded(&Amount(-3)), [5]);
        assert_eq!(encoded(&Quantity(3)), [6]);
        assert_eq!(encoded(&Weight(3)), [3]);
    }

    #[test]
    fn a_sum_may_pass_the_limit_on_its_way_and_is_checked_at_the_end() {
        let largest = Amount::from(Decimal::MAX);
        let twice = largest.plus(largest);
        assert!(twice.decimal(String::new).is_err());
        assert_eq!(twice.shown(), Decimal::MAX);
        assert_eq!(twice.minus(largest).decimal(String::new).unwrap(), Decimal::MAX);
    }

    #[test]
    fn the_parts_of_a_spread_add_up() {
        let proportions = Proportions::from_iter([Quantity::ONE; 3]);
        let parts: Vec<Amount> = Amount(100).spread(&proportions).collect();
        assert_eq!(parts, [Amount(33), Amount(34), Amount(33)]);
    }
}
