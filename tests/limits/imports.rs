//! The limits on what comes from Slurm, LiteLLM, a cloud bill and Prometheus.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use super::packed::blank_after;
use super::{KIB, Limit, MIB, When, each, limit, padded, stream, try_all};
use crate::support::TestBook;

#[test]
fn each_holds_at_its_edge() {
    try_all(all(), When::Always);
}

/// The URL of a server on loopback. Each answer is what `body` gives for that URL, with spaces after
/// it up to that size.
pub fn answering(size: usize, body: fn(&str) -> String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let body = body(&url);
    let size = size.max(body.len());
    let head = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {size}\r\n\r\n");
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let mut spaces = std::io::repeat(b' ').take((size - body.len()) as u64);
            // The caller hangs up on an answer that is too long.
            let _ = stream.write_all([&*head, &body].concat().as_bytes());
            let _ = std::io::copy(&mut spaces, &mut stream);
        }
    });
    url
}

pub const NO_SERIES: &str = r#"{"status":"success","data":{"resultType":"matrix","result":[]}}"#;

fn collect(size: usize, until: &str) -> String {
    format!(
        "collect prometheus --url {} --from 2024-01-01 --until {until}",
        answering(size, |_| NO_SERIES.to_owned())
    )
}

const SACCT: &str = "JobID|Start|End|AllocTRES|JobName|Account\n";
const HOUR: &str = "2026-01-05T00:00:00|2026-01-05T01:00:00|gres/gpu=1";

fn sacct(book: &TestBook, jobs: impl Iterator<Item = String>) -> String {
    stream(book, "jobs", SACCT, jobs);
    "import sacct jobs".to_owned()
}

const SPEND_LOG: &str = "request_id,startTime,model,prompt_tokens,completion_tokens,messages\n";
const TOKENS: &str = "2026-01-05 00:00:00,chat,1,1,";

fn litellm(book: &TestBook, requests: impl Iterator<Item = String>) -> String {
    stream(book, "log", SPEND_LOG, requests);
    "import litellm log".to_owned()
}

pub fn all() -> Vec<Limit> {
    vec![
        limit("a row of LiteLLM", 64 * MIB, "longer than 64 MiB", |book, size| {
            litellm(book, [padded(&format!("r,{TOKENS}"), "x", size - 1) + "\n"].into_iter())
        })
        .dear(),
        limit("an id of LiteLLM", 1000, "longer than 1,000 bytes", |book, size| {
            litellm(book, [format!("{},{TOKENS}\n", "r".repeat(size))].into_iter())
        }),
        limit("a page of LiteLLM", 64 * MIB, "longer than 64 MiB", |book, size| {
            let request = r#""request_id":"r","startTime":"2026-01-05 00:00:00","model":"chat""#;
            let tokens = r#""prompt_tokens":1,"completion_tokens":1"#;
            let page = format!(r#"{{"data":[{{{request},{tokens}}}]"#);
            book.write("log", padded(&page, " ", size - 1) + "}");
            "import litellm log".to_owned()
        })
        .dear(),
        limit("tokens of LiteLLM", 10usize.pow(12), "limit of 1000000000000", |book, count| {
            litellm(book, [format!("r,2026-01-05 00:00:00,chat,{count},{count},\n")].into_iter())
        }),
        limit("cells of LiteLLM", 2048, "more than 2,048 cells", |book, count| {
            let head = SPEND_LOG.trim_end().to_owned() + &each(count - 6, |n| format!(",c{n}"));
            book.write("log", format!("{head}\nr,{TOKENS}{}\n", ",".repeat(count - 6)));
            "import litellm log".to_owned()
        }),
        limit("gzip of LiteLLM", 64 * MIB, "500 times its size", |book, size| {
            book.write("log", blank_after(&format!("{SPEND_LOG}r,{TOKENS}\n"), size));
            "import litellm log".to_owned()
        })
        .dear(),
        limit("requests of LiteLLM", 5_000_000, "more than 5 million requests", |book, count| {
            litellm(book, (0..count).map(|id| format!("{id},{TOKENS}\n")))
        })
        .dear()
        .edge(When::Never),
        limit("a line of sacct", MIB, "longer than 1 MiB", |book, size| {
            sacct(book, [padded(&format!("1|{HOUR}|"), "x", size - 3) + "|a\n"].into_iter())
        }),
        limit("lines in a row of sacct", 1000, "jobs:2", |book, count| {
            sacct(book, [format!("1|{HOUR}|{}x|a\n", "x\n".repeat(count - 1))].into_iter())
        }),
        // Each cell of the job's name is tried as the start, and each other column is tried once.
        limit(
            "readings of a row of sacct",
            100_000,
            "can be read in several ways",
            |book, tries| {
                let row = format!("1|{}{HOUR}|a\n", "x|".repeat(tries - 4));
                book.write("jobs", format!("JobID|JobName|Start|End|AllocTRES|Account\n{row}"));
                "import sacct jobs".to_owned()
            },
        ),
        limit("a job's days", 1827, "more than five years", |book, days| {
            let end = 1_500_000_000 + days * 86_400;
            sacct(book, [format!("1|1500000000|{end}|gres/gpu=1|x|a\n")].into_iter())
        }),
        limit("sacct, unpacked", 64 * MIB, "500 times its size", |book, size| {
            book.write("jobs", blank_after(SACCT, size));
            "import sacct jobs".to_owned()
        })
        .dear()
        .edge(When::Never),
        limit("jobs", 3_000_000, "more than 3 million jobs", |book, count| {
            sacct(book, (0..count).map(|job| format!("{job}|{HOUR}|x|a\n")))
        })
        .dear()
        .edge(When::Never)
        .mib(3072),
        limit("records of an import", 50_000_000, "more than 50 million", |book, count| {
            let job = |first: usize| {
                let end = 86_400 * (17_000 + (count - first).min(1800));
                format!("{first}|{}|{end}|gres/gpu=1|x|a\n", 86_400 * 17_000)
            };
            sacct(book, (0..count).step_by(1800).map(job))
        })
        .edge(When::Never),
        limit("groups in a cloud bill", 100_000, "100,000 combinations", |book, count| {
            let rows = each(count, |n| format!("1,USD,2026-01-01,s{n},1\n"));
            let head =
                "BillingAccountId,BillingCurrency,BillingPeriodStart,ServiceName,BilledCost\n";
            book.write("bill.csv", [head, &rows].concat());
            "import focus bill.csv --pool gpu".to_owned()
        })
        .edge(When::Dear),
        limit("days in a cloud bill", 250_000, "250,000 combinations", |book, count| {
            let day = |days: usize| chargebook_sdk::Date::from_days(days as i32);
            let rows = each(count, |n| format!("1,USD,2026-01-01,{},1\n", day(n)));
            let head =
                "BillingAccountId,BillingCurrency,BillingPeriodStart,ChargePeriodStart,BilledCost\n";
            book.write("bill.csv", [head, &rows].concat());
            "import focus bill.csv --pool gpu".to_owned()
        })
        .edge(When::Dear),
        limit("days of a collection", 400, "longer than 400 days", |_, _| {
            collect(0, "2025-02-04T00:00:01")
        })
        .edge(When::Never),
        // At the edge, the check finds that the cluster has no series.
        limit("days of a check", 7 * 86_400, "at most 7 days", |_, seconds| {
            let until = jiff::civil::date(2024, 1, 1).at(0, 0, 0, 0)
                + jiff::SignedDuration::from_secs(seconds as i64);
            collect(0, &until.to_string()) + " --check"
        })
        .status_at_edge(3),
        limit("an answer of Prometheus", 512 * MIB, "more than 512 MiB", |_, size| {
            collect(size, "2024-01-01T01:00")
        })
        .dear()
        .edge(When::Never)
        .mib(2048),
        limit("a token for Prometheus", 64 * KIB, "over the limit of 64 KiB", |book, size| {
            book.write("token", "t".repeat(size));
            collect(0, "2024-01-01T01:00") + " --token-file token"
        })
        .edge(When::Never),
    ]
}
