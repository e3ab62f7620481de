//! What the first release wrote still replays, and its report says which checks it is too old for.

use super::{changes, report};
use crate::golden::restored;
use crate::support::{TestBook, items, repository};

#[test]
fn an_old_bundle_says_which_checks_it_is_too_old_for() {
    let bundle = repository().join("tests/golden/1/bundle.zip");
    let outcome = TestBook::on_sqlite().run(&format!("replay '{}'", bundle.display()));
    outcome.exits(0).says(&[
        "too old for a check of",
        "all that the log says was loaded",
        "authenticated",
    ]);
}

#[test]
fn an_old_stores_facts_are_carried_over_once_and_its_next_close_is_checked_against_them() {
    let book = restored(&repository().join("tests/golden/1"));
    book.json("run 2026-04");
    book.json("close 2026-04");
    let log = book.json("log");
    assert_eq!(items(&log).iter().filter(|row| row["kind"] == "carry-over").count(), 1);
    let april = report(&book, "2026-04");
    assert!(!april["too_old_for"].to_string().contains("all that the log says"));
    assert!(april["awaits_restatement"].is_null());

    book.run("void jan-1 --reason 'not ours'").exits(0);
    let january = report(&book, "2026-01");
    let void = items(&january["overrides"]).last().unwrap();
    assert!(changes(void)[0].starts_with("record `jan-1`") && void["awaits_restatement"] == true);
}
