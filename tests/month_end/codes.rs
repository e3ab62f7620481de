//! An entry of the ERP journal keeps its account for as long as it keeps its id.

use std::collections::BTreeSet;

use serde_json::json;

use super::{add_usage, assert_replays, book, expenses, job, journal};
use crate::support::TestBook;
use crate::support::server::Server;

const ACCOUNTS: &str = "[accounts]\ncost_centers = { a = \"6100\", b = \"6200\" }\n";

fn january(accounts: &str) -> TestBook {
    book("a = {}\nb = {}", accounts, &[job("u1", "01-05", "a", 1), job("u2", "01-05", "b", 2)])
}

#[test]
fn a_close_fixes_its_codes_and_a_recoding_reverses_them_under_new_ids() {
    let book = january(ACCOUNTS);
    book.run("recode 2026-01 --reason early").exits(1);
    book.json("close 2026-01");
    book.edit("book.toml", "6100", "6150");
    let closed = journal(&book, "2026-01");
    assert_eq!(expenses(&book, "2026-01"), "6100=20 6200=40");
    add_usage(&book, "late", &job("late", "01-09", "a", 3));
    book.json("restate 2026-01 --reason late");
    assert_eq!(expenses(&book, "2026-02"), "6100=60");

    assert_eq!(book.json("recode 2026-01 --reason 'a new chart'")["posted_in"], "2026-02");
    assert!(book.json("recode 2026-01 --reason again")["posted_in"].is_null());
    assert_eq!(journal(&book, "2026-01"), closed);
    assert_eq!(expenses(&book, "2026-02"), "6100=-20 6150=80");
    let february = journal(&book, "2026-02");
    let ids: BTreeSet<_> = closed.iter().chain(&february).map(|[id, ..]| id).collect();
    assert_eq!(ids.len() * 2, closed.len() + february.len());
    book.json("close 2026-02");
    assert_eq!(journal(&book, "2026-02"), february);
    book.run("log").exits(0).says(&["a new chart", "account codes"]);
    assert_replays(&book, &["2026-01", "2026-02"]);
}

#[test]
fn a_month_that_closed_with_no_codes_gets_those_of_its_first_export() {
    let book = january("");
    book.json("close 2026-01");
    book.write("book.toml", book.read("book.toml") + ACCOUNTS);
    assert_eq!(expenses(&book, "2026-01"), "6100=20 6200=40");
    book.edit("book.toml", "6100", "6150");
    assert_eq!(expenses(&book, "2026-01"), "6100=20 6200=40");
}

#[test]
fn only_an_approver_recodes_in_the_service() {
    let home = TestBook::empty();
    let book = january(ACCOUNTS);
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    admin.job("/periods/2026-01/close", json!({}));
    let auditor = server.user("acme", "--name auditor --role auditor");
    auditor.run(&book, "recode 2026-01 --reason mine").exits(1).says(&["approver"]);
    admin.run(&book, "recode 2026-01 --reason same").exits(0).says(&["nothing has changed"]);
}
