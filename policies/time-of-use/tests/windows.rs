#![cfg(test)]

use chargebook_policy_time_of_use::TimeOfUse;
use chargebook_sdk::Field;
use chargebook_sdk::testing::{Test, TestSlice, json};

/// What is added to a charge of 10 in each of those hours of January 2026, whose 5th is a Monday.
fn extra<const N: usize>(params: impl ToString, hours: [&str; N]) -> [String; N] {
    let test = Test::<TimeOfUse>::new(params.to_string()).unwrap();
    hours.map(|hour| {
        let slice = TestSlice::new().with(Field::Time, &format!("2026-01-{hour}:00"));
        test.price([slice.with(Field::AmountSoFar, "10")]).unwrap().total().to_string()
    })
}

#[test]
fn a_window_that_wraps_tests_each_hour_on_its_own_day() {
    let params =
        json!({ "windows": [{ "days": ["Mon"], "from": 22, "until": 6, "multiplier": "0.5" }] });
    let hours = ["05T05", "05T06", "05T21", "05T22", "06T00"];
    assert_eq!(extra(params, hours), ["-5", "0", "0", "-5", "0"]);
}

#[test]
fn midnight_ends_a_window_as_24_or_as_0() {
    for until in [24, 0] {
        let params = json!({ "windows": [{ "from": 18, "until": until, "multiplier": 2 }] });
        assert_eq!(extra(params, ["10T17", "10T23", "11T00"]), ["0", "10", "0"]);
    }
}

#[test]
fn the_first_window_wins_and_a_holiday_has_none() {
    let windows = json!([{ "from": 9, "until": 10, "multiplier": 1 }, { "multiplier": "1.5" }]);
    let params = json!({ "windows": windows, "holidays": ["2026-01-06"] });
    assert_eq!(extra(params, ["05T09", "05T23", "06T00", "07T00"]), ["0", "5", "0", "5"]);
}

#[test]
fn a_window_that_cannot_be_meant_is_refused() {
    for (window, path) in [
        (json!({ "from": 9, "until": 9, "multiplier": 2 }), "until"),
        (json!({ "from": 900, "until": 1700, "multiplier": 2 }), "from"),
        (json!({ "days": [], "multiplier": 2 }), "days"),
        (json!({ "days": ["monday"], "multiplier": 2 }), "days[0]"),
        (json!({ "multiplier": "-1" }), "multiplier"),
    ] {
        let refusal =
            Test::<TimeOfUse>::new(json!({ "windows": [window] })).unwrap_err().to_string();
        assert!(refusal.starts_with(&format!("windows[0].{path}: ")), "{refusal}");
    }
}
