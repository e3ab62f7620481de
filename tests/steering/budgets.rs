//! Budgets, and where a month is heading.

use serde_json::json;

use super::{IDLE, book, budgeted, cells, days};
use crate::support::items;

#[test]
fn budgets_roll_up_with_spend_so_far_a_projection_and_thresholds() {
    let book = budgeted("");
    book.run("run 2026-02").exits(0);
    let rows = book.json("budgets 2026-02")["cost_centers"].clone();
    let figures: Vec<_> = items(&rows)
        .iter()
        .map(|row| cells(row, "name budget spent projected").join(" "))
        .collect();
    assert_eq!(
        figures,
        [
            "a 400.00 336.00 1344.00",
            "b 2600.00 1008.00 4032.00",
            "b1 600.00 672.00 2688.00",
            "b2 2000.00 336.00 1344.00"
        ]
    );
    assert_eq!(
        [0, 1, 2, 3].map(|at| rows[at]["reached"].clone()),
        [json!(["0.8"]), json!([]), json!(["0.5", "1"]), json!([])]
    );
    book.run("budgets 2026-02").exits(0).says(&[
        "through 2026-02-08",
        "past 80%, heading over",
        "over budget",
    ]);
    assert_eq!(items(&book.json("budgets 2026-02 --cost-center b")["cost_centers"]).len(), 3);
    book.run("close 2026-02").exits(0);
    assert_eq!(book.json("budgets 2026-02")["cost_centers"][0]["projected"], "336.00");
    book.edit("book.toml", "0.5, 1,", "50, 1,")
        .run("check")
        .exits(1)
        .says(&["book.toml:", "write 0.8"]);
    book.edit("book.toml", "b1 = { monthly", "b3 = { monthly")
        .run("check")
        .exits(1)
        .says(&["`b3`"]);
}

#[test]
fn a_whole_months_cost_is_not_counted_as_spent_in_its_first_week() {
    let book = budgeted(IDLE);
    book.run("run 2026-02").exits(0);
    // At this rate 5,376.00 will be charged, which leaves 1,000.00 for `a` and `b` to share.
    let rows = book.json("budgets 2026-02")["cost_centers"].clone();
    assert_eq!(
        [0, 1].map(|at| cells(&rows[at], "spent projected")),
        [["461.00", "1844.00"], ["1133.00", "4532.00"]]
    );
}

#[test]
fn a_re_split_moves_what_is_spent_and_projected_with_the_bill() {
    let book =
        budgeted(&format!("{}for = \"b\"\n", IDLE.replace("a = 1, b = 1", "b1 = 1, b2 = 1")));
    book.run("run 2026-02").exits(0);
    let rows = book.json("budgets 2026-02")["cost_centers"].clone();
    assert_eq!([2, 3].map(|at| cells(&rows[at], "spent projected")), [["504.00", "2016.00"]; 2]);
}

#[test]
fn a_team_that_moves_is_projected_under_each_parent_for_its_hours_there() {
    let idle = IDLE.replace("a = 1, b = 1", "team = 1");
    let book = book(&idle, "2026-04,gpu,2000\n", &[days("team", 4, 1, &[1; 10])]);
    let team = "team = { parent = \"a\", moves = [{ from = \"2026-04-16\", parent = \"b\" }] }";
    book.edit("book.toml", "b = {}", &format!("b = {{}}\n{team}"));
    let of_parents = || {
        book.run("run 2026-04").exits(0);
        let rows = book.json("budgets 2026-04")["cost_centers"].clone();
        let row = |name| items(&rows).iter().find(|row| row["name"] == name).unwrap();
        ["a", "b"].map(|name| cells(row(name), "spent projected").join(" "))
    };
    assert_eq!(of_parents(), ["666.67 1000.00", "0.00 1000.00"]);
    book.run("forecast 2026-04").exits(0).says(&["b itself, and moves"]);
    let head = "id,start,end,sku,cost_center,gpu_count\n";
    book.write("usage/more.csv", head.to_owned() + &days("team", 4, 11, &[1; 10]));
    assert_eq!(of_parents(), ["1000.00 1000.00", "333.33 1000.00"]);
}
