//! Seeded samples of records and of lines.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{book_with, bundle};
use crate::exports::rows;
use crate::support::{TestBook, items, row};

fn ids(rows: &Value) -> Vec<String> {
    items(rows).iter().map(|row| row["id"].as_str().unwrap().to_owned()).collect()
}

/// Sixty records of 2.00, and one of 1,200.00 that goes on for 25 days.
fn closed_book() -> TestBook {
    let mut rows = Vec::from_iter((0..60).map(|number| row(&format!("small{number}"), 1, "a")));
    rows.push(row("large", 600, "b"));
    let book = TestBook::flat(&rows);
    book.json("close 2026-01");
    book
}

#[test]
fn a_seed_draws_the_same_records_from_the_store_and_from_the_bundle() {
    let book = closed_book();
    bundle(&book, "2026-01");
    let sample = book.json("sample 2026-01 --seed 7");
    assert_eq!(sample, book.json("sample --bundle out.zip --seed 7 --threads 1"));
    assert_eq!((&sample["population"], &sample["population_amount"]), (&61.into(), &"1320".into()));
    let drawn = ids(&sample["records"]);
    assert_eq!(BTreeSet::from_iter(&drawn).len(), 25);
    assert_ne!(drawn, ids(&book.json("sample 2026-01 --seed 8")["records"]));

    // The order of the draw is as the docs give it.
    let all = ids(&book.json("sample 2026-01 --seed 7 --size 999")["records"]);
    assert_eq!((all.len(), &all[..25]), (61, &drawn[..]));
    assert!(all.is_sorted_by_key(|id| {
        let hash =
            chargebook_format::blob::Hash::of(&[&7u64.to_le_bytes(), id.as_bytes()].concat());
        u32::from_le_bytes(hash.0[..4].try_into().unwrap())
    }));
    book.run("sample 2026-01 --size 0").exits(2);
    book.run("sample 2026-02 --bundle out.zip").exits(1).says(&["the bundle is of 2026-01"]);
}

#[test]
fn weighted_by_amount_a_large_record_is_drawn_whole_and_once() {
    let book = closed_book();
    for seed in 0..5 {
        let line = format!("--format csv sample 2026-01 --by-amount --size 3 --seed {seed}");
        let sheet = rows(&book.run(&line).exits(0).stdout);
        let [large] = Vec::from_iter(sheet.iter().filter(|row| row["id"] == "large"))[..] else {
            panic!("{sheet:?}")
        };
        let cells = ["cost_center", "quantity", "amount", "source", "checked"].map(|it| &large[it]);
        assert_eq!(
            (sheet.len(), cells),
            (3, ["b", "600", "1200", "usage/usage.csv", ""].map(String::from).each_ref())
        );
    }
    book.run("sample 2026-01 --by-amount --size 3").exits(0).says(&[
        "3 of 61",
        "1,204 of 1,320",
        "[ ]",
    ]);
}

#[test]
fn lines_are_drawn_with_their_corrections_and_a_credit_weighs_as_a_charge() {
    let book = book_with("");
    book.json("close 2026-01");
    for (old, new) in [("100", "80"), ("80", "60")] {
        book.edit("costs.csv", old, new).json("restate 2026-01 --reason less");
    }
    book.json("close 2026-02");
    let sample = book.json("sample 2026-02 --of lines --by-amount");
    assert_eq!((items(&sample["lines"]).len(), &sample["sample_amount"]), (4, &"40".into()));
    assert!(items(&sample["lines"]).iter().all(|line| line["amount"] == "-10.00"));
}
