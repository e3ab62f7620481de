#![cfg(test)]

use chargebook_policy_formula::Formula;
use chargebook_sdk::testing::{Outcome, Test, TestSlice, Verdict, decimal, json};
use chargebook_sdk::{Field, Result};

fn rule(when: &str, quantity: &str, rate: &str) -> Result<Test<Formula>> {
    Test::new(
        json!({ "rules": [{ "name": "r", "when": when, "quantity": quantity, "rate": rate }] }),
    )
}

fn verdict(when: &str, rate: &str) -> Verdict {
    let slice = TestSlice::new()
        .with(Field::Time, "2026-01-11T09:00")
        .with(Field::Label("queue"), "Urgent")
        .with(Field::Label("app.io/name"), "train-7")
        .with(Field::Measure("priority"), "3");
    let rows = [
        ["2026-01-11 09:00", "H100", "2.5", "Gold"],
        ["2026-01-11T09:00", "a100", "1", "gold"],
        ["2026-01-11T10:00", "H100", "", ""],
        ["2026-01-11T11:00", "H100", "n/a", ""],
    ];
    let test =
        rule(when, "quantity", rate).unwrap().table("t", ["hour", "SKU", "price", "tier"], &rows);
    test.price([slice]).unwrap().verdict("r", 0).clone()
}

#[test]
fn numbers_are_exact() {
    for (rate, amount) in [
        ("0.1 + 0.2", "0.3"),
        ("2 + 3 * -measure.priority", "-7"),
        ("12 / 2 / 3 - 1 - 1", "0"),
        ("1 / 3", "0.333333333333"),
        ("min(max(1, 5), 4) + floor(1.9) + ceil(0.1) + round(2.5)", "8"),
        ("if(hour >= 9, month, 1 / 0)", "1"),
        ("default(measure.absent, 7)", "7"),
        ("lookup('T', 'Price', hour = time, sku = sku)", "2.5"),
        ("default(lookup('t', 'price', sku = 'b200'), 9)", "9"),
    ] {
        let verdict = verdict("true", rate);
        assert_eq!(
            (verdict.outcome, verdict.amount()),
            (Outcome::Applied, decimal(amount)),
            "{rate}"
        );
    }
}

#[test]
fn conditions_ignore_letter_case_and_stop_early() {
    for when in [
        "label.queue == 'URGENT' and sku in ['A100', 'H100']",
        "starts_with(label.'app.io/name', \"Train-\")",
        "weekday == 'Sun' and date >= '2026-01-11' and time < '2026-01-11T10:00'",
        "not (has(label.team) and label.team == 'x')",
        "class != 'spot' or utilization > 0.5",
        "default(compute_mode, '') != 'mig'",
        "lookup_text('t', 'tier', hour = time) == 'gold'",
        "quantity > 0 and amount_so_far / quantity <= 2",
    ] {
        assert_eq!(verdict(when, "1").outcome, Outcome::Applied, "{when}");
        assert_eq!(verdict(&format!("not ({when})"), "1").outcome, Outcome::Skipped, "{when}");
    }
}

#[test]
fn what_has_no_value_is_unrated_and_a_default_hides_no_fault() {
    for (when, rate, reason) in [
        ("label.team == 'x'", "1", "lacks a label"),
        ("true", "0 * measure.absent", "lacks a measure"),
        ("true", "utilization", "lacks a field"),
        ("true", "lookup('t', 'price', sku = 'b200')", "no row"),
        ("true", "lookup('t', 'price', hour = '2026-01-11T10:00')", "is empty"),
        ("true", "default(lookup('t', 'price', hour = '2026-01-11T11:00'), 0)", "not a number"),
        ("true", "default(lookup('t', 'price', hour = time), 0)", "disagree"),
        ("true", "default(1 / (hour - 9), 0)", "divides by zero"),
        ("has(1e15 * 2)", "1", "beyond 10^15"),
    ] {
        let verdict = verdict(when, rate);
        assert_eq!(verdict.outcome, Outcome::Unrated, "{when}, {rate}");
        assert!(verdict.reason.contains(reason), "{rate}: {}", verdict.reason);
    }
}

#[test]
fn an_amount_that_overflows_is_unrated() {
    let report = rule("true", "quantity * 1e9", "1e9").unwrap().price([TestSlice::new()]).unwrap();
    assert_eq!(report.verdict("r", 0).outcome, Outcome::Unrated);
}

#[test]
fn a_count_is_charged_once_however_the_record_is_cut() {
    let third = TestSlice::new()
        .with(Field::Measure("tokens"), "3000")
        .with(Field::Portion("tokens"), "1000");
    let test = rule("measure.tokens > 2000", "portion.tokens / 1000", "0.5").unwrap();
    assert_eq!(test.price(vec![third; 3]).unwrap().total(), decimal("1.5"));
}

#[test]
fn what_would_be_charged_for_each_slice_is_refused() {
    for (when, quantity, rate, cause) in [
        ("true", "measure.tokens / 1000", "1", "does not add up"),
        ("true", "1", "measure.tokens", "does not add up"),
        ("true", "quantity * hours", "1", "does not add up"),
        ("true", "portion.tokens + 1", "1", "same on every slice"),
        ("true", "default(portion.tokens, 100)", "1", "same on every slice"),
        ("true", "ceil(portion.tokens / 1000)", "1", "round each hourly slice"),
        ("portion.tokens > 1000", "hours", "1", "same on every slice"),
        ("true", "hours", "portion.tokens", "length of the slice"),
    ] {
        let refusal = rule(when, quantity, rate).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{quantity}: {refusal}");
    }
}

#[test]
fn a_mistake_shows_its_column_and_a_remedy() {
    for (when, message) in [
        (
            "true and utilisation > 1",
            "10: there is no field `utilisation`; did you mean `utilization`?",
        ),
        ("lable.queue == 'a'", "1: `lable` has no parts; did you mean `label`?"),
        ("defualt(sku, '')", "1: there is no function `defualt`; did you mean `default`?"),
        ("sku = 'a'", "5: expected an operator or the end, and found `=`; to compare, write `==`"),
        ("class == 'spto'", "10: `spto` is not one of on-demand, spot"),
        ("date < '2026-02-30'", "8: `2026-02-30` is not a date such as 2026-01-31"),
        ("sku == 1", "5: one side is text and the other is a number; make them alike"),
        ("hour", "1: expected a condition, and this is a number"),
        ("has(sku, sku)", "1: write it as has(VALUE)"),
        ("true && true", "6: `&` means nothing here; write `and`"),
        ("", "1: expected a value, and found the end"),
    ] {
        let refusal = rule(when, "hours", "1").unwrap_err().to_string();
        assert_eq!(refusal, format!("rules[0].when: column {message}"));
    }
    let long = rule(&" ".repeat(1001), "hours", "1").unwrap_err().to_string();
    assert!(long.contains("longer than 1000 characters"));
}

#[test]
fn a_table_that_does_not_fit_its_lookup_fails_the_step() {
    let refusal = |header, row| {
        let test = rule("true", "hours", "default(lookup('t', 'price', hour = time), 0)").unwrap();
        test.table("t", header, &[row]).price([TestSlice::new()]).unwrap_err().to_string()
    };
    assert!(refusal(["hour", "cost"], ["2026-01-05", "1"]).contains("no column `price`"));
    assert!(refusal(["hour", "price"], ["2026-01-05T00:00Z", "1"]).contains("write a local hour"));
}

#[test]
fn a_base_step_leaves_nothing_free() {
    let for_sku = |sku| json!({ "name": sku, "when": format!("sku == '{sku}'"), "quantity": "quantity", "rate": "2" });
    let test =
        Test::<Formula>::new(json!({ "base": true, "rules": [for_sku("h100"), for_sku("a100")] }));
    let slices = ["H100", "A100", "B200"].map(|sku| TestSlice::new().with(Field::Sku, sku));
    let report = test.unwrap().price(slices).unwrap();
    let unrated = report.verdicts().iter().filter(|verdict| verdict.outcome == Outcome::Unrated);
    assert_eq!(unrated.map(|verdict| verdict.input).collect::<Vec<_>>(), [2]);
    assert_eq!(report.total(), decimal("4"));
}

#[test]
fn two_rules_cannot_share_a_name() {
    let rule = json!({ "name": "r", "quantity": "hours", "rate": "1" });
    let refusal = Test::<Formula>::new(json!({ "rules": [rule, rule] })).unwrap_err();
    assert_eq!(refusal.to_string(), "rules[1].name: rules[0] has this name; choose another");
}
