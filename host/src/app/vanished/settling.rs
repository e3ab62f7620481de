//! Settles lost facts: `--withdraw` takes them off the bill, and `--accept vanished` keeps them.

use std::collections::BTreeMap;

use chargebook_engine::calendar::Period;
use chargebook_engine::facts::Sheet;
use chargebook_engine::run::{Blocker, BlockerKind};

use super::loading::TOPIC;
use super::losses::{FileLoss, Losses, SheetLoss};
use super::monthly::{MonthlyRow, join, with_rows_of};
use super::wording;
use crate::app::basis::Snapshot;
use crate::app::histories::ByDay;
use crate::app::load::latest_sheet;
use crate::app::posting::overtaken;
use crate::app::withdrawn::withdraw;
use crate::app::{App, Voided};
use crate::error::{Error, Kind, Result};
use crate::store::{Db, Keep, Segment, SegmentKind, Standing};

/// The log holds their ids, and every later bundle holds the log.
const MAX_RECORDS: usize = 1_000_000;

/// The lost facts that block a period, ready to be withdrawn.
pub struct Withdrawal {
    losses: Losses,
    records: ByDay,
}

impl Withdrawal {
    /// `None` if nothing that blocks the period is lost.
    pub fn find(db: &mut Db<'_>, period: Period) -> Result<Option<Self>> {
        let mut records = ByDay::default();
        let mut record_count = 0;
        let losses = Losses::find(db, period, |lost| {
            record_count += 1;
            if record_count > MAX_RECORDS {
                return Err(Error::new(
                    "--withdraw takes at most 1,000,000 records, and more have vanished",
                    "withdraw a whole file with `chargebook void --source NAME --reason TEXT`, and ingest what is left of it",
                ));
            }
            records.push(lost.records, lost.row);
            Ok(())
        })?;
        let losses = losses.filter(|it| !it.files.is_empty() || !it.sheets.is_empty());
        Ok(losses.map(|losses| Self { losses, records }))
    }

    pub fn blockers(&self) -> Result<Vec<Blocker>> {
        wording::blockers(&self.losses)
    }

    /// Changes a snapshot to what it would be after the withdrawal. No fact is stored.
    pub fn apply_to(&self, db: &mut Db<'_>, snapshot: &mut Snapshot) -> Result<()> {
        for table in self.records.tables() {
            snapshot.segments.0.push(Segment {
                id: u64::MAX,
                kind: SegmentKind::Withdrawn,
                source: String::new(),
                blob: db.put_document(table, Keep::Result)?,
                records: table.len() as u64,
                extent: table.whole_extent(),
            });
        }
        let mut lost = Sheet::default();
        let parts = self.losses.sheets.iter().flat_map(|loss| loss.lost.values());
        parts.for_each(|part| join(&mut lost, part));
        let period = snapshot.needs.calendar.period;
        remove_rows(&mut snapshot.facts.costs, &lost, period);
        remove_rows(&mut snapshot.facts.drivers, &lost, period);
        Ok(())
    }
}

/// Removes one equal row for each that `lost` has in the period.
fn remove_rows<R: MonthlyRow>(rows: &mut Vec<R>, lost: &Sheet, period: Period) {
    let mut due: BTreeMap<&R, usize> = BTreeMap::new();
    for row in R::of(lost).get(&period).into_iter().flatten() {
        *due.entry(row).or_default() += 1;
    }
    let mut kept = Vec::new();
    for row in rows.iter() {
        match due.get_mut(row).filter(|left| **left > 0) {
            Some(left) => *left -= 1,
            None => kept.push(row.clone()),
        }
    }
    *rows = kept;
}

/// Whether `found` are just the `vanished` blockers among `listed`.
fn are_listed(found: &[Blocker], listed: &[Blocker]) -> bool {
    found.iter().eq(listed.iter().filter(|blocker| blocker.kind == BlockerKind::Vanished))
}

/// Takes the rows out of their files' lists of what is lost.
fn clear_listings(db: &mut Db<'_>, files: Vec<FileLoss>) -> Result<()> {
    let clear = |FileLoss { source, mut listing, rows, .. }| {
        listing.lost.remove(&rows);
        (source, listing)
    };
    db.set_listings(&Vec::from_iter(files.into_iter().map(clear)))
}

impl App<'_> {
    /// Withdraws the lost facts that block `period`. Each usage, cost or driver row counts as one.
    pub fn withdraw_vanished(&self, period: Period, reason: &str) -> Result<Voided> {
        self.write(|db| match Withdrawal::find(db, period)? {
            Some(withdrawal) => self.store_withdrawal(db, withdrawal, reason),
            None => Ok(Voided::default()),
        })
    }

    /// Like `withdraw_vanished`, if they are just the facts that the blockers in `listed` name.
    pub fn withdraw_listed(
        &self,
        period: Period,
        listed: &[Blocker],
        reason: &str,
    ) -> Result<Voided> {
        self.write(|db| match Withdrawal::find(db, period)? {
            Some(found) if are_listed(&found.blockers()?, listed) => {
                self.store_withdrawal(db, found, reason)
            }
            _ => Err(Kind::Conflict.because(
                "the facts that have vanished are not those that were listed, so nothing was withdrawn",
                "review the period again",
            )),
        })
    }

    fn store_withdrawal(
        &self,
        db: &mut Db<'_>,
        withdrawal: Withdrawal,
        reason: &str,
    ) -> Result<Voided> {
        for blocker in withdrawal.blockers()? {
            self.note(db, TOPIC, format!("withdrawn: {}", blocker.message), reason)?;
        }
        let Withdrawal { losses, records } = withdrawal;
        let mut voided = losses.sheet_row_count();
        if !losses.files.is_empty() {
            voided += withdraw(db, self.because(reason), SegmentKind::Withdrawn, &records)?;
            clear_listings(db, losses.files)?;
        }
        for SheetLoss { source, rest, .. } in losses.sheets {
            let sheet = with_rows_of(latest_sheet(db, &source)?, &rest);
            self.put_sheet(db, &source, &sheet, reason)?;
            db.set_sheet_parts(&source, &rest)?;
        }
        Ok(Voided { voided, ..Voided::default() })
    }

    /// Keeps the lost facts that block `period`, whose blockers have been accepted. It is an error
    /// unless those are just the `vanished` ones among `listed`. Call it before the period is posted.
    pub(in crate::app) fn keep_vanished(
        &self,
        db: &mut Db<'_>,
        period: Period,
        listed: &[Blocker],
        reason: &str,
    ) -> Result<()> {
        let losses = Losses::find(db, period, |_| Ok(()))?;
        let blockers = losses.as_ref().map(wording::blockers).transpose()?.unwrap_or_default();
        if !are_listed(&blockers, listed) {
            return Err(overtaken("files have changed"));
        }
        let Some(losses) = losses else { return Ok(()) };
        for blocker in &blockers {
            self.note(db, TOPIC, format!("kept: {}", blocker.message), reason)?;
        }
        clear_listings(db, losses.files)?;
        for SheetLoss { source, mut rest, lost, .. } in losses.sheets {
            for (file, part) in lost {
                join(rest.entry((file, Standing::Kept)).or_default(), &part);
            }
            db.set_sheet_parts(&source, &rest)?;
        }
        Ok(())
    }
}
