//! A team that moves is on each parent's bill for its time there.

use serde_json::Value;

use super::{add_usage, assert_replays, book, expenses, job, owed, set_costs, step, text};
use crate::support::{TestBook, items, number};

const TREE: &str = r#"old = {}
new = {}
stays = { parent = "old" }
team = { parent = "old", moves = [{ from = "2026-04-16", parent = "new" }] }"#;
const ACCOUNTS: &str = "[accounts]\ncost_centers = { old = \"6100\", new = \"6200\" }\n";

/// The team uses 200.00 before its move and 60.00 after it.
fn april(steps: &str) -> TestBook {
    let jobs = [job("before", "04-05", "team", 10), job("after", "04-20", "team", 3)];
    book(TREE, &format!("{steps}{ACCOUNTS}"), &jobs)
}

/// The bills of `old` and `new`. Each row must also add up from those listed below it.
#[track_caller]
fn parents(statement: &Value) -> [&str; 2] {
    let rows = items(&statement["cost_centers"]);
    for row in rows {
        let below = rows.iter().filter(|it| it["parent"] == row["name"]).map(|it| &it["rolled_up"]);
        let moves = items(&row["moves"]).iter().map(|moved| &moved["amount"]);
        let parts = below.chain(moves).chain([&row["amount"]]);
        assert_eq!(parts.map(number).sum::<chargebook_sdk::Decimal>(), number(&row["rolled_up"]));
    }
    ["old", "new"].map(|name| {
        rows.iter().find(|row| row["name"] == name).map_or("none", |row| text(&row["rolled_up"]))
    })
}

#[test]
fn usage_is_split_at_the_move_and_shares_and_fees_by_days() {
    let fee = step("plan", "subscription", "for = \"team\"\nparams = { fee = 30 }");
    let idle = step("idle", "fixed-split", "params = { weights = { team = 1 } }");
    let book = april(&format!("[budgets]\nold = 1000\nnew = 1000\n{fee}{idle}"));
    set_costs(&book, "2026-04,gpu,390.01\n");
    let close = book.json("close 2026-04");
    assert_eq!((owed(&close).as_str(), parents(&close)), ("team=390.01", ["265.01", "125.00"]));
    assert_eq!(expenses(&book, "2026-04"), "6100=265.01 6200=125");
    let budgets = book.json("budgets 2026-04");
    let spent = |name| {
        &items(&budgets["cost_centers"]).iter().find(|it| it["name"] == name).unwrap()["spent"]
    };
    assert_eq!([spent("old"), spent("new")], ["265.01", "125.00"]);

    for (top, total) in [("old", "265.01"), ("new", "125.00"), ("team", "390.01")] {
        let narrowed = book.json(&format!("statement 2026-04 --cost-center {top}"));
        assert_eq!(narrowed["total"], total);
        let other = if top == "old" { "\"new\"" } else { "\"old\"" };
        assert!(!narrowed.to_string().contains(other), "{narrowed}");
        let focus = book.run(&format!("export focus 2026-04 --cost-center {top}")).exits(0).stdout;
        let mut focus = csv::Reader::from_reader(focus.as_bytes());
        let column = focus.headers().unwrap().iter().position(|it| it == "BilledCost").unwrap();
        let billed = focus.records().map(|row| number(&row.unwrap()[column].into()));
        assert_eq!(billed.sum::<chargebook_sdk::Decimal>(), number(&narrowed["total"]));
    }
    book.run("statement 2026-04").exits(0).says(&["team, while under this parent"]);
    assert_replays(&book, &["2026-04"]);
}

#[test]
fn a_correction_goes_where_the_corrected_usage_went() {
    let book = april("");
    book.json("close 2026-03");
    book.json("close 2026-04");
    add_usage(
        &book,
        "late",
        &[
            job("march", "03-09", "team", 1),
            job("early", "04-02", "team", 2),
            job("last", "04-29", "team", 4),
        ]
        .concat(),
    );
    assert_eq!(parents(&book.json("restate 2026-03 --reason late")), ["20.00", "none"]);
    assert_eq!(parents(&book.json("restate 2026-04 --reason late")), ["40.00", "80.00"]);
    assert_eq!(parents(&book.json("close 2026-05")), ["60.00", "80.00"]);
    assert_eq!(expenses(&book, "2026-05"), "6100=60 6200=80");
    assert_replays(&book, &["2026-03", "2026-04", "2026-05"]);
}

#[test]
fn repricing_with_the_true_date_of_a_move_corrects_the_parents_alone() {
    let book = april("");
    book.json("close 2026-04");
    book.edit("book.toml", "2026-04-16", "2026-04-01");
    let restated = book.json("restate 2026-04 --reprice --reason 'it moved on the 1st'");
    assert_eq!((owed(&restated).as_str(), parents(&restated)), ("", ["-200.00", "200.00"]));
    assert_eq!(expenses(&book, "2026-05"), "6100=-200 6200=200");
    assert_replays(&book, &["2026-04"]);
}

#[test]
fn tiers_credit_each_parent_its_own_list_price() {
    let tiers = "params = { sku = \"*\", mode = \"volume\", tiers = [{ price = 1 }] }";
    let book = april(&step("tiers", "tiers", tiers));
    book.edit(
        "book.toml",
        "price = \"2.00\" }",
        "price = \"2.00\" }, { sku = \"*\", price = 9, from = \"2026-04-18\" }",
    );
    assert_eq!(parents(&book.json("run 2026-04")), ["100.00", "30.00"]);
}

#[test]
fn a_re_split_changes_what_neither_parent_owes() {
    let within = |unit: &str, weights: &str| {
        step(
            unit,
            "fixed-split",
            &format!("for = \"{unit}\"\nparams = {{ weights = {{ {weights} }} }}"),
        )
    };
    let book = april(&(within("old", "stays = 3, team = 1") + &within("new", "new = 1")));
    let close = book.json("close 2026-04");
    assert_eq!(
        (owed(&close).as_str(), parents(&close)),
        ("new=60 stays=150 team=50", ["200.00", "60.00"])
    );
    assert_replays(&book, &["2026-04"]);
}

#[test]
fn a_quarters_true_up_and_re_split_follow_a_move_in_its_first_month() {
    let quarterly = "window = \"quarter\"\nparams = { weights = ";
    let steps = step("true-up", "fixed-split", &format!("{quarterly}{{ team = 1 }} }}"))
        + &step("within", "fixed-split", &format!("for = \"new\"\n{quarterly}{{ new = 1 }} }}"));
    let book = april(&steps);
    set_costs(&book, "2026-04,gpu,1170\n");
    book.json("close 2026-04");
    book.json("close 2026-05");
    // The residual of 910.00 is for 91 days, 15 of them under the old parent.
    let june = book.json("close 2026-06");
    assert_eq!((owed(&june).as_str(), parents(&june)), ("new=820 team=90", ["150.00", "760.00"]));
}

#[test]
fn only_the_part_under_a_parent_in_showback_stays_out_of_the_journal() {
    let book = april("");
    book.edit("book.toml", "new = {}", "new = { showback = true }").json("close 2026-04");
    assert_eq!(expenses(&book, "2026-04"), "6100=200");
}

#[test]
fn a_disputes_credit_goes_where_its_line_went() {
    let book = april("");
    let line = book.json("close 2026-04")["lines"][0]["id"].clone();
    book.json(&format!("dispute open 2026-04 --line {line} --reason down"));
    book.json("dispute uphold 1 --amount 26 --reason down");
    assert_eq!(parents(&book.json("run 2026-05")), ["-20.00", "-6.00"]);
}
