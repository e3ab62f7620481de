//! Contesting a line, and deciding on it.

use serde_json::json;

use super::{book, cells, days};
use crate::support::server::Server;
use crate::support::{COLUMNS, TestBook, items, row};

#[test]
fn a_dispute_holds_up_no_close_and_is_upheld_with_an_entry_or_rejected() {
    let home = TestBook::empty();
    let book = book("", "2026-01,gpu,100\n", &[days("a", 1, 1, &[1]), days("b", 1, 1, &[2])]);
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let [a, b] = ["a", "b"].map(|team| {
        server.user("acme", &format!("--name lead-{team} --role viewer --cost-center {team}"))
    });
    let lines = admin.job("/periods/2026-01/run", json!({}))["lines"].clone();
    let contest = |at: usize| {
        format!("dispute open 2026-01 --line {} --reason 'the node was down'", lines[at]["id"])
    };
    a.run(&book, &contest(1)).exits(1).says(&["no one line"]);
    for (user, at) in [(&a, 0), (&a, 0), (&b, 1)] {
        user.run(&book, &contest(at)).exits(0);
    }
    assert_eq!(
        [&a, &b, &admin].map(|user| items(&user.get("/disputes").json()["items"]).len()),
        [1, 1, 2]
    );
    assert_eq!(admin.job("/periods/2026-01/close", json!({}))["status"], "closed");

    a.run(&book, "dispute uphold 1 --reason mine").exits(1).says(&["approver"]);
    admin
        .run(&book, "dispute uphold 1 --amount 0.001 --reason half")
        .exits(1)
        .says(&["2 decimals"]);
    admin.run(&book, "dispute uphold 1 --amount 24 --reason 'down for half the day'").exits(0);
    admin.run(&book, "dispute uphold 1 --reason again").exits(1).says(&["has been decided"]);
    a.run(&book, &contest(0)).exits(0);
    let twice = admin.run(&book, "dispute uphold 3 --amount 48 --reason twice");
    twice.exits(1).says(&["the 24.00 that is left"]);
    admin.run(&book, "dispute reject 2 --reason 'not your node'").exits(0);
    assert_eq!(
        cells(&a.get("/disputes").json()["items"][1], "state credited credited_in"),
        ["upheld", "24.00", "2026-02"]
    );
    assert_eq!(admin.job("/periods/2026-02/close", json!({}))["total"], "-24.00");
    admin.run(&book, "log").exits(0).says(&[
        "lead-a",
        "opened dispute 1",
        "upheld dispute 1",
        "24 debited to pool:gpu",
        "rejected dispute 2",
        "not your node",
    ]);
    for line in ["bundle 2026-02 -o b.zip", "replay b.zip"] {
        admin.run(&book, line).exits(0);
    }
}

#[test]
fn the_credits_on_a_line_never_add_up_to_more_than_the_line() {
    let book = TestBook::flat(&[row("u1", 5, "a"), row("u2", 5, "a")]);
    let line = book.json("close 2026-01")["lines"][0]["id"].clone();
    let uphold = |period: &str, amount: &str| {
        let id =
            book.json(&format!("dispute open {period} --line {line} --reason down"))["id"].clone();
        book.run(&format!("dispute uphold {id} --amount {amount} --reason down"))
    };
    uphold("2026-01", "20.01").exits(1).says(&["the 20.00 that is left"]);
    uphold("2026-01", "8").exits(0);
    uphold("2026-01", "20").exits(1).says(&["the 12.00 that is left"]);

    // A restatement gives half of it back, which takes the place of the credit.
    book.run("void u2 --reason twice").exits(0);
    book.run("restate 2026-01 --reason twice").exits(0);
    uphold("2026-01", "12").exits(1).says(&["the 10.00 that is left", "is now 10.00"]);
    uphold("2026-01", "10").exits(0);
    assert_eq!(book.json("close 2026-02")["total"], "-20.00");

    // Its correction can be credited for what that adds, and no more.
    book.write("usage/late.csv", [COLUMNS, &row("u3", 3, "a")].concat());
    book.run("restate 2026-01 --reason late").exits(0);
    book.run("run 2026-03").exits(0);
    uphold("2026-03", "6.01").exits(1).says(&["the 6.00 that is left"]);
    uphold("2026-03", "6").exits(0);
    uphold("2026-01", "0.01").exits(1).says(&["the 0.00 that is left"]);
}
