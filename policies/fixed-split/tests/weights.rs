#![cfg(test)]

use chargebook_policy_fixed_split::FixedSplit;
use chargebook_sdk::testing::{Test, decimal, json};

#[test]
fn cost_centers_and_pools_get_their_weights_in_any_letter_case() {
    let weights = json!({ "Ads": "0.5", "POOL:Platform": 2, "zero": 0, "closed": 9 });
    let test = Test::<FixedSplit>::new(json!({ "weights": weights })).unwrap();
    let report = test.allocate("gpu", &["zero", "ads", "unlisted"]).unwrap();
    assert_eq!(
        ["ads", "pool:platform"].map(|name| report.total_for(name)),
        ["0.5", "2"].map(decimal)
    );
    assert_eq!(report.total(), decimal("2.5"));
}

#[test]
fn two_spellings_of_one_target_add_up() {
    let test = Test::<FixedSplit>::new(json!({ "weights": { "ads": 1, "ADS": 2 } })).unwrap();
    assert_eq!(test.allocate("gpu", &["ads"]).unwrap().total(), decimal("3"));
}

#[test]
fn no_weights_or_a_negative_one_is_refused() {
    let refusal =
        |weights| Test::<FixedSplit>::new(json!({ "weights": weights })).unwrap_err().to_string();
    assert!(refusal(json!({})).starts_with("weights: "));
    assert!(refusal(json!({ "ads": -1 })).starts_with("weights.ads: "));
}
