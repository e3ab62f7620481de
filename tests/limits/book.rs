//! The limits of `docs/limits.md`, and those on a period's lines and reports.

use super::{Limit, MIB, When, each, limit, padded, rules, run, stream, try_all};
use crate::support::modules::Module;
use crate::support::{FLAT, HEAD, TestBook};

#[test]
fn each_holds_at_its_edge() {
    try_all(all(), When::Always);
}

/// `FLAT` with more cost centers.
fn centers(book: &TestBook, more: &str) -> String {
    run(rules(book, &FLAT.replace("b = {}\n", more)))
}

pub fn step(number: usize, more: &str) -> String {
    format!(
        "[[step]]\nname = \"s{number}\"\npolicy = \"rate-card\"\npool = \"gpu\"\n{more}\
         params = {{ rates = [{{ sku = \"*\", price = 1 }}] }}\n"
    )
}

fn owners(count: usize, center: &str) -> String {
    each(count, |n| {
        format!("[[owner]]\nmatch = {{ team = \"t{n}\" }}\ncost_center = \"{center}\"\n")
    })
}

/// A hundred steps charge each project, and one more for each line that is left charges only the first.
fn lines(book: &TestBook, count: usize) -> String {
    let steps = each(100 + count % 100, |number| {
        step(number, if number < 100 { "" } else { "match = { cluster = \"c0\" }\n" })
    });
    book.write(
        "book.toml",
        format!("dimensions = [\"project\"]\n{HEAD}[cost_centers]\na = {{}}\n{steps}"),
    );
    let row = |n| format!("u{n},2026-01-05T00:00:00Z,2026-01-05T01:00:00Z,H100,a,p{n},c{n}\n");
    let head = "id,start,end,sku,cost_center,label.project,cluster\n";
    stream(book, "usage/usage.csv", head, (0..count / 100).map(row));
    run(book)
}

pub fn all() -> Vec<Limit> {
    [file(), tree(), sizes(), results()].into_iter().flatten().collect()
}

fn file() -> Vec<Limit> {
    vec![
        limit("book.toml", 16 * MIB, "over the limit of 16 MiB", |book, size| {
            run(book.write("book.toml", padded(&format!("{HEAD}{FLAT}#"), "x", size)))
        })
        .edge(When::Dear),
        limit("nested lists", 80, "book.toml:", |book, depth| {
            let nest = ["[".repeat(depth - 1), "]".repeat(depth - 1)].concat();
            let step = "[[step]]\nname = \"own\"\npolicy = \"own.wasm\"\npool = \"gpu\"\n";
            book.write("own.wasm", Module::new("price").bytes());
            run(rules(book, &format!("{FLAT}{step}params = {{ list = {nest} }}\n")))
        }),
        limit("a name", 256, "longer than 256 bytes", |book, size| {
            centers(book, &format!("{} = {{}}\n", "n".repeat(size)))
        }),
        limit("a name over a long list", 256, "longer than 256 bytes", |book, size| {
            let aliases = each(50_000, |n| format!("\"x{n}\","));
            centers(book, &format!("{} = {{ aliases = [{aliases}] }}\n", "n".repeat(size)))
        })
        .past(MIB),
        limit("a glob", 1024, "longer than 1,024 bytes", |book, size| {
            let glob = format!("match = {{ sku = \"{}\" }}\n", "*a".repeat(size).split_at(size).0);
            run(rules(book, &[FLAT, &step(0, &glob)].concat()))
        }),
        limit("decimals", 12, "more than 12 decimals", |book, places| {
            run(book.edit("book.toml", "2.00", &format!("0.{}", "1".repeat(places))))
        }),
        limit("an amount", 10usize.pow(15), "10^15", |book, price| {
            run(book.edit("book.toml", "2.00", &price.to_string()))
        }),
        limit("a budget's threshold", 5_000_000, "at most 5", |book, millionths| {
            let budget = format!("a = {{ monthly = 1, thresholds = [{millionths}e-6] }}");
            run(rules(book, &format!("{FLAT}[budgets]\n{budget}\n")))
        }),
    ]
}

fn tree() -> Vec<Limit> {
    let plain = |count: usize| each(count - 1, |n| format!("c{n} = {{}}\n"));
    vec![
        limit("cost centers", 100_000, "more than 100,000 cost centers", move |book, count| {
            centers(book, &plain(count))
        })
        .edge(When::Dear),
        limit("moves", 100_000, "more than 100,000 moves", |book, count| {
            let date =
                |n: usize| format!("{}-{:02}-{:02}", 2000 + n / 336, 1 + n / 28 % 12, 1 + n % 28);
            let moves = each(count, |n| format!("{{from={},parent=\"a\"}},", date(n)));
            centers(book, &format!("b = {{ moves = [{moves}] }}\n"))
        })
        .dear(),
        limit("the tree's depth", 64, "more than 64 deep", |book, depth| {
            let below = each(depth - 1, |n| format!("c{} = {{ parent = \"c{n}\" }}\n", n + 1));
            centers(book, &format!("c0 = {{}}\n{below}"))
        }),
        limit("owner rules", 20_000, "more than 20,000 owner rules", |book, count| {
            run(rules(book, &[FLAT, &owners(count, "a")].concat()))
        })
        .edge(When::Dear),
        limit(
            "mistakes among many cost centers",
            19_999,
            "no cost center `d77777`",
            move |book, count| {
                let flat = FLAT.replace("b = {}\n", &plain(100_000));
                run(rules(book, &[flat, owners(count, "d77777")].concat()))
            },
        )
        .dear()
        .edge(When::Never),
    ]
}

fn sizes() -> Vec<Limit> {
    vec![
        limit("steps", 10_000, "more than 10,000 steps", |book, count| {
            run(rules(book, &[FLAT, &each(count - 1, |number| step(number, ""))].concat()))
        })
        .edge(When::Dear),
        limit("parameters", 4 * MIB, "over the limit of 4 MiB", |book, size| {
            let text = "x".repeat(size - r#"{"note":""}"#.len());
            let step = "[[step]]\nname = \"own\"\npolicy = \"own.wasm\"\npool = \"gpu\"\n";
            book.write("own.wasm", Module { pages: 80, ..Module::new("price") }.bytes());
            rules(book, &format!("{FLAT}{step}params = {{ note = \"{text}\" }}\n"));
            "check".to_owned()
        })
        .edge(When::Dear),
        limit("dimensions", 16, "more than 16 dimensions", |book, count| {
            let names = each(count, |n| format!("\"d{n}\","));
            run(book.write("book.toml", format!("dimensions = [{names}]\n{HEAD}{FLAT}")))
        }),
        limit("personal labels", 64, "more than 64 labels", |book, count| {
            let names = each(count - 1, |n| format!("\"l{n}\","));
            run(rules(book, &format!("{FLAT}[labels]\ndrop = [{names}]\nhash = [\"user\"]\n")))
        }),
        limit("lists of replaced steps", 64, "more than 64 different lists", |book, count| {
            let commitment = |n| {
                format!(
                    "[[step]]\nname = \"c{n}\"\npolicy = \"commit-discount\"\npool = \"gpu\"\n\
                     for = \"a\"\nreplaces = [\"s{n}\"]\n\
                     params = {{ sku = \"H100\", gpus = 1, price = 1 }}\n"
                )
            };
            let steps = each(count, |n| step(n, "") + &commitment(n));
            run(rules(book, &[FLAT, &steps].concat()))
        }),
        limit("files of one glob", 200_000, "more than 200,000 files", |book, count| {
            for number in 1..count {
                std::fs::File::create(book.path(&format!("usage/{number}"))).unwrap();
            }
            run(book)
        })
        .dear()
        .mib(1024),
        limit("the last period", 2999, "2999", |_, year| format!("run {year}-01")).wrong_call(),
        limit("the first period", 1970, "1970", |_, year| format!("run {year}-12"))
            .past(1969)
            .wrong_call(),
    ]
}

fn results() -> Vec<Limit> {
    vec![
        limit("lines in a period", 2_000_000, "more than 2,000,000 lines", lines)
            .after_loading()
            .dear()
            .mib(1024),
        limit("lines in a workbook", 1_000_000, "a workbook takes 1,000,000", |book, count| {
            book.run(&lines(book, count)).exits(0);
            "export statements 2026-01 -o bills.xlsx".to_owned()
        })
        .dear()
        .edge(When::Never)
        .mib(4096),
        limit("groups in a report", 2_000_000, "more than 2,000,000 groups", |book, count| {
            let row = |n: usize| {
                let day = 1 + n * 31 / count;
                format!("u{n},2026-01-{day:02}T00:00:00Z,2026-01-{day:02}T01:00:00Z,H100,a,w{n}\n")
            };
            stream(
                book,
                "usage/usage.csv",
                "id,start,end,sku,cost_center,workload\n",
                (0..count).map(row),
            );
            book.run("run 2026-01").exits(0);
            "report efficiency 2026-01 --by workload".to_owned()
        })
        .dear()
        .edge(When::Never)
        .mib(2048),
    ]
}
