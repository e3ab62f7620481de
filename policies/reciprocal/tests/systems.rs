#![cfg(test)]

use chargebook_policy_reciprocal::Reciprocal;
use chargebook_sdk::testing::{Outcome, Report, Test, decimal, json};

type Rows<'a> = &'a [(&'a str, &'a str)];

fn solve(pool: &str, [p, q, r]: [Rows; 3]) -> Report {
    let test = Test::<Reciprocal>::new(json!({ "pools": ["P", "q", "r"] })).unwrap();
    test.driver("p", p).driver("q", q).driver("r", r).allocate(pool, &["a", "b"]).unwrap()
}

fn weights(report: &Report) -> [String; 2] {
    ["a", "b"].map(|name| report.total_for(name).to_string())
}

#[test]
fn weights_are_the_smallest_whole_numbers() {
    let drivers: [Rows; 3] =
        [&[("pool:q", "20"), ("a", "80")], &[("pool:p", "0.5"), ("b", "0.5")], &[]];
    assert_eq!(weights(&solve("p", drivers)), ["8", "1"]);
    assert_eq!(weights(&solve("q", drivers)), ["4", "5"]);
}

#[test]
fn a_tie_through_thirds_stays_a_tie() {
    // Of each round, a gets 1/3, and b gets 2/3 x 1/2 through q and r.
    let p: Rows = &[("a", "1"), ("pool:q", "2")];
    let report = solve("p", [p, &[("pool:r", "7")], &[("b", "3"), ("pool:p", "3")]]);
    assert_eq!(weights(&report), ["1", "1"]);
}

#[test]
fn serving_itself_changes_nothing_and_an_outside_pool_is_final() {
    let report =
        solve("p", [&[("pool:p", "97"), ("a", "2"), ("pool:z", "6"), ("b", "-1")], &[], &[]]);
    assert_eq!(weights(&report), ["1", "0"]);
    assert_eq!((report.total_for("pool:z"), report.total()), (decimal("3"), decimal("4")));
}

#[test]
fn money_with_no_way_out_blocks_only_the_pools_that_reach_it() {
    let looped: [Rows; 3] =
        [&[("a", "1"), ("pool:q", "1")], &[("pool:r", "1")], &[("pool:q", "1")]];
    let undriven: [Rows; 3] = [looped[0], &[("b", "0")], &[]];
    for (drivers, words) in [(looped, "only each other"), (undriven, "no positive value")] {
        let report = solve("p", drivers);
        assert_eq!(report.verdict("reciprocal", 0).outcome, Outcome::Unrated);
        assert!(report.verdict("reciprocal", 0).reason.contains(words));
    }
    assert_eq!(weights(&solve("p", [&[("a", "5")], looped[1], looped[2]])), ["1", "0"]);
}

#[test]
fn weights_too_long_to_be_exact_keep_their_proportion() {
    let p: Rows = &[("a", "1000000.000000000001"), ("pool:q", "1000000")];
    let report = solve("p", [p, &[("b", "1000000.000000000003"), ("pool:p", "1000000")], &[]]);
    assert_eq!((report.total_for("a") / report.total_for("b")), decimal("2"));
    assert_eq!(report.total().round(6), decimal("1e15"));
}

#[test]
fn the_list_must_hold_each_pool_once_and_the_steps_own() {
    let new = |pools| Test::<Reciprocal>::new(json!({ "pools": pools }));
    assert!(new(["p", "P"]).unwrap_err().to_string().starts_with("pools[1]: "));
    assert!(new(["pool:p", "q"]).unwrap_err().to_string().contains("write `p`"));
    assert!(
        new(["p", "q"]).unwrap().allocate("z", &["a"]).unwrap_err().to_string().contains("add `z`")
    );
}
