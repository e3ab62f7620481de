//! What must hold of statements, invoices, the ledger and bundles.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;

use chargebook_app::audit::bundle::write_bundle_file;
use chargebook_app::audit::ledger::GetBalance;
use chargebook_app::billing::invoices::GetInvoices;
use chargebook_app::billing::statement::GetStatement;
use chargebook_app::context::App;
use chargebook_app::runtime::Runtime;
use chargebook_app::stored::view::View;
use chargebook_base::error::Error;
use chargebook_engine::replay::Trust;
use chargebook_format::bundle::Bundle;
use chargebook_format::calendar::{Period, PeriodOrRange};
use chargebook_format::ledger::InvoiceKind;
use chargebook_format::record::{Blocker, BlockerKind};
use chargebook_report::{Figure, InvoiceSummary, LineRow, Statement, replay};

use super::model::invoices::Invoice;
use super::model::{Blockers, Books, Inputs, LineKey, Lines, Pool};
use super::world::{Customer, Name, Tree, hours, name};

/// The kinds whose subjects and sizes the model knows.
const SIZED: [Name; 5] = ["no_rate", "vanished", "unassigned", "usage_gap", "over_capacity"];

/// What was last posted for a closed month.
pub struct Posted {
    pub as_closed: String,
    pub inputs: Inputs,
    pub books: Books,
    /// All that were issued for the month.
    pub invoices: Vec<Invoice>,
    pub customers_at_close: Vec<Customer>,
    pub restatements: usize,
    /// How often the months that it looks back on had been restated by then.
    pub earlier_restatements: usize,
}

pub fn period(month: usize) -> Period {
    Period::new(2026, month as u8 + 1).unwrap()
}

/// In the minor unit, whatever the currency.
fn minor(amount: &Figure) -> i64 {
    amount.decimal().mantissa().try_into().unwrap()
}

pub fn cents(amount: &Figure) -> i64 {
    assert_eq!(amount.decimal().scale(), 2);
    minor(amount)
}

pub fn key(line: &LineRow) -> LineKey {
    LineKey {
        team: name(&line.cost_center),
        step: name(&line.step),
        rule: name(&line.rule),
        pool: name(line.pool.as_deref().unwrap_or_default()),
        sku: name(&line.sku.as_deref().unwrap_or_default().to_lowercase()),
        project: line.dimensions.get("project").map_or("", |project| name(project)),
    }
}

/// A line with no parts is under its team's parents at the end of `month`.
pub fn lines(rows: impl Iterator<Item = LineRow>, month: usize, tree: &Tree) -> Lines {
    let mut lines = Lines::default();
    for row in rows {
        let key = key(&row);
        let mut parts = Vec::new();
        for part in &row.parts {
            parts.push((part.parents.iter().map(|it| name(it)).collect(), cents(&part.amount)));
        }
        if parts.is_empty() {
            parts.push((tree.parents(key.team, hours(month).end - 1), cents(&row.amount)));
        }
        assert_eq!(parts.iter().map(|(_, cents)| cents).sum::<i64>(), cents(&row.amount));
        lines.add(key, parts);
    }
    lines
}

/// All but the corrections.
pub fn own_lines(statement: &Statement, inputs: &Inputs) -> Lines {
    let own = statement.lines.iter().filter(|line| line.corrects.is_none());
    lines(own, inputs.month, &inputs.rules.tree)
}

pub fn same_lines(engine: &Lines, model: &Lines, month: usize) {
    let beyond = |these: &Lines, those: &Lines| -> Vec<String> {
        let differing = these.iter().filter(|(key, parts)| those.parts(key) != **parts);
        differing.map(|line| format!("{line:?}")).collect()
    };
    assert!(
        engine == model,
        "in {} the engine has {:#?} and the model {:#?}",
        period(month),
        beyond(engine, model),
        beyond(model, engine)
    );
}

fn nonzero<K: Ord>(mut sums: BTreeMap<K, i64>) -> BTreeMap<K, i64> {
    sums.retain(|_, cents| *cents != 0);
    sums
}

/// The statement's own lines and its pools are the model's.
pub fn agrees(statement: &Statement, inputs: &Inputs, books: &Books) {
    same_lines(&own_lines(statement, inputs), &books.lines, inputs.month);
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

/// Each team's amount is the sum of its `lines`.
pub fn teams(statement: &Statement, lines: &Lines) {
    let mut due = BTreeMap::new();
    lines.each_part().for_each(|(key, _, cents)| *due.entry(key.team).or_default() += cents);
    let shown = statement.cost_centers.iter().map(|row| (name(&row.name), cents(&row.amount)));
    assert_eq!(nonzero(shown.collect()), nonzero(due), "each team's amount");
}

/// Each team's roll-up has what was under it at the time.
pub fn roll_ups(statement: &Statement, lines: &Lines) {
    let mut due = BTreeMap::new();
    for (key, parents, cents) in lines.each_part() {
        parents.iter().chain([&key.team]).for_each(|unit| *due.entry(*unit).or_default() += cents);
    }
    let shown = statement.cost_centers.iter().map(|row| (name(&row.name), cents(&row.rolled_up)));
    assert_eq!(nonzero(shown.collect()), nonzero(due), "each team's roll-up");
}

/// Whether they were accepted or not.
pub fn blocker_kinds(statement: &Statement) -> Vec<BlockerKind> {
    let accepted = statement.accepted.iter().map(|accepted| accepted.kind);
    statement.blockers.iter().map(|blocker| blocker.kind).chain(accepted).collect()
}

/// A statement gives only the kind of a blocker that was accepted.
pub fn blockers(statement: &Statement, model: &Blockers) {
    let shown = (&statement.blockers, &statement.accepted);
    let is_idle = |it: &&Blocker| it.size.is_zero() && model.idle_customers.contains(&it.subject);
    let standing = || statement.blockers.iter().filter(|blocker| !is_idle(blocker));
    let accepted = statement.accepted.iter().map(|accepted| accepted.kind);
    let mut kinds: Vec<Name> =
        standing().map(|it| it.kind).chain(accepted).map(|it| it.name()).collect();
    kinds.retain(|kind| *kind != "late_data");
    assert_eq!(BTreeSet::from_iter(kinds.iter().copied()), model.kinds, "{shown:#?}");
    for kind in SIZED {
        let sizes = model.sizes(kind);
        let count = kinds.iter().filter(|it| **it == kind).count();
        assert_eq!(
            count,
            sizes.len(),
            "the model has {sizes:?} of {kind}, and the engine {shown:#?}"
        );
        for blocker in standing().filter(|blocker| blocker.kind.name() == kind) {
            let size = Figure::from(blocker.size).decimal();
            let millionths = size.mantissa() * 1_000_000 / 10_i128.pow(size.scale());
            let agrees = |due: &i64| (i128::from(*due) - millionths).abs() <= 1;
            assert!(
                sizes.get(&*blocker.subject).is_some_and(agrees),
                "{blocker:?} is not in {sizes:?}"
            );
        }
    }
}

/// A draft's invoices have no numbers.
pub fn invoices(engine: &[InvoiceSummary], model: &[Invoice], are_issued: bool) {
    assert_eq!(engine.len(), model.len(), "the engine has {engine:#?} and the model {model:#?}");
    for (shown, due) in engine.iter().zip(model) {
        let Invoice { number, corrects, customer, amounts, .. } = due;
        let mut rows = BTreeMap::new();
        for row in &shown.rows {
            let team = name(row.cost_center.as_deref().unwrap_or_default());
            *rows.entry(team).or_default() += cents(&row.book_amount);
            // A correction's net is the difference of two rounded sums, which its rows must make up.
            let leeway = if corrects.is_some() { 2 } else { 1 };
            let error = minor(&row.amount) - due.converted(cents(&row.book_amount));
            assert!(error.abs() <= leeway, "{row:?} of {due:#?}");
        }
        let kind = if amounts.net < 0 { InvoiceKind::CreditNote } else { InvoiceKind::Invoice };
        assert_eq!(
            (
                shown.number.as_ref(),
                shown.kind,
                &*shown.customer,
                &*shown.currency,
                &shown.corrects
            ),
            (are_issued.then_some(number), kind, customer.key, customer.pricing.currency, corrects)
        );
        assert_eq!(
            ([&shown.net, &shown.tax, &shown.total].map(minor), &nonzero(rows)),
            ([amounts.net, amounts.tax, amounts.net + amounts.tax], &amounts.rows),
            "the net, tax, total and rows of {due:#?}"
        );
        assert_eq!(shown.rows.iter().map(|row| minor(&row.amount)).sum::<i64>(), amounts.net);
    }
}

pub fn statement(app: &App<'_>, month: usize, view: View) -> Statement {
    let corrected = matches!(view, View::Corrected);
    app.perform(GetStatement { period: period(month), cost_center: None, corrected }).unwrap()
}

pub fn listed_invoices(app: &App<'_>, month: usize) -> Vec<InvoiceSummary> {
    app.perform(GetInvoices { period: PeriodOrRange::Period(period(month)) }).unwrap().invoices
}

/// A closed month is as it was last corrected.
pub fn corrected(app: &App<'_>, Posted { inputs, books, .. }: &Posted) {
    let corrected = statement(app, inputs.month, View::Corrected);
    agrees(&corrected, inputs, books);
    teams(&corrected, &books.lines);
    roll_ups(&corrected, &books.lines);
}

/// A closed month's statement and invoices have not changed.
pub fn unchanged(app: &App<'_>, posted: &Posted) {
    let month = posted.inputs.month;
    let closed = statement(app, month, View::Closed);
    assert_eq!(serde_json::to_string(&closed).unwrap(), posted.as_closed);
    invoices(&listed_invoices(app, month), &posted.invoices, true);
}

/// Each account holds just what the model has posted to it.
pub fn ledger<'a>(app: &App<'_>, posted: impl Iterator<Item = &'a Posted>) {
    let mut due: BTreeMap<String, i64> = BTreeMap::new();
    let mut add = |account: &str, cents: i64| *due.entry(account.to_owned()).or_default() += cents;
    for Posted { books, invoices, .. } in posted {
        books.cost_accounts.iter().for_each(|(account, cents)| add(account, -cents));
        books.pools.iter().for_each(|(name, pool)| add(&format!("pool:{name}"), pool.residual()));
        for (key, _, cents) in books.lines.each_part() {
            add(&format!("cost-center:{}", key.team), cents);
        }
        for Invoice { customer, amounts, .. } in invoices {
            let income =
                |team: Name| if team.is_empty() { "income:markup" } else { "income:recharges" };
            let rows = amounts.rows.iter().map(|(team, cents)| (income(team), *cents));
            for (account, cents) in rows.chain([("liability:tax", amounts.book_tax)]) {
                add(&format!("receivable:{}", customer.key), cents);
                add(account, -cents);
            }
        }
    }
    let balance = app.perform(GetBalance { period: None }).unwrap();
    let held = balance.accounts.iter().map(|row| (row.account.clone(), cents(&row.balance)));
    assert_eq!((nonzero(held.collect()), &balance.debits), (nonzero(due), &balance.credits));
}

/// The month's bundle replays under the log's first key, and extends a checkpoint filed earlier.
pub fn bundle_replays(app: &App<'_>, runtime: &Runtime, posted: &Posted, trust: &Trust) {
    let mut file = Cursor::new(Vec::new());
    let period = period(posted.inputs.month);
    write_bundle_file(&app.whole_tenant().unwrap(), period, &mut file, Error::corrupt).unwrap();
    let report = replay(&Bundle::open(file).unwrap(), trust, runtime, &|| {}).unwrap();
    assert_eq!(cents(&report.runs.last().unwrap().total), posted.books.lines.sum(|_| true));
}
