//! Views of the ledger and the log: `journal`, `balance` and `log`.

use chargebook_engine::calendar::Period;
use chargebook_engine::log::{Event, Leaf};
use chargebook_engine::money::Currency;
use chargebook_engine::report::{Journal, LogRow, TrialBalance, rule_changes};
use chargebook_engine::rules::Rules;

use super::App;
use crate::error::{Kind, Result};
use crate::store::{Db, NOW};

fn currency(db: &mut Db<'_>) -> Result<Currency> {
    let rules = db.latest_rules()?.ok_or_else(|| {
        Kind::Missing
            .because("nothing has been run for this tenant", "start with `chargebook run PERIOD`")
    })?;
    Ok(db.document::<Rules>(rules)?.currency)
}

impl App<'_> {
    /// An open period's has only the corrections that were posted into it.
    pub fn journal(&self, period: Period) -> Result<Journal> {
        self.read(|db| {
            let closed = db.closings(NOW)?.of(period).next().is_some();
            Ok(Journal::new(
                period,
                closed,
                &currency(db)?,
                &db.postings(Some(period), Some(period))?,
            ))
        })
    }

    pub fn trial_balance(&self, through: Option<Period>) -> Result<TrialBalance> {
        self.read(|db| Ok(TrialBalance::new(through, &currency(db)?, &db.postings(None, through)?)))
    }

    /// Up to `limit` of the leaves before an index, the newest first.
    pub fn recent_log(&self, before: u64, limit: u64) -> Result<Vec<LogRow>> {
        let end = self.read(|db| db.log_size())?.min(before);
        Ok(self.log(end.saturating_sub(limit), end.min(limit))?.into_iter().rev().collect())
    }

    /// Up to `limit` leaves, from the index `first` on.
    pub fn log(&self, first: u64, limit: u64) -> Result<Vec<LogRow>> {
        self.read(|db| db.leaves_from(first, limit)?.iter().map(|leaf| row(db, leaf)).collect())
    }
}

/// For a version of the rules, it also says what that changed.
pub(super) fn row(db: &mut Db<'_>, leaf: &Leaf) -> Result<LogRow> {
    let mut row = LogRow::new(leaf);
    if let Event::Rules(change) = &leaf.event {
        row.what += &match db.versions(leaf.index, 1)?.pop() {
            Some(before) => format!(
                ": {}",
                rule_changes(&db.document(before.rules)?, &db.document(change.rules)?)
            ),
            None => ", the first".to_owned(),
        };
    }
    Ok(row)
}
