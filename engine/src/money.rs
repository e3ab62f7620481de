//! Whole minor units: the only rounding of money, and the only way that a pool is divided.

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::{mul_div, spread};
use ethnum::U256;

use crate::codec::encoded_as;
use crate::{Error, Result, canonical};

/// An amount in minor units. Each one made is at most 10^19, so no number of sums can overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Money(i128);

encoded_as! {
    Money as i128: Money::minor, Money::of_minor;
}

impl Money {
    pub const ZERO: Self = Self(0);

    pub(crate) fn of_minor(minor: i128) -> Option<Self> {
        (minor.unsigned_abs() <= 10u128.pow(27)).then_some(Self(minor))
    }

    pub const fn minor(self) -> i128 {
        self.0
    }

    pub const fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }

    pub const fn minus(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }

    pub const fn negated(self) -> Self {
        Self(-self.0)
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.0 += other.0;
    }

    /// That part of it, rounded half-even. `share` is from 0 to 1.
    pub(crate) fn share(self, share: Decimal) -> Self {
        Self(mul_div(self.0, share.scaled(), Decimal::ONE.scaled()).unwrap_or(self.0))
    }

    /// Divides it by the size of each weight, rounding the running total.
    pub(crate) fn spread(self, weights: &[i128]) -> impl Iterator<Item = Self> {
        spread(self.0, weights).map(Self)
    }

    /// Divides it by largest remainder. Ties go to the earlier weight, and a negative amount
    /// mirrors the positive. `None` if no weight is positive.
    pub(crate) fn apportion(self, weights: &[u128]) -> Option<Vec<Self>> {
        let total = U256::from(Some(weights.iter().sum::<u128>()).filter(|total| *total > 0)?);
        let size = self.0.unsigned_abs();
        let exact =
            |weight: &u128| U256::from(size).wrapping_mul(U256::from(*weight)).div_rem(total);
        let mut parts: Vec<(u128, u128)> = weights
            .iter()
            .map(exact)
            .map(|(whole, rest)| (whole.as_u128(), rest.as_u128()))
            .collect();
        let left = size - parts.iter().map(|part| part.0).sum::<u128>();
        let mut order: Vec<usize> = (0..parts.len()).collect();
        order.sort_by_key(|index| std::cmp::Reverse(parts[*index].1));
        order.into_iter().take(left as usize).for_each(|index| parts[index].0 += 1);
        Some(parts.into_iter().map(|part| Self(part.0 as i128 * self.0.signum())).collect())
    }
}

impl std::iter::Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Self::plus)
    }
}

canonical! {
    pub struct Currency {
        pub code: String,
        /// Decimals in the minor unit, at most 4.
        pub digits: u32,
    }
}

/// An exact sum of amounts, and how many they are. No order of adding them changes it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// It saturates, far past what a `Decimal` holds, after 10^11 amounts of the largest size.
    scaled: i128,
    count: u64,
}

impl Tally {
    pub const fn of(amount: Decimal) -> Self {
        Self { scaled: amount.scaled(), count: 1 }
    }

    pub const fn merge(&mut self, other: Self) {
        self.scaled = self.scaled.saturating_add(other.scaled);
        self.count += other.count;
    }

    /// `None` past 10^15.
    pub const fn sum(self) -> Option<Decimal> {
        Decimal::from_scaled(self.scaled)
    }

    pub const fn count(self) -> u64 {
        self.count
    }
}

impl FromIterator<Self> for Tally {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        parts.into_iter().for_each(|part| all.merge(part));
        all
    }
}

impl Currency {
    fn unit(&self) -> i128 {
        10i128.pow(12 - self.digits.min(12))
    }

    /// Rounds an exact sum, scaled by 10^12, half-even to the minor unit.
    pub fn round(&self, exact: i128, what: impl FnOnce() -> String) -> Result<Money> {
        let minor = Decimal::from_scaled(exact).and_then(|_| mul_div(exact, 1, self.unit()));
        minor.map(Money).ok_or_else(|| Error::overflow(what()))
    }

    /// The amount scaled by 10^12.
    pub fn exact(&self, money: Money) -> i128 {
        money.0.saturating_mul(self.unit())
    }

    /// The amount in whole units, as in 1234.5.
    pub fn decimal(&self, money: Money) -> Decimal {
        shown(self.exact(money))
    }

    /// `-1,234.50 USD`.
    pub(crate) fn show(&self, money: Money) -> String {
        format!("{} {}", crate::words::grouped(&self.format(money)), self.code)
    }

    /// `-1234.50`.
    pub fn format(&self, money: Money) -> String {
        let (size, unit) = (money.0.unsigned_abs(), 10u128.pow(self.digits.min(12)));
        let sign = if money.0 < 0 { "-" } else { "" };
        match self.digits as usize {
            0 => format!("{sign}{size}"),
            digits => format!("{sign}{}.{:02$}", size / unit, size % unit, digits.min(12)),
        }
    }
}

/// A sum of decimals, scaled by 10^12, as a decimal.
pub(crate) fn decimal(scaled: i128, what: impl FnOnce() -> String) -> Result<Decimal> {
    Decimal::from_scaled(scaled).ok_or_else(|| Error::overflow(what()))
}

/// Like [`decimal`], for a figure that is only shown.
pub(crate) fn shown(scaled: i128) -> Decimal {
    let most = Decimal::MAX.scaled();
    Decimal::from_scaled(scaled.clamp(-most, most)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn apportion(minor: i128, weights: &[u128]) -> Vec<i128> {
        Money(minor).apportion(weights).unwrap().into_iter().map(Money::minor).collect()
    }

    #[test]
    fn a_leftover_cent_goes_to_the_largest_remainder_and_then_to_the_first() {
        assert_eq!(apportion(100, &[1, 1, 1]), [34, 33, 33]);
        assert_eq!(apportion(-100, &[1, 1, 1]), [-34, -33, -33]);
        assert_eq!(apportion(10, &[0, 1, 2]), [0, 3, 7]);
        assert_eq!(Money(5).apportion(&[0, 0]), None);
    }

    #[test]
    fn a_line_rounds_half_even_in_its_currency() {
        let round = |digits, text: &str| {
            let currency = Currency { code: String::new(), digits };
            currency.format(
                currency.round(text.parse::<Decimal>().unwrap().scaled(), String::new).unwrap(),
            )
        };
        assert_eq!(
            [round(2, "1.845"), round(2, "1.855"), round(2, "-0.015")],
            ["1.84", "1.86", "-0.02"]
        );
        assert_eq!(
            [round(0, "600.5"), round(3, "0.0015"), round(2, "-0.004")],
            ["600", "0.002", "0.00"]
        );
        assert_eq!(round(4, "1e15"), "1000000000000000.0000");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn shares_add_up_and_each_is_within_a_unit_of_exact(
            minor in -10i128.pow(19)..10i128.pow(19),
            weights in prop::collection::vec(1..10u128.pow(27), 1..20),
        ) {
            let parts = apportion(minor, &weights);
            prop_assert_eq!(parts.iter().sum::<i128>(), minor);
            let total = weights.iter().sum::<u128>() as i128;
            for (part, weight) in parts.iter().zip(&weights) {
                prop_assert!((part - mul_div(minor, *weight as i128, total).unwrap()).abs() <= 1);
            }
        }
    }
}
