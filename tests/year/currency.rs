//! Costs in other currencies. The rates are made up.

use super::{COLUMNS, SPLIT, assert_refused, cells, owed, replayed};
use crate::support::TestBook;
use crate::support::forge::zipped;

const HEADER: &str = "date,from,to,rate,until\n";

/// In dollars. Each month has a cost of 1,000 euros.
fn book() -> TestBook {
    let inputs = "costs = [\"costs.csv\"]\nexchange_rates = [\"rates/*\"]\n";
    let book = TestBook::new(&[inputs, SPLIT].concat(), COLUMNS);
    book.write(
        "costs.csv",
        "period,pool,amount,currency\n2026-01,gpu,1000,EUR\n2026-02,gpu,1000,EUR\n",
    );
    book
}

#[test]
fn the_banks_daily_file_adds_to_its_history_and_a_changed_rate_is_late() {
    let book = book();
    let history = "Date,USD,CYP,JPY,\n2026-01-30,1.2,N/A,180,\n2026-01-29,1.1,N/A,170,\n2025-12-31,1.0,N/A,160,\n";
    book.write("rates/hist.zip", zipped(&[("hist.csv".to_owned(), history.into())].into()));
    book.write("costs.csv", book.read("costs.csv") + "2026-01,gpu,15000,JPY\n2026-01,gpu,20,USD\n");
    assert_eq!(owed(&book.json("close 2026-01")), "a=990 b=330");

    std::fs::remove_file(book.path("rates/hist.zip")).unwrap();
    book.write("rates/day.csv", "Date, USD, JPY, \n27 February 2026, 1.4000, 190, \n");
    assert_eq!(owed(&book.json("close 2026-02")), "a=1050 b=350");
    book.write("rates/day.csv", "Date;USD;JPY\r\n31.03.2026;1,5;190\r\n");
    assert_eq!(owed(&book.json("run 2026-03")), "");
    let report = replayed(&book, &["2026-01", "2026-02"]);
    let row = cells(&report["runs"][0]["costs"][0], "amount currency rate converted");
    assert_eq!(row, "1000.00 EUR 1 EUR = 1.4 USD on 2026-02-27 1400.00");

    book.write("rates/own.csv", [HEADER, "2026-02-27,USD,EUR,0.5,\n"].concat());
    book.run("run 2026-03")
        .exits(3)
        .says(&["2026-02 is closed, and its exchange rates have changed"]);
    assert_eq!(owed(&book.json("restate 2026-02 --reason 'our own rate'")), "a=450 b=150");
    let change = &replayed(&book, &["2026-02"])["overrides"][0]["changes"][0];
    assert_eq!(cells(change, "what new"), "conversion of EUR 1 USD = 0.5 EUR on 2026-02-27");
}

#[test]
fn an_average_counts_from_the_month_that_chooses_it_and_a_longer_lock_is_not_late() {
    let book = book();
    let rates =
        "2026-01-01,EUR,USD,1.2,2026-02-01\n2026-02-02,EUR,USD,1,\n2026-02-27,EUR,USD,1.6,\n";
    book.write("rates/own.csv", [HEADER, rates].concat());
    assert_eq!(owed(&book.json("close 2026-01")), "a=900 b=300");
    assert_eq!(owed(&book.json("run 2026-02")), "a=1200 b=400");
    book.edit("book.toml", "[inputs]", "exchange = \"average\"\n[inputs]");
    assert_eq!(owed(&book.json("run 2026-02")), "a=975 b=325");
    book.edit("rates/own.csv", "2026-02-01", "2026-03-01");
    assert_eq!(owed(&book.json("close 2026-02")), "a=900 b=300");
    replayed(&book, &["2026-01", "2026-02"]);
}

#[test]
fn a_month_that_has_not_ended_takes_the_latest_rate_and_says_so() {
    let book = book();
    book.edit("costs.csv", "2026-02", "2990-02")
        .write("rates/own.csv", [HEADER, "2026-01-02,EUR,USD,2,\n"].concat());
    let draft =
        book.run("--format json run 2990-02").exits(0).says(&["has not ended", "2026-01-02"]);
    assert_eq!(owed(&draft.json()), "a=1500 b=500");
    book.run("close 2026-01").exits(3).says(&["no_rate", "last 8 days of 2026-01"]);
}

#[test]
fn a_bad_rate_gets_its_line_and_cause() {
    let with = |row: &str| [HEADER, "2026-01-30,EUR,USD,1.2,\n", row, "\n"].concat();
    assert_refused(
        &book(),
        "rates/own.csv",
        &[
            (with("2026-01-30,EUR,USD,1.3,"), &[":3", "own.csv:2 has 1.2"]),
            (with("2026-01-29,EUR,USD,0,"), &[":3", "above 0"]),
            (with("2026-01-29,EUR,USD,1000000001,"), &[":3", "at most"]),
            (with("2026-01-29,EUR,XYZ,1,"), &[":3", "not a currency"]),
            (with("2026-01-29,EUR,EUR,2,"), &[":3", "same currency"]),
            (with("2026-01-29,EUR,USD,1,2026-01-01"), &[":3", "not after"]),
            ("date,from,to,rate,per\n2026-01-30,JPY,USD,0.65,100\n".to_owned(), &["one unit"]),
            ("Date,EUR,GBP\n2026-01-30,0.8,0.7\n".to_owned(), &["base currency is unknown"]),
            ("Date,USD\n2026-01-30,1.2\n2026-01-29,-1\n".to_owned(), &[":3", "USD", "above 0"]),
        ],
    );
}

#[test]
fn a_bundle_has_no_later_months_rates() {
    let book = book();
    book.write(
        "rates/own.csv",
        [HEADER, "2026-01-30,EUR,USD,1.2,\n2026-03-30,CHF,USD,1.3,\n"].concat(),
    );
    book.json("close 2026-01");
    replayed(&book, &["2026-01"]);
    assert!(
        !book
            .run("--format json log --bundle out.zip")
            .says(&["rate of EUR"])
            .stdout
            .contains("CHF")
    );
}
