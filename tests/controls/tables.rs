//! A table is approved as rules are, unless the approved book declares it a feed.

use serde_json::{Value, json};

use super::{amounts, changes, report};
use crate::support::server::{Server, User};
use crate::support::{COLUMNS, TestBook, items, row};

const RULES: &str = r#"tables = { tariff = "tariff.csv" }
[cost_centers]
a = {}
[[step]]
name = "gpu"
policy = "formula"
pool = "gpu"
params = { rules = [{ name = "tariff", quantity = "quantity", rate = "lookup('tariff', 'price', sku = sku)" }] }
"#;

/// Four hours of `a`, at the tariff's 2.50.
fn book(more: &str) -> TestBook {
    let book = TestBook::new(&format!("{RULES}{more}"), &[COLUMNS, &row("u1", 4, "a")].concat());
    book.write("tariff.csv", "sku,price\nh100,2.50\n");
    book
}

fn draft(user: &User) -> String {
    amounts(&user.job("/periods/2026-01/run", json!({})))
}

fn closed_report(admin: &User, book: &TestBook) -> Value {
    admin.run(book, "close 2026-01").exits(0);
    admin.run(book, "bundle 2026-01 -o out.zip").exits(0);
    book.json("replay out.zip")
}

#[test]
fn a_pushed_table_waits_for_approval_under_any_source() {
    let (home, book) = (TestBook::empty(), book(""));
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let pipeline = server.user("acme", "--name pipeline --role ingest");
    assert_eq!(draft(&admin), "a 10");

    book.edit("tariff.csv", "2.50", "25.00");
    for _ in 0..2 {
        pipeline.run(&book, "push").exits(0).says(&["`tariff` is not in force", "proposal 2"]);
    }
    let table = json!({ "kind": "table", "name": "tariff", "text": "sku,price\nh100,99\n" });
    for files in [json!([table]), json!([])] {
        pipeline
            .send("PUT /sheets", json!({ "source": "zzz", "files": files }).to_string())
            .is(200);
    }
    pipeline.send("PUT /sheets", json!({ "files": [] }).to_string()).is(200);
    assert_eq!(draft(&admin), "a 10");

    assert_eq!(admin.effect(&2.into())["comparison"]["cost_centers"][0]["after"], "100.00");
    admin.get("/proposals/2").says("-2.50, h100").says("+25.00, h100");
    admin.approve(&2.into()).is(200);
    admin.get("/proposals/2").says("-2.50, h100");
    assert_eq!(draft(&admin), "a 100");
    assert!(!pipeline.run(&book, "push").exits(0).stderr.contains("not in force"));

    let report = closed_report(&admin, &book);
    let change = &report["overrides"][1];
    assert_eq!(changes(change), ["row of table `tariff`: 2.50, h100 > 25.00, h100"]);
    let people =
        ["author", "approver"].map(|who| change["approval"][who]["name"].as_str().unwrap());
    assert_eq!((people, &change["flag"]), (["pipeline", "admin"], &Value::Null));
}

#[test]
fn an_authors_push_makes_one_proposal_which_they_cannot_approve() {
    let (home, book) = (TestBook::empty(), book(""));
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    // Declaring a feed takes approval too, so the table does not come in before that.
    book.edit("tariff.csv", "2.50", "25.00")
        .write("book.toml", book.read("book.toml") + "[controls]\nfeeds = [\"tariff\"]\n");
    admin.run(&book, "push").exits(0).says(&["changed the controls; changed table `tariff`"]);
    assert_eq!(items(&admin.get("/proposals").json()["items"]).len(), 2);
    admin.approve(&2.into()).is(403);
    assert_eq!(draft(&admin), "a 10");
}

#[test]
fn a_feed_is_loaded_at_once_and_logs_what_changed() {
    let (home, book) = (TestBook::empty(), book("[controls]\nfeeds = [\"Tariff\"]\n"));
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    book.edit("tariff.csv", "2.50", "3.00");
    server.user("acme", "--name pipeline --role ingest").run(&book, "push").exits(0);
    assert_eq!(draft(&admin), "a 12");
    admin
        .run(&book, "log")
        .exits(0)
        .says(&["row of table `tariff` was 2.50, h100 and is 3.00, h100"]);
    let report = closed_report(&admin, &book);
    let [first_load] = items(&report["overrides"]) else { panic!("{report}") };
    assert!(first_load["approval"]["approver"].is_object(), "{first_load}");
    assert!(!first_load["what"].as_str().unwrap().contains("3.00"));
}

#[test]
fn a_table_that_is_loaded_on_the_store_is_flagged() {
    let book = book("");
    book.json("run 2026-01");
    book.edit("tariff.csv", "2.50", "25.00");
    assert_eq!(amounts(&book.json("close 2026-01")), "a 100");
    assert_eq!(report(&book, "2026-01")["overrides"][1]["flag"], "not approved");
}

#[test]
fn a_table_that_no_step_read_at_first_is_flagged_once_it_prices_usage() {
    let book = book("");
    let rules = book.read("book.toml");
    book.edit("book.toml", "lookup('tariff', 'price', sku = sku)", "2").json("close 2026-01");
    book.write("book.toml", rules).json("close 2026-02");
    let table = &report(&book, "2026-02")["overrides"][0];
    assert_eq!((&table["kind"], &table["flag"]), (&"sheet".into(), &"not approved".into()));
}

#[test]
fn controls_that_change_after_the_close_are_reported_once_the_month_rests_on_them() {
    let book = book("");
    book.json("close 2026-01");
    book.write("book.toml", book.read("book.toml") + "[controls]\nfeeds = [\"tariff\"]\n");
    book.json("run 2026-02");
    book.edit("book.toml", "a = {}", "a = {}\nb = {}").json("run 2026-02");
    assert_eq!(items(&report(&book, "2026-01")["rules"]).len(), 1);

    book.edit("tariff.csv", "2.50", "3.00").run("run 2026-02").exits(3);
    for flag in [Value::Null, "loaded after the close and restated by one person".into()] {
        let found = report(&book, "2026-01");
        let [_, version] = items(&found["rules"]) else { panic!("{found}") };
        assert_eq!(changes(version), ["table `tariff`: - > a feed"]);
        assert_eq!(
            (&version["flag"], &found["overrides"][1]["flag"]),
            (&"not approved".into(), &flag)
        );
        assert_eq!(book.json("overrides 2026-01")["overrides"], found["overrides"]);
        book.json("restate 2026-01 --reason tariff");
    }
    assert_eq!(items(&book.json("log --month 2026-01 --kind sheet")).len(), 2);
    book.run("log --kind sheets").exits(2);
    super::verifier::assert_agrees(&book, &book.path("out.zip"));
}

#[test]
fn a_proposal_names_the_closed_months_that_its_table_changes() {
    let (home, book) = (TestBook::empty(), book(""));
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    admin.run(&book, "close 2026-01").exits(0);
    book.edit("tariff.csv", "2.50", "25.00");
    admin.run(&book, "push").exits(0).says(&["closed months `2026-01`"]);
}

#[test]
fn mistakes_under_controls_are_refused_at_their_line() {
    for (line, words) in [
        ("feeds = [\"tariff.csv\"]", "write `tariff`"),
        ("second_person_above = -5", "negative"),
        ("second_person_above = \"ten\"", "second_person_above"),
        ("second_person_abvoe = 5", "did you mean `second_person_above`"),
    ] {
        book(&format!("[controls]\n{line}\n")).run("check").exits(1).says(&["book.toml:15", words]);
    }
}
