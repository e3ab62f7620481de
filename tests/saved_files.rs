//! Files as people save them, in the cases that need the binary, the store or a bill. How files are
//! read is tested in `host/import/tests`, and under a book's settings in `host/book/tests`.

#[expect(dead_code, reason = "some of it serves only the tests of the importer and the book")]
#[path = "../host/import/tests/saved_files/support/forms.rs"]
mod forms;

use self::forms::{
    CLEAN, CLEAN_SHEETS, FOREIGN_COSTS, measured, only_measured, utf16, workbook_of_all_sheets,
};
use crate::support::{COLUMNS, FLAT, TestBook, row};

pub use self::forms::gzip;

const SPLIT: &str = "costs = \"costs\"\n[cost_centers]\na = {}\n\
    [[step]]\nname = \"s\"\npolicy = \"fixed-split\"\npool = \"ops\"\nparams = { weights = { a = 1 } }\n";

fn usage_book(bytes: impl AsRef<[u8]>) -> TestBook {
    let book = TestBook::new(FLAT, "");
    book.write("usage/usage.csv", bytes);
    book
}

fn digest(book: &TestBook) -> String {
    book.json("run 2026-01")["digest"].to_string()
}

#[test]
fn a_saved_file_gives_the_bill_of_the_clean_one_and_is_loaded_once() {
    let book = usage_book(gzip(utf16(&CLEAN.replace(',', "\t"), u16::to_le_bytes)));
    assert_eq!(digest(&book), digest(&usage_book(CLEAN)));
    assert_eq!(book.json("ingest usage/usage.csv")["unchanged"][0], "usage/usage.csv");
}

#[test]
fn date_order_settles_a_date_and_is_part_of_the_fingerprint() {
    let book = usage_book(format!("{COLUMNS}u1,01/05/2026 00:00,01/05/2026 10:00,H100,a\n"));
    book.write("book.toml", format!("date_order = \"mdy\"\n{}", book.read("book.toml")));
    assert_eq!(book.total(), "20.00");
    book.edit("book.toml", "mdy", "dmy")
        .run("run 2026-01")
        .exits(1)
        .says(&["start was", "--amend"]);
    assert_eq!(book.json("run 2026-05 --amend --reason 'day first'")["total"], "20.00");
    for (time, cause) in [
        ("01/25/2026", "goes against"),
        ("1.76757E+12", "rounded"),
        ("5 Jan 2026 10:00 EST", "is not a time"),
        ("2026010510", "is not a time"),
    ] {
        book.pipe("ingest -", &format!("{COLUMNS}u2,{time},2026-02-01,H100,a\n"))
            .exits(1)
            .says(&["stdin:2: start", cause]);
    }
}

#[test]
fn a_record_with_measures_is_billed_as_it_says() {
    assert_eq!(usage_book(measured("gpu_count", "1")).total(), "48.00");
    assert_eq!(usage_book(measured("quantity", "3")).total(), "6.00");
    let book = usage_book(COLUMNS);
    for file in only_measured() {
        book.pipe("ingest -", &file).exits(1).says(&["has measures"]);
    }
}

#[test]
fn another_currency_is_never_added_to_the_books() {
    for (file, _, code) in FOREIGN_COSTS {
        let book = TestBook::new(SPLIT, COLUMNS);
        book.write("costs", file);
        let draft = book.run("--format json run 2026-01").exits(3).says(&["no_rate", code]).json();
        assert_eq!(draft["total"], "1000.00", "{file}");
        book.run("close 2026-01").exits(3);
    }
}

const ALL_KINDS: &str = r#"costs = "costs"
drivers = "drivers"
capacity = "capacity"
tables = { tariff = "tariff" }
[cost_centers]
a = {}
b = {}
[[step]]
name = "gpu"
policy = "formula"
pool = "gpu"
params = { rules = [{ name = "rate", quantity = "quantity", rate = "lookup('tariff', 'unit_price', sku = sku, date = date)" }] }
[[step]]
name = "ops"
policy = "headcount-split"
pool = "ops"
"#;

#[test]
fn a_workbook_or_another_order_of_columns_gives_the_same_bill() {
    let saved_by = |save: &dyn Fn(&str) -> Vec<u8>| {
        let book = TestBook::new(ALL_KINDS, &format!("{COLUMNS}{}", row("u1", 4, "a")));
        for (name, text) in CLEAN_SHEETS {
            book.write(name, save(text));
        }
        (book.total(), digest(&book))
    };
    let clean = saved_by(&|text| text.into());
    assert_eq!(clean.0, "1239.00");
    assert_eq!(saved_by(&|_| workbook_of_all_sheets()), clean);
    let reversed = |line: &str| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n";
    assert_eq!(saved_by(&|text| text.lines().map(reversed).collect::<String>().into()), clean);
}

#[test]
fn check_names_an_entry_that_applies_to_no_file() {
    let entry = "[[files]]\npath = \"usage/other.csv\"\ncolumns.id = \"pod\"\n";
    let book = TestBook::new(&format!("{FLAT}{entry}"), &COLUMNS.replace("id", "pod"));
    book.run("check").exits(1).says(&["applies to none"]);
    book.edit("book.toml", "other", "usage");
    assert_eq!(book.run("check").exits(0).stderr, "");
}

#[test]
fn a_driver_that_no_step_reads_is_named() {
    let book = TestBook::new(
        &format!(
            "drivers = \"d\"\n{FLAT}[[step]]\nname = \"s\"\npolicy = \"headcount-split\"\npool = \"ops\"\n"
        ),
        COLUMNS,
    );
    book.write(
        "d",
        "driver,cost_center,value,period\nheadcount,a,1,2026-01\nheadcount.,b,1,2026-01\n",
    );
    book.run("run 2026-01")
        .says(&["no step reads the driver `headcount.`; did you mean `headcount`"]);
}
