//! What-if, the change between months, showback, budgets, anomalies, webhooks and disputes.

mod anomalies;
mod budgets;
mod compare;
mod disputes;
mod showback;
mod webhooks;

use serde_json::Value;

use crate::support::{COLUMNS, FLAT, TestBook};

const IDLE: &str = "[[step]]\nname = \"idle\"\npolicy = \"fixed-split\"\npool = \"gpu\"\nparams = { weights = { a = 1, b = 1 } }\n";

/// Rows of `COLUMNS` and `gpu_count`: a team holds that many GPUs all day, on each day from `first`.
fn days(team: &str, month: u32, first: u32, gpus: &[u32]) -> String {
    let day = |(day, gpus): (u32, &u32)| {
        let start = jiff::civil::date(2026, month as i8, day as i8);
        format!("{team}-{start},{start},{},H100,{team},{gpus}\n", start.tomorrow().unwrap())
    };
    (first..).zip(gpus).filter(|(_, gpus)| **gpus > 0).map(day).collect()
}

fn book(rules: &str, costs: &str, usage: &[String]) -> TestBook {
    let usage = COLUMNS.replace('\n', ",gpu_count\n") + &usage.concat();
    let book = TestBook::new(&format!("costs = [\"costs.csv\"]\n{FLAT}{rules}"), &usage);
    book.write("costs.csv", format!("period,pool,amount\n{costs}"));
    book
}

fn cells<'a>(row: &'a Value, keys: &str) -> Vec<&'a str> {
    keys.split(' ').map(|key| row[key].as_str().unwrap_or("none")).collect()
}

/// A week of February: `a` spends 48.00 a day, and `b1` and `b2` 96.00 and 48.00.
fn budgeted(more: &str) -> TestBook {
    let budgets = "[budgets]\na = { monthly = 1, 2026-02 = 400 }\nb1 = { monthly = 600, thresholds = [0.5, 1, 1.5] }\nb2 = 2000\n";
    let book = book(
        &format!("{more}{budgets}"),
        "2026-02,gpu,6376\n",
        &[days("a", 2, 1, &[1; 7]), days("b1", 2, 1, &[2; 7]), days("b2", 2, 1, &[1; 7])],
    );
    book.edit("book.toml", "b = {}", "b = {}\nb1 = { parent = \"b\" }\nb2 = { parent = \"b\" }");
    book
}
