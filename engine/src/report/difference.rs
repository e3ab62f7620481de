//! How far one stated amount is from another.

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::mul_div;

pub struct Difference {
    /// With the later amount's decimals.
    pub amount: String,
    /// To one decimal, if the earlier amount is positive.
    pub percent: Option<String>,
}

impl Difference {
    /// `None` if either is no amount.
    pub fn between(before: &str, after: &str) -> Option<Self> {
        let places = after.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let [before, after] = [before.parse::<Decimal>().ok()?, after.parse().ok()?];
        let change = Decimal::from_scaled(after.scaled() - before.scaled())?;
        let percent = mul_div(change.scaled(), 100 * Decimal::ONE.scaled(), before.scaled())
            .filter(|_| before.is_positive())
            .and_then(Decimal::from_scaled);
        Some(Self {
            amount: format!("{change:.places$}"),
            percent: percent.map(|percent| format!("{:.1}", percent.round(1))),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_from_nothing_has_no_percent() {
        let of = |a, b| Difference::between(a, b).map(|it| (it.amount, it.percent)).unwrap();
        assert_eq!(of("30.00", "20.00"), ("-10.00".to_owned(), Some("-33.3".to_owned())));
        assert_eq!(of("0", "5"), ("5".to_owned(), None));
    }
}
