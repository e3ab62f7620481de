#![cfg(test)]

use chargebook_policy_subscription::Subscription;
use chargebook_sdk::testing::{Test, TestBucket, TestUsage, json};

/// The fee and the top-up, for a fee of 100 and a minimum of 900.
fn charges(usage: TestUsage) -> [String; 2] {
    let test = Test::<Subscription>::new(json!({ "fee": 100, "minimum": 900 })).unwrap();
    let report = test.adjust(usage).unwrap();
    ["fee", "minimum"].map(|rule| report.verdict(rule, 0).amount().to_string())
}

fn spent(amount: &str) -> TestUsage {
    TestUsage::new("org").bucket(TestBucket::new("a", "H100", "1").charged(amount))
}

#[test]
fn the_fee_and_the_whole_subtree_count_toward_the_minimum() {
    assert_eq!(charges(TestUsage::new("org")), ["100", "800"]);
    assert_eq!(charges(spent("300").member("b", "50")), ["100", "450"]);
    assert_eq!(charges(spent("799.999999999999")), ["100", "0"]);
    assert_eq!(charges(spent("5000")), ["100", "0"]);
}

#[test]
fn both_are_prorated() {
    assert_eq!(charges(spent("25").in_force(7, 28)), ["25", "175"]);
}

#[test]
fn a_window_has_one_minimum_and_a_fee_each_month() {
    assert_eq!(charges(spent("50").window(90, 90).unsettled()), ["100", "0"]);
    assert_eq!(
        charges(spent("50").window(90, 90).earlier("org", "200").earlier("a", "70")),
        ["100", "480"]
    );
    assert_eq!(charges(spent("50").window(45, 90).earlier("org", "50")), ["100", "250"]);
}

#[test]
fn a_subscription_to_nothing_is_refused() {
    assert!(Test::<Subscription>::new("{}").unwrap_err().to_string().contains("give a `fee`"));
}
