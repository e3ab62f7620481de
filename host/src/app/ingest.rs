//! `ingest`: takes in usage files.

use std::collections::BTreeMap;

use chargebook_engine::blob::Hash;
use rayon::prelude::*;
use serde::Serialize;

use super::intake::{Intake, Manner, take_in};
use super::{Amount, App};
use crate::error::Result;
use crate::import::usage::{self, Batch, UsageFile};
use crate::import::{Report, Settings};
use crate::store::{Db, Source};

#[derive(Clone, Debug, Default, Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct Ingested {
    pub loaded: Vec<Intake>,
    /// Files that equal their latest load.
    pub unchanged: Vec<String>,
    /// Sources whose costs, drivers, capacity or tables have changed.
    pub replaced: Vec<String>,
}

impl Ingested {
    pub fn append(&mut self, more: Self) {
        self.loaded.extend(more.loaded);
        self.unchanged.extend(more.unchanged);
        self.replaced.extend(more.replaced);
    }
}

impl App<'_> {
    pub fn ingest(
        &self,
        files: Vec<UsageFile>,
        settings: &Settings,
        manner: Manner<'_>,
    ) -> Result<Ingested> {
        // Naming a file is asking for it, even if it was voided or has been amended since.
        let mut known = self.read(|db| db.sources())?;
        let in_book: Vec<bool> = files
            .iter()
            .map(|file| known.get(&file.name).is_some_and(|source| source.in_book))
            .collect();
        let in_book: BTreeMap<String, bool> =
            files.iter().map(|file| file.name.clone()).zip(in_book).collect();
        known.retain(|_, source| !source.void && !manner.amend && !manner.restore);
        let mut report = Report::default();
        let (batch, unchanged) = self.read_usage(files, &known, settings, &mut report)?;
        self.conclude(&mut report)?;
        let loaded = self.write(|db| {
            db.enrol()?;
            self.store_usage(db, batch, settings, manner, |name| in_book[name])
        })?;
        Ok(Ingested { loaded, unchanged, replaced: Vec::new() })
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

    pub(super) fn store_usage(
        &self,
        db: &mut Db<'_>,
        batch: Batch,
        settings: &Settings,
        manner: Manner<'_>,
        in_book: impl Fn(&str) -> bool,
    ) -> Result<Vec<Intake>> {
        let files: Vec<(String, Hash)> = batch.files.clone();
        let intakes = take_in(db, self.actor, batch, manner)?;
        for (name, content) in &files {
            db.set_source(
                name,
                Source {
                    fingerprint: settings.fingerprint(name, *content),
                    in_book: in_book(name),
                    void: false,
                },
            )?;
        }
        Ok(intakes)
    }
}
