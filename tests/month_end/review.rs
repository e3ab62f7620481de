//! What is posted is what was seen.

use serde_json::json;

use super::{add_usage, blocked, book, job, owed, text};
use crate::support::TestBook;
use crate::support::server::Server;

fn two_months() -> TestBook {
    book("a = {}\nb = {}", "", &[job("jan", "01-05", "a", 1), job("feb", "02-05", "a", 2)])
}

#[test]
fn the_first_close_does_not_pass_over_an_earlier_draft_by_accident() {
    let book = two_months();
    book.json("run 2026-01");
    book.run("close 2026-02").exits(1).says(&["2026-01", "--first"]);
    assert_eq!(book.count("closings"), 0);
    assert_eq!(owed(&book.json("close 2026-02 --first")), "a=40");
    assert_eq!(owed(&book.json("close 2026-03")), "");
}

#[test]
fn a_close_refuses_corrections_that_came_after_the_review() {
    let book = two_months();
    book.json("close 2026-01");
    let draft = book.json("run 2026-02");
    assert_eq!(draft["review"], draft["digest"]);
    add_usage(&book, "late", &job("late", "01-09", "b", 3));
    book.json("restate 2026-01 --reason late");
    book.run(&format!("close 2026-02 --expect {}", draft["review"]))
        .exits(1)
        .says(&["nothing was posted"]);

    let review = book.json("statement 2026-02")["review"].clone();
    for _ in 0..2 {
        assert_eq!(owed(&book.json(&format!("close 2026-02 --expect {review}"))), "a=40 b=60");
    }
}

#[test]
fn a_close_refuses_late_data_that_came_after_the_review() {
    let book = two_months();
    book.json("close 2026-01");
    let close = |draft: &serde_json::Value| {
        book.run(&format!(
            "close 2026-02 --accept late_data --reason small --expect {}",
            draft["review"]
        ))
    };
    let clean = book.json("run 2026-02");
    add_usage(&book, "late", &job("late", "01-09", "b", 1));
    close(&clean).exits(1);
    let small = blocked(&book, "run 2026-02", "late_data");
    add_usage(&book, "later", &job("later", "01-09", "b", 100));
    close(&small).exits(1).says(&["not the draft that was reviewed"]);
    close(&blocked(&book, "run 2026-02", "late_data")).exits(0);
}

#[test]
fn a_restatement_posts_only_what_its_dry_run_showed() {
    let book = two_months();
    book.json("close 2026-01");
    add_usage(&book, "late", &job("late", "01-09", "b", 3));
    book.run("restate 2026-01").exits(2);
    let shown = book.json("restate 2026-01 --dry-run");
    assert_eq!((owed(&shown).as_str(), book.count("closings")), ("b=60", 1));
    add_usage(&book, "later", &job("later", "01-10", "b", 1));
    let post = |review: &str| book.run(&format!("restate 2026-01 --reason late --expect {review}"));
    post(text(&shown["review"])).exits(1).says(&["nothing was posted", "80.00"]);
    let shown = book.json("restate 2026-01 --dry-run");
    for _ in 0..2 {
        post(text(&shown["review"])).exits(0);
    }
    assert_eq!(owed(&book.json("run 2026-02")), "a=40 b=80");
}

#[test]
fn the_service_takes_the_same_flags() {
    let home = TestBook::empty();
    let book = two_months();
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    admin.run(&book, "run 2026-01").exits(0);
    admin.run(&book, "close 2026-02").exits(1).says(&["--first"]);
    admin.run(&book, "close 2026-02 --first").exits(0);
    add_usage(&book, "late", &job("late", "02-09", "b", 3));
    admin.run(&book, "push").exits(0);
    admin.post("/periods/2026-02/restate", json!({})).says("takes a reason");
    let shown = admin.run(&book, "--format json restate 2026-02 --dry-run").exits(0).json();
    assert_eq!((owed(&shown).as_str(), home.count("closings")), ("b=60", 1));
    admin
        .run(&book, &format!("restate 2026-02 --reason late --expect {}", shown["digest"]))
        .exits(1);
    admin
        .run(&book, &format!("restate 2026-02 --reason late --expect {}", shown["review"]))
        .exits(0);
    assert_eq!(home.count("closings"), 2);
}
