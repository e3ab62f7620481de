//! Facts that vanish from files which are pushed or uploaded to the service.

use serde_json::json;

use super::lost_costs::{self, costs};
use super::{assert_printed, assert_statement, file_of, january, job};
use crate::support::server::{Server, User};
use crate::support::{Outcome, TestBook};

const VANISHED: &[&str] = &["vanished"];

#[track_caller]
fn bills_of(user: &User, book: &TestBook, line: &str, blockers: &[&str], teams: &str) -> Outcome {
    assert_printed(user.run(book, &format!("--format json {line}")), blockers, teams)
}

#[test]
fn a_pushed_book_loses_rows_and_files_as_one_on_disk_does() {
    let home = TestBook::empty();
    let book = TestBook::flat(&january());
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let push = || admin.run(&book, "push").exits(0);
    let [u1, u2, u3] = &january();

    std::fs::remove_file(book.path("usage/usage.csv")).unwrap();
    book.write("usage/a.csv", file_of(&[u1, u2])).write("usage/b.csv", file_of(&[u3]));
    push();
    bills_of(&admin, &book, "run 2026-01", &[], "a 28, b 6");
    book.write("usage/a.csv", file_of(&[u1])).write("usage/b.csv", file_of(&[u2, u3]));
    push();
    bills_of(&admin, &book, "run 2026-01", &[], "a 28, b 6");

    std::fs::remove_file(book.path("usage/a.csv")).unwrap();
    push();
    bills_of(&admin, &book, "close 2026-01", VANISHED, "a 28, b 6").says(&["a.csv is gone"]);
    bills_of(&admin, &book, "run 2026-01 --withdraw --reason wrong", &[], "a 8, b 6");
    book.write("usage/a.csv", file_of(&[u1])).write("usage/b.csv", file_of(&[u3]));
    push();
    bills_of(&admin, &book, "close 2026-01 --withdraw --reason wrong", &[], "a 20, b 6");

    book.write("usage/b.csv", file_of(&[]));
    push();
    bills_of(&admin, &book, "restate 2026-01 --withdraw --dry-run", &[], "b -6");
    bills_of(&admin, &book, "restate 2026-01 --reason wrong", VANISHED, "");
    bills_of(&admin, &book, "restate 2026-01 --withdraw --reason wrong", &[], "b -6");
    admin.run(&book, "verify").exits(0);
}

#[test]
fn an_uploaded_file_loses_rows_and_posted_records_only_add() {
    let home = TestBook::empty();
    let book = TestBook::flat(&[]);
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let draft = |body| admin.job("/periods/2026-01/run", body);
    let send_twice = |query: &str, name: &str| {
        let kept = job(&format!("{name}-kept"), "01-05", 1, "a");
        let dropped = job(&format!("{name}-dropped"), "01-06", 1, "b");
        for rows in [&[&kept, &dropped][..], &[&kept]] {
            admin.send(&format!("POST /usage{query}"), file_of(rows)).is(200);
        }
    };
    send_twice("", "plain");
    send_twice("?source=east", "east");
    send_twice("?source=batch.csv&file=false", "batch");
    assert_statement(&draft(json!({})), &[], "a 6, b 6");
    send_twice("?source=west&file=true", "west");
    send_twice("?source=north.csv", "north");
    assert_statement(&draft(json!({})), &["vanished", "vanished"], "a 10, b 10");
    assert_statement(&draft(json!({ "withdraw": true, "reason": "wrong" })), &[], "a 10, b 6");

    let [u1, u2, _] = &january();
    for rows in [&[u1, u2][..], &[u1]] {
        book.write("extra.csv", file_of(rows));
        admin.run(&book, "ingest extra.csv").exits(0);
    }
    let kept = json!({ "accept": ["vanished"], "reason": "it ran" });
    assert_statement(&draft(json!({})), VANISHED, "a 38, b 6");
    assert_statement(&admin.job("/periods/2026-01/close", kept), &[], "a 38, b 6");
}

#[test]
fn uploaded_costs_vanish_and_withdrawing_them_takes_the_role_that_a_void_does() {
    let home = TestBook::empty();
    let book = lost_costs::book();
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let approver = server.user("acme", "--name controller --role approver");
    let pipeline = server.user("acme", "--name pipeline --role ingest");
    let upload = |rows: &str| {
        let file = json!({ "kind": "costs", "name": "west.csv", "text": costs(rows) });
        pipeline
            .send("PUT /sheets", json!({ "source": "west", "files": [file] }).to_string())
            .is(200);
    };
    upload("2026-01,gpu,700\n");
    upload("2026-02,gpu,700\n");
    let withdraw = json!({ "withdraw": true, "reason": "wrong month" });
    for action in ["run", "close", "restate"] {
        let path = format!("/periods/2026-01/{action}");
        approver.post(&path, withdraw.clone()).is(403).says("ingest");
        admin.post(&path, json!({ "withdraw": true })).is(422).says("reason");
    }
    bills_of(&approver, &book, "close 2026-01", VANISHED, "a 6200, b 500");
    pipeline.run(&book, "void --vanished 2026-01 --reason 'wrong month'").exits(0);
    bills_of(&approver, &book, "close 2026-01", &[], "a 5500, b 500");

    book.write("costs/all.csv", costs("2026-01,power,1060\n"));
    admin.run(&book, "push").exits(0);
    bills_of(&approver, &book, "restate 2026-01 --reason bill", VANISHED, "a 30, b 30");
    bills_of(
        &approver,
        &book,
        "restate 2026-01 --accept vanished --reason bill",
        &[],
        "a 30, b 30",
    );
}
