//! Takes read usage into the store, so that each id is billed once.
//!
//! A source's own repeats are dropped. Another source's copy of a record is kept, and merged away
//! when a day is read, so that voiding one source leaves what others sent too.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use chargebook_base::clock::now;
use chargebook_base::error::{Problem, Result};
use chargebook_base::record_ids::{IdEntry, id_hash};
use chargebook_format::calendar::{Instant, Span};
use chargebook_format::facts::Usage;
use chargebook_format::log::{Event, Person, Receipt, UsageChange, UsageLoad};
use chargebook_format::words::excerpt;
use chargebook_import::files::usage::Batch;
use chargebook_import::files::{Packed, Piece, Report};
use chargebook_store::{Db, IdHit, NewSegment, RowSet, Segment, SegmentKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::lookup::EarlyHits;
use super::small_posts::SmallPost;
use crate::context::{ConflictOptions, WholeTenant};
use crate::stored::histories::{ByDay, Held, History, Indexed, SegmentCache, covering, histories};
use crate::stored::marks::content_mark;
use crate::stored::room::check_room;
use crate::usage_log::months::MonthCutter;

/// What became of one file's records.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Intake {
    pub source: String,
    pub added: u64,
    pub repeated: u64,
    pub amended: u64,
    pub still_void: u64,
}

/// A start and an end, which may be those of two different records.
#[derive(Clone, Copy, Debug)]
pub struct Edges {
    pub start: Instant,
    pub end: Instant,
}

/// What a file held in one load, to be compared with what it held before.
#[derive(Clone, Debug, Default)]
pub struct Sighting {
    /// The stored copies of the file's rows, in its own source's segments.
    pub rows: RowSet,
    /// The earliest start and end of its rows. The times are noted only for a file that is compared.
    pub earliest: Option<Edges>,
    /// The latest start and end, of the rows that are neither amendments nor void.
    pub latest_unamended: Option<Edges>,
}

impl Sighting {
    fn note_earliest(&mut self, span: Span) {
        let edges = self.earliest.get_or_insert(Edges { start: span.start, end: span.end });
        edges.start = edges.start.min(span.start);
        edges.end = edges.end.min(span.end);
    }

    fn note_latest(&mut self, span: Span) {
        let edges = self.latest_unamended.get_or_insert(Edges { start: span.start, end: span.end });
        edges.start = edges.start.max(span.start);
        edges.end = edges.end.max(span.end);
    }
}

/// Where a record is in the batch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct BatchRow {
    piece: usize,
    row: usize,
}

/// Two rows of the batch with the same id and different content. One of them must be void.
struct Clash {
    later: BatchRow,
    earlier: BatchRow,
}

/// Where an id came earlier in the same batch.
#[derive(Clone, Copy, Default)]
struct Earlier {
    same_in_file: bool,
    same_elsewhere: bool,
    differs: Option<BatchRow>,
}

/// A piece that was made while sorting, and so has no entries in the batch's `ids`.
struct NewPiece {
    piece: Piece,
    id_hashes: Vec<u64>,
}

/// What is to become of a batch's records.
struct Sorted {
    /// By file.
    intakes: Vec<Intake>,
    /// By file.
    sightings: Vec<Sighting>,
    /// What is left of each piece that has rows which are not to be stored, by the piece's index.
    trimmed: BTreeMap<usize, NewPiece>,
    /// The records that amendments replace.
    replaced: Vec<NewPiece>,
}

/// A piece that becomes a segment.
struct KeptPiece<'a> {
    kind: SegmentKind,
    piece: &'a Piece,
    ids: PieceIds<'a>,
}

enum PieceIds<'a> {
    /// The piece is stored whole. Its entries in the batch's `ids` have this index as their place.
    InBatch(usize),
    Hashes(&'a [u64]),
}

impl NewPiece {
    fn kept_as(&self, kind: SegmentKind) -> KeptPiece<'_> {
        KeptPiece { kind, piece: &self.piece, ids: PieceIds::Hashes(&self.id_hashes) }
    }
}

/// Sorts a batch's records into those that are new, repeated, amended, void or in conflict.
struct Sorter<'a> {
    batch: &'a mut Batch,
    conflicts: ConflictOptions<'a>,
    report: &'a mut Report,
    hits: Vec<IdHit>,
    stored: SegmentCache<u64>,
    pieces: SegmentCache<usize>,
    /// By file, whether it will be compared with an earlier load.
    is_compared: &'a [bool],
    clashes: Vec<Clash>,
    void_rows: BTreeSet<BatchRow>,
    sorted: Sorted,
}

/// What is known of a batch before its records are sorted.
pub struct Arrival<'a> {
    /// By file, whether its sighting needs the times of its rows.
    pub is_compared: &'a [bool],
    pub early_hits: &'a EarlyHits,
    /// Set if the queue of posts has not been emptied, since the batch may join it.
    pub small_post: Option<SmallPost>,
}

/// Appends a leaf for each file, or queues a small post. An error lists every conflict.
pub fn take_in(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    mut batch: Batch,
    conflicts: ConflictOptions<'_>,
    mut arrival: Arrival<'_>,
) -> Result<(Vec<Intake>, Vec<Sighting>)> {
    if arrival.small_post.take_if(|_| conflicts.amend || conflicts.restore).is_some() {
        tenant.empty_queue(db)?;
    }
    let mut sorted = sort_batch(db, &mut batch, conflicts, &arrival)?;
    for (sku, spelling) in &batch.spellings {
        db.add_spelling(sku, spelling)?;
    }
    if let Some(post) = arrival.small_post {
        queue_post(tenant, db, batch, &mut sorted, &post)?;
        return Ok((sorted.intakes, sorted.sightings));
    }
    let segments_by_file = store_segments(db, &mut batch, &mut sorted)?;
    if segments_by_file.iter().any(|segments| !segments.is_empty()) {
        check_room(tenant, db)?;
    }
    let mut cutter = MonthCutter::new(db, tenant.book())?;
    for (place, ((source, file), segments)) in
        batch.files.into_iter().zip(segments_by_file).enumerate()
    {
        let Intake { added, repeated, amended, .. } = sorted.intakes[place];
        let mut touches = None;
        let mut reason = "";
        if amended > 0 || conflicts.restore {
            let pieces = sorted.replaced.iter().map(|new| &new.piece).chain(&batch.pieces);
            touches =
                covering(pieces.filter(|piece| piece.file == place).map(|piece| &piece.extent));
            reason = conflicts.reason;
        }
        let blank =
            UsageChange { source: source.clone(), file: Some(file), ..UsageChange::default() };
        let parts = cutter.parts(db, &blank, &segments)?;
        let segments = segments.iter().map(|segment| segment.blob).collect();
        let load = UsageLoad {
            source,
            file,
            added,
            repeated,
            amended,
            touches,
            segments,
            posts: Vec::new(),
        };
        db.append_with_parts(tenant.because(reason), Event::Usage(load), parts)?;
    }
    Ok((sorted.intakes, sorted.sightings))
}

/// The batch is one file, and amends nothing.
fn queue_post(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    mut batch: Batch,
    sorted: &mut Sorted,
    post: &SmallPost,
) -> Result<()> {
    let intake = &mut sorted.intakes[0];
    let mut records = Usage::default();
    for kept in kept_pieces(&batch.pieces, &sorted.trimmed, &[]) {
        let sent = batch.spool.records(kept.piece)?;
        for row in 0..sent.len() {
            if post.queued_ids.contains(sent.id(row)) {
                intake.added = intake.added.saturating_sub(1);
                intake.repeated += 1;
            } else {
                records.push(&sent.record(row));
            }
        }
    }
    let Intake { added, repeated, .. } = *intake;
    let receipt =
        Receipt { time: Instant::from_micros(now()), file: batch.files[0].1, added, repeated };
    let sender =
        Person { name: tenant.actor().to_owned(), identity: tenant.caller().identity.clone() };
    db.queue_post(&intake.source, sender, receipt, &records)?;
    // To measure a tenant takes as long as it has blobs, so that is done once for each queue.
    if post.is_first && !records.is_empty() {
        check_room(tenant, db)?;
    }
    if post.fills_queue {
        tenant.empty_queue(db)?;
    }
    Ok(())
}

/// Decides what becomes of each record, and stores nothing. An error lists every conflict.
fn sort_batch(
    db: &mut Db<'_>,
    batch: &mut Batch,
    conflicts: ConflictOptions<'_>,
    arrival: &Arrival<'_>,
) -> Result<Sorted> {
    let is_compared = arrival.is_compared;
    let mut report = Report::default();
    let intakes = batch
        .files
        .iter()
        .map(|(source, _)| Intake { source: source.clone(), ..Intake::default() })
        .collect();
    let hits = arrival.early_hits.completed(db, batch)?;
    let mut sorter = Sorter {
        batch,
        conflicts,
        report: &mut report,
        hits,
        stored: SegmentCache::new(),
        pieces: SegmentCache::new(),
        is_compared,
        clashes: Vec::new(),
        void_rows: BTreeSet::new(),
        sorted: Sorted {
            intakes,
            sightings: vec![Sighting::default(); is_compared.len()],
            trimmed: BTreeMap::new(),
            replaced: Vec::new(),
        },
    };
    sorter.sort(db)?;
    let sorted = sorter.sorted;
    report.check()?;
    Ok(sorted)
}

/// The pieces that become segments, in the order of their ids.
fn kept_pieces<'a>(
    pieces: &'a [Piece],
    trimmed: &'a BTreeMap<usize, NewPiece>,
    replaced: &'a [NewPiece],
) -> Vec<KeptPiece<'a>> {
    // Every withdrawal comes first, since it withdraws whatever has a lower id.
    let mut kept: Vec<_> = replaced.iter().map(|new| new.kept_as(SegmentKind::Amended)).collect();
    for (index, piece) in pieces.iter().enumerate() {
        kept.push(match trimmed.get(&index) {
            Some(rest) => rest.kept_as(SegmentKind::Usage),
            None => KeptPiece { kind: SegmentKind::Usage, piece, ids: PieceIds::InBatch(index) },
        });
    }
    kept.retain(|kept| kept.piece.records > 0);
    kept
}

/// Stores the segments, indexes their ids, and adds their rows to the sightings. Returns
/// each file's segments. The next leaves of the log must be the files' loads, in order.
fn store_segments(
    db: &mut Db<'_>,
    batch: &mut Batch,
    sorted: &mut Sorted,
) -> Result<Vec<Vec<Segment>>> {
    let Sorted { intakes, sightings, trimmed, replaced } = sorted;
    let first_seq = db.log_size()?;
    let first_segment = db.next_segment()?;
    let mut ids = std::mem::take(&mut batch.ids);
    if !trimmed.is_empty() {
        ids.retain(|entry| !trimmed.contains_key(&entry.place()));
    }
    let kept = kept_pieces(&batch.pieces, trimmed, replaced);
    for few in kept.chunks(32) {
        db.put_inputs(few.iter().map(|kept| batch.spool.blob(kept.piece)).collect::<Result<_>>()?)?;
    }

    let mut segments = Vec::new();
    let mut segments_by_file = vec![Vec::new(); intakes.len()];
    // For each piece that is stored whole, its place among the new segments.
    let mut places = vec![0; batch.pieces.len()];
    let mut more_ids = Vec::new();
    for (place, KeptPiece { kind, piece, ids: piece_ids }) in kept.into_iter().enumerate() {
        let segment = Segment {
            id: first_segment + place as u64,
            kind,
            source: intakes[piece.file].source.clone(),
            blob: piece.hash,
            records: piece.records as u64,
            extent: piece.extent.clone(),
        };
        if kind == SegmentKind::Usage {
            sightings[piece.file].rows.insert_segment(segment.id, piece.records);
        }
        segments_by_file[piece.file].push(segment.clone());
        segments.push(NewSegment { seq: first_seq + piece.file as u64, segment });
        match piece_ids {
            PieceIds::InBatch(index) => places[index] = place,
            PieceIds::Hashes(hashes) => {
                more_ids.extend(hashes.iter().map(|hash| IdEntry::new(*hash, place)));
            }
        }
    }
    db.add_segments(&segments)?;

    for entry in &mut ids {
        *entry = IdEntry::new(entry.hash(), places[entry.place()]);
    }
    if !more_ids.is_empty() {
        ids.append(&mut more_ids);
        ids.sort_unstable();
        ids.dedup();
    }
    db.index_ids(first_segment, ids)?;
    Ok(segments_by_file)
}

impl Sorter<'_> {
    fn sort(&mut self, db: &mut Db<'_>) -> Result<()> {
        // Most pieces have no id whose hash is anywhere else, and are stored as they are.
        let mut suspect = std::mem::take(&mut self.batch.has_repeats);
        let mut hits = self.hits.iter().peekable();
        for entry in &self.batch.ids {
            while hits.next_if(|hit| hit.hash < entry.hash()).is_some() {}
            let Some(hit) = hits.peek() else { break };
            suspect[entry.place()] |= hit.hash == entry.hash();
        }
        self.batch.ids.dedup();
        let mut order: Vec<usize> = (0..suspect.len()).collect();
        order.sort_by_key(|index| self.batch.pieces[*index].extent.start);
        for index in order {
            let piece = &self.batch.pieces[index];
            if !suspect[index] {
                self.sorted.intakes[piece.file].added += piece.records as u64;
                if self.is_compared[piece.file] {
                    let records = self.batch.spool.records(piece)?;
                    for row in 0..records.len() {
                        self.sorted.sightings[piece.file].note_earliest(records.span(row));
                        self.sorted.sightings[piece.file].note_latest(records.span(row));
                    }
                }
            } else if !self.report.is_full() {
                self.sort_piece(db, index)?;
            }
        }
        self.report_clashes()
    }

    fn piece(&mut self, index: usize) -> Result<Rc<Indexed>> {
        let Batch { spool, pieces, files, .. } = &mut *self.batch;
        self.pieces.get(index, || {
            Ok(Indexed::new(spool.records(&pieces[index])?, &files[pieces[index].file].0))
        })
    }

    /// For each row of a piece, where its id came earlier in the batch.
    fn earlier(&mut self, index: usize, own: &Indexed) -> Result<Vec<Earlier>> {
        let mut wanted: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for row in 0..own.records.len() {
            let id = own.records.id(row);
            let ids = &self.batch.ids;
            if own.find(id) != Some(row) {
                wanted.entry(index).or_default().push(row);
                continue;
            }
            let hash = id_hash(id);
            let before = ids[ids.partition_point(|entry| entry.hash() < hash)..]
                .iter()
                .take_while(|entry| **entry < IdEntry::new(hash, index));
            for entry in before {
                wanted.entry(entry.place()).or_default().push(row);
            }
        }
        let mut earlier = vec![Earlier::default(); own.records.len()];
        for (other, rows) in wanted {
            let among = self.piece(other)?;
            let same_file = self.batch.pieces[other].file == self.batch.pieces[index].file;
            for row in rows {
                let Some(other_row) = among.find(own.records.id(row)) else { continue };
                if !among.records.same(other_row, &own.records, row) {
                    earlier[row].differs = Some(BatchRow { piece: other, row: other_row });
                } else if same_file {
                    earlier[row].same_in_file = true;
                } else {
                    earlier[row].same_elsewhere = true;
                }
            }
        }
        Ok(earlier)
    }

    fn sort_piece(&mut self, db: &mut Db<'_>, index: usize) -> Result<()> {
        let own = self.piece(index)?;
        let piece = self.batch.pieces[index].clone();
        let records = &own.records;
        let lines = self.batch.spool.lines(&piece)?;
        let ids: Vec<&str> = (0..records.len()).map(|row| records.id(row)).collect();
        let rows = histories(db, &mut self.stored, &ids, &self.hits)?
            .into_iter()
            .zip(self.earlier(index, &own)?);
        let mut kept = Vec::new();
        let mut replaced = Vec::new();
        for (row, (History { standing, voided, archived }, earlier)) in rows.enumerate() {
            let intake = &mut self.sorted.intakes[piece.file];
            let is_same = |held: &Held| held.is_same(records, row);
            let stands = standing.first().is_some_and(is_same);
            let sighting = &mut self.sorted.sightings[piece.file];
            sighting.note_earliest(records.span(row));
            if let Some(first) = archived.first() {
                let content = content_mark(&own.source, &records.record(row));
                if archived.iter().any(|copy| copy.content == content) {
                    intake.repeated += 1;
                    sighting.note_latest(records.span(row));
                } else {
                    let problem = first.refusal(records.id(row));
                    self.report.refuse(problem.in_file(own.source.clone()).on_line(lines[row]));
                }
                continue;
            }
            let here = BatchRow { piece: index, row };
            if let Some(other) = earlier.differs {
                self.clashes.push(Clash { later: here, earlier: other });
            }
            if !stands && !self.conflicts.restore && voided.iter().any(is_same) {
                intake.still_void += 1;
                self.void_rows.insert(here);
                continue;
            }
            match standing.first() {
                _ if stands || earlier.same_in_file => intake.repeated += 1,
                Some(old) if !self.conflicts.amend => {
                    self.report.refuse(conflict(&own, row, old).on_line(lines[row]))
                }
                _ if earlier.same_elsewhere => intake.repeated += 1,
                Some(old) => {
                    intake.amended += 1;
                    replaced.push(old.clone());
                }
                None => intake.added += 1,
            }
            if stands || standing.is_empty() {
                sighting.note_latest(records.span(row));
            }
            match standing.iter().find(|held| stands && held.among.source == own.source) {
                Some(own_copy) => sighting.rows.insert(own_copy.segment, own_copy.row),
                None if earlier.same_in_file => {}
                None => kept.push(row),
            }
        }
        if kept.len() < records.len() {
            let rest = records.filtered(|row| kept.binary_search(&row).is_ok());
            let rest = self.spool(piece.file, &rest)?;
            self.sorted.trimmed.insert(index, rest);
        }
        for withdrawn in ByDay::of(&replaced).tables() {
            let withdrawn = self.spool(piece.file, withdrawn)?;
            self.sorted.replaced.push(withdrawn);
        }
        Ok(())
    }

    fn spool(&mut self, file: usize, records: &Usage) -> Result<NewPiece> {
        let id_hashes = (0..records.len()).map(|row| id_hash(records.id(row))).collect();
        let piece = self.batch.spool.add(Packed::new(file, records, &[])?)?;
        Ok(NewPiece { piece, id_hashes })
    }

    /// Even `--amend` does not choose between two versions that come together.
    fn report_clashes(&mut self) -> Result<()> {
        let mut lines: BTreeMap<usize, Vec<u64>> = BTreeMap::new();
        for Clash { later, earlier } in std::mem::take(&mut self.clashes) {
            if self.report.is_full()
                || self.void_rows.contains(&later)
                || self.void_rows.contains(&earlier)
            {
                continue;
            }
            for piece in [later.piece, earlier.piece] {
                if let Entry::Vacant(slot) = lines.entry(piece) {
                    slot.insert(self.batch.spool.lines(&self.batch.pieces[piece])?);
                }
            }
            let among = self.piece(later.piece)?;
            let others = self.piece(earlier.piece)?;
            let id = excerpt(among.records.id(later.row), 100);
            let differences = others.records.differences(earlier.row, &among.records, later.row);
            let cause = format!(
                "`{id}` is also at {}:{}, with other content ({differences})",
                others.source, lines[&earlier.piece][earlier.row]
            );
            let remedy = "give each record its own id; to correct a record, load the first version alone, then the second with --amend --reason TEXT";
            self.report.refuse(
                Problem::new(cause, remedy)
                    .in_file(&among.source)
                    .on_line(lines[&later.piece][later.row])
                    .of_field("id"),
            );
        }
        Ok(())
    }
}

fn conflict(own: &Indexed, row: usize, old: &Held) -> Problem {
    let id = excerpt(own.records.id(row), 100);
    let differences = old.among.records.differences(old.row, &own.records, row);
    let cause = format!(
        "`{id}` is already stored from {}, with other content ({differences})",
        old.among.source
    );
    let remedy = "if this version is the right one, add --amend --reason TEXT; if it is other usage, give it its own id";
    Problem::new(cause, remedy).in_file(&own.source).of_field("id")
}
