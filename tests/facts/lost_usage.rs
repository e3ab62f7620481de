//! Usage files that lose rows.

use super::{bills_of, file_of, january, job};
use crate::support::{COLUMNS, TestBook};

const FILE: &str = "usage/usage.csv";
const VANISHED: &[&str] = &["vanished"];

/// A book that has loaded `january`.
fn loaded() -> TestBook {
    let book = TestBook::flat(&january());
    bills_of(&book, "run 2026-01", &[], "a 28, b 6");
    book
}

fn closed() -> TestBook {
    let book = TestBook::flat(&january());
    bills_of(&book, "close 2026-01", &[], "a 28, b 6");
    book
}

fn delete(book: &TestBook, name: &str) {
    std::fs::remove_file(book.path(name)).unwrap();
}

#[test]
fn a_lost_row_counts_and_blocks_until_it_is_withdrawn_and_is_billed_if_it_comes_back() {
    let book = loaded();
    let [u1, u2, u3] = &january();
    book.write(FILE, file_of(&[u1, u3]));
    for line in ["run 2026-01", "run 2026-01", "close 2026-01"] {
        bills_of(&book, line, VANISHED, "a 28, b 6").says(&[
            "usage/usage.csv has lost 1 record of 2026-01: 4 GPU-hours of h100 for `a` (`u2`)",
        ]);
    }
    bills_of(&book, "run 2026-02", &[], "");
    book.run("run 2026-01 --withdraw").exits(2);
    bills_of(&book, "run 2026-01 --withdraw --reason 'a test job'", &[], "a 20, b 6");
    bills_of(&book, "run 2026-01", &[], "a 20, b 6");
    book.run("log").exits(0).says(&["voided `u2`", "a test job"]);
    book.write(FILE, file_of(&[u1, u2, u3]));
    bills_of(&book, "close 2026-01", &[], "a 28, b 6");
    book.run("verify").exits(0);
}

#[test]
fn a_lost_row_that_is_put_back_voided_or_amended_blocks_no_longer() {
    let [u1, u2, u3] = &january();
    let book = loaded();
    let lose_u2 = || {
        book.write(FILE, file_of(&[u1, u3]));
        bills_of(&book, "run 2026-01", VANISHED, "a 28, b 6");
    };
    lose_u2();
    book.write(FILE, file_of(&[u3, u2, u1]));
    bills_of(&book, "run 2026-01", &[], "a 28, b 6");
    lose_u2();
    book.run("void u2 --reason wrong").exits(0);
    bills_of(&book, "run 2026-01", &[], "a 20, b 6");
    book.write(FILE, file_of(&[u1]));
    bills_of(&book, "run 2026-01", VANISHED, "a 20, b 6");
    book.pipe("ingest - --amend --reason longer", &file_of(&[&job("u3", "01-07", 5, "b")]))
        .exits(0);
    bills_of(&book, "run 2026-01", &[], "a 20, b 10");
}

#[test]
fn only_rows_before_all_the_others_roll_off_and_only_when_later_rows_come() {
    let [u1, u2, u3] = &january();
    let later = &job("u4", "01-08", 1, "b");
    let between = &job("u5", "01-06", 1, "b");
    let longer_u3 = &job("u3", "01-07", 5, "b");
    let long = &"u6,2026-01-01T00:00Z,2026-01-09T00:00Z,H100,b\n".to_owned();
    let cases: [(&[&String], &[&str], &str); 7] = [
        (&[u2, u3, later], &[], "a 28, b 8"),
        (&[later], &[], "a 28, b 8"),
        // An export of the jobs that ended in its window.
        (&[u2, u3, long], &[], "a 28, b 390"),
        (&[u2, u3], VANISHED, "a 28, b 6"),
        (&[u2, u3, between], VANISHED, "a 28, b 8"),
        (&[u1, u3, later], VANISHED, "a 28, b 8"),
        (&[u2, longer_u3], VANISHED, "a 28, b 10"),
    ];
    for (rows, blockers, teams) in cases {
        let book = loaded();
        book.write(FILE, file_of(rows));
        bills_of(&book, "run 2026-01 --amend --reason again", blockers, teams);
    }
}

#[test]
fn a_row_that_rolled_off_is_never_withdrawn_and_a_lost_one_never_rolls_off() {
    let book = loaded();
    let [_, u2, _] = &january();
    let [u4, u5] = &[job("u4", "01-08", 1, "b"), job("u5", "01-09", 2, "b")];
    book.write(FILE, file_of(&[u2, u4]));
    bills_of(&book, "run 2026-01", VANISHED, "a 28, b 8").says(&["1 record", "`u3`"]);
    book.write(FILE, file_of(&[u5]));
    bills_of(&book, "run 2026-01", VANISHED, "a 28, b 12").says(&["1 record", "`u3`"]);
    bills_of(&book, "close 2026-01 --withdraw --reason wrong", &[], "a 28, b 6");
}

#[test]
fn an_emptied_file_has_lost_every_row() {
    let book = loaded();
    book.write(FILE, COLUMNS);
    bills_of(&book, "run 2026-01", VANISHED, "a 28, b 6").says(&["3 records"]);
    bills_of(&book, "run 2026-01 --withdraw --reason empty", &[], "");
}

#[test]
fn a_deleted_file_loses_the_rows_of_open_periods_alone() {
    let book = closed();
    let [u1, u2, u3] = &january();
    let rows = file_of(&[u1, u2, u3, &job("f1", "02-03", 2, "b")]);
    book.write(FILE, &rows);
    bills_of(&book, "run 2026-02", &[], "b 4");
    delete(&book, FILE);
    bills_of(&book, "run 2026-02", VANISHED, "b 4").says(&["is gone from the book, with 1 record"]);
    book.write(FILE, &rows);
    bills_of(&book, "run 2026-02", &[], "b 4");
    delete(&book, FILE);
    bills_of(&book, "close 2026-02 --withdraw --reason deleted", &[], "");
    bills_of(&book, "restate 2026-01 --reason check", &[], "");
    bills_of(&book, "statement 2026-01 --corrected", &[], "a 28, b 6");
}

#[test]
fn files_can_be_renamed_and_split_and_a_row_is_lost_when_the_last_file_drops_it() {
    let book = loaded();
    let [u1, u2, u3] = &january();
    delete(&book, FILE);
    book.write("usage/a.csv", file_of(&[u1, u2])).write("usage/b.csv", file_of(&[u2, u3]));
    bills_of(&book, "run 2026-01", &[], "a 28, b 6");
    book.write("usage/a.csv", file_of(&[u1]));
    bills_of(&book, "run 2026-01", &[], "a 28, b 6");
    book.write("usage/b.csv", file_of(&[u3]));
    bills_of(&book, "run 2026-01", VANISHED, "a 28, b 6").says(&["usage/b.csv has lost"]);
    bills_of(&book, "run 2026-01 --withdraw --reason wrong", &[], "a 20, b 6");
    book.run("verify").exits(0);
}

#[test]
fn a_row_that_two_files_lose_together_is_withdrawn_once() {
    let book = loaded();
    let [u1, u2, u3] = &january();
    book.write("usage/copy.csv", file_of(&[u1, u2, u3]));
    bills_of(&book, "run 2026-01", &[], "a 28, b 6");
    book.write("usage/copy.csv", file_of(&[u1, u3])).write(FILE, file_of(&[u1, u3]));
    bills_of(&book, "run 2026-01", &["vanished", "vanished"], "a 28, b 6");
    assert_eq!(book.json("void --vanished 2026-01 --reason wrong")["voided"], 1);
    bills_of(&book, "run 2026-01", &[], "a 20, b 6");
    book.run("verify").exits(0);
}

#[test]
fn voiding_a_renamed_file_does_not_leave_its_rows_billed_under_the_old_name() {
    let book = loaded();
    std::fs::rename(book.path(FILE), book.path("usage/new.csv")).unwrap();
    bills_of(&book, "run 2026-01", &[], "a 28, b 6");
    book.run("void --source usage/new.csv --reason 'bad export'").exits(0);
    bills_of(&book, "run 2026-01", VANISHED, "a 28, b 6");
    bills_of(&book, "run 2026-01 --withdraw --reason 'bad export'", &[], "");
}

#[test]
fn accepting_keeps_the_listed_rows_and_no_later_loss() {
    let book = loaded();
    let [u1, _, u3] = &january();
    book.write(FILE, file_of(&[u1, u3]));
    book.run("close 2026-01 --accept vanished --withdraw --reason both").exits(1);
    bills_of(&book, "close 2026-01 --accept vanished --reason 'it ran'", &[], "a 28, b 6");
    bills_of(&book, "run 2026-02", &[], "");
    book.write(FILE, file_of(&[u1]));
    bills_of(&book, "run 2026-02", VANISHED, "");
    bills_of(&book, "restate 2026-01 --reason again", VANISHED, "").says(&["1 record", "`u3`"]);
    bills_of(&book, "restate 2026-01 --withdraw --reason wrong", &[], "b -6");
    bills_of(&book, "statement 2026-01 --corrected", &[], "a 28");
    book.run("bundle 2026-01 -o january.zip").exits(0);
    book.run(&format!("replay january.zip --key {}", book.json("key")["key"])).exits(0);
}

#[test]
fn a_restatement_that_changes_nothing_still_keeps_what_it_accepts() {
    let book = closed();
    let [u1, _, u3] = &january();
    book.write(FILE, file_of(&[u1, u3]));
    bills_of(&book, "restate 2026-01 --dry-run --accept vanished --reason 'it ran'", &[], "");
    bills_of(&book, "run 2026-02", VANISHED, "");
    bills_of(&book, "restate 2026-01 --accept vanished --reason 'it ran'", &[], "");
    bills_of(&book, "close 2026-02", &[], "");
    book.run("log").exits(0).says(&["kept: usage/usage.csv has lost", "it ran"]);
}

#[test]
fn a_dry_run_shows_a_withdrawal_and_only_the_expected_one_is_made() {
    let book = closed();
    let [u1, _, u3] = &january();
    book.write(FILE, file_of(&[u1, u3]));
    let preview = || {
        let shown = book.json("restate 2026-01 --withdraw --dry-run");
        (format!("restate 2026-01 --withdraw --reason wrong --expect {}", shown["review"]), shown)
    };
    let (stale, shown) = preview();
    super::assert_statement(&shown, &[], "a -8");
    book.write(FILE, file_of(&[u1]));
    book.run(&stale).exits(1).says(&["not those that were reviewed"]);
    bills_of(&book, "run 2026-02", VANISHED, "").says(&["2 records"]);
    bills_of(&book, &preview().0, &[], "a -8, b -6");
    bills_of(&book, "close 2026-02", &[], "a -8, b -6");
    book.run("verify").exits(0);
}

#[test]
fn a_close_withdraws_nothing_if_it_is_refused() {
    let book = loaded();
    let [u1, _, u3] = &january();
    book.write(FILE, file_of(&[u1, u3]));
    let draft = bills_of(&book, "run 2026-01", VANISHED, "a 28, b 6").json();
    let close = |review| format!("close 2026-01 --withdraw --reason wrong --expect {review}");
    book.run(&close(&draft["review"])).exits(1).says(&["nothing was withdrawn"]);
    book.run("restate 2026-01 --withdraw --reason wrong").exits(1).says(&["not closed"]);
    bills_of(&book, "run 2026-01", VANISHED, "a 28, b 6");
    let draft = book.json("run 2026-01 --withdraw --reason wrong");
    bills_of(&book, &close(&draft["review"]), &[], "a 20, b 6");
}

#[test]
fn withdrawing_for_one_period_leaves_a_later_periods_loss() {
    let book = loaded();
    let [u1, u2, u3] = &january();
    book.write(FILE, file_of(&[u1, u2, u3, &job("f1", "02-03", 2, "b")]));
    bills_of(&book, "run 2026-01", &[], "a 28, b 6");
    book.write(FILE, file_of(&[u1, u3]));
    bills_of(&book, "close 2026-01 --withdraw --reason wrong", &[], "a 20, b 6");
    bills_of(&book, "run 2026-02", VANISHED, "b 4").says(&["`f1`"]);
}

#[test]
fn an_ingested_file_can_lose_rows_and_standard_input_only_adds() {
    let book = TestBook::flat(&[]);
    let [u1, u2, u3] = &january();
    book.pipe("ingest - --source east.csv", &file_of(&[u3])).exits(0);
    book.pipe("ingest - --source east.csv", &file_of(&[&job("early", "01-02", 1, "b")])).exits(0);
    book.write("extra.csv", file_of(&[u1, u2])).run("ingest extra.csv").exits(0);
    bills_of(&book, "run 2026-01", &[], "a 28, b 8");
    book.write("extra.csv", file_of(&[u1])).run("ingest extra.csv").exits(0).says(&["vanished"]);
    bills_of(&book, "run 2026-01", VANISHED, "a 28, b 8");
    book.pipe("ingest -", &file_of(&[u2])).exits(0);
    delete(&book, "extra.csv");
    bills_of(&book, "run 2026-01", &[], "a 28, b 8");
}

#[test]
fn three_hundred_rows_lost_from_a_large_file_are_all_found() {
    let row = |n: u32| {
        job(&format!("u{n}"), &format!("01-{:02}", 1 + n % 28), 1, ["a", "b"][n as usize % 2])
    };
    let book = TestBook::flat(&Vec::from_iter((0..30_000).map(row)));
    bills_of(&book, "run 2026-01", &[], "a 30000, b 30000");
    let rest: String = (0..30_000).rev().filter(|n| n % 100 != 1).map(row).collect();
    book.write(FILE, format!("{COLUMNS}{rest}"));
    bills_of(&book, "run 2026-01", VANISHED, "a 30000, b 30000").says(&[
        "300 records",
        "300 GPU-hours of h100 for `b`",
        "and 290 more",
    ]);
    bills_of(&book, "run 2026-01 --withdraw --reason tests", &[], "a 30000, b 29400");
}

/// The first release kept no listings.
#[test]
fn a_store_without_listings_finds_a_loss_and_not_the_rows_that_had_rolled_off() {
    let book = loaded();
    let [_, u2, u3] = &january();
    let u4 = &job("u4", "01-08", 1, "b");
    book.write(FILE, file_of(&[u2, u3, u4]));
    bills_of(&book, "run 2026-01", &[], "a 28, b 8");
    book.sql("DELETE FROM listings").unwrap();
    book.write(FILE, file_of(&[u4, u3, u2]));
    bills_of(&book, "run 2026-01", &[], "a 28, b 8");
    book.sql("DELETE FROM listings").unwrap();
    book.write(FILE, file_of(&[u3, u4]));
    bills_of(&book, "run 2026-01", VANISHED, "a 28, b 8").says(&["1 record", "`u2`"]);
}
