//! Prices the benchmark's usage file with a compiled ZEN decision, with its trace on.
//!
//! Only the evaluations are timed: not reading the file, making inputs, or adding up the results.
//! The traces are dropped, and not encoded, hashed or stored.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::{Duration, Instant};

use rust_decimal::Decimal;
use serde_json::json;
use zen_engine::model::GraphContent;
use zen_engine::{Decision, EvaluationOptions, Variable};

/// The allocator that Chargebook has.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A row's team, its SKU, and the decision's input.
fn input(row: &str) -> Result<(&str, &str, Variable)> {
    let cells: Vec<&str> = row.split(',').collect();
    let [_, start, _, sku, team, count, fraction, class, _, energy, ..] = cells[..] else {
        return Err("a row is too short".into());
    };
    let (day, hour): (u32, u32) = (start[8..10].parse()?, start[11..13].parse()?);
    // April 2026 starts on a Wednesday, and Monday is 0.
    let input = Variable::from(json!({
        "sku": sku, "class": class, "hour": hour, "weekday": (day + 1) % 7,
    }));
    let gpu_hours = count.parse::<Decimal>()? * fraction.parse::<Decimal>()?;
    input.dot_insert("gpu_hours", Variable::Number(gpu_hours));
    input.dot_insert("energy_kwh", Variable::Number(energy.parse()?));
    Ok((team, sku, input))
}

async fn price(usage: &str) -> Result<()> {
    let content: GraphContent = serde_json::from_str(include_str!("decision.json"))?;
    let mut decision = Decision::from(content);
    decision.compile();
    let (mut spent, mut lines) = (Duration::ZERO, BTreeMap::<_, Decimal>::new());
    for row in usage.lines().skip(1) {
        let (team, sku, input) = input(row)?;
        let options = EvaluationOptions { trace: true, ..EvaluationOptions::default() };
        let started = Instant::now();
        let response = decision.evaluate_with_opts(input, options).await?;
        response.trace.ok_or("there is no trace")?;
        spent += started.elapsed();
        for step in ["rate", "peak", "spot", "energy"] {
            let amount = response.result.dot(step).and_then(|amount| amount.as_number());
            *lines.entry((team, step, sku)).or_default() += amount.ok_or("a step has no amount")?;
        }
    }
    let mut totals = BTreeMap::<&str, Decimal>::new();
    for ((team, ..), amount) in lines {
        *totals.entry(team).or_default() += amount.round_dp(2);
    }
    let totals: BTreeMap<_, _> = totals.iter().map(|(team, sum)| (team, sum.to_string())).collect();
    println!("{}", json!({ "seconds": spent.as_secs_f64(), "totals": totals }));
    Ok(())
}

fn main() -> Result<()> {
    let usage = std::fs::read_to_string(std::env::args().nth(1).ok_or("name the usage file")?)?;
    tokio::runtime::Builder::new_current_thread().build()?.block_on(price(&usage))
}
