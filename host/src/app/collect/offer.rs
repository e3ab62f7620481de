//! Takes in a collector's records, so that sending them again neither conflicts nor bills twice.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chargebook_engine::facts::{NumberField, Record, TextField, Usage};
use chargebook_engine::words::{count, excerpt};

use super::Taken;
use crate::app::Sending;
use crate::app::histories::{ByDay, Shelf, histories};
use crate::app::rules::check_fixed;
use crate::app::withdrawn::{each_standing, withdraw};
use crate::app::{App, Manner};
use crate::book::Book;
use crate::collect::{Row, Rows};
use crate::error::Result;
use crate::import::usage::{Batch, UsageFile};
use crate::import::{Report, Settings};
use crate::store::{Db, SegmentKind, id_hash};

/// The cause of a gap in hours whose stored records would bill other amounts than the data does.
pub const DIFFERS: &str = "the stored records bill other amounts than the data now gives; take the data in again with --amend --reason TEXT";

/// A collector's records, as read for the store.
pub struct Offer<'a> {
    source: &'a str,
    rows: Rows,
    batch: Option<Batch>,
    settings: Settings,
}

impl Offer<'_> {
    /// It goes by the id's hash, and so may rarely be true of an id that is not offered.
    pub fn has(&self, id: &str) -> bool {
        let ids = self.batch.as_ref().map_or(&[][..], |batch| &batch.ids);
        ids.binary_search_by_key(&id_hash(id), |entry| entry.hash()).is_ok()
    }
}

#[derive(Default)]
pub struct Outcome {
    pub taken: Taken,
    pub disputed: Vec<Disputed>,
    /// The stored records that new ones have replaced.
    pub replaced: Vec<Disputed>,
}

/// One of the source's own records that stays, though the data now gives another amount.
pub struct Disputed {
    pub cluster: String,
    pub span: Range<i64>,
}

impl Disputed {
    pub fn of(records: &Usage, row: usize) -> Self {
        let cluster = records.record(row).texts[TextField::Cluster as usize].to_owned();
        Self { cluster, span: records.span(row) }
    }
}

/// How an offer differs from what is stored.
#[derive(Default)]
struct Comparison {
    outcome: Outcome,
    left_out: BTreeSet<String>,
    example: Option<String>,
}

/// Visits each record of a source that stands, and starts in `span`.
pub fn each_stored(
    db: &mut Db<'_>,
    source: &str,
    span: &Range<i64>,
    mut visit: impl FnMut(&Usage, usize),
) -> Result<()> {
    let mut segments = db.segments_of(source)?;
    segments.retain(|segment| segment.extent.start < span.end && span.start < segment.extent.end);
    each_standing(db, &segments, |_, records, row| {
        if span.contains(&records.span(row).start) {
            visit(records, row);
        }
    })
}

/// Whether two versions of a record bill the same GPUs to the same team, for about the same time.
fn bill_alike(a: &Record<'_>, b: &Record<'_>, tolerance: i64) -> bool {
    let texts = [TextField::Sku, TextField::CostCenter, TextField::Class];
    let numbers = [NumberField::GpuCount, NumberField::FractionAbove, NumberField::FractionBelow];
    (a.start - b.start).abs() <= tolerance
        && (a.end - b.end).abs() <= tolerance
        && texts.into_iter().all(|field| a.texts[field as usize] == b.texts[field as usize])
        && numbers.into_iter().all(|field| a.numbers[field as usize] == b.numbers[field as usize])
}

fn compare(
    db: &mut Db<'_>,
    source: &str,
    batch: &mut Batch,
    tolerance: i64,
    replaces: impl Fn(&Range<i64>, &Range<i64>) -> bool,
) -> Result<Comparison> {
    let mut comparison = Comparison::default();
    let hits = db.find_ids(&batch.ids)?;
    let mut shelf = Shelf::new();
    let mut new_ids_with_place = Vec::new();
    let mut disputed_stems = BTreeSet::new();
    for piece in batch.pieces.iter().filter(|_| !hits.is_empty()) {
        let records = batch.spool.records(piece)?;
        let ids: Vec<&str> = (0..records.len()).map(|row| records.id(row)).collect();
        for (row, history) in histories(db, &mut shelf, &ids, &hits)?.iter().enumerate() {
            let id = ids[row];
            let Some(held) = history.standing.first().or(history.voided.last()) else {
                new_ids_with_place.extend((Row::stem_of(id) != id).then(|| id.to_owned()));
                continue;
            };
            let old = &held.among.records;
            if held.is_same(&records, row) {
                continue;
            }
            if history.standing.is_empty() {
                comparison.outcome.taken.still_void += 1;
                comparison.left_out.insert(id.to_owned());
                continue;
            }
            if replaces(&records.span(row), &old.span(held.row)) {
                comparison.outcome.replaced.push(Disputed::of(old, held.row));
                continue;
            }
            comparison.outcome.taken.differing += 1;
            comparison.left_out.insert(id.to_owned());
            comparison.example.get_or_insert_with(|| {
                format!("`{}` ({})", excerpt(id, 200), old.differences(held.row, &records, row))
            });
            if !bill_alike(&old.record(held.row), &records.record(row), tolerance) {
                disputed_stems.insert(Row::stem_of(id).to_owned());
                // A version from another source is a correction that someone made on purpose.
                if history.standing.iter().all(|held| held.among.source == source) {
                    comparison.outcome.disputed.push(Disputed::of(old, held.row));
                }
            }
        }
    }
    // A workload's records may be numbered anew, so a new one could repeat the one that stays.
    for id in new_ids_with_place {
        if disputed_stems.contains(Row::stem_of(&id)) {
            comparison.outcome.taken.differing += 1;
            comparison.left_out.insert(id);
        }
    }
    Ok(comparison)
}

impl App<'_> {
    pub(in crate::app) fn offer<'o>(
        &self,
        book: &Book,
        source: &'o str,
        mut rows: Rows,
    ) -> Result<Offer<'o>> {
        let settings = Settings::of(&book.rules);
        Ok(Offer { batch: self.read_rows(source, &mut rows, &settings)?, source, rows, settings })
    }

    fn read_rows(
        &self,
        source: &str,
        rows: &mut Rows,
        settings: &Settings,
    ) -> Result<Option<Batch>> {
        if rows.is_empty() {
            return Ok(None);
        }
        let file = UsageFile { name: source.to_owned(), path: Some(rows.path()?.to_owned()) };
        let mut report = Report::default();
        let (batch, _) = self.read_usage(vec![file], &BTreeMap::new(), settings, &mut report)?;
        self.conclude(&mut report).map(|()| Some(batch))
    }

    /// Where a record differs from the stored one of its id, `replaces` decides from their spans,
    /// the new one first. So a correction that someone made by hand outlasts the next collection.
    /// Starts or ends that differ by no more than `tolerance` are not disputed.
    pub(in crate::app) fn take_offer(
        &self,
        db: &mut Db<'_>,
        book: &Book,
        offer: Offer<'_>,
        manner: Manner<'_>,
        tolerance: i64,
        replaces: impl Fn(&Range<i64>, &Range<i64>) -> bool,
    ) -> Result<Outcome> {
        db.enrol()?;
        check_fixed(db, book)?;
        let Offer { source, mut rows, mut batch, settings } = offer;
        let Comparison { mut outcome, left_out, example } = match &mut batch {
            Some(batch) => compare(db, source, batch, tolerance, replaces)?,
            None => Comparison::default(),
        };
        let taken = &mut outcome.taken;
        source.clone_into(&mut taken.source);
        if !left_out.is_empty() {
            let mut rest = Rows::new()?;
            for row in rows.read()? {
                let row = row?;
                if !left_out.contains(row.get("id")) {
                    rest.push(row)?;
                }
            }
            batch = self.read_rows(source, &mut rest, &settings)?;
        }
        let reason = if manner.amend { manner.reason } else { "more of its data has come" };
        let manner = Manner { amend: true, restore: false, reason };
        let stored =
            batch.map(|batch| self.store_usage(db, batch, &settings, manner, |_| Sending::Records));
        for intake in stored.transpose()?.into_iter().flatten() {
            (taken.added, taken.repeated, taken.amended) =
                (intake.added, intake.repeated, intake.amended);
            taken.still_void += intake.still_void;
        }
        if let Some(example) = example {
            self.listener.warn(&format!(
                "{} left as stored, though now different, such as {example}; --amend --reason TEXT replaces those whose data has not expired",
                count(taken.differing, "record")
            ));
        }
        Ok(outcome)
    }

    /// Withdraws records that the data no longer shows, and counts them. They are not void, so they
    /// count again if it shows them again.
    pub(in crate::app) fn withdraw_unshown(
        &self,
        db: &mut Db<'_>,
        records: &ByDay,
        manner: Manner<'_>,
    ) -> Result<u64> {
        let total: u64 = records.tables().map(|table| table.len() as u64).sum();
        if total > 0 {
            withdraw(db, self.because(manner.reason), SegmentKind::Withdrawn, records)?;
            self.listener.warn(&format!(
                "{} withdrawn, which the data no longer shows",
                count(total, "record")
            ));
        }
        Ok(total)
    }
}
