//! The share of each device that a GPU record holds.

use std::fmt;

use crate::scaled::Quantity;

/// The share stays a fraction, because a third or a seventh of a device has no exact decimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GpuFraction {
    pub numerator: i128,
    pub denominator: i128,
}

impl GpuFraction {
    pub const WHOLE: Self = Self { numerator: 1, denominator: 1 };

    /// Rounded to 12 decimals. `None` if the denominator is zero.
    #[inline]
    pub fn rounded(self) -> Option<Quantity> {
        Quantity::ONE.prorated(self.numerator, self.denominator)
    }
}

/// As a decimal if that is exact, and else as in `1/7`.
impl fmt::Display for GpuFraction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { numerator, denominator } = *self;
        let is_exact = |rounded: &Quantity| {
            rounded.scaled() * denominator == numerator * Quantity::ONE.scaled()
        };
        match self.rounded().filter(is_exact) {
            Some(exact) => write!(f, "{exact}"),
            None => write!(f, "{numerator}/{denominator}"),
        }
    }
}
