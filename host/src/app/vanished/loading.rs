//! Stores a source's sheet and a book's list of files, and marks what they have lost.

use std::collections::BTreeSet;

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Calendar;
use chargebook_engine::facts::Sheet;
use chargebook_engine::rules::{Rules, Tree};
use chargebook_engine::words::{count, excerpt};

use super::monthly::{Comparison, UNKNOWN_FILE, join, with_rows_of};
use super::{files, rows};
use crate::app::load::latest_sheet;
use crate::app::rules::in_force;
use crate::app::{App, Ingested};
use crate::book::{InputFile, Inputs};
use crate::error::Result;
use crate::import::sheets::SheetFiles;
use crate::import::{Report, Settings};
use crate::store::{Db, Listing, NOW, SheetParts, Source, Standing};

/// The topic of the log's notes about lost facts.
pub const TOPIC: &str = "vanished";
/// The fingerprint of a file that has been deleted. No file has it, so one that comes back is read.
pub const GONE: Hash = Hash([0; 32]);
/// A file's name is part of a key, whose size PostgreSQL limits.
const NAME_CHARACTERS: usize = 400;

/// A source's costs, drivers, capacity and tables, with the file of each cost and monthly driver.
pub struct ReadSheet {
    pub sheet: Sheet,
    parts: SheetParts,
}

impl ReadSheet {
    /// `sheet` is what all of `inputs` were read as, and they had no problem.
    pub fn new(sheet: Sheet, inputs: &Inputs, tree: &Tree, settings: &Settings) -> Result<Self> {
        let read_alone = |alone: Inputs| {
            let mut report = Report::default();
            let part = SheetFiles::open(&alone)?.read(tree, settings, &mut report)?;
            report.check().map(|()| part)
        };
        let mut parts = SheetParts::new();
        let mut add = |file: &InputFile, part: Sheet| {
            let key = (excerpt(&file.name, NAME_CHARACTERS), Standing::Given);
            join(parts.entry(key).or_default(), &part);
        };
        for file in &inputs.costs {
            let part = match inputs.costs.len() {
                1 => Sheet { costs: sheet.costs.clone(), ..Sheet::default() },
                _ => read_alone(Inputs { costs: vec![file.clone()], ..Inputs::default() })?,
            };
            add(file, part);
        }
        for file in &inputs.drivers {
            let part = match inputs.drivers.len() {
                1 => Sheet { monthly_drivers: sheet.monthly_drivers.clone(), ..Sheet::default() },
                _ => read_alone(Inputs { drivers: vec![file.clone()], ..Inputs::default() })?,
            };
            add(file, part);
        }
        Ok(Self { sheet, parts })
    }
}

fn lost_parts(parts: &SheetParts) -> impl Iterator<Item = (&(String, Standing), &Sheet)> {
    parts.iter().filter(|((_, standing), _)| *standing == Standing::Lost)
}

/// Takes the rows that are not lost after all out of every listing. Returns the listings that had any.
pub fn sift_all(db: &mut Db<'_>) -> Result<Vec<(String, Listing)>> {
    let mut listings = db.listings_with_losses()?;
    rows::sift(db, &mut listings)?;
    Ok(listings)
}

/// The instant at which the last closed period ends.
fn closed_until(db: &mut Db<'_>) -> Result<i64> {
    let Some(first_open) = db.closings(NOW)?.first_open() else { return Ok(i64::MIN) };
    let version = in_force(db)?;
    let rules: Rules = db.document(version.rules)?;
    Ok(Calendar::new(first_open, &rules.timezone)?.start())
}

impl App<'_> {
    /// Stores what a source's files give. `fingerprint` is theirs, if the source keeps one.
    pub(in crate::app) fn store_sheet_files(
        &self,
        db: &mut Db<'_>,
        source: &str,
        read: ReadSheet,
        fingerprint: Option<Hash>,
        tree: &Tree,
        reason: &str,
    ) -> Result<()> {
        let mut old = db.sheet_parts(source)?;
        if old.is_empty() {
            // A store of schema 4 does not say which file gave which cost.
            old.insert((UNKNOWN_FILE.to_owned(), Standing::Given), latest_sheet(db, source)?);
        }
        let closed = db.closings(NOW)?.latest().map(|latest| latest.closing.period).collect();
        let parts = Comparison { old: &old, new: &read.parts, closed: &closed, tree }.parts();
        self.put_sheet(db, source, &with_rows_of(read.sheet, &parts), reason)?;
        if parts != old {
            db.set_sheet_parts(source, &parts)?;
        }
        if lost_parts(&parts).next().is_some() && lost_parts(&parts).ne(lost_parts(&old)) {
            self.note(db, TOPIC, format!("the files of {source} have lost costs or drivers"), "")?;
        }
        match fingerprint {
            Some(fingerprint) => {
                db.set_source(source, Source { fingerprint, in_book: false, void: false })
            }
            None => Ok(()),
        }
    }

    /// Records that the book's usage files are these. One that it had before has been deleted:
    /// it returns their names.
    pub(in crate::app) fn store_book_files(
        &self,
        db: &mut Db<'_>,
        names: &BTreeSet<&str>,
    ) -> Result<Vec<String>> {
        let mut gone = Vec::new();
        for (name, source) in db.sources()? {
            let in_book = names.contains(name.as_str());
            if in_book == source.in_book {
                continue;
            }
            if in_book || source.void {
                db.set_source(&name, Source { in_book, ..source })?;
            } else {
                db.set_source(&name, Source { fingerprint: GONE, in_book, ..source })?;
                gone.push(name);
            }
        }
        let Some(first) = gone.first() else { return Ok(gone) };
        let text = match gone.len() - 1 {
            0 => format!("{first} is gone from the book"),
            more => format!("{first} and {} are gone from the book", count(more, "more file")),
        };
        self.note(db, TOPIC, text, "")?;
        let closed_until = closed_until(db)?;
        let mut listings = Vec::new();
        for name in &gone {
            let listing = files::last_listing(db, name)?;
            listings.push((name.clone(), files::after_deletion(db, listing, closed_until)?));
        }
        db.set_listings(&listings).map(|()| gone)
    }

    /// For a book that is pushed, once its files have been sent: the names of all its usage files.
    pub fn list_book_files(&self, names: &[String]) -> Result<Ingested> {
        let names = names.iter().map(String::as_str).collect();
        self.write(|db| {
            let gone = self.store_book_files(db, &names)?;
            sift_all(db)?;
            Ok(Ingested { gone, ..Ingested::default() })
        })
    }
}
