//! What must hold after every step of a simulation.

use std::collections::BTreeMap;
use std::io::Cursor;

use chargebook_engine::bundle::Bundle;
use chargebook_engine::calendar::Period;
use chargebook_engine::replay::{Trust, replay};
use chargebook_engine::report::Statement;

use super::model::Lines;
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

/// Closed months are as they closed, and each account holds just what the model has posted to it.
pub fn books(app: &App<'_>, posted: &BTreeMap<usize, Posted>) {
    let mut due: BTreeMap<String, i64> = BTreeMap::new();
    for (month, Posted { as_closed, lines: latest, facts, .. }) in posted {
        assert_eq!(
            serde_json::to_string(&app.statement(period(*month), View::Closed, None).unwrap())
                .unwrap(),
            *as_closed
        );
        assert_eq!(
            lines(&app.statement(period(*month), View::Corrected, None).unwrap(), None),
            *latest
        );
        let mut add =
            |account: &str, cents: i64| *due.entry(account.to_owned()).or_default() += cents;
        add("pool:gpu", facts.costs[0]);
        add("pool:staff", facts.costs[1]);
        add("clearing:costs", -facts.costs.iter().sum::<i64>());
        for ([team, step, ..], cents) in latest {
            add(&format!("cost-center:{team}"), *cents);
            // The two lines of an entry between teams cancel, wherever they are put.
            add(if step == "staff" { "pool:staff" } else { "pool:gpu" }, -cents);
        }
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
    assert_eq!(cents(&report.runs.last().unwrap().total), posted.lines.values().sum::<i64>());
}
