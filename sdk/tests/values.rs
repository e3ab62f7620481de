//! The SDK's numbers and dates, against libraries that do the same work.

use chargebook_sdk::{Date, Decimal, LocalHour, Name, ParseDecimalError, Share};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

#[cfg(test)]
fn pair(scaled: i128) -> (Decimal, rust_decimal::Decimal) {
    (Decimal::from_scaled(scaled).unwrap(), rust_decimal::Decimal::from_i128_with_scale(scaled, 12))
}

fn any_size() -> impl Strategy<Value = i128> {
    (0..=27u32).prop_flat_map(|digits| -10i128.pow(digits)..=10i128.pow(digits))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn text_agrees_with_rust_decimal(scaled in any_size()) {
        let (ours, theirs) = pair(scaled);
        prop_assert_eq!(ours.to_string(), theirs.normalize().to_string());
        prop_assert_eq!(theirs.to_string().parse(), Ok(ours));
        prop_assert_eq!(ours.round(2).to_string(), theirs.round_dp(2).normalize().to_string());
    }

    // Within 28 digits, which is all that rust_decimal holds.
    #[test]
    fn products_agree_with_rust_decimal(a in -100_000_000_000_000..100_000_000_000_000i128, b in -100_000_000_000_000..100_000_000_000_000i128) {
        let (a, x) = pair(a);
        let (b, y) = pair(b);
        prop_assert_eq!((a * b).to_string(), (x * y).round_dp(12).normalize().to_string());
    }

    #[test]
    fn the_fast_product_is_the_wide_one(a in any_size(), b in any_size()) {
        let a = pair(a).0;
        let b = pair(b).0;
        prop_assert_eq!(a.checked_mul(b), a.checked_mul_div(b, Decimal::ONE));
    }

    #[test]
    fn a_spread_adds_up(total in any_size(), weights in prop::collection::vec(any_size(), 1..9)) {
        let weights: Vec<_> = weights.into_iter().map(|weight| pair(weight.abs()).0).collect();
        prop_assert_eq!(pair(total).0.spread(&weights).into_iter().sum::<Decimal>(), pair(total).0);
    }

    #[test]
    fn no_text_makes_a_parser_panic(text in "[-+0-9.eET: é]{0,45}") {
        if let Ok(exact) = text.parse::<Decimal>() {
            prop_assert_eq!(Decimal::parse_rounded(&text), Ok(exact));
        }
        if let Ok(hour) = text.parse::<LocalHour>() {
            prop_assert_eq!(hour.to_string().parse(), Ok(hour));
        }
    }
}

#[test]
fn ties_round_to_even() {
    let rounded = |text| Decimal::parse_rounded(text).unwrap().to_string();
    assert_eq!(rounded("0.0000000000005"), "0");
    assert_eq!(rounded("0.0000000000015"), "0.000000000002");
    assert_eq!(rounded("-0.00000000000050000000000000000000000000000000001"), "-0.000000000001");
    assert_eq!(rounded("0.30000000000000004"), "0.3");
    assert_eq!(rounded("2.5e-1"), "0.25");
}

#[test]
fn a_number_is_refused_rather_than_changed() {
    assert_eq!("0.0000000000001".parse::<Decimal>(), Err(ParseDecimalError::TooPrecise));
    assert_eq!("1000000000000000.1".parse::<Decimal>(), Err(ParseDecimalError::TooLarge));
    assert_eq!("1e99".parse::<Decimal>(), Err(ParseDecimalError::TooLarge));
    for text in ["", ".", "-", "1,5", "NaN", "inf", "1e", "1.2.3"] {
        assert_eq!(text.parse::<Decimal>(), Err(ParseDecimalError::NotANumber), "{text}");
    }
    assert_eq!(Decimal::MAX.checked_add(Decimal::ONE), None);
    assert_eq!(Decimal::MAX.checked_mul(Decimal::MAX), None);
    assert_eq!(Decimal::ONE.checked_div(Decimal::ZERO), None);
}

#[test]
fn a_percentage_given_as_a_share_says_what_was_meant() {
    assert!("60".parse::<Share>().unwrap_err().to_string().contains("for 60% write 0.6"));
}

#[test]
fn every_date_agrees_with_jiff() {
    let mut theirs = jiff::civil::date(1, 1, 1);
    for days in Date::new(1, 1, 1).unwrap().days()..Date::new(9999, 12, 31).unwrap().days() {
        let ours = Date::from_days(days);
        let parts = (theirs.year().into(), theirs.month() as u8, theirs.day() as u8);
        assert_eq!(ours.parts(), parts);
        assert_eq!(Date::new(parts.0, parts.1, parts.2), Some(ours));
        assert_eq!(ours.weekday() as i8, theirs.weekday().to_monday_one_offset());
        theirs = theirs.tomorrow().unwrap();
    }
    assert_eq!(Date::new(1970, 1, 1).unwrap().days(), 0);
    assert_eq!(Date::new(2026, 2, 29), None);
}

#[test]
fn names_match_in_any_case() {
    assert_eq!(Name::new("ΟΔΟΣ"), Name::new("οδος"));
    assert!(Name::new("Équipe") == *"ÉQUIPE");
}
