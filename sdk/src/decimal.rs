//! Exact fixed-point numbers. Every operation rounds half-even, once, or reports overflow.

use std::fmt;
use std::iter::Sum;
use std::num::Wrapping;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};
use std::str::FromStr;

use ethnum::U256;

const PLACES: u32 = 12;
const SCALE: u128 = 10u128.pow(PLACES);
const LIMIT: u128 = 10u128.pow(15 + PLACES);

/// A number with 12 decimals, from -10^15 to 10^15.
///
/// The operators panic on overflow and on division by zero, which fails the step and shows the
/// source line. The `checked_` methods return `None` instead.
///
/// ```
/// use chargebook_sdk::Decimal;
///
/// let price: Decimal = "2.10".parse()?;
/// assert_eq!((price * Decimal::from(3)).to_string(), "6.3");
/// assert_eq!((Decimal::ONE / Decimal::from(7)).to_string(), "0.142857142857");
/// # Ok::<(), chargebook_sdk::ParseDecimalError>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Decimal(i128);

impl Decimal {
    /// 0.
    pub const ZERO: Self = Self(0);
    /// 1.
    pub const ONE: Self = Self(SCALE as i128);
    /// 10^15, the largest value.
    pub const MAX: Self = Self(LIMIT as i128);

    /// The number `scaled` / 10^12, if that is in range.
    #[inline]
    pub const fn from_scaled(scaled: i128) -> Option<Self> {
        if scaled.unsigned_abs() <= LIMIT { Some(Self(scaled)) } else { None }
    }

    #[inline]
    pub(crate) const fn of_long(scaled: i64) -> Self {
        Self(scaled as i128)
    }

    /// This number times 10^12.
    #[inline]
    pub const fn scaled(self) -> i128 {
        self.0
    }

    /// Whether this is above zero.
    pub const fn is_positive(self) -> bool {
        self.0 > 0
    }

    /// Whether this is below zero.
    pub const fn is_negative(self) -> bool {
        self.0 < 0
    }

    /// Whether this is zero.
    pub const fn is_zero(self) -> bool {
        self.0 == 0
    }

    /// This number without its sign.
    pub const fn abs(self) -> Self {
        Self(self.0.abs())
    }

    /// The sum, unless it overflows.
    #[inline]
    pub const fn checked_add(self, other: Self) -> Option<Self> {
        Self::from_scaled(self.0 + other.0)
    }

    /// The difference, unless it overflows.
    #[inline]
    pub const fn checked_sub(self, other: Self) -> Option<Self> {
        Self::from_scaled(self.0 - other.0)
    }

    /// The product, unless it overflows.
    #[inline]
    pub fn checked_mul(self, other: Self) -> Option<Self> {
        let a = self.0 as i64;
        let b = other.0 as i64;
        let sizes = (a.unsigned_abs(), b.unsigned_abs());
        if self.0 != i128::from(a) || other.0 != i128::from(b) || (sizes.0 | sizes.1) >> 51 != 0 {
            return self.wide_mul(other);
        }
        let size = small_product(sizes.0, sizes.1) as i64;
        Some(Self::of_long(if (a ^ b) < 0 { size.wrapping_neg() } else { size }))
    }

    #[inline(never)]
    fn wide_mul(self, other: Self) -> Option<Self> {
        match (u64::try_from(self.0.unsigned_abs()), u64::try_from(other.0.unsigned_abs())) {
            (Ok(a), Ok(b)) => signed(unscale(product(a, b)), (self.0 < 0) != (other.0 < 0)),
            _ => self.checked_mul_div(other, Self::ONE),
        }
    }

    /// The quotient, unless it overflows or `other` is zero.
    pub fn checked_div(self, other: Self) -> Option<Self> {
        self.checked_mul_div(Self::ONE, other)
    }

    /// `self` x `times` / `over`, rounded once, unless it overflows or `over` is zero.
    pub fn checked_mul_div(self, times: Self, over: Self) -> Option<Self> {
        Self::from_scaled(mul_div(self.0, times.0, over.0)?)
    }

    /// `self` x `times` / `over`, rounded once. Use it for a share pro rata.
    #[track_caller]
    pub fn mul_div(self, times: Self, over: Self) -> Self {
        in_range(self.checked_mul_div(times, over))
    }

    /// Rounds half-even to `places` decimals.
    pub fn round(self, places: u32) -> Self {
        let unit = 10u128.pow(PLACES.saturating_sub(places));
        let size = self.0.unsigned_abs();
        let rounded = half_even(size / unit, size % unit, unit) * unit;
        Self(rounded as i128 * self.0.signum())
    }

    /// The number at 6 decimals, to compare with an edge or with another such number.
    ///
    /// A sum of rounded amounts can be off in its last decimals. Those are dropped first, so that
    /// they do not decide a number that lies halfway between two results.
    pub fn for_comparison(self) -> Self {
        self.round(9).round(6)
    }

    /// The largest whole number that is not above this one.
    pub const fn floor(self) -> Self {
        Self(self.0 - self.0.rem_euclid(SCALE as i128))
    }

    /// The smallest whole number that is not below this one.
    pub const fn ceil(self) -> Self {
        Self(-Self(-self.0).floor().0)
    }

    /// Shares this number in proportion to `weights`, so that the parts add up to it exactly.
    /// Weights that are all zero share it evenly.
    ///
    /// ```
    /// use chargebook_sdk::Decimal;
    ///
    /// let parts = Decimal::ONE.spread(&[Decimal::ONE; 3]);
    /// assert_eq!(parts.into_iter().sum::<Decimal>(), Decimal::ONE);
    /// ```
    #[track_caller]
    pub fn spread(self, weights: &[Self]) -> Vec<Self> {
        let weights: Vec<i128> = weights.iter().map(|weight| weight.0).collect();
        let mut parts = Vec::with_capacity(weights.len());
        for part in spread(self.0, &weights) {
            parts.push(in_range(Self::from_scaled(part)));
        }
        parts
    }

    /// Reads a measurement, rounding half-even past 12 decimals where `parse` would refuse.
    #[doc(hidden)]
    pub fn parse_rounded(text: &str) -> Result<Self, ParseDecimalError> {
        parse(text).map(|(value, _)| value)
    }
}

/// `a` x `b` / `c` rounded half-even, exact in between.
pub fn mul_div(a: i128, b: i128, c: i128) -> Option<i128> {
    let x = a.unsigned_abs();
    let y = b.unsigned_abs();
    let over = c.unsigned_abs();
    if over == 0 {
        return None;
    }
    let whole = match (u64::try_from(x), u64::try_from(y)) {
        (Ok(x), Ok(y)) => Some(product(x, y)),
        _ => x.checked_mul(y),
    };
    let (quotient, rest) = match whole {
        _ if y == over => (x, 0),
        Some(product) if over >> 64 == 0 && product >> 64 < over => {
            let (quotient, rest) = divide(product, over as u64);
            (quotient.into(), rest.into())
        }
        Some(product) => {
            let quotient = product / over;
            (quotient, product.wrapping_sub(quotient.wrapping_mul(over)))
        }
        None => {
            let product = U256::from(x).wrapping_mul(U256::from(y));
            let (quotient, rest) = product.div_rem(U256::from(over));
            (u128::try_from(quotient).ok()?, rest.as_u128())
        }
    };
    let size = i128::try_from(half_even(quotient, rest, over)).ok()?;
    Some(if (a < 0) ^ (b < 0) ^ (c < 0) { -size } else { size })
}

/// Shares `total` by the size of each weight. Rounding the running total keeps the sum exact.
pub fn spread(total: i128, weights: &[i128]) -> impl Iterator<Item = i128> {
    let even = weights.iter().all(|weight| *weight == 0);
    let size = move |weight: &i128| if even { 1 } else { weight.abs() };
    let all: i128 = weights.iter().map(size).sum();
    let mut seen = 0;
    let mut given = 0;
    weights.iter().map(move |weight| {
        seen += size(weight);
        let due = if seen == all { total } else { mul_div(total, seen, all).unwrap_or(total) };
        due - std::mem::replace(&mut given, due)
    })
}

#[inline]
fn half_even(quotient: u128, rest: u128, over: u128) -> u128 {
    let up = rest > over - rest || (rest == over - rest && quotient & 1 == 1);
    quotient.saturating_add(u128::from(up))
}

/// `a` x `b` / 10^12 for numbers below 2^51, or about 2,251. In digits of a million, nothing needs
/// more than 64 bits. Checks for overflow would cost more than all the rest.
#[inline]
fn small_product(a: u64, b: u64) -> u64 {
    const DIGIT: Wrapping<u64> = Wrapping(1_000_000);
    let digits = |number: Wrapping<u64>| (number / DIGIT, number % DIGIT);
    let (a_high, a_low) = digits(Wrapping(a));
    let (b_high, b_low) = digits(Wrapping(b));
    let (carry, last) = digits(a_low * b_low);
    let (carry, middle) = digits(a_high * b_low + a_low * b_high + carry);
    let quotient = a_high * b_high + carry;
    let rest = middle * DIGIT + last;
    let is_up = (rest + (quotient & Wrapping(1))).0 > SCALE as u64 / 2;
    quotient.0.wrapping_add(is_up.into())
}

/// In four parts, since for a 128-bit product WebAssembly would call a slower, general function.
#[inline]
fn product(a: u64, b: u64) -> u128 {
    let halves = |number: u64| (number >> 32, u64::from(number as u32));
    let (a_high, a_low) = halves(a);
    let (b_high, b_low) = halves(b);
    let first = a_high.wrapping_mul(b_low).wrapping_add(a_low.wrapping_mul(b_low) >> 32);
    let second = a_low.wrapping_mul(b_high).wrapping_add(u64::from(first as u32));
    let high = a_high.wrapping_mul(b_high).wrapping_add(first >> 32).wrapping_add(second >> 32);
    u128::from(high) << 64 | u128::from(a.wrapping_mul(b))
}

/// The quotient, which must fit in 64 bits, and the rest. It is long division in two digits of 32 bits
/// (Knuth's algorithm D), since WebAssembly has no 128-bit division.
#[inline]
fn divide(number: u128, over: u64) -> (u64, u64) {
    let shift = over.leading_zeros();
    let high = (number >> 64) as u64;
    let low = number as u64;
    let high = high << shift | low >> 1 >> (63 - shift);
    let low = low << shift;
    let over = over << shift;
    let over_high = over >> 32;
    let over_low = u64::from(over as u32);
    let digit = |top: u64, next: u64| {
        let mut digit = top / over_high;
        let mut rest = top % over_high;
        // The guess is at most two too large.
        while rest >> 32 == 0
            && (digit >> 32 != 0 || digit.wrapping_mul(over_low) > rest << 32 | next)
        {
            (digit, rest) = (digit.wrapping_sub(1), rest.wrapping_add(over_high));
        }
        (digit, (top << 32 | next).wrapping_sub(digit.wrapping_mul(over)))
    };
    let (first, rest) = digit(high, low >> 32);
    let (second, rest) = digit(rest, u64::from(low as u32));
    (first << 32 | second, rest >> shift)
}

/// Divides by 10^12 = 2^12 x 5^12 in 64-bit steps, since WebAssembly has no 128-bit division.
#[inline]
fn unscale(product: u128) -> u128 {
    const FIVES: u64 = 5u64.pow(PLACES);
    let shifted = product >> PLACES;
    let high = (shifted >> 64) as u64;
    let middle = ((high % FIVES) << 32) | u64::from((shifted >> 32) as u32);
    let low = ((middle % FIVES) << 32) | u64::from(shifted as u32);
    let quotient =
        (u128::from(high / FIVES) << 64) | u128::from(((middle / FIVES) << 32) | (low / FIVES));
    let rest = ((low % FIVES) << PLACES) | (product as u64 & ((1 << PLACES) - 1));
    half_even(quotient, u128::from(rest), SCALE)
}

#[inline]
fn signed(size: u128, negative: bool) -> Option<Decimal> {
    (size <= LIMIT).then(|| Decimal(if negative { -(size as i128) } else { size as i128 }))
}

#[inline]
#[track_caller]
#[expect(clippy::panic, reason = "in the sandbox a panic is a recorded failure with a source line")]
fn in_range(value: Option<Decimal>) -> Decimal {
    match value {
        Some(value) => value,
        None => panic!("decimal overflow (beyond 10^15) or division by zero"),
    }
}

macro_rules! operator {
    ($($name:ident $method:ident $checked:ident),*) => {$(
        impl $name for Decimal {
            type Output = Self;
            #[inline]
            #[track_caller]
            fn $method(self, other: Self) -> Self {
                in_range(self.$checked(other))
            }
        }
    )*};
}
operator!(Add add checked_add, Sub sub checked_sub, Mul mul checked_mul, Div div checked_div);

impl AddAssign for Decimal {
    #[track_caller]
    fn add_assign(&mut self, other: Self) {
        *self = in_range(self.checked_add(other));
    }
}

impl SubAssign for Decimal {
    #[track_caller]
    fn sub_assign(&mut self, other: Self) {
        *self = in_range(self.checked_sub(other));
    }
}

impl Neg for Decimal {
    type Output = Self;
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl Sum for Decimal {
    #[track_caller]
    fn sum<I: Iterator<Item = Self>>(values: I) -> Self {
        in_range(Self::from_scaled(values.fold(0, |sum, value| value.0.saturating_add(sum))))
    }
}

macro_rules! from_integer {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Decimal {
            fn from(whole: $integer) -> Self {
                Self(i128::from(whole) * SCALE as i128)
            }
        }
    )*};
}
from_integer!(u8, u16, u32, i32);

/// Why text is not a [`Decimal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParseDecimalError {
    /// It is not digits with an optional sign, point and exponent.
    NotANumber,
    /// It has more than 12 decimals.
    TooPrecise,
    /// It is beyond 10^15.
    TooLarge,
}

impl fmt::Display for ParseDecimalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotANumber => "is not a number",
            Self::TooPrecise => "has more than 12 decimals",
            Self::TooLarge => "is beyond 10^15",
        })
    }
}

impl std::error::Error for ParseDecimalError {}

impl FromStr for Decimal {
    type Err = ParseDecimalError;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match parse(text)? {
            (value, true) => Ok(value),
            (_, false) => Err(ParseDecimalError::TooPrecise),
        }
    }
}

/// The rounded value, and whether it is exact.
fn parse(text: &str) -> Result<(Decimal, bool), ParseDecimalError> {
    use ParseDecimalError::{NotANumber, TooLarge};
    let (negative, digits) = match text.as_bytes() {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        all => (false, all),
    };
    let mut size = 0u128;
    let mut shift = i64::from(PLACES);
    let mut dropped = false;
    let mut any = false;
    let mut point = false;
    for (at, byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' if size < LIMIT * 1000 => {
                size = size * 10 + u128::from(byte - b'0');
                shift -= i64::from(point);
                any = true;
            }
            b'0'..=b'9' => {
                dropped |= *byte != b'0';
                shift += i64::from(!point);
            }
            b'.' if !point => point = true,
            b'e' | b'E' => {
                let exponent = &text[text.len() - digits.len() + at + 1..];
                shift += i64::from(exponent.parse::<i32>().map_err(|_| NotANumber)?);
                break;
            }
            _ => return Err(NotANumber),
        }
    }
    if !any {
        return Err(NotANumber);
    }
    let (size, exact) = match shift {
        _ if size == 0 => (0, true),
        38.. => return Err(TooLarge),
        0.. => (size.checked_mul(10u128.pow(shift as u32)).ok_or(TooLarge)?, !dropped),
        ..=-37 => (0, false),
        _ => {
            let unit = 10u128.pow(shift.unsigned_abs() as u32);
            let rest = size % unit * 2 + u128::from(dropped);
            (half_even(size / unit, rest, unit * 2), rest == 0)
        }
    };
    Ok((signed(size, negative).ok_or(TooLarge)?, exact))
}

impl fmt::Display for Decimal {
    /// Writes every digit that is not a trailing zero. A precision asks for at least that many.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.0.unsigned_abs();
        let decimals = format!("{:012}", (size % SCALE) as u64);
        let least = f.precision().unwrap_or(0).min(decimals.len());
        let shown = &decimals[..decimals.trim_end_matches('0').len().max(least)];
        let point = if shown.is_empty() { "" } else { "." };
        f.pad_integral(self.0 >= 0, "", &format!("{}{point}{shown}", (size / SCALE) as u64))
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_product_rounds_as_a_wide_one_does() {
        let edges = [
            0,
            1,
            3,
            999_999,
            1_000_000,
            499_999_999_999,
            500_000_000_000,
            1_500_000_000_000,
            (1 << 51) - 1,
        ];
        for (a, b) in edges.into_iter().flat_map(|a| edges.map(|b| (a, b))) {
            assert_eq!(
                Some(i128::from(small_product(a, b))),
                mul_div(a.into(), b.into(), SCALE as i128)
            );
        }
    }

    #[test]
    fn long_division_agrees_with_the_compiler_s_at_the_edges_of_each_digit() {
        let digits = [0, 1, 2, 0x7fff_ffff, 0x8000_0000, 0x8000_0001, 0xffff_fffe, 0xffff_ffff];
        let words = || digits.into_iter().flat_map(|high| digits.map(|low| high << 32 | low));
        for (over, quotient) in words().skip(1).flat_map(|a| words().map(move |b| (a, b))) {
            for rest in [0, over / 2, over - 1] {
                let number = u128::from(quotient) * u128::from(over) + u128::from(rest);
                assert_eq!(divide(number, over), (quotient, rest));
            }
        }
    }

    #[test]
    fn a_product_in_parts_carries_as_a_whole_one_does() {
        let edges =
            [0, 1, u32::MAX.into(), 1 << 32, 0x1_0000_0001, 10u64.pow(19), u64::MAX - 1, u64::MAX];
        for (a, b) in edges.into_iter().flat_map(|a| edges.map(|b| (a, b))) {
            assert_eq!(product(a, b), u128::from(a) * u128::from(b));
        }
    }
}
