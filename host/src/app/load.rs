//! Loads a book's rules and files: all of them, or nothing.

use std::collections::BTreeSet;

use chargebook_engine::calendar::{Calendar, Period};
use chargebook_engine::codec::Document;
use chargebook_engine::facts::Sheet;
use chargebook_engine::log::{Event, SheetLoad};
use chargebook_engine::program::Program;
use chargebook_engine::rules::name_fault;
use chargebook_engine::words::{count, suggest};

use super::ahead::FirstDays;
use super::rules::check_fixed;
use super::vanished::{LostFacts, ReadSheet, sift_all};
use super::{App, Manner, Sending};
use crate::book::Book;
use crate::error::{Problem, Result};
use crate::import::sheets::SheetFiles;
use crate::import::usage::UsageFile;
use crate::import::{Report, Settings};
use crate::store::{Db, Keep, NOW};

/// The source of the book's costs, drivers, capacity and tables.
pub const BOOK_SOURCE: &str = "(book)";

/// A name that a user gives to a source. Those in brackets are kept for sheets.
pub fn source_name(name: &str) -> Result<String> {
    match name_fault(name).or(name.starts_with('(').then_some("starts with a bracket")) {
        Some(cause) => Err(Problem::new(format!("it {cause}"), "choose another name")
            .of_field("source")
            .into()),
        None => Ok(name.to_owned()),
    }
}

/// Where a command gets its rules and facts.
#[derive(Clone, Copy)]
pub enum Load<'a> {
    Book(&'a Book, Manner<'a>),
    /// The rules in force, and the facts that have been sent.
    Stored,
}

/// A name that is likely a slip also blocks the periods of its rows: see `misspelt`.
pub(super) fn warn_of_unread_drivers(sheet: &Sheet, program: &Program, report: &mut Report) {
    let read: BTreeSet<&str> = program.steps.iter().flat_map(|step| step.drivers()).collect();
    let rows = sheet.monthly_drivers.values().flatten().chain(&sheet.standing_drivers);
    let given: BTreeSet<&str> = rows.map(|row| row.driver.as_str()).collect();
    for driver in given.difference(&read).filter(|_| !read.is_empty()) {
        let remedy = suggest(driver, read.iter().copied(), "add a step for it, or remove its rows");
        report.warn(format!("no step reads the driver `{driver}`; {remedy}"));
    }
}

impl App<'_> {
    /// Returns the rules, and the size of the log with all of it stored. `period` is the one that
    /// is about to be computed.
    pub(super) fn load(&self, load: Load<'_>, period: Period) -> Result<(Program, u64)> {
        let (program, log_size) = match load {
            Load::Book(book, manner) => self.load_book(book, manner, period)?,
            Load::Stored => self.active_program()?,
        };
        let LostFacts::Withdraw(reason) = self.lost_facts else { return Ok((program, log_size)) };
        self.withdraw_vanished(period, reason)?;
        Ok((program, self.read(|db| db.log_size())?))
    }

    fn load_book(&self, book: &Book, manner: Manner<'_>, period: Period) -> Result<(Program, u64)> {
        let program = self.program(book)?;
        let inputs = book.inputs()?;
        let settings = Settings::of_book(book);
        let known = self.read(|db| db.sources())?;
        let mut report = Report::default();
        let reason = if manner.amend { "" } else { manner.reason };

        let sheet_files = SheetFiles::open(&inputs)?;
        let fingerprint = sheet_files.fingerprint(&settings);
        let has_changed = known.get(BOOK_SOURCE).is_none_or(|it| it.fingerprint != fingerprint);
        let sheet = has_changed
            .then(|| sheet_files.read(&program.tree, &settings, &mut report))
            .transpose()?;
        sheet.iter().for_each(|sheet| warn_of_unread_drivers(sheet, &program, &mut report));
        let files = inputs.usage.iter().map(UsageFile::from);
        let (mut batch, unchanged) =
            self.read_usage(files.collect(), &known, &settings, &mut report)?;
        self.conclude(&mut report)?;
        let sheet = sheet.map(|sheet| ReadSheet::new(sheet, &inputs, &program.tree, &settings));
        let sheet = sheet.transpose()?;

        let calendar = Calendar::new(period, &program.rules.timezone)?;
        let first_days = self.ahead.map(|_| FirstDays::of(&mut batch, &calendar)).transpose()?;
        let names: BTreeSet<&str> = inputs.usage.iter().map(|file| file.name.as_str()).collect();
        let is_listed = known.iter().all(|(name, it)| it.in_book == names.contains(name.as_str()));
        let store = |db: &mut Db<'_>| {
            db.enrol()?;
            check_fixed(db, book)?;
            self.store_rules(db, &program, book.text(), reason)?;
            if let Some(sheet) = sheet {
                let tree = &program.tree;
                self.store_sheet_files(db, BOOK_SOURCE, sheet, Some(fingerprint), tree, reason)?;
            }
            let intakes = self.store_usage(db, batch, &settings, manner, |_| Sending::BookFile)?;
            if !is_listed {
                self.store_book_files(db, &names)?;
            }
            if !is_listed || !intakes.is_empty() {
                sift_all(db)?;
            }
            Ok((intakes, db.log_size()?))
        };
        let (intakes, log_size) = match self.ahead.zip(first_days) {
            Some((ahead, days)) => {
                self.runtime.sandbox.work(|| ahead.during(days, || self.write(store)))
            }
            None => self.write(store),
        }?;

        for name in unchanged.iter().filter(|name| known[*name].void) {
            self.listener
                .warn(&format!("{name} was voided and has not changed since, so it is not billed"));
        }
        for intake in intakes.iter().filter(|intake| intake.still_void > 0) {
            self.listener.warn(&format!(
                "{}: {} voided before, and left void",
                intake.source,
                count(intake.still_void, "record")
            ));
        }
        for pattern in &inputs.unmatched {
            self.listener.warn(&format!("no file matches `{pattern}`"));
        }
        Ok((program, log_size))
    }

    /// For a collector or an import: `new` replaces the source's costs for the periods that it
    /// mentions, and all else whole.
    pub(super) fn store_sheet(
        &self,
        db: &mut Db<'_>,
        source: &str,
        new: Sheet,
        reason: &str,
    ) -> Result<()> {
        let sheet = latest_sheet(db, source)?.replaced_by(new);
        self.put_sheet(db, source, &sheet, reason)
    }

    /// Makes `sheet` the source's latest, unless it is already.
    pub(super) fn put_sheet(
        &self,
        db: &mut Db<'_>,
        source: &str,
        sheet: &Sheet,
        reason: &str,
    ) -> Result<()> {
        let latest = db.sheets(NOW)?.get(source).copied();
        if sheet.hash() == latest.unwrap_or_else(|| Sheet::default().hash()) {
            return Ok(());
        }
        let sheet = db.put_document(sheet, Keep::Input)?;
        let seq = db.append(
            self.because(reason),
            Event::Sheet(SheetLoad { source: source.to_owned(), sheet }),
        )?;
        db.add_sheet(seq, source, sheet)
    }
}

/// An empty sheet, if the source has none.
pub(super) fn latest_sheet(db: &mut Db<'_>, source: &str) -> Result<Sheet> {
    let latest = db.sheets(NOW)?.get(source).copied();
    Ok(latest.map(|hash| db.document(hash)).transpose()?.unwrap_or_default())
}
