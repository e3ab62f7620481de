#![cfg(test)]

use chargebook_policy_burst::Burst;
use chargebook_sdk::Field;
use chargebook_sdk::testing::{Outcome, Test, TestSlice, decimal, json};

fn burstable() -> TestSlice {
    TestSlice::new().with(Field::MemoryRequest, "20Gi").with(Field::MemoryLimit, "40Gi")
}

#[test]
fn each_device_pays_from_the_request_up_to_the_limit_whatever_its_fraction() {
    let test = Test::<Burst>::new(json!({ "price": "0.1" })).unwrap();
    let slice = burstable()
        .with(Field::GpuCount, "4")
        .with(Field::GpuFraction, "0.25")
        .with(Field::Hours, "0.5");
    for (used, amount) in
        [("1Gi", "0"), ("20Gi", "0"), ("20992Mi", "0.1"), ("40Gi", "4"), ("70Gi", "4")]
    {
        let report = test.price([slice.clone().with(Field::MemoryUsed, used)]).unwrap();
        assert_eq!(report.total(), decimal(amount), "{used}");
    }
}

#[test]
fn a_reading_is_needed_only_where_there_is_room_to_burst() {
    let slices =
        [burstable(), TestSlice::new().with(Field::MemoryRequest, "20Gi"), TestSlice::new()];
    let outcomes = |params: &str| {
        let report = Test::<Burst>::new(params).unwrap().price(slices.clone()).unwrap();
        [0, 1, 2].map(|slice| report.verdict("burst", slice).outcome)
    };
    assert_eq!(
        outcomes(r#"{ "price": 1 }"#),
        [Outcome::Unrated, Outcome::Skipped, Outcome::Skipped]
    );
    assert_eq!(outcomes(r#"{ "price": 1, "missing": "skip" }"#), [Outcome::Skipped; 3]);
}
