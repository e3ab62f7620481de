//! The part of a card that a workload holds, kept as an exact fraction.

use std::fmt;

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::mul_div;

const ONE: i128 = Decimal::ONE.scaled();

/// A part of one card, above 0 and at most 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    numerator: i128,
    denominator: i128,
}

impl Share {
    pub const WHOLE: Self = Self { numerator: 1, denominator: 1 };

    pub fn new(numerator: i128, denominator: i128) -> Option<Self> {
        Some(Self { numerator, denominator })
            .filter(|share| numerator <= denominator && share.scaled() > 0)
    }

    /// This part of a device that is itself a part of a card.
    pub fn of(self, device: Self) -> Option<Self> {
        Self::new(
            self.numerator.checked_mul(device.numerator)?,
            self.denominator.checked_mul(device.denominator)?,
        )
    }

    /// The share times 10^12.
    pub fn scaled(self) -> i128 {
        mul_div(self.numerator, ONE, self.denominator).unwrap_or(0)
    }
}

/// As a decimal if that is exact, or if the terms are too large for a usage file.
impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if u32::try_from(self.denominator).is_ok() && self.numerator * ONE % self.denominator != 0 {
            return write!(f, "{}/{}", self.numerator, self.denominator);
        }
        write!(f, "{}", Decimal::from_scaled(self.scaled()).unwrap_or_default())
    }
}
