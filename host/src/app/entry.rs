//! `entry`: a manual entry, which becomes a fact of an open period.

use chargebook_engine::calendar::Period;
use chargebook_engine::facts::Entry;
use chargebook_engine::log::{Event, ManualEntry};
use chargebook_engine::program::Program;
use chargebook_engine::report::LogRow;
use chargebook_engine::words::suggest;
use chargebook_sdk::abi::fold;

use super::{App, Load};
use crate::error::{Error, Kind, Result};
use crate::store::{Db, NOW};

/// The key of an open cost center, or of a pool that a step has.
fn account(program: &Program, period: Period, typed: &str) -> Result<String> {
    let (name, tree) = (fold(typed.trim()), &program.tree);
    if let Some(pool) = name.strip_prefix("pool:") {
        let unknown = || {
            Error::new(
                format!("no step has the pool `{pool}`"),
                suggest(pool, program.pool_keys(), "name a pool of the book"),
            )
        };
        return program
            .pool_keys()
            .any(|key| key == pool)
            .then(|| name.to_string())
            .ok_or_else(unknown);
    }
    let center =
        tree.find(typed).map_or_else(|| tree.declared(typed, &[]), Ok).map_err(|fault| {
            let is_pool = program.pool_keys().any(|key| key == name);
            Error::new(
                fault.cause,
                if is_pool { format!("for the pool, write pool:{name}") } else { fault.remedy },
            )
        })?;
    if !tree.is_open(center, period.hours().start) {
        return Err(Error::new(
            format!("cost center `{typed}` was closed before {period}"),
            "name an open one",
        ));
    }
    Ok(tree.key(center).to_owned())
}

/// The entry with its accounts' keys, if it can be made.
pub(super) fn checked(program: &Program, period: Period, entry: Entry) -> Result<Entry> {
    let (debit, credit) =
        (account(program, period, &entry.debit)?, account(program, period, &entry.credit)?);
    if debit == credit || (debit.starts_with("pool:") && credit.starts_with("pool:")) {
        return Err(Error::new(
            "an entry is between two cost centers, or a cost center and a pool",
            "change --debit or --credit",
        ));
    }
    let currency = &program.rules.currency;
    if !entry.amount.is_positive() || entry.amount.round(currency.digits) != entry.amount {
        let cause = format!(
            "{} is not a positive amount with at most {} decimals, as {} has",
            entry.amount, currency.digits, currency.code
        );
        return Err(Error::new(
            cause,
            "correct it; to go the other way, swap --debit and --credit",
        ));
    }
    Ok(Entry { debit, credit, ..entry })
}

impl App<'_> {
    pub fn entry(&self, load: Load<'_>, period: Period, entry: Entry) -> Result<LogRow> {
        let entry = checked(&self.program_of(load)?, period, entry)?;
        self.write(|db| {
            db.enrol()?;
            let seq = self.enter(db, period, entry)?;
            Ok(LogRow::new(&db.leaf(seq)?))
        })
    }

    /// Returns the index of its leaf.
    pub(super) fn enter(&self, db: &mut Db<'_>, period: Period, entry: Entry) -> Result<u64> {
        if let Some(open) = db.closings(NOW)?.first_open().filter(|open| period < *open) {
            return Err(Kind::Conflict.because(
                format!("{period} is closed, or is before the first close"),
                format!("make the entry in {open}"),
            ));
        }
        db.append(
            self.because(&entry.reason),
            Event::Entry(ManualEntry { period, entry: entry.clone() }),
        )
    }
}
