//! Ratios that are shown and never posted. Their terms are scaled by 10^12.

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::mul_div;

/// `None` if there is nothing to divide by, or the result is past 10^15.
pub(super) fn ratio(above: i128, below: i128) -> Option<Decimal> {
    Decimal::from_scaled(mul_div(above, Decimal::ONE.scaled(), below)?)
}

/// To that many places, or to more if it takes them to show three significant digits.
pub fn fixed(number: Decimal, places: u32) -> String {
    let zeros =
        number.scaled().unsigned_abs().checked_ilog10().map(|log| 11u32.saturating_sub(log));
    let needed = zeros.filter(|_| number.abs() < Decimal::ONE).map_or(0, |zeros| zeros + 3);
    format!("{:.*}", places as usize, number.round(places.max(needed)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_figure_keeps_three_digits() {
        let shown = ["0.6666667", "12", "0", "-0.00001234", "0.05", "1234.56789"]
            .map(|text| fixed(text.parse().unwrap(), 3));
        assert_eq!(shown, ["0.667", "12.000", "0.000", "-0.0000123", "0.050", "1234.568"]);
    }
}
