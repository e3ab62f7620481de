//! The input is an expression of the `formula` policy. It is run wherever it is accepted.

#![no_main]

use chargebook_policy_formula::Formula;
use chargebook_sdk::testing::{Test, TestSlice, json};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for key in ["when", "quantity", "rate"] {
        let mut rule = json!({ "name": "r", "quantity": "hours", "rate": "1" });
        rule[key] = text.into();
        if let Ok(test) = Test::<Formula>::new(json!({ "rules": [rule] })) {
            let _ = test.table("t", ["k", "v"], &[["h100", "2"]]).price([TestSlice::new()]);
        }
    }
});
