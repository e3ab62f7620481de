//! Facts that a book's folder would give, when they are sent to the service instead.

use super::load::BOOK_SOURCE;
use super::rules::tree_of;
use super::vanished::ReadSheet;
use super::{App, Ingested};
use crate::book::Inputs;
use crate::error::Result;
use crate::import::sheets::SheetFiles;
use crate::import::{Report, Settings};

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
        let sheet = ReadSheet::new(sheet, inputs, &tree, &settings)?;
        let fingerprint = source.is_none().then(|| files.fingerprint(&settings));
        // No name can be that of a collector or an import.
        let name = source.map_or(BOOK_SOURCE.to_owned(), |source| format!("({source} sheets)"));
        self.write(|db| {
            let before = db.log_size()?;
            self.store_sheet_files(db, &name, sheet, fingerprint, &tree, reason)?;
            Ok(match db.log_size()? == before {
                true => Ingested { unchanged: vec![name], ..Ingested::default() },
                false => Ingested { replaced: vec![name], ..Ingested::default() },
            })
        })
    }
}
