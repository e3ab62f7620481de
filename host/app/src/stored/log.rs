//! Reads the log: as a checked history, as one month sees it, and as rows for people.

use std::cell::RefCell;
use std::collections::BTreeSet;

use chargebook_base::error::Result;
use chargebook_format::Result as FormatResult;
use chargebook_format::blob::Fetch;
use chargebook_format::calendar::Calendar;
use chargebook_format::facts::Facts;
use chargebook_format::log::{Event, History, Leaf, RulesChange};
use chargebook_format::money::Currency;
use chargebook_format::month::MonthLog;
use chargebook_format::rules::{Controls, Rules};
use chargebook_report::{CostRow, LogRow, Version};
use chargebook_store::{Db, NOW};

/// Lends `work` the tenant's blobs.
pub(crate) fn with_fetch<T>(
    db: &mut Db<'_>,
    work: impl FnOnce(&Fetch<'_>) -> FormatResult<T>,
) -> Result<T> {
    let db = RefCell::new(db);
    Ok(work(&|hash| db.borrow_mut().blob(hash)?.unpack())?)
}

/// The first `size` leaves.
pub(crate) fn history(db: &mut Db<'_>, size: u64) -> Result<History> {
    let leaves = db.leaves(size)?;
    with_fetch(db, |fetch| History::read(leaves, fetch))
}

/// What the first `size` leaves hold for a month whose steps read those `tables`.
pub(crate) fn month_log(
    db: &mut Db<'_>,
    calendar: &Calendar,
    tables: &BTreeSet<&str>,
    size: u64,
) -> Result<MonthLog> {
    let history = history(db, size)?;
    with_fetch(db, |fetch| MonthLog::read(&history, calendar, tables, fetch))
}

/// The cost rows of `facts`, which were read when the log had that size, each with its source.
pub(crate) fn cost_rows(
    db: &mut Db<'_>,
    facts: &Facts,
    calendar: &Calendar,
    currency: &Currency,
    log_size: u64,
) -> Result<Vec<CostRow>> {
    if facts.costs.is_empty() {
        return Ok(Vec::new());
    }
    let log = month_log(db, calendar, &BTreeSet::new(), NOW)?;
    Ok(CostRow::all(facts, currency, &log, log_size)?)
}

/// The leaf's part of the rules that were in force when the log had that size.
fn rules_change(db: &mut Db<'_>, log_size: u64) -> Result<Option<RulesChange>> {
    let Some(version) = db.versions(log_size, 1)?.pop() else { return Ok(None) };
    match db.leaf(version.seq)?.event {
        Event::Rules(change) => Ok(Some(change)),
        _ => Ok(None),
    }
}

/// The controls that were in force when the log had that size.
pub(crate) fn controls(db: &mut Db<'_>, log_size: u64) -> Result<Controls> {
    Ok(rules_change(db, log_size)?.map(|change| change.controls).unwrap_or_default())
}

/// For rules, and for facts other than usage, the row also says what changed.
pub(crate) fn log_row(db: &mut Db<'_>, leaf: &Leaf) -> Result<LogRow> {
    let row = LogRow::new(leaf);
    if let Event::Rules(change) = &leaf.event {
        let previous = leaf.index.checked_sub(1).map(|index| db.leaf(index)).transpose()?;
        let rules: Rules = db.document(change.rules)?;
        let before = rules_change(db, leaf.index)?;
        let rules_before = before.as_ref().map(|before| db.document(before.rules)).transpose()?;
        let before = before.as_ref().zip(rules_before.as_ref());
        return Ok(row.with_noted_approval(leaf, previous.as_ref()).with_rule_changes(
            Version { rules: &rules, change },
            before.map(|(change, rules)| Version { rules, change }),
        ));
    }
    let Some(header) = db.header(leaf.index)? else { return Ok(row) };
    let listed = header.parts.iter().filter(|_| matches!(leaf.event, Event::SourceFacts(_)));
    let parts: Vec<_> = with_fetch(db, |fetch| {
        listed.map(|(scope, hash)| Ok((scope, header.open_part(*hash, fetch)?))).collect()
    })?;
    Ok(row.with_parts(&header, &parts))
}
