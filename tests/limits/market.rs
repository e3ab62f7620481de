//! The limits on bids, on transfers and on a benchmark's prices.

use serde_json::json;

use super::api::assert_within;
use super::{Limit, MIB, When, each, limit, padded, rules, run, try_all};
use crate::support::server::Server;
use crate::support::{COLUMNS, FLAT, TestBook, row};

#[test]
fn each_holds_at_its_edge() {
    try_all(all(), When::Always);
}

const AUCTION: &str = r#"
[[step]]
name = "market"
policy = "auction"
pool = "gpu"
for = "a"
params = { sku = "H100", gpus = 900, reserve = 1 }
"#;
const COMMITMENT: &str = r#"
[[step]]
name = "reserved"
policy = "commit-discount"
pool = "gpu"
for = "a"
from = 2026-01-01
params = { sku = "H100", gpus = 1000000, price = 1 }
"#;

/// The book has an auction, and these rows of `gpus,price` as the bids of `a` for one day.
fn bids(book: &TestBook, rows: impl Iterator<Item = String>) -> &TestBook {
    let rows: String = rows.map(|row| format!("a,2026-01-05,2026-01-06,{row}\n")).collect();
    book.write("bids.csv", format!("cost_center,from,until,gpus,price\n{rows}"));
    rules(book, &format!("tables = {{ bids = \"bids.csv\" }}\n{FLAT}{AUCTION}"))
}

fn benchmark(book: &TestBook, prices: String) -> String {
    rules(book, &format!("costs = [\"costs.csv\"]\ncapacity = [\"capacity.csv\"]\n{FLAT}"))
        .write("costs.csv", "period,pool,amount\n2026-01,gpu,2\n")
        .write("capacity.csv", "sku,gpus,from\nH100,1,2026-01-01\n")
        .write("prices.csv", prices);
    book.run("run 2026-01").exits(0);
    "benchmark 2026-01 --prices prices.csv".to_owned()
}

pub fn all() -> Vec<Limit> {
    vec![
        limit("bids in a file", 100_000, "more than 100,000 bids", |book, count| {
            run(bids(book, (1..=count).map(|price| format!("1,{price}"))))
        })
        .edge(When::Dear),
        limit("a bid's GPUs", 1_000_000, "more than 1,000,000", |book, gpus| {
            run(bids(book, [format!("{gpus},2")].into_iter()))
        }),
        limit("a bid's price", 100_000_000, "more than 100,000,000", |book, price| {
            run(bids(book, [format!("1000000,{price}")].into_iter()))
        }),
        limit("a transfer's GPUs", 1_000_000, "from 0 to 1,000,000", |book, gpus| {
            rules(book, &[FLAT, COMMITMENT].concat());
            format!("transfer reserved --to b --gpus {gpus} --from 2026-01-03")
        }),
        limit("a benchmark's prices", 1000, "more than 1,000 prices", |book, count| {
            let offers = each(count, |n| format!("H100,4,offer {n}\n"));
            benchmark(book, format!("sku,price,offer\n{offers}"))
        })
        .edge(When::Dear),
        limit("a file of prices", MIB, "over the limit of 1 MiB", |book, size| {
            benchmark(book, padded("sku,price\nH100,4\n", "\n", size))
        })
        .edge(When::Dear),
    ]
}

#[test]
#[ignore = "it makes a hundred requests: run scripts/limits"]
fn a_team_may_place_a_hundred_bids_for_a_month_and_have_five_transfers_open() {
    let home = TestBook::on_sqlite();
    let server = Server::start(&home, "--threads 2");
    let book = TestBook::on_sqlite();
    let text = bids(&book, std::iter::empty()).read("book.toml");
    book.write("book.toml", format!("{text}{COMMITMENT}[controls]\nfeeds = [\"bids\"]\n"))
        .write("usage/usage.csv", [COLUMNS, &row("u1", 1, "a")].concat());
    server.host(&book, "acme");
    let lead = server.user("acme", "--role author --cost-center a");

    // Each bid runs from an hour of its own to the end of a month that has not begun.
    let bid = |hour: usize, gpus: usize, price: usize| {
        let from = format!("2900-01-{:02}T{:02}:00", 1 + hour / 24, hour % 24);
        let [gpus, price] = [gpus, price].map(|number| number.to_string());
        let bid = json!({
            "step": "market", "cost_center": "a", "from": from, "gpus": gpus, "price": price,
        });
        lead.send("PUT /bids", bid.to_string())
    };
    bid(0, 1_000_001, 2).is(422).says("from 0 to 1,000,000");
    bid(0, 1, 100_000_001).is(422).says("from 0 to 100,000,000");
    (0..100).for_each(|hour| _ = bid(hour, 1_000_000, 100_000_000).is(200));
    let leaves = home.count("log");
    bid(100, 1, 2).is(413).says("has placed 100 bids for 2900-01");
    assert_eq!(home.count("log"), leaves);
    // A bid for the same hours takes the place of the earlier one.
    bid(99, 1, 2).is(200);

    let offer = |gpus: usize| {
        let gpus = gpus.to_string();
        let transfer = json!({ "step": "reserved", "to": "b", "gpus": gpus, "from": "2026-01-03" });
        lead.post("/transfers", transfer)
    };
    (1..=5).for_each(|gpus| _ = offer(gpus).json());
    let proposals = home.count("proposals");
    offer(6).is(409).says("5 open transfers");
    assert_eq!(home.count("proposals"), proposals);
    assert_within(&server);
}
