//! What must hold of statements, the ledger and bundles.

use std::collections::BTreeMap;
use std::io::Cursor;

use chargebook_engine::bundle::Bundle;
use chargebook_engine::calendar::Period;
use chargebook_engine::replay::{Trust, replay};
use chargebook_engine::report::Statement;

use super::model::{Books, Lines, Pool};
use super::play::Posted;
use crate::app::{App, View};

pub fn period(month: usize) -> Period {
    Period::new(2026, month as u8 + 1).unwrap()
}

fn cents(amount: &str) -> i64 {
    amount.replace('.', "").parse().unwrap()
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
    let (engine, model) = (beyond(&own, &books.lines), beyond(&books.lines, &own));
    assert_eq!(engine, model, "the engine's lines of {}, and the model's", statement.period);
    let mut pools = BTreeMap::new();
    for row in &statement.pools {
        let [cost, transferred, charged, residual] =
            [&row.cost, &row.transferred, &row.charged, &row.residual].map(|amount| cents(amount));
        let pool = Pool { cost, transferred, charged };
        assert_eq!(residual, pool.residual());
        pools.extend((pool != Pool::default()).then_some((row.name.as_str(), pool)));
    }
    assert_eq!(pools, books.pools);
}

/// Closed months are as they closed, and as they were last corrected.
pub fn statements(app: &App<'_>, posted: &BTreeMap<usize, Posted>) {
    for (month, Posted { as_closed, books, .. }) in posted {
        let view = |view| app.statement(period(*month), view, None).unwrap();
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
    let balance = app.trial_balance(None).unwrap();
    let held = balance
        .accounts
        .iter()
        .map(|row| (row.account.clone(), cents(&row.balance)))
        .filter(|(_, cents)| *cents != 0);
    assert_eq!((held.collect::<BTreeMap<_, _>>(), &balance.debits), (due, &balance.credits));
}

/// The month's bundle replays under the log's first key, and extends a checkpoint filed earlier.
pub fn bundle_replays(app: &App<'_>, month: usize, posted: &Posted, trust: &Trust) {
    let mut file = Cursor::new(Vec::new());
    app.bundle(period(month), &mut file, crate::error::Error::corrupt).unwrap();
    let report = replay(&Bundle::open(file).unwrap(), trust, app.runtime, &|| {}).unwrap();
    assert_eq!(cents(&report.runs.last().unwrap().total), posted.books.lines.values().sum::<i64>());
}
