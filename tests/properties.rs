//! What must hold for any usage, through all three stages.

use std::collections::BTreeMap;

use chargebook_sdk::Decimal;
use proptest::prelude::*;
use serde_json::Value;

use crate::support::{TestBook, assert_conserved, items, number, seeded};

const RULES: &str = r#"
costs = ["costs.csv"]
drivers = ["drivers.csv"]
[cost_centers]
lab = {}
a = { parent = "lab" }
b = { parent = "lab", moves = [{ from = "2026-01-02T07:00" }] }
c = {}
[[step]]
name = "gpu"
policy = "rate-card"
pool = "gpu"
params = { rates = [{ sku = "H100", price = "2.987" }, { sku = "*", price = "0.3331" }, { sku = "H100", price = "3.01", from = "2026-01-02" }] }
[[step]]
name = "spot"
policy = "spot-discount"
pool = "gpu"
params = { discount = "0.615" }
[[step]]
name = "commit"
policy = "commit-discount"
pool = "gpu"
for = "lab"
until = "2026-01-04"
params = { sku = "H100", gpus = "1.5", price = "1.777" }
[[step]]
name = "support"
policy = "headcount-split"
pool = "staff"
share = "0.37"
[[step]]
name = "idle"
policy = "activity-based"
pool = "gpu"
params = { drivers = { gpu_hours = "0.7", energy_kwh = "0.3" } }
"#;

#[derive(Clone, Debug)]
struct Record {
    /// Seconds from 2025-12-31T12:00Z.
    span: (i64, i64),
    shape: String,
    watts: i64,
}

fn record() -> impl Strategy<Value = Record> {
    let pick = |choices: &'static [&'static str]| prop::sample::select(choices);
    let shape = (
        pick(&["H100", "T4"]),
        pick(&["a", "b", "c"]),
        1..9,
        pick(&["1", "0.25", "1/7", "0.333"]),
        pick(&["spot", "on-demand"]),
    );
    (0..200_000i64, 44_000..150_000i64, shape, 1..700i64).prop_map(
        |(start, length, (sku, team, count, fraction, class), watts)| Record {
            span: (start, start + length),
            shape: format!("{sku},{team},{count},{fraction},{class}"),
            watts,
        },
    )
}

fn statement(records: &[Record], cents: [i32; 2]) -> Value {
    let time = |seconds: i64| jiff::Timestamp::from_second(1_767_182_400 + seconds).unwrap();
    let row = |(index, Record { span: (start, end), shape, watts }): (usize, &Record)| {
        format!("u{index},{},{},{shape},{}e-6\n", time(*start), time(*end), watts * (end - start))
    };
    let rows: String = records.iter().enumerate().map(row).collect();
    let book = TestBook::new(
        RULES,
        &format!("id,start,end,sku,cost_center,gpu_count,gpu_fraction,class,energy_kwh\n{rows}"),
    );
    book.write(
        "costs.csv",
        format!("period,pool,amount\n2026-01,gpu,{}e-2\n2026-01,staff,{}e-2\n", cents[0], cents[1]),
    );
    book.write("drivers.csv", "driver,cost_center,value,from\nheadcount,a,3,2025-01-01\nheadcount,c,7,2026-01-11\nheadcount,pool:gpu,2,2025-01-01\n");
    book.json("run 2026-01")
}

fn amounts(statement: &Value) -> BTreeMap<&str, Decimal> {
    let lines = items(&statement["lines"]).iter();
    lines.map(|line| (line["id"].as_str().unwrap(), number(&line["amount"]))).collect()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn money_is_conserved_in_every_pool(records in prop::collection::vec(record(), 1..12), cents in [-900_000..900_000, -9_000..9_000]) {
        let statement = statement(&records, cents);
        assert_conserved(&statement);
        prop_assert_eq!(&statement["pools"][0]["residual"], "0.00");
    }

    #[test]
    fn cutting_a_record_in_two_moves_no_line_by_more_than_a_cent(mut records in prop::collection::vec(record(), 1..6), at in 1..44_000i64) {
        let whole = statement(&records, [500_000, 1000]);
        let (start, end) = records[0].span;
        records.push(Record { span: (start + at, end), ..records[0].clone() });
        records[0].span.1 = start + at;
        let cut = statement(&records, [500_000, 1000]);
        let before = amounts(&whole);
        let after = amounts(&cut);
        prop_assert_eq!(before.keys().collect::<Vec<_>>(), after.keys().collect::<Vec<_>>());
        for (id, amount) in before {
            prop_assert!((amount - after[id]).abs() <= "0.01".parse().unwrap(), "line {} went from {} to {}", id, amount, after[id]);
        }
    }
}
