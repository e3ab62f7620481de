//! Entries, voids, amendments and dispute credits above the book's limit need a second person.

use serde_json::{Value, json};

use super::{amounts, book_with, report, run_as};
use crate::support::server::Server;
use crate::support::{COLUMNS, TestBook, items, row};

const LIMIT: &str = "[controls]\nsecond_person_above = \"20.00\"\n";

fn unapproved(book: &TestBook, line: &str) -> Value {
    let blockers = book.run(&format!("--format json {line}")).exits(3).json()["blockers"].take();
    assert_eq!((items(&blockers).len(), &blockers[0]["kind"]), (1, &"unapproved".into()));
    blockers[0].clone()
}

/// Runs the command that the blocker gives, as another person.
fn approve(book: &TestBook, blocker: &Value) {
    let (_, command) = blocker["remedy"].as_str().unwrap().rsplit_once("chargebook ").unwrap();
    book.run(command).exits(1).says(&["nobody may approve what they did themselves"]);
    run_as(book, "other", command).exits(0);
    run_as(book, "other", command).exits(1).says(&["awaits approval"]);
}

#[test]
fn with_no_limit_an_entry_that_one_person_makes_and_posts_is_flagged() {
    let book = book_with("");
    book.run("entry 2026-01 --debit a --credit b --amount 250000 --reason mine").exits(0);
    book.json("close 2026-01");
    let flag = &report(&book, "2026-01")["overrides"][0]["flag"];
    assert_eq!(flag, "made and posted by one person, and the book sets no limit");
}

#[test]
fn a_new_book_has_a_limit() {
    let book = TestBook::empty();
    book.run("init .").exits(0);
    book.run("entry 2026-01 --debit search --credit vision --amount 250000 --reason mine").exits(0);
    assert_eq!(unapproved(&book, "close 2026-01")["size"], "250000");
}

#[test]
fn one_persons_entries_count_together_and_cannot_be_accepted() {
    let book = book_with(LIMIT);
    let entry = "entry 2026-01 --debit a --credit b --amount 20 --reason part";
    book.run(entry).exits(0);
    run_as(&book, "third", entry).exits(0);
    assert_eq!(amounts(&book.json("run 2026-01")), "a 96, b 62");
    book.run(entry).exits(0);
    let blocker = unapproved(&book, "close 2026-01");
    assert_eq!((&blocker["subject"], &blocker["size"]), (&"tester".into(), &"40".into()));
    book.run("close 2026-01 --accept unapproved --reason please").exits(2);
    run_as(&book, "other", "approve 2026-01 --of tester --through 99")
        .exits(1)
        .says(&["no leaf 99"]);

    // An entry that is made after the review is not approved with the others.
    book.run("entry 2026-01 --debit a --credit b --amount 21 --reason later").exits(0);
    approve(&book, &blocker);
    approve(&book, &unapproved(&book, "close 2026-01"));
    assert_eq!(amounts(&book.json("close 2026-01")), "a 137, b 21");
    let report = report(&book, "2026-01");
    let approvers =
        items(&report["overrides"]).iter().map(|row| row["approval"]["approver"]["name"].clone());
    assert_eq!(Value::from_iter(approvers), json!(["other", null, "other", "other"]));
    assert!(items(&report["overrides"]).iter().all(|row| row["flag"].is_null()));
}

#[test]
fn voids_and_amendments_are_measured_by_what_they_do_to_the_bills() {
    let book = book_with(LIMIT);
    book.json("run 2026-01");
    book.run("void u1 --reason small").exits(0);
    assert_eq!(amounts(&book.json("run 2026-01")), "a 50, b 102");
    // The new record in the same file is no amendment, and does not count.
    let amended = [COLUMNS.to_owned(), row("u2", 6, "b"), row("u3", 100, "b")].concat();
    book.pipe("ingest - --amend --reason shorter", &amended).exits(0);
    let blocker = unapproved(&book, "run 2026-01");
    assert_eq!(blocker["size"], "46");
    approve(&book, &blocker);
    assert_eq!(amounts(&book.json("close 2026-01")), "a 50, b 262");

    book.run("void --source stdin --reason all").exits(0);
    let blocker = unapproved(&book, "restate 2026-01 --reason all");
    assert_eq!(blocker["size"], "212");
    approve(&book, &blocker);
    assert_eq!(amounts(&book.json("restate 2026-01 --reason all")), "b -212");
    assert!(items(&report(&book, "2026-01")["overrides"]).iter().all(|row| row["flag"].is_null()));
}

#[test]
fn withdrawn_costs_count_as_voids() {
    let book = book_with(LIMIT);
    book.json("run 2026-01");
    book.write("costs.csv", "period,pool,amount\n2026-02,staff,1\n");
    assert_eq!(unapproved(&book, "run 2026-01 --withdraw --reason gone")["size"], "100");
}

#[test]
fn in_the_service_the_report_names_both_people_and_their_tokens() {
    let (home, book) = (TestBook::empty(), book_with(LIMIT));
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let line = admin.job("/periods/2026-01/run", json!({}))["lines"][2]["id"].clone();
    let dispute = admin
        .post("/disputes", json!({ "period": "2026-01", "line": line, "reason": "not ours" }))
        .json();
    admin
        .post(
            &format!("/disputes/{}/uphold", dispute["id"]),
            json!({ "reason": "true", "debit": "a" }),
        )
        .is(200);
    admin.run(&book, "close 2026-01").exits(3).says(&["dispute credits of admin move 52.00 USD"]);

    let waiting = &admin.get("/periods/2026-01/overrides").json()["unapproved"][0];
    let approval = json!({ "of": waiting["person"], "through": waiting["through"] });
    admin.post("/periods/2026-01/approvals", approval.clone()).is(403);
    let token = admin.post("/tokens", json!({ "name": "puppet", "roles": ["approver"] })).json();
    let puppet = crate::support::server::User {
        token: token["token"].as_str().unwrap().to_owned(),
        ..admin.clone()
    };
    puppet.post("/periods/2026-01/approvals", approval).is(200);
    admin.run(&book, "close 2026-01").exits(0);
    admin.run(&book, "bundle 2026-01 -o out.zip").exits(0);

    let report = book.json("replay out.zip");
    let rules = &report["rules"][0];
    assert_eq!(
        rules["approval"]["author"],
        json!({ "name": "admin", "authenticated": "token 1, issued by tester" })
    );
    assert_eq!(
        (&rules["approval"]["approver"]["name"], &rules["flag"]),
        (&"approver".into(), &().into())
    );
    assert_eq!(report["runs"][0]["leaf"]["authenticated"], "token 1, issued by tester");
    assert_eq!(report["overrides"][0]["flag"], "approved with a token that its author issued");
}

#[test]
fn token_names_are_unique_and_an_auditor_lists_them() {
    let home = TestBook::empty();
    let server = Server::start(&home, "");
    let first = server.user("acme", "--name ann");
    home.run("token create --tenant acme --name ANN")
        .exits(1)
        .says(&["token 1 is for `ann`", "--replace"]);
    first
        .post("/tokens", json!({ "name": "ann", "roles": ["approver"] }))
        .is(409)
        .says("name_taken");
    server.user("globex", "--name ann");
    server.user("acme", "--name ann --replace").get("/tokens").is(200);
    first.get("/tokens").is(401);
    let listed = server.user("acme", "--name auditor --role auditor").get("/tokens").json();
    assert_eq!(items(&listed["items"]).len(), 3);
}
