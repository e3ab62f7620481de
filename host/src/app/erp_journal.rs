//! `export journal`: a period's postings as entries for a general ledger, under their fixed codes.

use chargebook_engine::calendar::Period;
use chargebook_engine::facts::Facts;
use chargebook_engine::ledger::AccountCodes;
use chargebook_engine::report::{Batch, Entries, Showback, Status};
use chargebook_engine::rules::Rules;
use chargebook_engine::run::Run;
use chargebook_engine::words::count;

use super::codes::{PostedMovements, codings};
use super::rules::tree_of;
use super::statement::find;
use super::{App, View};
use crate::book::accounts::Accounts;
use crate::error::Result;
use crate::export::journal::Journal;
use crate::store::{Closings, Db, NOW};

/// A correction goes where the period that it corrects went.
fn showback(db: &mut Db<'_>, closings: &Closings, period: Period) -> Result<Showback> {
    let mut rules = |view| -> Result<Rules> {
        let run: Run = find(db, closings, period, view).and_then(|(it, _)| db.document(it.run))?;
        db.document(run.rules)
    };
    let as_closed = Showback::new(&rules(View::Closed)?, period)?;
    Ok(as_closed.with_newcomers(&rules(View::Corrected)?, period)?)
}

/// Adds what was posted in the journal's period, and what was recoded there.
fn add_posted(db: &mut Db<'_>, closings: &Closings, entries: &mut Entries) -> Result<()> {
    let period = entries.period;
    let codings = codings(db)?;
    for stored in &closings.0 {
        let own = codings.get(&stored.leaf.index).map_or(&[][..], Vec::as_slice);
        let first = own.first().filter(|_| stored.closing.posted_in == period);
        let recodings: Vec<_> =
            own.array_windows().filter(|[_, new]| new.posted_in == period).collect();
        if first.is_none() && recodings.is_empty() {
            continue;
        }
        let posted = PostedMovements::read(db, stored)?;
        let batch = Batch {
            leaf: Some(stored.leaf.index),
            period: stored.closing.period,
            movements: &posted.movements,
            tree: &posted.tree,
            showback: &showback(db, closings, stored.closing.period)?,
            manual: &db.document::<Facts>(posted.run.facts)?.entries,
        };
        if let Some(first) = first {
            entries.add(&batch, &db.document(first.codes)?);
        }
        for [old, new] in recodings {
            entries.add_recoding(
                &batch,
                new.leaf,
                [&db.document(old.codes)?, &db.document(new.codes)?],
            );
        }
    }
    Ok(())
}

impl App<'_> {
    /// An open period's has what is posted in it so far, and its draft under today's `accounts`.
    pub fn erp_journal(&self, period: Period, accounts: &Accounts) -> Result<Journal> {
        self.fix_on_export(period, accounts)?;
        let entries = self.read(|db| {
            let closings = db.closings(NOW)?;
            let not_run = closings.of(period).next().is_none() && db.draft(period)?.is_none();
            if let Some(rules) = db.latest_rules()?.filter(|_| not_run) {
                let mut entries = Entries::new(&db.document(rules)?, period)?;
                add_posted(db, &closings, &mut entries)?;
                if !entries.entries.is_empty() || closings.posted_in(period).next().is_some() {
                    self.listener.warn(&format!(
                        "{period} has not been run: it has only corrections so far"
                    ));
                    return Ok(entries);
                }
            }
            let (stored, status) = self.reported(db, &closings, period, View::Closed)?;
            let run: Run = db.document(stored.run)?;
            let rules: Rules = db.document(run.rules)?;
            let mut entries = Entries::new(&rules, period)?;
            add_posted(db, &closings, &mut entries)?;
            if status == Status::Draft {
                let tree = tree_of(&rules)?;
                let code = |account: &_, parents: &_| accounts.code(account, parents);
                let batch = Batch {
                    leaf: None,
                    period,
                    movements: &run.movements,
                    tree: &tree,
                    showback: &Showback::new(&rules, period)?,
                    manual: &db.document::<Facts>(run.facts)?.entries,
                };
                entries.add(&batch, &AccountCodes::of(&run.movements, period, &tree, code));
            }
            Ok(entries)
        })?;
        if entries.shown_only > 0 {
            let lines = count(entries.shown_only, "line");
            self.listener.warn(&format!("{lines} in showback left out"));
        }
        Ok(Journal { entries })
    }
}
