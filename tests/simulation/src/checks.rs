//! What must hold of statements, the ledger and bundles.

use chargebook_report::Figure;
use std::collections::BTreeMap;
use std::io::Cursor;

use chargebook_app::audit::bundle::write_bundle_file;
use chargebook_app::audit::ledger::GetBalance;
use chargebook_app::billing::statement::GetStatement;
use chargebook_app::context::App;
use chargebook_app::runtime::Runtime;
use chargebook_app::stored::view::View;
use chargebook_base::error::Error;
use chargebook_engine::replay::Trust;
use chargebook_format::bundle::Bundle;
use chargebook_format::calendar::Period;
use chargebook_report::{Statement, replay};

use super::model::{Books, Lines, Pool};
use super::play::Posted;

pub fn period(month: usize) -> Period {
    Period::new(2026, month as u8 + 1).unwrap()
}

fn cents(amount: &Figure) -> i64 {
    assert_eq!(amount.decimal().scale(), 2);
    amount.decimal().mantissa().try_into().unwrap()
}

/// The lines that correct that period, or with `None` the statement's own.
pub fn lines(statement: &Statement, corrects: Option<Period>) -> Lines {
    let mut lines = Lines::new();
    for line in statement.lines.iter().filter(|line| line.corrects == corrects) {
        let key = [
            line.cost_center.clone(),
            line.step.clone(),
            line.rule.clone(),
            line.sku.clone().unwrap_or_default().to_lowercase(),
        ];
        *lines.entry(key).or_default() += cents(&line.amount);
    }
    lines.retain(|_, cents| *cents != 0);
    lines
}

/// The statement's own lines and its pools are the model's.
pub fn agrees(statement: &Statement, books: &Books) {
    let own = lines(statement, None);
    let beyond = |these: &Lines, those: &Lines| {
        let mut these = these.clone();
        these.retain(|key, cents| those.get(key) != Some(cents));
        these
    };
    let engine = beyond(&own, &books.lines);
    let model = beyond(&books.lines, &own);
    assert_eq!(engine, model, "the engine's lines of {}, and the model's", statement.period);
    let mut pools = BTreeMap::new();
    for row in &statement.pools {
        let [cost, transferred, charged, residual] =
            [&row.cost, &row.transferred, &row.charged, &row.residual].map(cents);
        let pool = Pool { cost, transferred, charged };
        assert_eq!(residual, pool.residual());
        pools.extend((pool != Pool::default()).then_some((row.name.as_str(), pool)));
    }
    assert_eq!(pools, books.pools);
}

pub fn statement(app: &App<'_>, month: usize, view: View) -> Statement {
    let corrected = matches!(view, View::Corrected);
    app.perform(GetStatement { period: period(month), cost_center: None, corrected }).unwrap()
}

/// Closed months are as they closed, and as they were last corrected.
pub fn statements(app: &App<'_>, posted: &BTreeMap<usize, Posted>) {
    for (month, Posted { as_closed, books, .. }) in posted {
        let view = |view| statement(app, *month, view);
        assert_eq!(serde_json::to_string(&view(View::Closed)).unwrap(), *as_closed);
        agrees(&view(View::Corrected), books);
    }
}

/// Each account holds just what the model has posted to it.
pub fn ledger(app: &App<'_>, posted: &BTreeMap<usize, Posted>) {
    let mut due: BTreeMap<String, i64> = BTreeMap::new();
    let mut add = |account: String, cents: i64| *due.entry(account).or_default() += cents;
    for Posted { books, .. } in posted.values() {
        for (name, pool) in &books.pools {
            add(format!("pool:{name}"), pool.residual());
            add("clearing:costs".to_owned(), -pool.cost);
        }
        books
            .lines
            .iter()
            .for_each(|([team, ..], cents)| add(format!("cost-center:{team}"), *cents));
    }
    due.retain(|_, cents| *cents != 0);
    let balance = app.perform(GetBalance { period: None }).unwrap();
    let held = balance
        .accounts
        .iter()
        .map(|row| (row.account.clone(), cents(&row.balance)))
        .filter(|(_, cents)| *cents != 0);
    assert_eq!((held.collect::<BTreeMap<_, _>>(), &balance.debits), (due, &balance.credits));
}

/// The month's bundle replays under the log's first key, and extends a checkpoint filed earlier.
pub fn bundle_replays(
    app: &App<'_>,
    runtime: &Runtime,
    month: usize,
    posted: &Posted,
    trust: &Trust,
) {
    let mut file = Cursor::new(Vec::new());
    write_bundle_file(&app.whole_tenant().unwrap(), period(month), &mut file, Error::corrupt)
        .unwrap();
    let report = replay(&Bundle::open(file).unwrap(), trust, runtime, &|| {}).unwrap();
    assert_eq!(cents(&report.runs.last().unwrap().total), posted.books.lines.values().sum::<i64>());
}
