//! The limits of `docs/limits.md`: on a cell, a row, a file and a load.

use super::packed::{ballast, blank_after};
use super::{GIB, KIB, Limit, MIB, When, each, limit, padded, rules, run, sparse, stream, try_all};
use crate::saved_files::gzip;
use crate::support::{COLUMNS, FLAT, TestBook, items, row};

#[test]
fn each_holds_at_its_edge() {
    try_all(all(), When::Always);
}

#[test]
fn problems_and_warnings_are_listed_up_to_their_limits() {
    let book = TestBook::on_sqlite();
    rules(&book, FLAT)
        .write("bad.csv", [COLUMNS, &"u,never,2026-01-02,H100,a\n".repeat(10_001)].concat());
    let (refused, _) = super::CAPS.run(&mut book.command("ingest bad.csv"));
    let said = refused.exits(1).says(&["10,000 problems, and reading stopped there"]).stderr;
    assert_eq!(said.matches("error: ").count(), 10_000);

    (0..101).for_each(|number| _ = book.write(&format!("usage/{number}"), ""));
    assert_eq!(book.run("run 2026-01").exits(0).stderr.matches("the file is empty").count(), 100);

    let owner = "[[owner]]\nmatch = { team = \"x\" }\ncost_center = \"nobody\"\n";
    let refused = rules(&book, &[FLAT, &owner.repeat(101)].concat()).run("check").exits(1);
    assert_eq!(refused.stderr.matches("error: ").count(), 100);
}

#[test]
fn all_records_of_a_person_are_counted_and_a_thousand_are_listed() {
    let book = TestBook::on_sqlite();
    book.run(&of_people(&book, 1001, |_| "ann".to_owned())).exits(0);
    let found = book.json("person find ann");
    assert_eq!(found["records"], 1001);
    assert_eq!(items(&found["ids"]).len(), 1000);
}

const SOUND: [(&str, &str); 5] = [
    ("id", "u1"),
    ("start", "2026-01-05T00:00:00Z"),
    ("end", "2026-01-05T01:00:00Z"),
    ("sku", "H100"),
    ("cost_center", "a"),
];

fn ingest(book: &TestBook, text: impl AsRef<[u8]>) -> String {
    book.write("sent", text);
    "ingest sent".to_owned()
}

/// One sound record, but for these cells.
fn record(book: &TestBook, cells: &[(&str, &str)]) -> String {
    let others = SOUND.iter().filter(|(name, _)| cells.iter().all(|cell| cell.0 != *name));
    let (names, values): (Vec<&str>, Vec<&str>) = others.chain(cells).copied().unzip();
    ingest(book, format!("{}\n{}\n", names.join(","), values.join(",")))
}

fn cell(column: &'static str, edge: usize, refusal: &str, text: fn(usize) -> String) -> Limit {
    limit(column, edge, refusal, move |book, size| record(book, &[(column, &text(size))]))
}

fn instant(second: usize) -> String {
    jiff::Timestamp::from_second(second as i64 - 2 * 86_400).unwrap().to_string()
}

/// That many records, with a hashed label whose value `person` gives for each.
fn of_people(book: &TestBook, count: usize, person: fn(usize) -> String) -> String {
    rules(book, &format!("{FLAT}[labels]\nhash = [\"user\"]\n"));
    let record = |n| format!("{},{}\n", row(&format!("u{n}"), 1, "a").trim_end(), person(n));
    stream(book, "sent", "id,start,end,sku,cost_center,label.user\n", (0..count).map(record));
    "ingest sent".to_owned()
}

/// The book has it as `file`.
fn sheet(book: &TestBook, kind: &str) -> String {
    let input = match kind {
        "a table" => "tables = { t = \"file\" }".to_owned(),
        kind => format!("{kind} = [\"file\"]"),
    };
    run(rules(book, &format!("{input}\n{FLAT}")))
}

pub fn all() -> Vec<Limit> {
    [cells(), rows(), sheets(), year(), loads()].into_iter().flatten().collect()
}

fn cells() -> Vec<Limit> {
    let letters = |size| "x".repeat(size);
    let number = |number: usize| number.to_string();
    let moment = |book: &TestBook, second| {
        record(book, &[("start", &instant(second)), ("end", &instant(second))])
    };
    vec![
        cell("id", KIB, "longer than 1,024 bytes", letters),
        cell("workload", 16 * KIB, "longer than 16 KiB", letters),
        cell("label.team", 16 * KIB, "longer than 16 KiB", letters),
        cell("sku", 256, "longer than 256 bytes", letters),
        cell("gpu_count", 1_000_000, "above the limit of 1000000", number),
        cell("memory_used", 1 << 44, "above the limit of 16Ti", number),
        cell("tasks", 10usize.pow(15), "10^15", number),
        limit("a label's name", 256, "longer than 256 bytes", |book, size| {
            record(book, &[(&format!("label.{}", "x".repeat(size)), "x")])
        }),
        limit("a number with separators", 128, "tasks", |book, size| {
            record(book, &[("tasks", &format!("\"{}\"", padded("1,000.", "0", size)))])
        }),
        limit("a date", 100, "start", |book, size| {
            record(book, &[("start", &format!("{}2026", padded("5 January", " ", size - 4)))])
        }),
        limit(
            "a record's length",
            1827 * 86_400 + 7200,
            "more than five years",
            |book, seconds| {
                record(
                    book,
                    &[("start", &instant(2 * 86_400)), ("end", &instant(2 * 86_400 + seconds))],
                )
            },
        ),
        // In UTC there is a day's grace at each end, for the zones that are ahead or behind.
        limit("the first time", 86_400, "1970 to 2999", moment).past(86_399),
        limit("the last time", (376_201 + 2) * 86_400 - 1, "1970 to 2999", moment),
    ]
}

fn rows() -> Vec<Limit> {
    let header = COLUMNS.trim_end();
    vec![
        // Its delimiters and quotes are not counted.
        limit("a row of CSV", MIB, "longer than 1 MiB", move |book, size| {
            let sound = row("u1", 1, "a");
            let rest = size - (sound.len() - 5);
            ingest(book, format!("{header},note\n{},{}\n", sound.trim_end(), "x".repeat(rest)))
        }),
        limit("a row of JSON", MIB, "longer than 1 MiB", |book, size| {
            let members = each(5, |at| format!("\"{}\":\"{}\",", SOUND[at].0, SOUND[at].1));
            ingest(book, padded(&format!("{{{members}\"class\":\"spot\""), " ", size - 1) + "}\n")
        }),
        limit("a row that never ends", 4 * GIB, "longer than 1 MiB", |book, size| {
            sparse(book, "sent", &[COLUMNS, &row("u1", 1, "a").repeat(2000), "\""].concat(), size);
            "ingest sent".to_owned()
        })
        .edge(When::Never),
        limit("cells in a row", 2048, "more than 2,048 cells", move |book, count| {
            let labels = each(count - 5, |n| format!(",label.l{n}"));
            ingest(
                book,
                format!(
                    "{header}{labels}\n{}{}\n",
                    row("u1", 1, "a").trim_end(),
                    ",x".repeat(count - 5)
                ),
            )
        }),
        limit("title rows", 29, "sent:", |book, count| {
            ingest(book, [&"A title\n".repeat(count), COLUMNS, &row("u1", 1, "a")].concat())
        }),
    ]
}

/// Gives the row of that number.
type Row = fn(usize) -> String;

/// As many rows as fit in that size, and then blank lines.
fn filled(head: &str, row: Row, size: usize) -> String {
    let mut text = head.to_owned();
    for row in (0..).map(row) {
        if text.len() + row.len() > size {
            break;
        }
        text += &row;
    }
    padded(&text, "\n", size)
}

fn sheets() -> Vec<Limit> {
    let kinds: [(_, _, Row, _); 4] = [
        ("costs", "period,pool,amount\n", |n| format!("2026-01,gpu,{n}\n"), 64),
        ("drivers", "driver,cost_center,value,period\n", |n| format!("d{n},a,1,2026-01\n"), 64),
        ("capacity", "sku,gpus,from\n", |n| format!("H100,{},2026-01-01\n", 1 + n % 8), 64),
        ("a table", "a,b\n", |n| format!("{n},x\n"), 16),
    ];
    let mut all = Vec::new();
    for (kind, head, row, mib) in kinds {
        let plain = move |book: &TestBook, size| {
            match size > mib * MIB {
                true => sparse(book, "file", head, size),
                false => _ = book.write("file", filled(head, row, size)),
            }
            sheet(book, kind)
        };
        let refusal = format!("over the limit of {mib} MiB");
        all.push(limit(kind, mib * MIB, &refusal, plain).edge(When::Dear).mib(6144));
        let packed = move |book: &TestBook, size| {
            sheet(book.write("file", [ballast(MIB), blank_after(head, size)].concat()), kind)
        };
        let refusal = format!("unpacks to more than its limit of {mib} MiB");
        all.push(limit(&format!("{kind}, unpacked"), mib * MIB, &refusal, packed).dear());
    }
    let cells = limit("cells in a table", 8_000_000, "8 million cells", |book, count| {
        let head = each(999, |n| format!(",c{n}"));
        let row = format!("1{}\n", ",".repeat(999));
        sheet(book.write("file", format!("key{head}\n{}", row.repeat(count / 1000))), "a table")
    });
    all.push(cells.past(8_001_000).dear().mib(1024));
    all
}

/// Assets, exchange rates and credits.
fn year() -> Vec<Limit> {
    const ASSETS: &str = "asset,pool,cost,in_service,life_months\n";
    const RATES: &str = "date,from,to,rate\n";
    const CREDITS: &str = "credit,cost_center,amount,from,priority\n";
    let rows = |kind: &'static str, head: &'static str, row: Row| {
        move |book: &TestBook, count| {
            stream(book, "file", head, (0..count).map(row));
            sheet(book, kind)
        }
    };
    let one_row = |kind: &'static str, head: &'static str, row: Row| {
        move |book: &TestBook, size| sheet(book.write("file", [head, &row(size)].concat()), kind)
    };
    let assets = rows("assets", ASSETS, |n| format!("a{n},gpu,12,2026-01-01,12\n"));
    let life = one_row("assets", ASSETS, |months| format!("a,gpu,12,2026-01-01,{months}\n"));
    let rates = rows("exchange_rates", RATES, |n| {
        let currency = ["AUD", "CAD", "CHF", "EUR", "GBP", "JPY", "NOK", "SEK"][n % 8];
        format!("{},{currency},USD,1\n", chargebook_sdk::Date::from_days((n / 8) as i32))
    });
    let rate = one_row("exchange_rates", RATES, |rate| format!("2026-01-31,EUR,USD,{rate}\n"));
    let credits = rows("credits", CREDITS, |n| format!("c{n},a,1,2026-01-01,1\n"));
    let priority = one_row("credits", CREDITS, |number| format!("c,a,1,2026-01-01,{number}\n"));
    vec![
        limit("rows of assets", 200_000, "more than 200,000 rows", assets).edge(When::Dear),
        limit("an asset's life", 1200, "above the limit of 1200", life),
        limit("exchange rates", 2_000_000, "more than 2,000,000 exchange", rates).dear().mib(2048),
        limit("a rate of exchange", 1_000_000_000, "at most 1,000,000,000", rate),
        limit("credits", 100_000, "more than 100,000 credits", credits).edge(When::Dear),
        limit("a credit's priority", 1_000_000, "above the limit of 1000000", priority),
    ]
}

fn loads() -> Vec<Limit> {
    vec![
        limit("hashed values", 100_000, "100,000 different values", |book, count| {
            of_people(book, count, |n| format!("p{n}"))
        })
        .dear(),
        limit("records to withdraw", 1_000_000, "at most 1,000,000 records", |book, count| {
            let records = (0..count).map(|n| row(&format!("u{n}"), 1, "a"));
            stream(book, "usage/usage.csv", COLUMNS, records);
            book.run("run 2026-01").exits(0);
            book.write("usage/usage.csv", COLUMNS).run("run 2026-01").exits(3);
            "run 2026-01 --withdraw --reason tests".to_owned()
        })
        .dear()
        .mib(1024),
        limit("one day's usage", GIB, "over the limit of 1 GiB", |book, size| {
            let sound = row("", 1, "a");
            let filler = "w".repeat(16 * KIB - 8);
            let row = |n| format!("u{n}{},{filler}{n:08}\n", sound.trim_end());
            let head = "id,start,end,sku,cost_center,workload\n";
            stream(book, "usage/usage.csv", head, (0..size / (16 * KIB)).map(row));
            run(book)
        })
        .after_loading()
        .dear()
        .edge(When::Never)
        .mib(6144),
        // An amendment stores the old records again, to withdraw them. So three versions are stored
        // five times, and a close of them would give a bundle that no replay takes.
        limit("one day's amended usage", 4 * GIB, "limit of 4 GiB", |book, size| {
            let sound = row("", 1, "a");
            let head = "id,start,end,sku,cost_center,workload\n";
            for letter in ["a", "b", "c"] {
                let filler = letter.repeat(16 * KIB - 8);
                let row = |n| format!("x{n}{},{filler}{n:08}\n", sound.trim_end());
                stream(book, "sent", head, (0..size.div_ceil(5 * 16 * KIB)).map(row));
                book.run("ingest sent --amend --reason tests").exits(0);
            }
            "close 2026-01".to_owned()
        })
        .after_loading()
        .dear()
        .edge(When::Never)
        .mib(7168),
        // Each record of a file is on a day of its own, and so makes a segment.
        limit("segments in a load", 1 << 21, "2 million segments", |book, count| {
            for first in (0..count).step_by(1 << 16) {
                let day = |n: usize| instant((2 + n % (1 << 16)) * 86_400);
                let rows = (first..count.min(first + (1 << 16)))
                    .map(|n| format!("{n},{0},{0},H\n", day(n)));
                stream(book, &format!("usage/{first}"), "id,start,end,sku\n", rows);
            }
            std::fs::remove_file(book.path("usage/usage.csv")).unwrap();
            run(book)
        })
        .dear()
        .edge(When::Never)
        .mib(2048),
        // The same records again and again, since repeats are only found once all are read.
        limit("records in a load", 200_000_000, "200 million records", |book, count| {
            let rows = |count| gzip(each(count, |n| format!("{n},2026-01-05,2026-01-06,H\n")));
            let whole = rows(100_000).repeat(count / 100_000);
            ingest(book, [gzip("id,start,end,sku\n"), whole, rows(count % 100_000)].concat())
        })
        .dear()
        .edge(When::Never)
        .mib(4096),
    ]
}
