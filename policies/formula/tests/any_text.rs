#![cfg(test)]

use chargebook_policy_formula::Formula;
use chargebook_sdk::testing::{Test, TestSlice, json};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const PIECES: &str = "( ) [ ] , . = == < >= + - * / ' \" and or not in if( has( default( min( ceil( \
    lookup( 't' 'k' '' label portion sku time class hours true 0 1 1e15 0.5 é İ \0 \u{2003}";
const NUMBERS: &str = "0 1 1e15 0.000000000001 hour utilization measure.m lookup('t','v',k=sku)";

/// Sets the text up in each role, and runs it wherever it is accepted.
fn accepted(text: &str) -> usize {
    let runs = |key: &&str| {
        let mut rule = json!({ "name": "r", "quantity": "hours", "rate": "1" });
        rule[*key] = text.into();
        let Ok(test) = Test::<Formula>::new(json!({ "rules": [rule] })) else { return false };
        test.table("t", ["k", "v"], &[["h100", "2"]]).price([TestSlice::new()]).is_ok()
    };
    ["when", "quantity", "rate"].into_iter().filter(runs).count()
}

fn arithmetic() -> impl Strategy<Value = String> {
    let leaf = select(NUMBERS.split(' ').map(str::to_owned).collect::<Vec<_>>());
    leaf.prop_recursive(4, 16, 2, |inner| {
        let shapes =
            ["(A + B)", "(A - B)", "A * B", "A / -B", "default(A, ceil(B))", "if(A < 1, B, 1)"];
        (select(shapes.to_vec()), inner.clone(), inner)
            .prop_map(|(shape, a, b)| shape.replace('A', &a).replace('B', &b))
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_characters_make_it_panic(characters in prop::collection::vec(any::<char>(), 0..40)) {
        accepted(&String::from_iter(characters));
    }

    #[test]
    fn no_tokens_make_it_panic(
        pieces in prop::collection::vec(select(PIECES.split(' ').collect::<Vec<_>>()), 0..12),
        gap in select(vec!["", " "]),
    ) {
        accepted(&pieces.join(gap));
    }

    #[test]
    fn any_arithmetic_gets_a_verdict(text in arithmetic()) {
        prop_assert!(accepted(&text) > 0);
    }
}
