//! Files of costs and of monthly drivers that lose rows.

use super::bills_of;
use crate::support::{COLUMNS, TestBook};

const VANISHED: &[&str] = &["vanished"];

/// `a` pays for the pool `gpu`, and `power` is split by headcount.
const RULES: &str = r#"costs = ["costs/*.csv"]
drivers = ["drivers.csv"]
[cost_centers]
a = {}
b = { aliases = ["bee"] }
[[step]]
name = "gpu"
policy = "fixed-split"
pool = "gpu"
params = { weights = { a = 1 } }
[[step]]
name = "power"
policy = "headcount-split"
pool = "power"
"#;

const JANUARY: &str = "2026-01,gpu,5000\n2026-01,power,1000\n";
const FEBRUARY: &str = "2026-02,gpu,4000\n2026-02,power,800\n";

pub fn costs(rows: &str) -> String {
    format!("period,pool,amount\n{rows}")
}

/// `rows` are monthly. Without one, `a` and `b` each have one head.
fn drivers(rows: &str) -> String {
    let standing = ",headcount,a,1,2026-01-01\n,headcount,b,1,2026-01-01\n";
    format!("period,driver,cost_center,value,from\n{standing}{rows}")
}

/// January has 5,500.00 for `a` and 500.00 for `b`.
pub fn book() -> TestBook {
    let book = TestBook::new(RULES, COLUMNS);
    book.write("costs/all.csv", costs(JANUARY)).write("drivers.csv", drivers(""));
    book
}

fn closed() -> TestBook {
    let book = book();
    bills_of(&book, "close 2026-01", &[], "a 5500, b 500");
    book
}

#[test]
fn one_row_for_a_closed_month_erases_no_other_pool() {
    let book = closed();
    book.write("costs/all.csv", costs(&format!("2026-01,power,60\n{FEBRUARY}")));
    for _ in 0..2 {
        bills_of(&book, "restate 2026-01 --reason bill", VANISHED, "a -470, b -470").says(&[
            "costs/all.csv has lost costs of 2026-01, which is closed",
            "`gpu` had 5,000.00 USD and now has nothing",
            "`power` had 1,000.00 USD and now has 60.00 USD",
            "6,000.00 USD would become 60.00 USD",
        ]);
    }
    bills_of(&book, "run 2026-02", &["vanished", "late_data"], "a 4400, b 400");
    book.write("costs/all.csv", costs(&format!("{JANUARY}2026-01,power,60\n{FEBRUARY}")));
    bills_of(&book, "restate 2026-01 --reason bill", &[], "a 30, b 30");
}

#[test]
fn a_closed_month_may_be_dropped_and_loses_its_pools_when_it_is_mentioned_again() {
    let book = closed();
    book.write("costs/all.csv", costs(FEBRUARY));
    bills_of(&book, "run 2026-02", &[], "a 4400, b 400");
    book.write("costs/all.csv", costs(&format!("{FEBRUARY}2026-01,power,1060\n")));
    bills_of(&book, "restate 2026-01 --reason bill", VANISHED, "a 30, b 30");
    bills_of(&book, "restate 2026-01 --withdraw --dry-run", &[], "a -4970, b 30");
    bills_of(&book, "restate 2026-01 --accept vanished --reason bill", &[], "a 30, b 30");
    book.write("costs/all.csv", costs(&format!("{FEBRUARY}2026-01,power,1080\n")));
    bills_of(&book, "restate 2026-01 --reason again", &[], "a 10, b 10");
    book.write("costs/all.csv", costs(&format!("{FEBRUARY}2026-01,gpu,5000\n")));
    bills_of(&book, "restate 2026-01 --reason again", VANISHED, "").says(&["`power` had 1,080.00"]);
    bills_of(&book, "restate 2026-01 --withdraw --reason free", &[], "a -540, b -540");
    bills_of(&book, "statement 2026-01 --corrected", &[], "a 5000");
    book.run("verify").exits(0);
}

#[test]
fn an_open_month_may_lose_a_pool_and_not_all_of_them() {
    let book = book();
    bills_of(&book, "run 2026-01", &[], "a 5500, b 500");
    book.write("costs/all.csv", costs("2026-01,power,1000\n"));
    bills_of(&book, "run 2026-01", &[], "a 500, b 500");
    book.write("costs/all.csv", costs(FEBRUARY));
    bills_of(&book, "run 2026-01", VANISHED, "a 500, b 500");
    bills_of(&book, "close 2026-01 --accept vanished --reason archived", &[], "a 500, b 500");
    bills_of(&book, "run 2026-02", &[], "a 4400, b 400");
}

#[test]
fn a_deleted_costs_file_is_lost_though_another_gives_the_same_pool() {
    let book = book();
    book.write("costs/west.csv", costs("2026-01,gpu,700\n"));
    bills_of(&book, "run 2026-01", &[], "a 6200, b 500");
    std::fs::rename(book.path("costs/west.csv"), book.path("costs/west-2.csv")).unwrap();
    bills_of(&book, "run 2026-01", &[], "a 6200, b 500");
    std::fs::remove_file(book.path("costs/west-2.csv")).unwrap();
    bills_of(&book, "run 2026-01", VANISHED, "a 6200, b 500")
        .says(&["costs/west-2.csv has lost", "`gpu` had 5,700.00 USD and now has 5,000.00 USD"]);
    book.write("costs/all.csv", costs(&format!("{JANUARY}2026-01,gpu,700\n")));
    bills_of(&book, "run 2026-01", &[], "a 6200, b 500");
    std::fs::remove_file(book.path("costs/all.csv")).unwrap();
    bills_of(&book, "run 2026-01", VANISHED, "a 6200, b 500");
    bills_of(&book, "run 2026-01 --withdraw --reason deleted", &[], "");
}

#[test]
fn monthly_drivers_are_lost_as_costs_are() {
    let book = book();
    let heads = "2026-01,headcount,a,1,\n2026-01,headcount,b,3,\n";
    book.write("drivers.csv", drivers(heads));
    bills_of(&book, "run 2026-01", &[], "a 5250, b 750");
    book.write("drivers.csv", drivers(""));
    bills_of(&book, "run 2026-01", VANISHED, "a 5250, b 750").says(&["`headcount` of `b` was 3"]);
    bills_of(&book, "run 2026-01 --withdraw --reason wrong", &[], "a 5500, b 500");
    book.write("drivers.csv", drivers(heads));
    bills_of(&book, "close 2026-01", &[], "a 5250, b 750");

    book.write("drivers.csv", drivers(&heads.replace(",b,", ",bee,")));
    bills_of(&book, "restate 2026-01 --reason renamed", &[], "");
    book.write("drivers.csv", drivers("2026-01,headcount,a,2,\n"));
    bills_of(&book, "restate 2026-01 --reason hired", VANISHED, "a 150, b -150");
    bills_of(&book, "restate 2026-01 --accept vanished --reason hired", &[], "a 150, b -150");
}

/// The first release kept no parts.
/// A store of that schema has no parts, and none of today's fingerprints.
const AS_SCHEMA_4: &str = "DELETE FROM sheet_parts; DELETE FROM sources WHERE source = '(book)'";

#[test]
fn a_store_without_parts_raises_nothing_until_a_file_loses_rows() {
    let book = closed();
    book.write("costs/all.csv", costs(FEBRUARY))
        .write("costs/west.csv", costs("2026-02,gpu,700\n"));
    bills_of(&book, "run 2026-02", &[], "a 5100, b 400");
    book.sql(AS_SCHEMA_4).unwrap();
    bills_of(&book, "run 2026-02", &[], "a 5100, b 400");
    std::fs::remove_file(book.path("costs/west.csv")).unwrap();
    bills_of(&book, "run 2026-02", VANISHED, "a 5100, b 400");
    bills_of(&book, "run 2026-02 --withdraw --reason wrong", &[], "a 4400, b 400");
    book.sql(AS_SCHEMA_4).unwrap();
    book.write("costs/all.csv", costs(&format!("{FEBRUARY}2026-01,power,1000\n")));
    bills_of(&book, "restate 2026-01 --reason bill", VANISHED, "");
}
