//! Bills that are shown and not charged.

use super::{book, days};
use crate::support::{COLUMNS, items, row};

#[test]
fn showback_is_marked_and_stays_out_of_the_erp_journal_with_its_corrections() {
    let book = book("", "2026-01,gpu,100\n", &[days("a", 1, 1, &[1]), days("b1", 1, 1, &[2])]);
    book.edit("book.toml", "b = {}", "b = { showback = true }\nb1 = { parent = \"b\" }");
    let close = book.json("close 2026-01");
    let marks: Vec<_> =
        items(&close["cost_centers"]).iter().map(|it| it["showback"].as_bool().unwrap()).collect();
    assert_eq!((marks, &close["total"]), (vec![false, true, true], &"144.00".into()));
    book.run("statement 2026-01").exits(0).says(&["showback"]);
    book.run("export statements 2026-01 --as html --cost-center b1")
        .exits(0)
        .says(&["not charged"]);
    let journal = |period: &str| book.run(&format!("export journal {period}")).exits(0).stdout;
    let january = journal("2026-01");
    assert!(january.contains("48.00") && !january.contains("96.00"));

    // From February `b` is charged and `a` is not, and January stays as it closed.
    book.edit("book.toml", "showback = true", "showback = false").edit(
        "book.toml",
        "timezone",
        "showback = true\ntimezone",
    );
    book.write(
        "usage/late.csv",
        [
            COLUMNS,
            &row("late-a", 7, "a"),
            &row("late-b", 9, "b1"),
            &row("a2", 11, "a").replace("-01-", "-02-"),
            &row("b2", 13, "b1").replace("-01-", "-02-"),
        ]
        .concat(),
    );
    book.run("restate 2026-01 --reason late").exits(0);
    book.run("close 2026-02").exits(0);
    book.run("log").exits(0).says(&["changed the showback"]);
    assert_eq!(
        ["14.00", "18.00", "22.00", "26.00"].map(|amount| journal("2026-02").contains(amount)),
        [true, false, false, true]
    );
    assert_eq!(journal("2026-01"), january);

    // A team that a reprice brings in is as its parent was then.
    book.edit("book.toml", "b1 = {", "b2 = { parent = \"b\" }\nb1 = {");
    book.write("usage/later.csv", [COLUMNS, &row("new", 17, "b2"), &row("old", 19, "a")].concat());
    book.run("restate 2026-01 --reprice --reason later").exits(0);
    assert_eq!(["34.00", "38.00"].map(|amount| journal("2026-03").contains(amount)), [false, true]);
}
