//! A dispute's credit is at most what was paid, is given once, and reaches the team whole.

use serde_json::Value;

use super::{add_usage, assert_replays, book, job, owed, set_costs, step};
use crate::support::{Outcome, TestBook, items};

const TEAMS: &str = "a = {}\nb = {}\nc = {}";

fn contest(book: &TestBook, statement: &Value, step: &str) {
    let is_wanted = |line: &&Value| line["cost_center"] == "a" && line["step"] == step;
    let line = &items(&statement["lines"]).iter().find(is_wanted).unwrap()["id"];
    book.json(&format!("dispute open {} --line {line} --reason wrong", statement["period"]));
}

fn uphold(book: &TestBook, rest: &str) -> Outcome {
    book.run(&format!("--format json dispute uphold {rest} --reason right"))
}

fn amend(book: &TestBook, row: &str) {
    add_usage(book, "usage", row);
    book.json("ingest usage/usage.csv --amend --reason shorter");
}

/// A spot job with 200.00 of rate and 120.00 off, beside 1,000.00 of usage that another step prices.
fn spot() -> TestBook {
    let west = step(
        "west",
        "rate-card",
        "match = { cluster = \"west\" }\nparams.rates = [{ sku = \"*\", price = 1 }]",
    );
    let steps = west + &step("spot", "spot-discount", "params = { discount = 0.6 }");
    let jobs = [
        job("u1", "01-05", "a", 10).replace("on-demand", "spot"),
        job("u2", "01-05", "a", 100).replace("east", "west"),
    ];
    let book = book(TEAMS, &steps, &jobs);
    book.edit("book.toml", "params = { rates", "match = { cluster = \"east\" }\nparams = { rates");
    book
}

#[test]
fn a_credit_is_at_most_what_the_team_paid_for_that_usage() {
    let book = spot();
    contest(&book, &book.json("close 2026-01"), "gpu");
    uphold(&book, "1 --amount 80.01").exits(1).says(&["the 80.00 that is left"]);
    assert_eq!(uphold(&book, "1").exits(0).json()["credited"], "80.00");
    assert_eq!(owed(&book.json("run 2026-02")), "a=-80");
}

#[test]
fn a_commitments_saving_is_not_credited_either() {
    let terms =
        "for = \"b\"\nuntil = \"2026-01-06\"\nparams = { sku = \"H100\", gpus = 1, price = 0.5 }";
    let book = book(
        "b = {}\na = { parent = \"b\" }",
        &step("commit", "commit-discount", terms),
        &[job("u1", "01-05", "a", 2)],
    );
    contest(&book, &book.json("close 2026-01"), "gpu");
    assert_eq!(uphold(&book, "1").exits(0).json()["credited"], "25.00");
}

#[test]
fn a_discount_that_is_too_small_can_be_upheld_for_a_stated_amount() {
    let book = spot();
    contest(&book, &book.json("close 2026-01"), "spot");
    uphold(&book, "1").exits(1).says(&["give the amount", "80.00"]);
    uphold(&book, "1 --amount 20").exits(0);
    assert_eq!(owed(&book.json("run 2026-02")), "a=-20");
}

#[test]
fn a_dispute_of_a_line_that_is_then_voided_is_settled() {
    for verdict in ["settle", "uphold"] {
        let book = book(TEAMS, "", &[job("u1", "01-05", "a", 1)]);
        contest(&book, &book.json("close 2026-01"), "gpu");
        book.json("void u1 --reason 'it never ran'");
        book.json("restate 2026-01 --reason void");
        uphold(&book, "1 --amount 20").exits(1).says(&["settled"]);
        assert_eq!(book.json(&format!("dispute {verdict} 1 --reason voided"))["state"], "settled");
        assert_eq!(owed(&book.json("run 2026-02")), "a=-20");
    }
}

#[test]
fn a_restatement_nets_a_credit_that_a_later_month_gave() {
    let book = book(TEAMS, "", &[job("u1", "01-05", "a", 50)]);
    contest(&book, &book.json("close 2026-01"), "gpu");
    uphold(&book, "1 --amount 840").exits(0);
    assert_eq!(owed(&book.json("close 2026-02")), "a=-840");

    // The usage falls by 600.00 and then by 300.00, which is 60.00 more than the credit.
    amend(&book, &job("u1", "01-05", "a", 20));
    assert_eq!(owed(&book.json("restate 2026-01 --dry-run")), "");
    assert_eq!(owed(&book.json("restate 2026-01 --reason shorter")), "");
    amend(&book, &job("u1", "01-05", "a", 5));
    assert_eq!(owed(&book.json("restate 2026-01 --reason shorter")), "a=-60");
    assert_eq!(book.json("dispute list")[0]["taken_back"], "840.00");
    assert_eq!(owed(&book.json("close 2026-03")), "a=-60");
    assert_replays(&book, &["2026-01", "2026-03"]);
}

#[test]
fn a_credit_in_the_lines_own_month_is_netted_before_and_after_the_close() {
    let book = book(TEAMS, "", &[job("u1", "01-05", "a", 50)]);
    contest(&book, &book.json("run 2026-01"), "gpu");
    uphold(&book, "1 --amount 840").exits(0);
    assert_eq!(owed(&book.json("run 2026-01")), "a=160");
    amend(&book, &job("u1", "01-05", "a", 20));
    assert_eq!(owed(&book.json("close 2026-01")), "a=160");
    amend(&book, &job("u1", "01-05", "a", 5));
    assert_eq!(owed(&book.json("restate 2026-01 --reason shorter")), "a=-60");
    assert_eq!(owed(&book.json("close 2026-02")), "a=-60");
    assert_replays(&book, &["2026-01"]);
}

#[test]
fn a_credit_follows_its_usage_when_the_step_is_renamed() {
    let book = book(TEAMS, "", &[job("u1", "01-05", "a", 50)]);
    contest(&book, &book.json("run 2026-01"), "gpu");
    uphold(&book, "1 --amount 100").exits(0);
    book.edit("book.toml", "name = \"gpu\"", "name = \"list\"");
    contest(&book, &book.json("close 2026-01"), "list");
    assert_eq!(uphold(&book, "2").exits(0).json()["credited"], "900.00");

    book.edit("book.toml", "name = \"list\"", "name = \"rates\"");
    assert_eq!(owed(&book.json("restate 2026-01 --reprice --reason renamed")), "");
    book.json("void u1 --reason 'it never ran'");
    assert_eq!(owed(&book.json("restate 2026-01 --reason void")), "");
    assert_eq!(owed(&book.json("close 2026-02")), "a=-900");
    assert_replays(&book, &["2026-01", "2026-02"]);
}

#[test]
fn a_credit_that_has_shrunk_to_nothing_limits_and_shields_no_later_one() {
    let book = book(TEAMS, "", &[job("u1", "01-05", "a", 50)]);
    contest(&book, &book.json("run 2026-01"), "gpu");
    uphold(&book, "1 --amount 200").exits(0);
    amend(&book, &job("u1", "01-05", "a", 40));
    let closed = book.json("close 2026-01");
    assert_eq!(owed(&closed), "a=800");
    contest(&book, &closed, "gpu");
    uphold(&book, "2 --amount 800.01").exits(1).says(&["the 800.00 that is left"]);
    uphold(&book, "2 --amount 500").exits(0);

    // The usage falls by 100.00, which the second credit has refunded already.
    amend(&book, &job("u1", "01-05", "a", 35));
    assert_eq!(owed(&book.json("restate 2026-01 --reason shorter")), "");
    assert_eq!(owed(&book.json("close 2026-02")), "a=-500");
}

#[test]
fn the_other_teams_bear_a_credit_from_a_pool_or_else_its_residual() {
    let idle =
        |weights: &str| step("idle", "fixed-split", &format!("params.weights = {{ {weights} }}"));
    let onward = step("ops", "fixed-split", "params.weights = { a = 1, c = 1 }")
        .replace("\"gpu\"", "\"ops\"");
    let within = step("within", "fixed-split", "for = \"a\"\nparams.weights = { a = 1 }");
    for (steps, before, after) in [
        (idle("a = 1, b = 1, c = 3"), "a=2200 b=200 c=600", "a=1200 b=450 c=1350"),
        (idle("a = 1") + &within, "a=3000", "a=2000"),
        (idle("\"pool:ops\" = 1") + &onward, "a=2500 c=500", "a=1500 c=1500"),
    ] {
        let book = book(TEAMS, &steps, &[job("u1", "01-05", "a", 100)]);
        set_costs(&book, "2026-01,gpu,3000\n");
        let draft = book.json("run 2026-01");
        assert_eq!(owed(&draft), before);
        contest(&book, &draft, "gpu");
        uphold(&book, "1 --amount 1000").exits(0);
        assert_eq!(owed(&book.json("close 2026-01")), after);
        book.run("export focus 2026-01").exits(0);
        assert_replays(&book, &["2026-01"]);
    }
}

#[test]
fn a_true_up_does_not_charge_a_manual_credit_back_to_its_team() {
    let true_up =
        step("true-up", "fixed-split", "window = \"quarter\"\nparams.weights = { a = 1, b = 1 }");
    let book = book(TEAMS, &true_up, &[]);
    set_costs(&book, "2026-02,gpu,100\n");
    book.json("entry 2026-02 --debit pool:gpu --credit a --amount 30 --reason outage");
    assert_eq!(owed(&book.json("close 2026-02")), "a=-30");
    assert_eq!(owed(&book.json("close 2026-03")), "a=50 b=80");
}

#[test]
fn a_true_up_that_turns_to_matched_charges_does_not_count_earlier_months_as_nothing() {
    let rest = "window = \"quarter\"\nmatch = { cluster = \"east\" }\nparams.drivers = { gpu_hours = \"1\" }";
    let jobs = [job("u1", "02-05", "a", 3), job("u2", "03-05", "b", 1)];
    let book = book(TEAMS, &step("true-up", "activity-based", rest), &jobs);
    set_costs(&book, "2026-02,gpu,160\n2026-03,gpu,20\n");
    assert_eq!(owed(&book.json("close 2026-02")), "a=60");
    book.edit("book.toml", "gpu_hours", "charges");
    book.run("close 2026-03").exits(1).says(&["restate 2026-02 --reprice"]);
    book.json("restate 2026-02 --reprice --reason measure");
    assert_eq!(owed(&book.json("close 2026-03")), "a=75 b=45");
    assert_replays(&book, &["2026-02", "2026-03"]);
}
