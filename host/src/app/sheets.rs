//! Facts that a book's folder would give, when they are sent to the service instead.

use super::load::BOOK_SOURCE;
use super::rules::tree_of;
use super::{App, Ingested, Manner};
use crate::book::Inputs;
use crate::error::Result;
use crate::import::sheets::SheetFiles;
use crate::import::usage::UsageFile;
use crate::import::{Report, Settings};
use crate::store::Source;

impl App<'_> {
    /// With no `source`, they stand for the book's own files.
    pub fn ingest_sheets(
        &self,
        source: Option<&str>,
        inputs: &Inputs,
        reason: &str,
    ) -> Result<Ingested> {
        let (book, files, mut report) =
            (self.active_book()?, SheetFiles::open(inputs)?, Report::default());
        let (settings, tree) = (Settings::of_book(&book), tree_of(&book.rules)?);
        let sheet = files.read(&tree, &settings, &mut report)?;
        self.conclude(&mut report)?;
        // No name can be that of a collector or an import.
        let name = source.map_or(BOOK_SOURCE.to_owned(), |source| format!("({source} sheets)"));
        self.write(|db| {
            let before = db.log_size()?;
            self.store_sheet(db, &name, sheet, reason)?;
            if source.is_none() {
                db.set_source(
                    &name,
                    Source {
                        fingerprint: files.fingerprint(&settings),
                        in_book: false,
                        void: false,
                    },
                )?;
            }
            Ok(match db.log_size()? == before {
                true => Ingested { unchanged: vec![name], ..Ingested::default() },
                false => Ingested { replaced: vec![name], ..Ingested::default() },
            })
        })
    }

    /// As a run treats a book's file: one that equals its latest load is passed over, even if void.
    pub fn ingest_if_changed(
        &self,
        file: UsageFile,
        settings: &Settings,
        manner: Manner<'_>,
    ) -> Result<Ingested> {
        let known = self.read(|db| db.sources())?.remove(&file.name);
        let sent = file.content()?.map(|content| settings.fingerprint(&file.name, content));
        match known.filter(|known| Some(known.fingerprint) == sent) {
            Some(_) => Ok(Ingested { unchanged: vec![file.name], ..Ingested::default() }),
            None => self.ingest(vec![file], settings, manner),
        }
    }
}
