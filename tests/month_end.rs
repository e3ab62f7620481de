//! Ordinary month-end moves give the right bill, a blocker or a refusal.

mod acceptances;
mod allowance;
mod codes;
mod credits;
mod list_price;
mod moves;
mod review;
mod versions;

use serde_json::Value;

use crate::support::{TestBook, assert_conserved, bills, items};

const COLUMNS: &str = "id,start,end,sku,cost_center,gpu_count,cluster,class\n";

/// A row of `COLUMNS`: that many H100s for ten hours, on a day such as `01-05` of 2026.
fn job(id: &str, day: &str, team: &str, gpus: u32) -> String {
    format!("{id},2026-{day}T00:00Z,2026-{day}T10:00Z,H100,{team},{gpus},east,on-demand\n")
}

fn step(name: &str, policy: &str, rest: &str) -> String {
    format!("[[step]]\nname = \"{name}\"\npolicy = \"{policy}\"\npool = \"gpu\"\n{rest}\n")
}

/// Any SKU at 2.00, and then the `steps`. It has an empty costs file.
fn book(cost_centers: &str, steps: &str, jobs: &[String]) -> TestBook {
    let rate = step("gpu", "rate-card", r#"params = { rates = [{ sku = "*", price = "2.00" }] }"#);
    let rules = format!("costs = [\"costs.csv\"]\n[cost_centers]\n{cost_centers}\n{rate}{steps}");
    let book = TestBook::new(&rules, &format!("{COLUMNS}{}", jobs.concat()));
    set_costs(&book, "");
    book
}

fn set_costs(book: &TestBook, rows: &str) {
    book.write("costs.csv", format!("period,pool,amount\n{rows}"));
}

fn add_usage(book: &TestBook, file: &str, rows: &str) {
    book.write(&format!("usage/{file}.csv"), format!("{COLUMNS}{rows}"));
}

/// Each team's own amount, as in `a=20 b=6.5`. A team that owes nothing is left out.
#[track_caller]
fn owed(statement: &Value) -> String {
    if statement["status"] != "restated" && !items(&statement["pools"]).is_empty() {
        assert_conserved(statement);
    }
    let bills = bills(items(&statement["lines"])).into_iter();
    bills.map(|(team, amount)| format!("{team}={amount}")).collect::<Vec<_>>().join(" ")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The statement of a command that blockers stop, which must all be of that kind.
#[track_caller]
fn blocked(book: &TestBook, command: &str, kind: &str) -> Value {
    let statement = book.run(&format!("--format json {command}")).exits(3).json();
    let blockers = &statement["blockers"];
    assert!(items(blockers).iter().all(|blocker| blocker["kind"] == kind), "{blockers}");
    statement
}

/// The debit and credit rows of the ERP journal, each as its id, its account and its debit less credit.
fn journal(book: &TestBook, period: &str) -> Vec<[String; 3]> {
    let csv = book.run(&format!("export journal {period}")).exits(0).stdout;
    let row = |row: csv::StringRecord| {
        let amount = if &row[8] == "0.00" { row[7].to_owned() } else { format!("-{}", &row[8]) };
        [row[0].to_owned(), row[4].to_owned(), amount]
    };
    csv::Reader::from_reader(csv.as_bytes()).into_records().map(|it| row(it.unwrap())).collect()
}

/// What the journal debits to each account whose code starts with 6, as in `6100=20`.
fn expenses(book: &TestBook, period: &str) -> String {
    let rows = journal(book, period).into_iter().filter(|[_, account, _]| account.starts_with('6'));
    let lines =
        rows.map(|[_, code, amount]| serde_json::json!({ "cost_center": code, "amount": amount }));
    owed(&serde_json::json!({ "pools": [], "lines": lines.collect::<Vec<_>>() }))
}

#[track_caller]
fn assert_replays(book: &TestBook, periods: &[&str]) {
    for period in periods {
        book.json(&format!("bundle {period} -o month.zip"));
        book.json("replay month.zip");
    }
    book.json("verify");
}
