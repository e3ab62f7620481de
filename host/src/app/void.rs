//! `void`: withdraws usage, by id or by source. What was stored stays, and stops counting.

use std::collections::BTreeSet;

use chargebook_engine::log::{Event, RecordsVoid, SourceVoid};
use chargebook_engine::words::{excerpt, suggest};
use serde::Serialize;

use super::App;
use super::histories::{Held, Shelf, by_day, covering, histories};
use super::load::BOOK_SOURCE;
use crate::error::{Error, Problem, Result};
use crate::store::{IdEntry, Keep, Segment, SegmentKind, Source, id_hash};

#[derive(Clone, Copy, Debug, Serialize, schemars::JsonSchema)]
pub struct Voided {
    pub voided: u64,
}

impl App<'_> {
    /// An id that is void already is passed over, and one that was never stored refuses them all.
    pub fn void_records(&self, ids: &[String], reason: &str) -> Result<Voided> {
        let ids: Vec<&str> =
            ids.iter().map(|id| id.trim()).collect::<BTreeSet<_>>().into_iter().collect();
        let mut wanted: Vec<IdEntry> = ids.iter().map(|id| IdEntry::new(id_hash(id), 0)).collect();
        wanted.sort_unstable();
        self.write(|db| {
            let hits = db.find_ids(&wanted)?;
            let found = histories(db, &mut Shelf::new(), &ids, &hits)?;
            let unknown = ids
                .iter()
                .zip(&found)
                .filter(|(_, history)| history.standing.is_empty() && history.voided.is_empty());
            let remedy = "check the id; a file's records are stored by `run` or `ingest`";
            let unknown: Vec<Problem> = unknown
                .map(|(id, _)| {
                    Problem::new(format!("no record `{}` is stored", excerpt(id, 100)), remedy)
                })
                .collect();
            if !unknown.is_empty() {
                return Err(Error {
                    outcome: Some("Nothing was voided.".to_owned()),
                    ..unknown.into()
                });
            }
            let standing: Vec<Held> =
                found.iter().filter_map(|history| history.standing.first().cloned()).collect();
            if standing.is_empty() {
                return Ok(Voided { voided: 0 });
            }
            let (seq, first_segment) = (db.log_size()?, db.next_segment()?);
            let (mut entries, mut segments) = (Vec::new(), Vec::new());
            for (place, records) in by_day(&standing).iter().enumerate() {
                let (id, blob) =
                    (first_segment + place as u64, db.put_document(records, Keep::Input)?);
                let (kind, source, extent) =
                    (SegmentKind::Voided, String::new(), records.whole_extent());
                db.add_segment(
                    seq,
                    &Segment { id, kind, source, blob, records: records.len() as u64, extent },
                )?;
                entries.extend(
                    (0..records.len()).map(|row| IdEntry::new(id_hash(records.id(row)), place)),
                );
                segments.push(blob);
            }
            entries.sort_unstable();
            db.index_ids(first_segment, entries)?;
            let extents: Vec<_> =
                standing.iter().map(|held| held.among.records.extent(held.row)).collect();
            let touches = covering(extents.iter());
            let ids =
                standing.iter().map(|held| held.among.records.id(held.row).to_owned()).collect();
            db.append(
                self.because(reason),
                Event::VoidRecords(RecordsVoid { ids, touches, segments }),
            )?;
            Ok(Voided { voided: standing.len() as u64 })
        })
    }

    /// `names` are the ways in which the source may be known. A record that another source sent
    /// too stays billed.
    pub fn void_source(&self, names: &[String], reason: &str) -> Result<Voided> {
        self.write(|db| {
            if let Some(voided) = self.void_bill(db, names, reason)? {
                return Ok(voided);
            }
            let mut sources = db.sources()?;
            sources.remove(BOOK_SOURCE);
            let Some((name, source)) = names.iter().find_map(|name| sources.get_key_value(name))
            else {
                let name = names.first().map_or("", String::as_str);
                let remedy = suggest(
                    name,
                    sources.keys().map(String::as_str),
                    "give its path from the book's folder, as `chargebook log` shows it",
                );
                return Err(Error::new(format!("no usage has come from `{name}`"), remedy));
            };
            if source.void {
                return Ok(Voided { voided: 0 });
            }
            let segments = db.segments_of(name)?;
            let records = segments.iter().map(|segment| segment.records).sum();
            let touches = covering(segments.iter().map(|segment| &segment.extent));
            let seq = db.append(
                self.because(reason),
                Event::VoidSource(SourceVoid { source: name.clone(), records, touches }),
            )?;
            db.add_source_void(seq, name)?;
            db.set_source(name, Source { void: true, ..*source })?;
            Ok(Voided { voided: records })
        })
    }
}
