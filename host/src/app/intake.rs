//! Takes read usage into the store, so that each id is billed once.
//!
//! A source's own repeats are dropped. Another source's copy of a record is kept, and merged away
//! when a day is read, so that voiding one source leaves what others sent too.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use chargebook_engine::blob::Hash;
use chargebook_engine::facts::Usage;
use chargebook_engine::log::{Event, UsageLoad};
use chargebook_engine::words::excerpt;
use serde::Serialize;

use super::histories::{ByDay, Held, History, Indexed, Shelf, covering, histories};
use crate::error::{Problem, Result};
use crate::import::usage::Batch;
use crate::import::{Packed, Piece, Report};
use crate::store::{Author, Db, IdEntry, RowSet, Segment, SegmentKind, id_hash};

/// What may be done about records that the store already knows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Manner<'a> {
    /// Replace a record whose id comes with other content.
    pub amend: bool,
    /// Take in a record that was voided.
    pub restore: bool,
    pub reason: &'a str,
}

/// What became of one file's records.
#[derive(Clone, Debug, Default, Serialize, serde::Deserialize, schemars::JsonSchema)]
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
    pub start: i64,
    pub end: i64,
}

/// What a file held in one load, to be compared with what it held before.
#[derive(Clone, Debug, Default)]
pub struct Sighting {
    /// Its source's stored copies of its rows.
    pub rows: RowSet,
    /// The earliest start and end of its rows. The times are noted only for a file that is compared.
    pub earliest: Option<Edges>,
    /// The latest start and end, of the rows that are neither amendments nor void.
    pub latest_unamended: Option<Edges>,
}

impl Sighting {
    fn note_earliest(&mut self, span: Range<i64>) {
        let edges = self.earliest.get_or_insert(Edges { start: span.start, end: span.end });
        edges.start = edges.start.min(span.start);
        edges.end = edges.end.min(span.end);
    }

    fn note_latest(&mut self, span: Range<i64>) {
        let edges = self.latest_unamended.get_or_insert(Edges { start: span.start, end: span.end });
        edges.start = edges.start.max(span.start);
        edges.end = edges.end.max(span.end);
    }
}

/// A row of a piece.
type Row = (usize, usize);

/// Where an id came earlier in the same batch.
#[derive(Clone, Copy, Default)]
struct Earlier {
    same_in_file: bool,
    same_elsewhere: bool,
    differs: Option<Row>,
}

struct Sorter<'a> {
    batch: &'a mut Batch,
    manner: Manner<'a>,
    report: &'a mut Report,
    hits: Vec<(u64, u64)>,
    stored: Shelf<u64>,
    pieces: Shelf<usize>,
    intakes: Vec<Intake>,
    /// By file, whether it will be compared with an earlier load.
    is_compared: &'a [bool],
    sightings: Vec<Sighting>,
    /// Rows that differ from an earlier one of the batch, which is fine only if either is void.
    clashes: Vec<(Row, Row)>,
    void_rows: BTreeSet<Row>,
    /// By piece, what is left of it, with the hashes of its ids.
    trimmed: BTreeMap<usize, (Piece, Vec<u64>)>,
    /// The records that amendments replace.
    replaced: Vec<(Piece, Vec<u64>)>,
}

/// Appends a leaf for each file. An error lists every conflict. `is_compared` says for each file
/// whether its sighting needs the times of its rows.
pub fn take_in(
    db: &mut Db<'_>,
    actor: &str,
    mut batch: Batch,
    manner: Manner<'_>,
    is_compared: &[bool],
) -> Result<(Vec<Intake>, Vec<Sighting>)> {
    let mut report = Report::default();
    let intakes = batch
        .files
        .iter()
        .map(|(source, _)| Intake { source: source.clone(), ..Intake::default() })
        .collect();
    let hits = db.find_ids(&batch.ids)?;
    let (clashes, void_rows, trimmed, replaced) = Default::default();
    let (stored, pieces, report_ref) = (Shelf::new(), Shelf::new(), &mut report);
    let mut sorter = Sorter {
        batch: &mut batch,
        manner,
        report: report_ref,
        hits,
        stored,
        pieces,
        intakes,
        is_compared,
        sightings: vec![Sighting::default(); is_compared.len()],
        clashes,
        void_rows,
        trimmed,
        replaced,
    };
    sorter.sort(db)?;
    let Sorter { intakes, mut sightings, trimmed, replaced, .. } = sorter;
    report.check()?;

    let first_seq = db.log_size()?;
    let (first_segment, mut stored) = (db.next_segment()?, vec![Vec::<Hash>::new(); intakes.len()]);
    let mut ids = std::mem::take(&mut batch.ids);
    if !trimmed.is_empty() {
        ids.retain(|entry| !trimmed.contains_key(&entry.place()));
    }
    let (mut places, mut more_ids) = (vec![0; batch.pieces.len()], Vec::new());
    // Every withdrawal comes first, since it withdraws whatever has a lower id.
    let withdrawals =
        replaced.iter().map(|(piece, hashes)| (SegmentKind::Amended, None, piece, &hashes[..]));
    let usage = batch.pieces.iter().enumerate().map(|(index, piece)| match trimmed.get(&index) {
        Some((rest, hashes)) => (SegmentKind::Usage, None, rest, &hashes[..]),
        None => (SegmentKind::Usage, Some(index), piece, &[][..]),
    });
    let kept: Vec<_> =
        withdrawals.chain(usage).filter(|(.., piece, _)| piece.records > 0).collect();
    for few in kept.chunks(32) {
        db.put_inputs(few.iter().map(|it| batch.spool.blob(it.2)).collect::<Result<_>>()?)?;
    }
    let mut segments = Vec::new();
    for (place, (kind, whole, piece, hashes)) in kept.into_iter().enumerate() {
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
        segments.push((first_seq + piece.file as u64, segment));
        stored[piece.file].push(piece.hash);
        whole.into_iter().for_each(|index| places[index] = place);
        more_ids.extend(hashes.iter().map(|hash| IdEntry::new(*hash, place)));
    }
    db.add_segments(&segments)?;
    ids.iter_mut().for_each(|entry| *entry = IdEntry::new(entry.hash(), places[entry.place()]));
    if !more_ids.is_empty() {
        ids.append(&mut more_ids);
        ids.sort_unstable();
        ids.dedup();
    }
    db.index_ids(first_segment, ids)?;
    batch.spellings.iter().try_for_each(|(sku, spelling)| db.add_spelling(sku, spelling))?;
    for (place, ((intake, (source, file)), segments)) in
        intakes.iter().zip(batch.files).zip(stored).enumerate()
    {
        let Intake { added, repeated, amended, .. } = *intake;
        let pieces = replaced
            .iter()
            .map(|(piece, _)| piece)
            .chain(&batch.pieces)
            .take_while(|_| amended > 0 || manner.restore);
        let touches =
            covering(pieces.filter(|piece| piece.file == place).map(|piece| &piece.extent));
        let reason = if amended > 0 || manner.restore { manner.reason } else { "" };
        db.append(
            Author { actor, reason },
            Event::Usage(UsageLoad { source, file, added, repeated, amended, touches, segments }),
        )?;
    }
    Ok((intakes, sightings))
}

impl Sorter<'_> {
    fn sort(&mut self, db: &mut Db<'_>) -> Result<()> {
        // Most pieces have no id whose hash is anywhere else, and are stored as they are.
        let mut suspect = std::mem::take(&mut self.batch.has_repeats);
        let mut hits = self.hits.iter().peekable();
        for entry in &self.batch.ids {
            while hits.next_if(|hit| hit.0 < entry.hash()).is_some() {}
            let Some(hit) = hits.peek() else { break };
            suspect[entry.place()] |= hit.0 == entry.hash();
        }
        self.batch.ids.dedup();
        let mut order: Vec<usize> = (0..suspect.len()).collect();
        order.sort_by_key(|index| self.batch.pieces[*index].extent.start);
        for index in order {
            let piece = &self.batch.pieces[index];
            if !suspect[index] {
                self.intakes[piece.file].added += piece.records as u64;
                if self.is_compared[piece.file] {
                    let records = self.batch.spool.records(piece)?;
                    for row in 0..records.len() {
                        self.sightings[piece.file].note_earliest(records.span(row));
                        self.sightings[piece.file].note_latest(records.span(row));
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
            let (id, ids) = (own.records.id(row), &self.batch.ids);
            if own.find(id) != Some(row) {
                wanted.entry(index).or_default().push(row);
                continue;
            }
            let hash = id_hash(id);
            let before = ids[ids.partition_point(|entry| entry.hash() < hash)..]
                .iter()
                .take_while(|entry| **entry < IdEntry::new(hash, index));
            before.for_each(|entry| wanted.entry(entry.place()).or_default().push(row));
        }
        let mut earlier = vec![Earlier::default(); own.records.len()];
        for (other, rows) in wanted {
            let (among, same_file) = (
                self.piece(other)?,
                self.batch.pieces[other].file == self.batch.pieces[index].file,
            );
            for (row, other_row) in
                rows.into_iter().filter_map(|row| Some((row, among.find(own.records.id(row))?)))
            {
                match (among.records.same(other_row, &own.records, row), &mut earlier[row]) {
                    (true, earlier) if same_file => earlier.same_in_file = true,
                    (true, earlier) => earlier.same_elsewhere = true,
                    (false, earlier) => earlier.differs = Some((other, other_row)),
                }
            }
        }
        Ok(earlier)
    }

    fn sort_piece(&mut self, db: &mut Db<'_>, index: usize) -> Result<()> {
        let (own, piece) = (self.piece(index)?, self.batch.pieces[index].clone());
        let (records, lines) = (&own.records, self.batch.spool.lines(&piece)?);
        let ids: Vec<&str> = (0..records.len()).map(|row| records.id(row)).collect();
        let rows = histories(db, &mut self.stored, &ids, &self.hits)?
            .into_iter()
            .zip(self.earlier(index, &own)?);
        let (mut kept, mut replaced) = (Vec::new(), Vec::new());
        for (row, (History { standing, voided }, earlier)) in rows.enumerate() {
            let (intake, is_same) =
                (&mut self.intakes[piece.file], |held: &Held| held.is_same(records, row));
            let stands = standing.first().is_some_and(is_same);
            let sighting = &mut self.sightings[piece.file];
            sighting.note_earliest(records.span(row));
            self.clashes.extend(earlier.differs.map(|other| ((index, row), other)));
            if !stands && !self.manner.restore && voided.iter().any(is_same) {
                intake.still_void += 1;
                self.void_rows.insert((index, row));
                continue;
            }
            match standing.first() {
                _ if stands || earlier.same_in_file => intake.repeated += 1,
                Some(old) if !self.manner.amend => {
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
                None => kept.push((0, row as u32)),
            }
        }
        if kept.len() < records.len() {
            let rest = self.spool(piece.file, &Usage::gather(&[records], &kept))?;
            self.trimmed.insert(index, rest);
        }
        for withdrawn in ByDay::of(&replaced).tables() {
            let withdrawn = self.spool(piece.file, withdrawn)?;
            self.replaced.push(withdrawn);
        }
        Ok(())
    }

    fn spool(&mut self, file: usize, records: &Usage) -> Result<(Piece, Vec<u64>)> {
        let hashes = (0..records.len()).map(|row| id_hash(records.id(row))).collect();
        Ok((self.batch.spool.add(Packed::new(file, records, &[])?)?, hashes))
    }

    /// Even `--amend` does not choose between two versions that come together.
    fn report_clashes(&mut self) -> Result<()> {
        let mut lines: BTreeMap<usize, Vec<u64>> = BTreeMap::new();
        for (own, other) in std::mem::take(&mut self.clashes) {
            if self.report.is_full()
                || self.void_rows.contains(&own)
                || self.void_rows.contains(&other)
            {
                continue;
            }
            for piece in [own.0, other.0] {
                if let std::collections::btree_map::Entry::Vacant(slot) = lines.entry(piece) {
                    slot.insert(self.batch.spool.lines(&self.batch.pieces[piece])?);
                }
            }
            let (among, others) = (self.piece(own.0)?, self.piece(other.0)?);
            let (id, differences) = (
                excerpt(among.records.id(own.1), 100),
                others.records.differences(other.1, &among.records, own.1),
            );
            let cause = format!(
                "`{id}` is also at {}:{}, with other content ({differences})",
                others.source, lines[&other.0][other.1]
            );
            let remedy = "give each record its own id; to correct a record, load the first version alone, then the second with --amend --reason TEXT";
            self.report.refuse(
                Problem::new(cause, remedy)
                    .in_file(&among.source)
                    .on_line(lines[&own.0][own.1])
                    .of_field("id"),
            );
        }
        Ok(())
    }
}

fn conflict(own: &Indexed, row: usize, old: &Held) -> Problem {
    let (id, differences) = (
        excerpt(own.records.id(row), 100),
        old.among.records.differences(old.row, &own.records, row),
    );
    let cause = format!(
        "`{id}` is already stored from {}, with other content ({differences})",
        old.among.source
    );
    let remedy = "if this version is the right one, add --amend --reason TEXT; if it is other usage, give it its own id";
    Problem::new(cause, remedy).in_file(&own.source).of_field("id")
}
