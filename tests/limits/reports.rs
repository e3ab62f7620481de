//! The limits on queries, ranges, advice, forecasts and samples.

use super::book::step;
use super::{Limit, When, each, limit, stream, try_all};
use crate::support::{COLUMNS, FLAT, HEAD, TestBook, row};

#[test]
fn each_holds_at_its_edge() {
    try_all(all(), When::Always);
}

/// Gives `line`, once January has a draft.
fn drafted(book: &TestBook, line: String) -> String {
    book.run("run 2026-01").exits(0);
    line
}

/// That many records, each with a workload and a project of its own, which run for an hour in
/// January and an hour in February.
fn workloads(book: &TestBook, count: usize) {
    let record = |n| format!("u{n},2026-01-31T23:00:00Z,2026-02-01T01:00:00Z,H100,a,w{n},p{n}\n");
    let head = "id,start,end,sku,cost_center,workload,label.project\n";
    stream(book, "usage/usage.csv", head, (0..count).map(record));
}

/// `FLAT` with as many more rate cards as make a hundred steps.
fn hundred_steps() -> String {
    format!("{HEAD}{FLAT}{}", each(99, |number| step(number, "")))
}

/// Gives `line`, once January and February have drafts.
fn both_drafted(book: &TestBook, line: &str) -> String {
    book.run("run 2026-02").exits(0);
    drafted(book, line.to_owned())
}

pub fn all() -> Vec<Limit> {
    [queries(), ranges(), advice(), others()].into_iter().flatten().collect()
}

fn queries() -> Vec<Limit> {
    vec![
        limit("a query's keys", 6, "more than 6 keys", |book, count| {
            let keys = ["day", "cost_center", "step", "rule", "pool", "sku", "class"];
            drafted(book, format!("query 2026-01 --by {}", keys[..count].join(",")))
        }),
        limit("a query's filters", 100, "more than 100 filters", |book, count| {
            let filters = each(count, |n| format!(" --where sku!=x{n}"));
            drafted(book, format!("query 2026-01 --by sku{filters}"))
        }),
        limit("a query's rows", 5_000_000, "more than 5,000,000 rows", |book, count| {
            workloads(book.write("book.toml", hundred_steps()), count / 100);
            drafted(book, "query 2026-01 --by step,workload --top 1".to_owned())
        })
        .past(5_000_100)
        .dear()
        .mib(3072),
        limit("labels to export", 2000, "more than 2,000 different labels", |book, count| {
            let head = COLUMNS.trim_end().to_owned() + &each(count, |n| format!(",label.l{n}"));
            let record = row("u1", 1, "a").trim_end().to_owned() + &",x".repeat(count);
            book.write("usage/usage.csv", format!("{head}\n{record}\n"));
            drafted(book, "export costs 2026-01 -o costs.csv".to_owned())
        }),
    ]
}

/// `text` is a book, whose lines are then split by project.
fn by_project<'a>(book: &'a TestBook, text: &str) -> &'a TestBook {
    book.write("book.toml", format!("dimensions = [\"project\"]\n{text}"))
}

fn ranges() -> Vec<Limit> {
    let fiscal_year = |book: &TestBook, year: usize| {
        book.run(&format!("run {}-01", year.min(2999))).exits(0);
        format!("statement FY{year}")
    };
    vec![
        limit("the first fiscal year", 1971, "FY1971 to FY2999", fiscal_year)
            .past(1970)
            .wrong_call()
            .dear(),
        limit("the last fiscal year", 2999, "FY1971 to FY2999", fiscal_year).wrong_call().dear(),
        // Each project has a hundred lines in each month.
        limit("a range's lines", 2_000_000, "more than 2,000,000 lines", |book, count| {
            workloads(by_project(book, &hundred_steps()), count / 200);
            both_drafted(book, "--format csv statement 2026-01..2026-02")
        })
        .past(2_000_200)
        .dear()
        .mib(3072),
        // A row joins the lines of all steps, so each project has one in each month.
        limit("a range's FOCUS rows", 2_000_000, "more than 2,000,000 lines", |book, count| {
            workloads(by_project(book, &[HEAD, FLAT].concat()), count / 2);
            both_drafted(book, "export focus 2026-01..2026-02 -o focus.csv")
        })
        .past(2_000_002)
        .dear()
        .edge(When::Never)
        .mib(6144),
        limit("a range's efficiency", 2_000_000, "2,000,000 rows together", |book, count| {
            workloads(book, count / 2);
            both_drafted(book, "report efficiency 2026-01..2026-02 --by workload")
        })
        .past(2_000_002)
        .dear()
        .edge(When::Never)
        .mib(3072),
    ]
}

fn advice() -> Vec<Limit> {
    vec![
        limit("prices of commitments", 20, "more than 20 prices", |book, count| {
            let record = |n| row(&format!("u{n}"), 1, "a").replace("H100", &format!("G{n}"));
            stream(book, "usage/usage.csv", COLUMNS, (0..count).map(record));
            let prices = each(count, |n| format!(" --commit G{n}=1.20"));
            drafted(book, format!("advise 2026-01{prices}"))
        }),
        limit("the largest candidates", 100, "0..=100", |book, count| {
            drafted(book, format!("advise 2026-01 --top {count}"))
        })
        .wrong_call()
        .dear(),
        limit("candidates, with a named one", 100, "more than 100 candidates", |book, count| {
            drafted(book, format!("advise 2026-01 --top {} --measure 1234", count - 1))
        })
        .edge(When::Never),
        limit(
            "workloads to advise on",
            2_000_000,
            "more than 2,000,000 workloads",
            |book, count| {
                workloads(book, count);
                drafted(book, "advise 2026-01".to_owned())
            },
        )
        .dear()
        .mib(3072),
    ]
}

fn others() -> Vec<Limit> {
    vec![
        // The usage ends that many months before December 2027.
        limit("months to forecast", 24, "more than 24 months after", |book, months| {
            let month = format!("2025-{:02}", 36 - months);
            let record = row("u1", 1, "a").replace("2026-01", &month);
            book.write("usage/usage.csv", [COLUMNS, &record].concat());
            drafted(book, "forecast FY2027".to_owned())
        }),
        limit("a sample's size", 65_535, "1..=65535", |book, size| {
            drafted(book, format!("sample 2026-01 --size {size}"))
        })
        .wrong_call(),
    ]
}
