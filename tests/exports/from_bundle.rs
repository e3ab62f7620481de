//! What a bundle gives is what the store gives.

use serde_json::Value;

use super::{company, rows};
use crate::support::forge::{members, zipped};
use crate::support::{TestBook, items};

/// The company with February closed, and an auditor's folder that has only the two bundles.
pub fn bundled_company() -> (TestBook, TestBook) {
    let (book, auditor) = (company(), TestBook::on_sqlite());
    let accounts = "[accounts]\ncost_centers = { research = \"6100\", \"*\" = \"6900\" }\n";
    book.write("book.toml", book.read("book.toml") + accounts);
    book.write(
        "costs.csv",
        "period,pool,amount,description\n2026-01,gpu,2000,\n2026-02,gpu,2000,invoice 4711\n",
    );
    book.write(
        "usage/later.csv",
        "id,start,end,sku,cost_center\nnew,2026-01-09T00:00Z,2026-01-09T03:00Z,H100,research\n",
    );
    book.run("restate 2026-01 --reason 'a new line'").exits(0);
    book.run("close 2026-02").exits(0);
    for period in ["2026-01", "2026-02"] {
        book.run(&format!("export journal {period}")).exits(0);
        book.run(&format!(
            "bundle {period} -o {}",
            auditor.path(&format!("{period}.zip")).display()
        ))
        .exits(0);
    }
    (book, auditor)
}

#[test]
fn statements_journals_and_exports_are_the_same_to_the_byte() {
    let (book, auditor) = bundled_company();
    for period in ["2026-01", "2026-02"] {
        let commands = [
            "--format json statement",
            "--format json statement --corrected",
            "statement --cost-center research",
            "--format json journal",
            "export journal",
            "export journal --as hledger",
            "export statements --as html",
            "explain",
        ];
        // Only a correction's rows differ in FOCUS.
        for command in commands.into_iter().chain((period == "2026-01").then_some("export focus")) {
            let stored = book.run(&format!("{command} {period}")).exits(0).stdout;
            let bundled = auditor.run(&format!("{command} --bundle {period}.zip")).exits(0);
            assert_eq!((bundled.stdout, command), (stored, command));
        }
        book.run(&format!("export statements {period} -o out.xlsx")).exits(0);
        auditor.run(&format!("export statements --bundle {period}.zip -o out.xlsx")).exits(0);
        let [stored, bundled] =
            [&book, &auditor].map(|it| std::fs::read(it.path("out.xlsx")).unwrap());
        assert!(stored == bundled);
    }
    assert!(auditor.run("export journal --bundle 2026-02.zip").stdout.contains("6100"));
    assert!(!auditor.path(".chargebook").exists());

    let log =
        rows(&auditor.run("--format csv log --bundle 2026-02.zip --kind entry").exits(0).stdout);
    assert_eq!(log, rows(&book.run("--format csv log --kind entry --month 2026-02").stdout));
    assert_eq!(log[1]["reason"], "outage");
    assert!(
        !auditor
            .run("log --bundle 2026-01.zip")
            .exits(0)
            .says(&["a new line"])
            .stdout
            .contains("outage")
    );
}

#[test]
fn a_bundle_that_does_not_replay_shows_nothing() {
    let (_, auditor) = bundled_company();
    let mut changed = members(&std::fs::read(auditor.path("2026-02.zip")).unwrap());
    changed.insert("extra.txt".to_owned(), Vec::new());
    auditor.write("changed.zip", zipped(&changed));
    for command in
        ["statement", "journal", "log", "sample", "explain", "evaluations", "export focus"]
    {
        let refusal = auditor.run(&format!("{command} --bundle changed.zip")).exits(1);
        assert_eq!(refusal.says(&["changed.zip", "extra.txt"]).stdout, "");
    }
}

#[test]
fn explain_finds_corrections_and_cost_rows() {
    let (book, auditor) = bundled_company();
    let lines = book.json("statement 2026-02")["lines"].take();
    let id_of = |is_wanted: &dyn Fn(&Value) -> bool| {
        items(&lines).iter().find(|line| is_wanted(line)).unwrap()["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let new = id_of(&|it| {
        it["cost_center"] == "research" && it["step"] == "gpu" && it["corrects"] == "2026-01"
    });
    let stored = book.json(&format!("explain 2026-02 --line {new}"));
    assert_eq!(stored["correction"]["amount"], "6.00");
    assert_eq!(auditor.json(&format!("explain --bundle 2026-01.zip --line {new}")), stored);
    auditor.run(&format!("explain --bundle 2026-02.zip --line {new}")).exits(0).says(&[
        "correction of 6.00 USD",
        "a new line",
        "The bundle of 2026-01",
    ]);

    let share = id_of(&|it| it["step"] == "idle" && it["corrects"].is_null());
    let stored = book.json(&format!("explain 2026-02 --line {share}"));
    assert_eq!(auditor.json(&format!("explain --bundle 2026-02.zip --line {share}")), stored);
    let cost =
        ["amount", "description", "source"].map(|key| stored["costs"][0][key].as_str().unwrap());
    assert_eq!(cost, ["2000.00", "invoice 4711", "costs.csv"]);
    book.run(&format!("explain 2026-02 --line {share}")).says(&["invoice 4711"]);
}

#[test]
fn a_recoding_of_another_month_is_named_as_left_out() {
    let (book, _) = bundled_company();
    book.edit("book.toml", "6100", "6200").run("recode 2026-01 --reason chart").exits(0);
    book.run("close 2026-03 --accept no_cost --reason none").exits(0);
    book.run("bundle 2026-03 -o out.zip").exits(0);
    book.run("export journal --bundle out.zip").exits(0).says(&["2026-01", "reversing entries"]);
}
