//! Finds out what has become of the usage rows that files have lost.
//!
//! A listing says only that a row left its file. The row may since have been voided or amended, and
//! another source may send it, so each is looked up by its id before it counts as lost.

use std::collections::BTreeMap;
use std::rc::Rc;

use chargebook_base::error::{Error, Result};
use chargebook_base::record_ids::{IdEntry, id_hash};
use chargebook_format::calendar::{Instant, Span, overlaps};
use chargebook_format::facts::Usage;
use chargebook_store::{Db, Listing, RowSet, Segment};

use super::files::segments;
use crate::stored::histories::{Held, Indexed, SegmentCache, histories};

/// A row of one of the sets that were asked about.
struct Found<'a> {
    /// The index of the row's set.
    set: usize,
    segment: u64,
    records: &'a Usage,
    row: usize,
    /// The copies of the row that stand, from other sources. `None` if the row itself does not stand.
    copies: Option<Vec<Held>>,
}

/// Visits each row of `sets` that touches one of `spans`, in order of time.
fn look_up(
    db: &mut Db<'_>,
    sets: &[&RowSet],
    spans: &[Span],
    mut visit: impl FnMut(&mut Db<'_>, Found<'_>) -> Result<()>,
) -> Result<()> {
    let touches = |extent: &Span| spans.iter().any(|span| overlaps(extent, span));
    let mut wanted: Vec<(usize, Segment)> = Vec::new();
    for (set, rows) in sets.iter().enumerate() {
        let touching = segments(db, rows)?.into_iter().filter(|segment| touches(&segment.extent));
        wanted.extend(touching.map(|segment| (set, segment)));
    }
    wanted.sort_by_key(|(_, segment)| segment.extent.start);

    let mut cache = SegmentCache::new();
    let read = |db: &mut Db<'_>, cache: &mut SegmentCache<u64>, set: usize, segment: &Segment| {
        let among: Rc<Indexed> = cache
            .get(segment.id, || Ok(Indexed::new(db.document(segment.blob)?, &segment.source)))?;
        let rows = sets[set].rows(segment.id).filter(|row| touches(&among.records.extent(*row)));
        let rows: Vec<usize> = rows.collect();
        Ok::<_, Error>((among, rows))
    };
    // One search for all the ids reads each page of the index once.
    let mut entries = Vec::new();
    for (set, segment) in &wanted {
        let (among, rows) = read(db, &mut cache, *set, segment)?;
        entries.extend(rows.iter().map(|row| IdEntry::new(id_hash(among.records.id(*row)), 0)));
    }
    if entries.is_empty() {
        return Ok(());
    }
    entries.sort_unstable();
    let hits = db.find_ids(&entries)?;
    drop(entries);

    for (set, segment) in &wanted {
        let (among, rows) = read(db, &mut cache, *set, segment)?;
        let records = &among.records;
        let ids: Vec<&str> = rows.iter().map(|row| records.id(*row)).collect();
        for (row, history) in rows.iter().zip(histories(db, &mut cache, &ids, &hits)?) {
            let mut copies = history.standing;
            let own = copies.iter().position(|held| held.segment == segment.id);
            if let Some(place) = own {
                copies.swap_remove(place);
            }
            let copies = own.is_some().then_some(copies);
            visit(db, Found { set: *set, segment: segment.id, records, row: *row, copies })?;
        }
    }
    Ok(())
}

/// The rows that each source sends now.
#[derive(Default)]
struct Senders(BTreeMap<String, Option<RowSet>>);

impl Senders {
    /// A source with no listing only ever adds, so it sends all that it has sent.
    fn send_any(&mut self, db: &mut Db<'_>, copies: &[Held]) -> Result<bool> {
        for copy in copies {
            let source = &copy.among.source;
            if !self.0.contains_key(source) {
                self.0.insert(source.clone(), db.listing(source)?.map(|listing| listing.present));
            }
            if self.0[source].as_ref().is_none_or(|rows| rows.contains(copy.segment, copy.row)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A row that stands, that its file has lost, and that no other source sends.
pub struct LostRow<'a> {
    /// The index of the row's file among the listings.
    pub file: usize,
    pub segment: u64,
    pub records: &'a Usage,
    pub row: usize,
}

/// Visits the lost rows that touch one of `spans`.
pub fn each_lost(
    db: &mut Db<'_>,
    listings: &[(String, Listing)],
    spans: &[Span],
    mut visit: impl FnMut(LostRow<'_>) -> Result<()>,
) -> Result<()> {
    let sets: Vec<&RowSet> = listings.iter().map(|(_, listing)| &listing.lost).collect();
    let mut senders = Senders::default();
    look_up(db, &sets, spans, |db, Found { set, segment, records, row, copies }| match copies {
        Some(copies) if !senders.send_any(db, &copies)? => {
            visit(LostRow { file: set, segment, records, row })
        }
        _ => Ok(()),
    })
}

const ALL_TIME: &[Span] = std::slice::from_ref(&(Instant::MIN..Instant::MAX));

/// Takes the rows that are not lost after all out of `listings`, and stores them. A renamed file's
/// rows are then looked up once, and not at every run.
pub fn sift(db: &mut Db<'_>, listings: &mut [(String, Listing)]) -> Result<()> {
    let sets: Vec<&RowSet> = listings.iter().map(|(_, listing)| &listing.lost).collect();
    let mut lost = vec![RowSet::default(); sets.len()];
    let mut moved = lost.clone();
    let mut senders = Senders::default();
    look_up(db, &sets, ALL_TIME, |db, found| {
        if let Some(copies) = &found.copies {
            let sets = if senders.send_any(db, copies)? { &mut moved } else { &mut lost };
            sets[found.set].insert(found.segment, found.row);
        }
        Ok(())
    })?;
    for ((_, listing), (lost, moved)) in listings.iter_mut().zip(lost.into_iter().zip(moved)) {
        listing.lost = lost;
        listing.moved.add(&moved);
    }
    db.set_listings(listings)
}

/// Call it before `source` is voided. A row that had moved there from another file would stay
/// billed through that file's old copy, so it counts as lost again.
pub fn before_void(db: &mut Db<'_>, source: &str) -> Result<()> {
    db.drop_listing(source)?;
    let mut listings = db.listings()?;
    listings.retain(|(_, listing)| !listing.moved.is_empty());
    let sets: Vec<&RowSet> = listings.iter().map(|(_, listing)| &listing.moved).collect();
    let mut orphans = vec![RowSet::default(); sets.len()];
    look_up(db, &sets, ALL_TIME, |_, found| {
        if found.copies.iter().flatten().any(|copy| copy.among.source == source) {
            orphans[found.set].insert(found.segment, found.row);
        }
        Ok(())
    })?;
    for ((_, listing), orphans) in listings.iter_mut().zip(orphans) {
        listing.moved.remove(&orphans);
        listing.lost.add(&orphans);
    }
    db.set_listings(&listings)
}
