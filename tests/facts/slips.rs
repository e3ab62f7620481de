//! Slips in a name that would leave facts out of a bill.

use super::{bills_of, file_of, january, lost_costs};
use crate::support::TestBook;

#[test]
fn a_glob_that_narrowly_misses_a_file_is_refused() {
    let [u1, ..] = &january();
    for name in ["east/JAN.CSV", "east/jan.csv.gz", "east/jan.xlsx", "eest/jan.csv"] {
        let book = TestBook::flat(&january());
        book.edit("book.toml", "\"usage/*\"", "\"usage/*\", \"east/*.csv\"");
        book.write(name, file_of(&[u1]));
        for line in ["check", "run 2026-01", "close 2026-01"] {
            book.run(line).exits(1).says(&["no file matches `east/*.csv`", name]);
        }
    }
}

#[test]
fn a_glob_that_matches_some_files_is_refused_for_one_that_it_misses() {
    let [u1, ..] = &january();
    let book = TestBook::flat(&january());
    book.edit("book.toml", "\"usage/*\"", "\"usage/*.csv\"");
    for aside in ["usage.xlsx", "usage.csv.gz", "notes.txt", "~$feb.xlsx"] {
        book.write(&format!("usage/{aside}"), "");
    }
    for name in ["usage/FEB.CSV", "usage/feb.xlsx", "usage/usage.2.csv.gz"] {
        book.write(name, file_of(&[u1]));
        book.run("close 2026-01").exits(1).says(&["`usage/*.csv`", "does not match", name]);
        std::fs::remove_file(book.path(name)).unwrap();
    }
    bills_of(&book, "run 2026-01", &[], "a 28, b 6");
}

#[test]
fn a_glob_may_wait_for_its_first_file() {
    let book = TestBook::flat(&january());
    book.edit("book.toml", "\"usage/*\"", "\"usage/*\", \"2026/*.csv\", \"east/*.csv\"");
    book.write("2025/old.csv", "").write("east/README.md", "");
    bills_of(&book, "run 2026-01", &[], "a 28, b 6").says(&["no file matches `east/*.csv`"]);
}

#[test]
fn a_misspelt_driver_blocks_and_a_spare_one_does_not() {
    let book = lost_costs::book();
    let drivers = |name: &str| {
        let rows = format!("2026-01,headcount,a,1\n2026-01,{name},b,3\n2026-01,desks,b,9\n");
        format!("period,driver,cost_center,value\n{rows}")
    };
    book.write("drivers.csv", drivers("headcont"));
    bills_of(&book, "close 2026-01", &["unallocated"], "a 6000")
        .says(&["did you mean `headcount`"]);
    book.write("drivers.csv", drivers("headcount"));
    bills_of(&book, "close 2026-01", &[], "a 5250, b 750");
}
