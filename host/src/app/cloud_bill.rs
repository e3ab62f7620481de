//! `import focus`: takes a cloud bill in as a pool's costs.
//!
//! Each pool and billing account is a source of its own. So a bill that comes again replaces itself
//! under any file name, and leaves alone what other pools and other providers were given.

mod files;
pub(super) mod missing;
mod overlap;
mod stored;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use chargebook_engine::calendar::Period;
use chargebook_engine::facts::{Cost, Delivery, Sheet};
use chargebook_engine::money::Tally;
use chargebook_engine::words::{list, suggest};
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::fold;
use serde::Serialize;

pub use self::overlap::Overlap;
use super::{App, Listener, Voided};
use crate::book::Book;
use crate::error::{Error, Problem, Result};
use crate::import::cells;
use crate::import::focus::Selection;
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
    /// Of the costs in the book's currency. Exact, as are all the amounts: a run rounds each pool once.
    pub total: String,
    pub stored: bool,
    pub costs: Vec<MonthCost>,
    /// By source.
    #[serde(skip)]
    deliveries: BTreeMap<String, Vec<Delivery>>,
    /// The files that repeat another of the import.
    #[serde(skip)]
    repeats: Vec<Problem>,
    #[serde(skip)]
    overlap: Overlap,
}

/// What the import gives the pool from one source, for one month and in one currency.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct MonthCost {
    pub period: Period,
    pub source: String,
    pub rows: u64,
    pub amount: String,
    /// Given only if it is not the book's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    /// What that source gave before, and no longer gives.
    pub replaced: Option<String>,
    /// What that source gave before, and still gives beside this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept: Option<String>,
}

impl CloudCosts {
    #[must_use]
    pub fn on_overlap(self, overlap: Overlap) -> Self {
        Self { overlap, ..self }
    }

    /// Refuses files that repeat each other's rows, unless all of them are to be added.
    pub fn checked(self) -> Result<Self> {
        if self.repeats.is_empty() || self.overlap == Overlap::Append {
            return Ok(self);
        }
        Err(nothing_stored(self.repeats))
    }

    pub fn has_other_currencies(&self) -> bool {
        self.costs.iter().any(|month| month.currency.is_some())
    }
}

fn nothing_stored(problems: Vec<Problem>) -> Error {
    Error { outcome: Some("Nothing was stored.".to_owned()), ..problems.into() }
}

fn exact(tally: Tally) -> Result<Decimal> {
    tally.sum().ok_or_else(|| Error::new("the costs add up to more than 10^15", "check the bill"))
}

fn tally<'a>(costs: impl IntoIterator<Item = &'a Cost>) -> Tally {
    costs.into_iter().map(|cost| Tally::of(cost.amount)).collect()
}

fn name(flag: &str, text: &str) -> Result<String> {
    Ok(cells::name(text).map_err(|fault| Problem::new(fault.cause, fault.remedy).of_field(flag))?)
}

/// What the files would give the pool. It stores nothing.
pub fn read<'a>(
    book: &Book,
    files: impl IntoIterator<Item = Result<BillFile<'a>>>,
    request: &Request<'_>,
    listener: &dyn Listener,
) -> Result<CloudCosts> {
    let pool = name("--pool", request.pool)?;
    let named = request.source.map(|source| name("--source", source)).transpose()?;
    let files = files::read(book, files, &request.selection, listener)?;
    let prefix = format!("{SOURCE_PREFIX}{pool}:");
    let source_of = |account: &str| {
        let own = named.as_ref().map_or(account, |name| name.strip_prefix(&prefix).unwrap_or(name));
        format!("{prefix}{own}")
    };
    let mut rows = 0;
    let mut sums: BTreeMap<(Period, String, &str), Tally> = BTreeMap::new();
    for ((account, period), month) in files.iter().flat_map(|file| &file.months) {
        rows += month.row_count;
        if month.sums.is_empty() {
            sums.entry((*period, source_of(account), "")).or_default();
        }
        for ((_, currency), tally) in &month.sums {
            sums.entry((*period, source_of(account), currency)).or_default().merge(*tally);
        }
    }
    let rows_taken = sums.values().map(|tally| tally.count()).sum();
    if rows == 0 {
        return Err(Error::new("the bill has no rows", "check that its export has finished"));
    }
    if rows_taken == 0 {
        let remedy = "check their values; `*` stands for any text";
        return Err(Error::new("no row of the bill passes the filters", remedy));
    }
    let pools = || book.rules.steps.iter().map(|step| step.pool.as_str());
    if pools().all(|known| fold(known) != pool) {
        listener.warn(&format!(
            "no step has the pool `{pool}`; {}",
            suggest(&pool, pools(), "add a step for it")
        ));
    }
    let domestic = sums.iter().filter(|((_, _, currency), _)| currency.is_empty());
    let total = exact(domestic.map(|(_, tally)| *tally).collect())?.to_string();
    let mut costs = Vec::new();
    for ((period, source, currency), tally) in sums {
        costs.push(MonthCost {
            period,
            source,
            rows: tally.count(),
            amount: exact(tally)?.to_string(),
            currency: Some(currency.to_owned()).filter(|currency| !currency.is_empty()),
            replaced: None,
            kept: None,
        });
    }
    Ok(CloudCosts {
        repeats: files::repeats(&files),
        deliveries: files::deliveries(files, &pool, source_of)?,
        overlap: Overlap::default(),
        pool,
        currency: book.rules.currency.code.clone(),
        cost_column: request.selection.cost.name(),
        rows,
        rows_taken,
        total,
        stored: false,
        costs,
    })
}

/// Every imported bill when the log had that size, by source.
fn stored_bills(db: &mut Db<'_>, log_size: u64) -> Result<BTreeMap<String, Sheet>> {
    let sheets = db.sheets(log_size)?;
    let bills = sheets.into_iter().filter(|(source, _)| source.starts_with(SOURCE_PREFIX));
    bills.map(|(source, hash)| Ok((source, db.document(hash)?))).collect()
}

/// Says what else the pool has for those months, and which amounts have changed.
fn warnings(costs: &CloudCosts, before: &BTreeMap<String, Sheet>) -> Vec<String> {
    let pool = &costs.pool;
    let mut warnings = Vec::new();
    for months in costs.costs.chunk_by(|a, b| a.period == b.period) {
        let period = months[0].period;
        let own: BTreeSet<&String> = months.iter().map(|month| &month.source).collect();
        let others = before.iter().filter(|(source, _)| !own.contains(source));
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
            warnings
                .push(format!("{source} gave {replaced} for {period}, which {amount} replaces"));
        }
    }
    warnings
}

impl App<'_> {
    pub fn store_bill(&self, book: &Book, costs: CloudCosts) -> Result<CloudCosts> {
        let mut costs = costs.checked()?;
        let before = self.write(|db| {
            db.enrol()?;
            super::rules::check_fixed(db, book)?;
            let before = stored_bills(db, NOW)?;
            for (source, sheet) in stored::sheets_after(db, &before, &mut costs)? {
                self.store_sheet(db, &source, sheet, "")?;
            }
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
        let mut bills = stored_bills(db, NOW)?;
        let Some((source, mut sheet)) =
            names.iter().find_map(|name| bills.remove_entry(&*fold(name)))
        else {
            return Ok(None);
        };
        let voided = sheet.costs.values_mut().map(|costs| std::mem::take(costs).len() as u64).sum();
        sheet.deliveries.clear();
        self.store_sheet(db, &source, sheet, reason)
            .map(|()| Some(Voided { voided, ..Voided::default() }))
    }
}
