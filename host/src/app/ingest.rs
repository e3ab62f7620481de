//! `ingest`: takes in usage files.

use std::collections::BTreeMap;

use chargebook_engine::blob::Hash;
use chargebook_engine::words::count;
use rayon::prelude::*;
use serde::Serialize;

use super::intake::{Intake, Manner, take_in};
use super::vanished::{after_load, last_listing, sift_all};
use super::{Amount, App};
use crate::error::Result;
use crate::import::usage::{self, Batch, UsageFile};
use crate::import::{Report, Settings};
use crate::store::{Db, Listing, Source};

#[derive(Clone, Debug, Default, Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct Ingested {
    pub loaded: Vec<Intake>,
    /// Files that equal their latest load.
    pub unchanged: Vec<String>,
    /// Sources whose costs, drivers, capacity or tables have changed.
    pub replaced: Vec<String>,
    /// Usage files that the book had, and has no longer.
    #[serde(default)]
    pub gone: Vec<String>,
}

impl Ingested {
    pub fn append(&mut self, more: Self) {
        self.loaded.extend(more.loaded);
        self.unchanged.extend(more.unchanged);
        self.replaced.extend(more.replaced);
        self.gone.extend(more.gone);
    }
}

/// What a load of usage is to its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sending {
    /// More records, which only add to those that it has sent.
    Records,
    /// All that a file now holds, so that a row which it no longer has is lost.
    File,
    /// A file that the book names, whose rows are also lost when the book no longer has it.
    BookFile,
}

/// Whether a name ends as that of a file of facts does.
pub fn is_file_name(name: &str) -> bool {
    const EXTENSIONS: [&str; 9] =
        ["csv", "tsv", "txt", "xlsx", "json", "jsonl", "ndjson", "gz", "zip"];
    name.rsplit_once('.')
        .is_some_and(|(_, own)| EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(own)))
}

impl Sending {
    /// Standard input and other pipes carry records.
    pub fn of(file: &UsageFile) -> Self {
        match file.path.as_ref().is_some_and(|path| path.is_file()) {
            true => Self::File,
            false => Self::Records,
        }
    }
}

impl App<'_> {
    /// Takes in each file as its `Sending` says, all of them or none.
    pub fn ingest(
        &self,
        files: Vec<(Sending, UsageFile)>,
        settings: &Settings,
        manner: Manner<'_>,
    ) -> Result<Ingested> {
        let sendings: BTreeMap<String, Sending> =
            files.iter().map(|(sending, file)| (file.name.clone(), *sending)).collect();
        // Naming a file is asking for it, even if it was voided or has been amended since. A book's
        // file that equals its latest load is passed over, as a run does.
        let mut known = self.read(|db| db.sources())?;
        known.retain(|name, source| {
            sendings.get(name) == Some(&Sending::BookFile)
                || (!source.void && !manner.amend && !manner.restore)
        });
        let mut report = Report::default();
        let files = files.into_iter().map(|(_, file)| file).collect();
        let (batch, unchanged) = self.read_usage(files, &known, settings, &mut report)?;
        self.conclude(&mut report)?;
        // The files of a book come one at a time, and are sifted once all have come.
        let sifts = batch.files.iter().any(|(name, _)| sendings[name] == Sending::File);
        let (loaded, listings) = self.write(|db| {
            db.enrol()?;
            let loaded = self.store_usage(db, batch, settings, manner, |name| sendings[name])?;
            Ok((loaded, if sifts { sift_all(db)? } else { Vec::new() }))
        })?;
        for (name, listing) in listings.iter().filter(|(name, _)| sendings.contains_key(name)) {
            if !listing.lost.is_empty() {
                let records = count(listing.lost.len(), "record");
                self.listener.warn(&format!(
                    "{name} has lost {records}: see the blocker `vanished` of the next run"
                ));
            }
        }
        Ok(Ingested { loaded, unchanged, ..Ingested::default() })
    }

    /// Passes on the warnings, and refuses if there is any problem.
    pub(super) fn conclude(&self, report: &mut Report) -> Result<()> {
        report.warnings.iter().for_each(|warning| self.listener.warn(warning));
        report.check()
    }

    /// Reads the files that differ from their latest load, and names the others.
    pub(super) fn read_usage(
        &self,
        files: Vec<UsageFile>,
        known: &BTreeMap<String, Source>,
        settings: &Settings,
        report: &mut Report,
    ) -> Result<(Batch, Vec<String>)> {
        self.runtime.sandbox.work(|| {
            let is_unchanged = |file: &UsageFile| match known.get(&file.name) {
                Some(source) => {
                    Ok(file.content()?.map(|content| settings.fingerprint(&file.name, content))
                        == Some(source.fingerprint))
                }
                None => Ok(false),
            };
            let verdicts: Vec<bool> = files.par_iter().map(is_unchanged).collect::<Result<_>>()?;
            let (unchanged, changed): (Vec<_>, Vec<_>) =
                files.into_iter().zip(verdicts).partition(|(_, unchanged)| *unchanged);
            let changed: Vec<UsageFile> = changed.into_iter().map(|(file, _)| file).collect();
            let sizes =
                changed.iter().filter_map(|file| Some(file.path.as_ref()?.metadata().ok()?.len()));
            self.listener.begin("Reading usage", Amount::Bytes(sizes.sum()));
            let batch =
                usage::read(&changed, settings, report, &|bytes| self.listener.advance(bytes))?;
            Ok((batch, unchanged.into_iter().map(|(file, _)| file.name).collect()))
        })
    }

    /// Stores the records, and marks the rows that a file has lost.
    pub(super) fn store_usage(
        &self,
        db: &mut Db<'_>,
        batch: Batch,
        settings: &Settings,
        manner: Manner<'_>,
        sending: impl Fn(&str) -> Sending,
    ) -> Result<Vec<Intake>> {
        if batch.files.is_empty() {
            return Ok(Vec::new());
        }
        let files: Vec<(String, Hash)> = batch.files.clone();
        let known = db.sources()?;
        let mut earlier = Vec::new();
        for (name, _) in &files {
            let is_compared = sending(name) != Sending::Records && known.contains_key(name);
            earlier.push(if is_compared { last_listing(db, name)? } else { Listing::default() });
        }
        let is_compared = Vec::from_iter(earlier.iter().map(|it| !it.present.is_empty()));
        let (intakes, sightings) = take_in(db, self.actor, batch, manner, &is_compared)?;
        let mut listings = BTreeMap::new();
        for (((name, content), listing), sighting) in files.into_iter().zip(earlier).zip(sightings)
        {
            let was_in_book = known.get(&name).is_some_and(|source| source.in_book);
            let source = Source {
                fingerprint: settings.fingerprint(&name, content),
                in_book: was_in_book || sending(&name) == Sending::BookFile,
                void: false,
            };
            db.set_source(&name, source)?;
            if sending(&name) != Sending::Records {
                listings.insert(name, after_load(db, listing, sighting)?);
            }
        }
        db.set_listings(&Vec::from_iter(listings))?;
        Ok(intakes)
    }
}
