//! `import focus`: takes a cloud bill in as a pool's costs.
//!
//! Each pool and billing account is a source of its own. So a bill that comes again replaces itself
//! under any file name, and leaves alone what other pools and other providers were given.

use std::collections::BTreeMap;
use std::io::Read;

use chargebook_engine::calendar::Period;
use chargebook_engine::facts::{Cost, Sheet};
use chargebook_engine::money::Tally;
use chargebook_engine::words::{list, suggest};
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::fold;
use serde::Serialize;

use super::{App, Listener, Voided};
use crate::book::Book;
use crate::error::{Error, Problem, Result};
use crate::import::focus::{Bill, Selection};
use crate::import::{Report, Settings, cells};
use crate::store::{Db, NOW};

const SOURCE_PREFIX: &str = "focus:";

pub struct Request<'a> {
    pub pool: &'a str,
    /// It stands in for the billing accounts.
    pub source: Option<&'a str>,
    pub selection: Selection,
}

/// A file's name, and its bytes.
pub type BillFile<'a> = (String, Box<dyn Read + Send + 'a>);

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct CloudCosts {
    pub pool: String,
    pub currency: String,
    pub cost_column: &'static str,
    pub rows: u64,
    pub rows_taken: u64,
    /// Exact, as are all the amounts: a run rounds each pool once.
    pub total: String,
    pub stored: bool,
    pub costs: Vec<MonthCost>,
}

/// What one source gives the pool for one month.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct MonthCost {
    pub period: Period,
    pub source: String,
    pub rows: u64,
    pub amount: String,
    /// What that source gave before.
    pub replaced: Option<String>,
    #[serde(skip)]
    services: Vec<Cost>,
}

fn exact(tally: Tally) -> Result<Decimal> {
    tally.sum().ok_or_else(|| Error::new("the costs add up to more than 10^15", "check the bill"))
}

fn total<'a>(costs: impl IntoIterator<Item = &'a Cost>) -> Result<String> {
    Ok(exact(costs.into_iter().map(|cost| Tally::of(cost.amount)).collect())?.to_string())
}

fn name(flag: &str, text: &str) -> Result<String> {
    Ok(cells::name(text).map_err(|fault| Problem::new(fault.cause, fault.remedy).of_field(flag))?)
}

fn read_files<'a>(
    book: &Book,
    files: impl IntoIterator<Item = Result<BillFile<'a>>>,
    selection: &Selection,
    listener: &dyn Listener,
) -> Result<Bill> {
    let (settings, mut report) = (Settings::of_book(book), Report::default());
    let (mut bill, mut seen) = (Bill::default(), BTreeMap::new());
    for file in files {
        let (name, reader) = file?;
        let before = bill.rows;
        let content = bill.read(&name, reader, selection, &settings, &mut report)?;
        if let Some(earlier) = seen.insert(content, name.clone()).filter(|_| bill.rows > before) {
            let cause = format!("it is the same as {earlier}, and would count twice");
            report.refuse(Problem::new(cause, "give it once").in_file(name));
        }
    }
    report.warnings.iter().for_each(|warning| listener.warn(warning));
    report.check().map(|()| bill)
}

/// What the files, which are the parts of one bill, would give the pool. It stores nothing.
pub fn read<'a>(
    book: &Book,
    files: impl IntoIterator<Item = Result<BillFile<'a>>>,
    request: &Request<'_>,
    listener: &dyn Listener,
) -> Result<CloudCosts> {
    let pool = name("--pool", request.pool)?;
    let named = request.source.map(|source| name("--source", source)).transpose()?;
    let bill = read_files(book, files, &request.selection, listener)?;
    let prefix = format!("{SOURCE_PREFIX}{pool}:");
    let mut months: BTreeMap<(Period, String), BTreeMap<String, Tally>> = BTreeMap::new();
    for ((account, period), services) in bill.sums {
        let own = named
            .as_ref()
            .map_or(account.as_str(), |name| name.strip_prefix(&prefix).unwrap_or(name));
        let month = months.entry((period, format!("{prefix}{own}"))).or_default();
        services
            .into_iter()
            .for_each(|(service, tally)| month.entry(service).or_default().merge(tally));
    }
    let all: Tally = months.values().flat_map(BTreeMap::values).copied().collect();
    if all.count() == 0 {
        return Err(match bill.rows {
            0 => Error::new("the bill has no rows", "check that its export has finished"),
            _ => Error::new(
                "no row of the bill passes the filters",
                "check their values; `*` stands for any text",
            ),
        });
    }
    let pools = || book.rules.steps.iter().map(|step| step.pool.as_str());
    if pools().all(|known| fold(known) != pool) {
        listener.warn(&format!(
            "no step has the pool `{pool}`; {}",
            suggest(&pool, pools(), "add a step for it")
        ));
    }
    let month = |((period, source), services): (_, BTreeMap<String, Tally>)| {
        let whole: Tally = services.values().copied().collect();
        let cost = |(description, tally)| {
            Ok(Cost {
                pool: pool.clone(),
                amount: exact(tally)?,
                description,
                currency: String::new(),
            })
        };
        let services = services.into_iter().map(cost).collect::<Result<_>>()?;
        Ok(MonthCost {
            period,
            source,
            rows: whole.count(),
            amount: exact(whole)?.to_string(),
            replaced: None,
            services,
        })
    };
    Ok(CloudCosts {
        costs: months.into_iter().map(month).collect::<Result<_>>()?,
        pool,
        currency: book.rules.currency.code.clone(),
        cost_column: request.selection.cost.name(),
        rows: bill.rows,
        rows_taken: all.count(),
        total: exact(all)?.to_string(),
        stored: false,
    })
}

/// The latest costs of every imported bill, by source.
fn stored_bills(db: &mut Db<'_>) -> Result<BTreeMap<String, Sheet>> {
    let bills = db.sheets(NOW)?.into_iter().filter(|(source, _)| source.starts_with(SOURCE_PREFIX));
    bills.map(|(source, hash)| Ok((source, db.document(hash)?))).collect()
}

/// Warns where the same money may now be in the book twice, or where a part has replaced another.
fn warnings(costs: &CloudCosts, before: &BTreeMap<String, Sheet>) -> Vec<String> {
    let (pool, mut warnings) = (&costs.pool, Vec::new());
    for months in costs.costs.chunk_by(|a, b| a.period == b.period) {
        let period = months[0].period;
        let is_own =
            |source: &String| months.binary_search_by(|month| month.source.cmp(source)).is_ok();
        let others = before.iter().filter(|(source, _)| !is_own(source));
        let others = others.filter_map(|(source, sheet)| Some((source, sheet.costs.get(&period)?)));
        let beside: Vec<&String> = others
            .filter(|(_, costs)| costs.iter().any(|cost| cost.pool == *pool))
            .map(|(source, _)| source)
            .collect();
        if !beside.is_empty() {
            warnings.push(format!(
                "pool `{pool}` also has costs for {period} from {}, which this adds to; to withdraw one: chargebook void --source NAME --reason TEXT",
                list(beside)
            ));
        }
    }
    for MonthCost { period, source, amount, replaced, .. } in &costs.costs {
        if let Some(replaced) = replaced.as_ref().filter(|replaced| *replaced != amount) {
            warnings.push(format!(
                "{source} gave {replaced} for {period}, and now gives {amount}; if both count, import the files together, or each with its own --source"
            ));
        }
    }
    warnings
}

impl App<'_> {
    pub fn store_bill(&self, book: &Book, mut costs: CloudCosts) -> Result<CloudCosts> {
        let before = self.write(|db| {
            db.enrol()?;
            super::rules::check_fixed(db, book)?;
            let (before, mut sheets) = (stored_bills(db)?, BTreeMap::<String, Sheet>::new());
            for month in &mut costs.costs {
                let old =
                    before.get(&month.source).and_then(|sheet| sheet.costs.get(&month.period));
                month.replaced = old.filter(|old| !old.is_empty()).map(total).transpose()?;
                if month.rows > 0 || month.replaced.is_some() {
                    sheets
                        .entry(month.source.clone())
                        .or_default()
                        .costs
                        .insert(month.period, month.services.clone());
                }
            }
            sheets
                .into_iter()
                .try_for_each(|(source, sheet)| self.store_sheet(db, &source, sheet, ""))?;
            Ok(before)
        })?;
        warnings(&costs, &before).iter().for_each(|warning| self.listener.warn(warning));
        Ok(CloudCosts { stored: true, ..costs })
    }

    /// Withdraws all the costs of an imported bill. `None` if none has any of those names.
    pub(super) fn void_bill(
        &self,
        db: &mut Db<'_>,
        names: &[String],
        reason: &str,
    ) -> Result<Option<Voided>> {
        let mut bills = stored_bills(db)?;
        let Some((source, mut sheet)) =
            names.iter().find_map(|name| bills.remove_entry(&*fold(name)))
        else {
            return Ok(None);
        };
        let voided = sheet.costs.values_mut().map(|costs| std::mem::take(costs).len() as u64).sum();
        self.store_sheet(db, &source, sheet, reason)
            .map(|()| Some(Voided { voided, ..Voided::default() }))
    }
}
