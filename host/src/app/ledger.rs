//! Views of the ledger and the log: `journal`, `balance` and `log`.

use chargebook_engine::calendar::Period;
use chargebook_engine::codec::Document;
use chargebook_engine::log::{Event, Leaf};
use chargebook_engine::money::Currency;
use chargebook_engine::report::{Journal, LogRow, TrialBalance, rule_changes};
use chargebook_engine::rules::Rules;

use super::App;
use crate::error::{Error, Result};
use crate::store::{Db, NOW};

fn currency(db: &mut Db<'_>) -> Result<Currency> {
    let rules = db.latest_rules()?.ok_or_else(|| {
        Error::new("nothing has been run for this tenant", "start with `chargebook run PERIOD`")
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

    pub fn log(&self) -> Result<Vec<LogRow>> {
        self.read(|db| {
            let (mut rows, mut before) = (Vec::new(), None::<Rules>);
            for leaf in db.leaves(NOW)? {
                let leaf = Leaf::decode(&leaf)?;
                let mut row = LogRow::new(&leaf);
                if let Event::Rules(change) = leaf.event {
                    let rules: Rules = db.document(change.rules)?;
                    row.what += &before.map_or(", the first".to_owned(), |before| {
                        format!(": {}", rule_changes(&before, &rules))
                    });
                    before = Some(rules);
                }
                rows.push(row);
            }
            Ok(rows)
        })
    }
}
