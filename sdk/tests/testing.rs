//! The test harness refuses what the engine would, and sends what it would.
#![cfg(test)]

use chargebook_sdk::prelude::*;
use chargebook_sdk::testing::{Test, TestBucket, TestSlice, TestUsage, decimal, json};

#[derive(Deserialize, JsonSchema)]
struct Forgetful {
    price: Option<NonNegative>,
}

impl Policy for Forgetful {
    const RULES: &[Rule] = &[Rule::new("rate")];
    const REASONS: &[&str] = &["always"];
}

impl Price for Forgetful {
    fn price(&self, slice: &Slice, rules: &mut Rules) -> Result<()> {
        rules.apply("rate", "always", slice.quantity(), self.price.unwrap_or_default().get())
    }
}

export!(Price for Forgetful);

/// Takes 2 of each bucket, and charges the hour of the day at the pool's cost per GPU-hour.
#[derive(Deserialize, JsonSchema)]
struct Taker {}

impl Policy for Taker {
    const RULES: &[Rule] = &[Rule::new("hour")];
    const REASONS: &[&str] = &["always"];
    const READS: &[Field] = &[Field::Costs, Field::Capacity];
}

impl Adjust for Taker {
    const GRAIN: Grain = Grain::Hour;

    fn adjust(&self, usage: &Usage, answers: &mut Answers) -> Result<()> {
        let rate = usage.context().cost("gpu").unwrap() / usage.context().capacity()[0].gpu_hours;
        for hour in usage.hours() {
            for bucket in usage.buckets_in(hour) {
                answers.on(bucket).apply("hour", "always", hour.time().hour().into(), rate)?;
                answers.on(bucket).take(2.into())?;
            }
        }
        Ok(())
    }
}

export!(Adjust for Taker);

fn taker() -> Test<Taker> {
    Test::new("{}").unwrap().cost("GPU", "30").capacity("H100", None, "10")
}

#[test]
#[should_panic(expected = "Field::Quantity but does not declare it")]
fn a_field_that_is_not_declared_is_not_sent() {
    let slice = TestSlice::new().with(Field::Quantity, "1");
    let _ = Test::<Forgetful>::new("{}").unwrap().price([slice]);
}

#[test]
fn parameters_that_no_book_could_send_are_refused() {
    let refusal = |params| Test::<Forgetful>::new(params).unwrap_err().to_string();
    assert_eq!(refusal(json!({ "prise": "1" })), "prise: the policy has no such key");
    assert_eq!(
        refusal(json!({ "price": 0.5 })),
        "price: a decimal travels as a string; write \"0.5\""
    );
}

#[test]
fn buckets_are_sent_in_order_and_reported_as_given() {
    let usage = TestUsage::new("org")
        .bucket(TestBucket::new("a", "H100", "5").at("2026-01-05T09:00"))
        .bucket(TestBucket::new("b", "H100", "5").at("2026-01-05T04:00"))
        .hour("2026-01-05T06:00");
    let report = taker().adjust(usage).unwrap();
    assert_eq!(
        [0, 1].map(|bucket| report.verdict("hour", bucket).amount()),
        ["27", "12"].map(decimal)
    );
    assert_eq!((report.total_for("B"), report.taken(0)), (decimal("12"), decimal("2")));
}

#[test]
fn taking_more_than_a_bucket_holds_is_refused() {
    let usage = TestUsage::new("a").bucket(TestBucket::new("a", "H100", "1"));
    assert_eq!(taker().adjust(usage).unwrap_err().to_string(), "it takes 2 of a bucket of 1");
}
