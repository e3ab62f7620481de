//! How far one amount is from another.

use crate::Figure;

#[derive(Clone)]
pub struct Difference {
    pub amount: Figure,
    /// To one decimal, if the earlier amount is positive.
    pub percent: Option<Figure>,
}

impl Difference {
    pub fn between(before: Figure, after: Figure) -> Self {
        let amount = after.minus(before);
        let percent = Figure::ratio(amount.in_percent(), before).filter(|_| before.is_positive());
        Self { amount, percent: percent.map(|percent| percent.fixed(1)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(before: &str, after: &str) -> Difference {
        Difference::between(before.parse().unwrap(), after.parse().unwrap())
    }

    #[test]
    fn a_fall_is_negative_in_amount_and_percent() {
        let fall = between("30.00", "20.00");
        assert_eq!(fall.amount.to_string(), "-10.00");
        assert_eq!(fall.percent.unwrap().to_string(), "-33.3");
    }

    #[test]
    fn a_change_from_nothing_has_no_percent() {
        let rise = between("0", "5.00");
        assert_eq!(rise.amount.to_string(), "5.00");
        assert_eq!(rise.percent, None);
    }
}
