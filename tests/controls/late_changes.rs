//! Every change to a closed month's facts is an override, and a new bundle shows it at once.

use chargebook_format::blob::Hash;

use super::{amounts, book_with, bundle, changes, report};
use crate::support::{COLUMNS, items, row};

#[test]
fn a_raised_cost_and_a_new_file_are_listed_with_old_and_new() {
    let book = book_with("");
    book.run("close 2026-01").exits(0);
    book.edit("costs.csv", "100", "130")
        .write("usage/late.csv", [COLUMNS, &row("u3", 5, "a")].concat());
    book.run("run 2026-01").exits(0);
    let waiting = report(&book, "2026-01");
    assert_eq!(waiting["awaits_restatement"], "its costs");
    assert!(items(&waiting["overrides"]).iter().all(|row| row["awaits_restatement"] == true));

    assert_eq!(amounts(&book.json("restate 2026-01 --reason late")), "a 25, b 15");
    let report = report(&book, "2026-01");
    let [cost, usage] = items(&report["overrides"]) else { panic!("{report}") };
    assert_eq!(changes(cost), ["cost of pool `staff` (invoice 17): 100 > 130"]);
    assert_eq!(changes(usage), ["usage: - > 1 record: 5 GPU-hours of h100 for `a`"]);
    assert_eq!(
        (&cost["awaits_restatement"], &report["awaits_restatement"]),
        (&false.into(), &().into())
    );
    assert_eq!(changes(&report["runs"][1]).len(), 2);
    assert_eq!(book.json("overrides 2026-01")["overrides"], report["overrides"]);
    book.run("log")
        .exits(0)
        .says(&["cost of pool `staff` (invoice 17) in 2026-01 was 100 and is 130"]);
}

#[test]
fn a_void_or_an_amendment_after_the_close_is_in_the_next_bundle_and_checkpoint() {
    let book = book_with("");
    book.run("close 2026-01").exits(0);
    let (before, checkpoint) = (bundle(&book, "2026-01"), book.run("checkpoint").stdout);
    assert_eq!(bundle(&book, "2026-01"), before);
    book.run("void u1 --reason 'a test job'").exits(0);
    assert_ne!(book.run("checkpoint").exits(0).stdout, checkpoint);
    book.pipe("ingest - --amend --reason 'not theirs'", &[COLUMNS, &row("u2", 26, "a")].concat())
        .exits(0);

    let report = report(&book, "2026-01");
    let [void, amendment] = items(&report["overrides"]) else { panic!("{report}") };
    assert_eq!(
        changes(void),
        ["record `u1`: 3 GPU-hours of h100 for `a`, from 2026-01-05T00:00:00Z > -"]
    );
    assert_eq!(changes(amendment), ["record `u2`: cost_center b > cost_center a"]);
    book.run("replay out.zip").exits(0).says(&[
        "AWAITS RESTATEMENT",
        "usage of 2026-01-05",
        "not theirs",
    ]);
}

#[test]
fn a_row_for_a_later_month_or_a_renamed_file_awaits_nothing() {
    let book = book_with("");
    book.run("close 2026-01").exits(0);
    book.write("costs.csv", book.read("costs.csv") + "2026-02,staff,70,\n");
    std::fs::rename(book.path("usage/usage.csv"), book.path("usage/renamed.csv")).unwrap();
    book.run("run 2026-02").exits(0);
    let report = report(&book, "2026-01");
    assert!(report["awaits_restatement"].is_null());
    assert!(
        items(&report["overrides"])
            .iter()
            .all(|row| row["kind"] == "usage" && row["awaits_restatement"] == false)
    );
}

#[test]
fn the_report_ties_costs_files_and_modules_to_their_sources() {
    let book = book_with("");
    book.run("close 2026-01").exits(0);
    let report = report(&book, "2026-01");
    let run = &report["runs"][0];
    let cost = ["pool", "amount", "description", "source"]
        .map(|key| run["costs"][0][key].as_str().unwrap());
    assert_eq!(cost, ["staff", "100.00", "invoice 17", "costs.csv"]);
    assert_eq!(items(&report["files"]).len(), 2);
    for file in items(&report["files"]) {
        assert_eq!(
            file["hash"],
            Hash::of(book.read(file["file"].as_str().unwrap()).as_bytes()).to_string()
        );
    }
    assert!(items(&run["modules"]).iter().all(|module| module["released_as"] == module["policy"]));
    assert_eq!(items(&report["too_old_for"]).len(), 0);
}

#[test]
fn a_reprice_shows_the_version_its_change_and_that_nobody_approved_it() {
    let book = book_with("");
    book.run("close 2026-01").exits(0);
    book.edit("book.toml", "2.00", "2.50")
        .run("restate 2026-01 --reprice --reason 'new price'")
        .exits(0);
    let report = report(&book, "2026-01");
    let version = &report["rules"][1];
    let [change] = &changes(version)[..] else { panic!("{version}") };
    assert!(change.starts_with("params of step `gpu`") && change.contains("2.5"), "{change}");
    assert_eq!(version["approval"]["author"]["authenticated"], "not authenticated");
    assert_eq!(
        (&version["approval"]["approver"], &version["flag"]),
        (&().into(), &"not approved".into())
    );
}

#[test]
fn usage_at_a_months_edge_replays_after_the_time_zone_changes() {
    let book = book_with("");
    let edge = "e1,2026-01-31T23:00Z,2026-02-01T04:00Z,H100,a\ne2,2026-02-01T01:00Z,2026-02-01T02:00Z,H100,b\n";
    book.pipe("ingest - --source edge", &[COLUMNS, edge].concat()).exits(0);
    book.edit("book.toml", "UTC", "America/New_York");
    assert_eq!(amounts(&book.json("close 2026-01")), "a 66, b 104");
    assert_eq!(report(&book, "2026-01")["runs"][0]["records"], 4);
}
