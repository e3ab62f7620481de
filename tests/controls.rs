//! The controls that an auditor relies on: nothing changes an amount unseen.

mod console;
mod forgeries;
mod late_changes;
mod old_stores;
mod privacy;
mod samples;
mod second_person;
mod tables;
mod trust;
pub mod verifier;

use serde_json::Value;

use crate::support::{COLUMNS, FLAT, Outcome, TestBook, bills, items, row};

const SHARED: &str = r#"
[[step]]
name = "staff"
policy = "fixed-split"
pool = "staff"
params = { weights = { a = 1, b = 1 } }
"#;

/// January is 3 hours of `a` and 26 of `b` at 2.00, and 100.00 of staff in halves: 56.00 and 102.00.
/// `more` follows the book's steps.
fn book_with(more: &str) -> TestBook {
    let usage = [COLUMNS.to_owned(), row("u1", 3, "a"), row("u2", 26, "b")].concat();
    let book = TestBook::new(&format!("costs = [\"costs.csv\"]\n{FLAT}{SHARED}{more}"), &usage);
    book.write("costs.csv", "period,pool,amount,description\n2026-01,staff,100,invoice 17\n");
    book
}

/// A command that another person than `tester` runs on the store.
fn run_as(book: &TestBook, actor: &str, line: &str) -> Outcome {
    Outcome::of(book.command(line).env("CHARGEBOOK_ACTOR", actor).output().unwrap())
}

fn bundle(book: &TestBook, period: &str) -> Vec<u8> {
    book.run(&format!("bundle {period} -o out.zip")).exits(0);
    std::fs::read(book.path("out.zip")).unwrap()
}

/// The replay of a fresh bundle.
fn report(book: &TestBook, period: &str) -> Value {
    bundle(book, period);
    book.json("replay out.zip")
}

/// Each cost center's amount, as in "a 56, b 102".
fn amounts(statement: &Value) -> String {
    let each =
        bills(items(&statement["lines"])).into_iter().map(|(name, sum)| format!("{name} {sum}"));
    each.collect::<Vec<_>>().join(", ")
}

/// A row's changes, each as "what: old > new".
fn changes(row: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    let change =
        |it: &Value| format!("{}: {} > {}", text(&it["what"]), text(&it["old"]), text(&it["new"]));
    items(&row["changes"]).iter().map(change).collect()
}
