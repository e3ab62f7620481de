//! Takes in a collector's records, so that sending them again neither conflicts nor bills twice.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_base::error::Result;
use chargebook_base::record_ids::id_hash;
use chargebook_book::Book;
use chargebook_format::calendar::{Span, overlaps};
use chargebook_format::facts::{NumberField, Record, TextField, Usage};
use chargebook_format::words::{count, excerpt};
use chargebook_import::collect::{Row, Rows};
use chargebook_import::files::usage::{Batch, UsageFile};
use chargebook_import::files::{Piece, Report, Settings};
use chargebook_store::{Db, SegmentKind};
use schemars::JsonSchema;
use serde::Serialize;

use crate::context::{ConflictOptions, WholeTenant};
use crate::facts::ingest::{ReadUsage, Sending, read_usage, store_usage, warn_and_check};
use crate::facts::labels::comparable_pieces;
use crate::stored::histories::{ByDay, SegmentCache, histories};
use crate::stored::rules::check_fixed;
use crate::stored::withdrawn::{each_standing, withdraw};

/// What became of a collector's records.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Taken {
    pub source: String,
    pub added: u64,
    pub repeated: u64,
    pub amended: u64,
    /// Those that differ from a stored one, which stays.
    pub differing: u64,
    pub still_void: u64,
}

/// The cause of a gap in hours whose stored records would bill other amounts than the data does.
pub const DIFFERS: &str = "the stored records bill other amounts than the data now gives; take the data in again with --amend --reason TEXT";

/// A collector's records, as read for the store.
pub struct Offer<'a> {
    source: &'a str,
    rows: Rows,
    read: Option<ReadUsage>,
    settings: Settings,
}

impl Offer<'_> {
    /// Whether the id is offered. Only hashes are compared, so rarely it is true of another id.
    pub fn has(&self, id: &str) -> bool {
        let ids = self.read.as_ref().map_or(&[][..], |read| &read.batch.ids);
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

/// A stored record of the same source that stays, though the data now gives another amount.
pub struct Disputed {
    pub cluster: String,
    pub span: Span,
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
    span: &Span,
    mut visit: impl FnMut(&Usage, usize),
) -> Result<()> {
    let mut segments = db.segments_of(source)?;
    segments.retain(|segment| overlaps(&segment.extent, span));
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
    a.start.micros_since(b.start).abs() <= tolerance
        && a.end.micros_since(b.end).abs() <= tolerance
        && texts.into_iter().all(|field| a.texts[field as usize] == b.texts[field as usize])
        && numbers.into_iter().all(|field| a.numbers[field as usize] == b.numbers[field as usize])
}

/// `pieces` stand in for those of the batch.
fn compare(
    db: &mut Db<'_>,
    source: &str,
    batch: &mut Batch,
    pieces: &[Piece],
    tolerance: i64,
    replaces: impl Fn(&Span, &Span) -> bool,
) -> Result<Comparison> {
    let mut comparison = Comparison::default();
    let hits = db.find_ids(&batch.ids)?;
    if hits.is_empty() {
        return Ok(comparison);
    }
    let mut cache = SegmentCache::new();
    let mut new_ids_with_place = Vec::new();
    let mut disputed_stems = BTreeSet::new();
    for piece in pieces {
        let records = batch.spool.records(piece)?;
        let ids: Vec<&str> = (0..records.len()).map(|row| records.id(row)).collect();
        for (row, history) in histories(db, &mut cache, &ids, &hits)?.iter().enumerate() {
            let id = ids[row];
            let Some(held) = history.standing.first().or(history.voided.last()) else {
                if Row::stem_of(id) != id {
                    new_ids_with_place.push(id.to_owned());
                }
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

pub(crate) fn read_offer<'o>(
    tenant: &WholeTenant<'_>,
    book: &Book,
    source: &'o str,
    mut rows: Rows,
) -> Result<Offer<'o>> {
    let settings = Settings::of(&book.rules).with_labels(book.labels.clone());
    Ok(Offer { read: read_rows(tenant, source, &mut rows, &settings)?, source, rows, settings })
}

fn read_rows(
    tenant: &WholeTenant<'_>,
    source: &str,
    rows: &mut Rows,
    settings: &Settings,
) -> Result<Option<ReadUsage>> {
    if rows.is_empty() {
        return Ok(None);
    }
    let file = UsageFile { name: source.to_owned(), path: Some(rows.path()?.to_owned()) };
    let mut report = Report::default();
    let read = read_usage(tenant, vec![file], &BTreeMap::new(), settings, &mut report)?;
    warn_and_check(tenant.progress(), &mut report)?;
    Ok(Some(read))
}

/// Where a record differs from the stored one of its id, `replaces` decides from their spans,
/// the new one first. So a correction that someone made by hand outlasts the next collection.
/// Starts or ends that differ by no more than `tolerance` are not disputed.
pub(crate) fn take_offer(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    book: &Book,
    offer: Offer<'_>,
    conflicts: ConflictOptions<'_>,
    tolerance: i64,
    replaces: impl Fn(&Span, &Span) -> bool,
) -> Result<Outcome> {
    db.enrol()?;
    check_fixed(db, book)?;
    let Offer { source, mut rows, mut read, settings } = offer;
    let Comparison { mut outcome, left_out, example } = match &mut read {
        Some(ReadUsage { batch, .. }) => {
            let pieces = comparable_pieces(tenant, db, batch, &settings.labels)?;
            compare(db, source, batch, &pieces, tolerance, replaces)?
        }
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
        read = read_rows(tenant, source, &mut rest, &settings)?;
    }
    let reason = if conflicts.amend { conflicts.reason } else { "more of its data has come" };
    let conflicts = ConflictOptions { amend: true, restore: false, reason };
    if let Some(read) = read {
        for intake in store_usage(tenant, db, read, &settings, conflicts, |_| Sending::Records)? {
            taken.added = intake.added;
            taken.repeated = intake.repeated;
            taken.amended = intake.amended;
            taken.still_void += intake.still_void;
        }
    }
    if let Some(example) = example {
        tenant.progress().warn(&format!(
            "{} left as stored, though now different, such as {example}; --amend --reason TEXT replaces those whose data has not expired",
            count(taken.differing, "record")
        ));
    }
    Ok(outcome)
}

/// Withdraws records that the data no longer shows, and counts them. They are not void, so they
/// count again if it shows them again.
pub(crate) fn withdraw_unshown(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    records: &ByDay,
    conflicts: ConflictOptions<'_>,
) -> Result<u64> {
    let total: u64 = records.tables().map(|table| table.len() as u64).sum();
    if total > 0 {
        withdraw(tenant, db, conflicts.reason, SegmentKind::Withdrawn, records)?;
        tenant
            .progress()
            .warn(&format!("{} withdrawn, which the data no longer shows", count(total, "record")));
    }
    Ok(total)
}
