//! The invoices that have been issued, and those that a run would issue.

use chargebook_base::clock::now;
use chargebook_base::error::{Error, Result};
use chargebook_engine::invoices::{InvoiceStamp, InvoicedPeriod};
use chargebook_format::blob::Hash;
use chargebook_format::calendar::{Instant, Period};
use chargebook_format::facts::Facts;
use chargebook_format::ledger::{Invoice, Movements};
use chargebook_format::record::Run;
use chargebook_format::rules::Rules;
use chargebook_store::{Closings, Db, NOW, StoredClosing};

use super::rules::{in_force, tree_of};

pub(crate) fn issued_by(db: &mut Db<'_>, stored: &StoredClosing) -> Result<Vec<Invoice>> {
    if stored.closing.invoices.count == 0 {
        return Ok(Vec::new());
    }
    Ok(db.document::<Movements>(stored.closing.posted)?.invoices)
}

/// All that the period's close and restatements have issued, in order.
pub(crate) fn issued_for(
    db: &mut Db<'_>,
    closings: &Closings,
    period: Period,
) -> Result<Vec<Invoice>> {
    let mut issued = Vec::new();
    for stored in closings.of(period) {
        issued.extend(issued_by(db, stored)?);
    }
    Ok(issued)
}

/// A run that has not been posted.
#[derive(Clone, Copy)]
pub(crate) struct UnpostedRun<'a> {
    pub run: &'a Run,
    pub facts: &'a Facts,
    pub rules: &'a Rules,
}

impl UnpostedRun<'_> {
    /// What posting it today would issue, with no numbers.
    pub fn draft_invoices(self, db: &mut Db<'_>) -> Result<Vec<Invoice>> {
        self.invoices(db, None, "")
    }

    /// The numbers are the next ones, so the same transaction must post the invoices.
    pub fn numbered_invoices(
        self,
        db: &mut Db<'_>,
        salt: Hash,
        note: &str,
    ) -> Result<Vec<Invoice>> {
        self.invoices(db, Some(salt), note)
    }

    fn invoices(self, db: &mut Db<'_>, salt: Option<Hash>, note: &str) -> Result<Vec<Invoice>> {
        let Self { run, facts, rules } = self;
        let closings = db.closings(NOW)?;
        let issued = issued_for(db, &closings, run.period())?;
        if rules.invoicing.is_none() && issued.is_empty() {
            return Ok(Vec::new());
        }
        let rules_at_close = match closings.of(run.period()).next() {
            Some(close) => {
                let closed = db.run_head(close.closing.run)?;
                &db.document(closed.rules)?
            }
            None => rules,
        };
        let counts = closings.all.iter().map(|stored| u64::from(stored.closing.invoices.count));
        let stamp = InvoiceStamp {
            date: Instant::from_micros(now()).date_in(&rules.timezone).ok_or_else(|| {
                Error::new("the machine's clock gives no date for an invoice", "set the clock")
            })?,
            issued_so_far: salt.map(|_| counts.sum()),
            salt: salt.unwrap_or_default(),
            note,
        };
        let tree = &tree_of(rules)?;
        let today = in_force(db)?.rules;
        let rules_today = &db.document(today)?;
        Ok(InvoicedPeriod { run, facts, rules, tree, rules_at_close, rules_today, issued: &issued }
            .due(&stamp)?)
    }
}
