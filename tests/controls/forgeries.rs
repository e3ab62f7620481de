//! Changes to the store by SQL, and to a bundle under the true key.

use chargebook_format::codec::Document;
use chargebook_format::facts::{FactRow, SegmentKind};
use chargebook_format::ledger::{AccountCodes, Movements};
use chargebook_format::log::Event;
use chargebook_format::rules::Tree;

use super::{amounts, book_with, bundle, report, run_as};
use crate::support::forge::Forgery;
use crate::support::{COLUMNS, Outcome, TestBook, row};

fn replay_forged(
    book: &TestBook,
    first: impl FnOnce(&mut Forgery),
    last: impl FnOnce(&mut Forgery),
) -> Outcome {
    let mut forgery = Forgery::of(book, &bundle(book, "2026-01"));
    first(&mut forgery);
    let key = book.run("key").exits(0).stdout;
    book.write("forged.zip", forgery.seal(last)).run(&format!("replay forged.zip --key {key}"))
}

#[test]
fn a_close_refuses_facts_that_were_changed_by_sql() {
    let unguard = |table: &str, book: &TestBook| {
        book.dialect(
            format!("DROP TRIGGER {table}_no_update"),
            format!("DROP TRIGGER {table}_no_update ON {table}"),
        )
    };
    let changes = [
        (
            "segments",
            "INSERT INTO source_voids (tenant, source, seq) VALUES ('acme', 'usage/usage.csv', 3)",
        ),
        ("segments", "UPDATE segments SET kind = 'voided' WHERE id = 1"),
        ("segments", "UPDATE segments SET starts_at = 0, ends_at = 1 WHERE id = 1"),
        ("sheets", "UPDATE sheets SET source = 'other'"),
    ];
    for (table, change) in changes {
        let book = book_with("");
        assert_eq!(amounts(&book.json("run 2026-01")), "a 56, b 102");
        book.run("entry 2026-02 --debit a --credit b --amount 1 --reason leaf").exits(0);
        book.sql(&unguard(table, &book)).unwrap();
        book.sql(change).unwrap();
        book.run("close 2026-01").exits(1).says(&["the log"]);
        assert_eq!(book.count("closings"), 0, "{change}");
    }
}

#[test]
fn usage_that_the_log_loaded_cannot_go_unbilled() {
    let book = book_with("");
    book.write("usage/more.csv", [COLUMNS, &row("u3", 5, "a")].concat())
        .run("run 2026-01")
        .exits(0);
    book.run("void u1 --reason 'a test job'").exits(0);
    book.run("void --source usage/more.csv --reason 'sent twice'").exits(0);
    assert_eq!(amounts(&book.json("close 2026-01")), "a 50, b 102");
    replay_forged(&book, |_| {}, |_| {}).exits(0);

    let caught = |change: &dyn Fn(&mut Forgery)| {
        replay_forged(&book, |_| {}, change)
            .exits(1)
            .says(&["usage of 2026-01-05 does not follow from the log"]);
    };
    for kind in ["void-records", "void-source"] {
        caught(&|it| it.leaf(kind).header.parts.clear());
    }
    caught(&|it| it.usage_change("void-records").segments.clear());
    caught(&|it| it.usage_change("void-source").voids_source = false);

    let narrowed = |it: &mut Forgery| {
        let extent = &mut it.usage_change("usage").segments[0].extent;
        extent.end = extent.start.plus_micros(1);
    };
    replay_forged(&book, |_| {}, narrowed).exits(1).says(&["does not hold the records"]);
    let moved = |it: &mut Forgery| it.usage_change("usage").segments[0].extent = Default::default();
    replay_forged(&book, |_| {}, moved).exits(1).says(&["outside its scope"]);
    let ahead = |it: &mut Forgery| it.usage_change("void-records").segments[0].id = 0;
    replay_forged(&book, |_| {}, ahead).exits(1).says(&["a segment before earlier ones"]);
    let disguised = |it: &mut Forgery| it.leaf("void-records").header.kind = "note".to_owned();
    replay_forged(&book, |_| {}, disguised).exits(1).says(&["a kind that does not"]);
}

#[test]
fn a_close_cannot_leave_out_a_load_by_claiming_to_have_read_the_facts_before_it() {
    let book = book_with("");
    book.run("close 2026-01").exits(0);
    book.pipe("ingest - --source late", &[COLUMNS, &row("u3", 5, "a")].concat()).exits(0);
    let load_first = |it: &mut Forgery| {
        let last = it.leaves.len() - 1;
        it.leaves.swap(last - 1, last);
    };
    replay_forged(&book, |_| {}, load_first)
        .exits(1)
        .says(&["facts do not follow from the log", "2026-01-05"]);
}

#[test]
fn a_close_cannot_pass_over_new_rules() {
    let book = book_with("");
    book.run("close 2026-01").exits(0);
    let new_version = |it: &mut Forgery| {
        let version = it.leaf("rules").clone();
        it.leaves.insert(it.leaves.len() - 1, version);
    };
    replay_forged(&book, |_| {}, new_version).exits(1).says(&["passes over rules"]);
}

#[test]
fn costs_that_the_log_did_not_load_are_caught() {
    let book = book_with("");
    book.run("close 2026-01").exits(0);
    let cheaper = |it: &mut Forgery| match &mut it.rows_change().added[0].0 {
        FactRow::Cost(cost) => cost.amount = 90.into(),
        other => panic!("{other:?}"),
    };
    replay_forged(&book, cheaper, |_| {})
        .exits(1)
        .says(&["facts do not follow from the log", "costs"]);
}

#[test]
fn a_sku_cannot_be_shown_as_another() {
    let book = book_with("");
    book.run("close 2026-01").exits(0);
    let respell =
        |it: &mut Forgery| _ = it.run.spellings.insert("h100".to_owned(), "A100".to_owned());
    replay_forged(&book, respell, |_| {}).exits(1).says(&["shows the SKU `h100` as `A100`"]);
    book.run("explain --bundle forged.zip").exits(1).says(&["`A100`"]);
}

#[test]
fn account_codes_and_the_root_of_the_bills_are_verified() {
    let book = book_with("[accounts]\ncost_centers = { a = \"6100\", b = \"6200\" }\n");
    book.run("close 2026-01").exits(0);
    replay_forged(&book, |_| {}, |_| {}).exits(0);
    let recoded = |it: &mut Forgery| {
        let tree = Tree::new(&it.rules.cost_centers).unwrap();
        let posted: &Movements = &it.run.movements;
        let codes =
            AccountCodes::of(posted, it.run.period(), &tree, |_, _| Some("9999".to_owned()));
        it.closing().codes = Some(it.add(codes.encode()));
    };
    replay_forged(&book, |_| {}, recoded)
        .exits(1)
        .says(&["account codes are not those of the book"]);
    let other_root =
        |it: &mut Forgery| it.closing().bills.as_mut().unwrap().root = Default::default();
    replay_forged(&book, |_| {}, other_root).exits(1).says(&["root of its teams' bills"]);

    book.edit("book.toml", "6100", "6150").run("recode 2026-01 --reason 'new chart'").exits(0);
    let flags = report(&book, "2026-01")["flags"].to_string();
    assert!(flags.contains("not those of the book then in force"), "{flags}");
}

#[test]
fn rules_from_a_file_are_logged_and_a_replay_requires_that() {
    let book = book_with("");
    book.run("close 2026-01").exits(0);
    book.write("other.toml", book.read("book.toml").replace("2.00", "3.00"));
    assert_eq!(
        amounts(&book.json("restate 2026-01 --rules other.toml --reason agreed")),
        "a 3, b 26"
    );
    let versions = &report(&book, "2026-01")["rules"];
    assert_eq!(
        (&versions[1]["kind"], &versions[1]["flag"]),
        (&"other-rules".into(), &"not approved".into())
    );
    assert!(versions[1]["changes"][0]["new"].as_str().unwrap().contains("\"3"));

    let unlogged = |it: &mut Forgery| match it.event("other-rules") {
        Event::OtherRules(other) => other.rules = Default::default(),
        _ => unreachable!(),
    };
    replay_forged(&book, |_| {}, unlogged).exits(1).says(&["rules that are in no leaf"]);
}

#[test]
fn an_approval_that_is_removed_or_is_the_authors_own_is_flagged() {
    let book = book_with("[controls]\nsecond_person_above = 10\n");
    book.run("run 2026-01").exits(0);
    book.run("void u2 --reason 'a test job'").exits(0);
    run_as(&book, "other", "approve 2026-01 --of tester --through 3").exits(0);
    book.run("close 2026-01").exits(0);
    let is_void = |it: &mut Forgery| {
        assert_eq!(it.usage_change("void-records").segments[0].kind, SegmentKind::Voided)
    };
    assert!(
        !replay_forged(&book, is_void, |_| {}).exits(0).stdout.contains("above the book's limit")
    );
    let own =
        |it: &mut Forgery| it.leaf("approval").whole.as_mut().unwrap().actor = "Tester".to_owned();
    replay_forged(&book, |_| {}, own).exits(0).says(&["FLAG", "above the book's limit, at 52"]);
}
