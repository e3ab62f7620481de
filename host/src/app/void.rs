//! `void`: withdraws usage, by id or by source. What was stored stays, and stops counting.

use std::collections::BTreeSet;

use chargebook_engine::facts::{Collected, Sheet};
use chargebook_engine::log::{Event, SourceVoid};
use chargebook_engine::words::{excerpt, suggest};
use serde::Serialize;

use super::histories::{ByDay, Held, Shelf, covering, histories};
use super::load::{BOOK_SOURCE, latest_sheet};
use super::withdrawn::{count_standing, withdraw};
use super::{App, vanished};
use crate::error::{Error, Problem, Result};
use crate::store::{Db, IdEntry, SegmentKind, Source, id_hash};

#[derive(Clone, Copy, Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Voided {
    pub voided: u64,
    /// The hours whose capacity and gaps were withdrawn, if the source is a collector.
    pub collected_hours: u64,
}

/// What a source has as a collector. Any other source has nothing.
fn collected(db: &mut Db<'_>, source: &str) -> Result<Collected> {
    Ok(latest_sheet(db, source)?.collected)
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
                return Ok(Voided::default());
            }
            withdraw(db, self.because(reason), SegmentKind::Voided, &ByDay::of(&standing))?;
            Ok(Voided { voided: standing.len() as u64, ..Voided::default() })
        })
    }

    /// `names` are the ways in which the source may be known. A record that another source sent
    /// too stays billed. A collector's capacity and gaps go with its usage.
    pub fn void_source(&self, names: &[String], reason: &str) -> Result<Voided> {
        self.write(|db| {
            if let Some(voided) = self.void_bill(db, names, reason)? {
                return Ok(voided);
            }
            let mut sources = db.sources()?;
            sources.remove(BOOK_SOURCE);
            let mut found = None;
            for name in names.iter().rev() {
                let collected = collected(db, name)?;
                if sources.contains_key(name) || collected != Collected::default() {
                    found = Some((name, collected));
                }
            }
            let Some((name, collected)) = found else {
                let name = names.first().map_or("", String::as_str);
                let remedy = suggest(
                    name,
                    sources.keys().map(String::as_str),
                    "give its path from the book's folder, as `chargebook log` shows it",
                );
                return Err(Error::new(format!("no usage has come from `{name}`"), remedy));
            };
            let (source, collected_hours) =
                (sources.get(name).filter(|source| !source.void), collected.hour_count());
            if source.is_none() && collected_hours == 0 {
                return Ok(Voided::default());
            }
            let segments = db.segments_of(name)?;
            let records = count_standing(db, &segments)?;
            vanished::before_void(db, name)?;
            // A gap that is withdrawn must show among the overrides of its month, as usage does.
            let seen = collected.extent();
            let touches = covering(segments.iter().map(|segment| &segment.extent).chain(&seen));
            let seq = db.append(
                self.because(reason),
                Event::VoidSource(SourceVoid { source: name.clone(), records, touches }),
            )?;
            db.add_source_void(seq, name)?;
            if let Some(source) = source {
                db.set_source(name, Source { void: true, ..*source })?;
            }
            if collected_hours > 0 {
                self.store_sheet(db, name, Sheet::default(), reason)?;
            }
            Ok(Voided { voided: records, collected_hours })
        })
    }
}
