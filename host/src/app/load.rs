//! Loads a book's rules and files: all of them, or nothing.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_engine::calendar::{Calendar, Period};
use chargebook_engine::codec::Document;
use chargebook_engine::facts::Sheet;
use chargebook_engine::log::{Event, SheetLoad};
use chargebook_engine::program::Program;
use chargebook_engine::rules::name_fault;
use chargebook_engine::words::{count, suggest};

use super::ahead::FirstDays;
use super::rules::check_fixed;
use super::{App, Manner};
use crate::book::{Book, Inputs};
use crate::error::{Problem, Result};
use crate::import::sheets::SheetFiles;
use crate::import::usage::UsageFile;
use crate::import::{Report, Settings};
use crate::store::{Db, Keep, NOW, SegmentKind, Source};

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

/// A slip in a driver's name would leave that row's cost center out of a split.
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
    /// Returns the rules, and the size of the log with all of it stored. `period` only decides
    /// which missing files are worth a warning.
    pub(super) fn load(&self, load: Load<'_>, period: Period) -> Result<(Program, u64)> {
        let Load::Book(book, manner) = load else { return self.active_program() };
        let (program, inputs, settings) =
            (self.program(book)?, book.inputs()?, Settings::of_book(book));
        let (known, mut report) = (self.read(|db| db.sources())?, Report::default());
        let reason = if manner.amend { "" } else { manner.reason };
        let sheet_files = SheetFiles::open(&inputs)?;
        let sheet_source =
            Source { fingerprint: sheet_files.fingerprint(&settings), in_book: false, void: false };
        let sheet = (known.get(BOOK_SOURCE) != Some(&sheet_source))
            .then(|| sheet_files.read(&program.tree, &settings, &mut report))
            .transpose()?;
        sheet.iter().for_each(|sheet| warn_of_unread_drivers(sheet, &program, &mut report));
        let files = inputs.usage.iter().map(UsageFile::from);
        let (mut batch, unchanged) =
            self.read_usage(files.collect(), &known, &settings, &mut report)?;
        self.conclude(&mut report)?;
        let calendar = Calendar::new(period, &program.rules.timezone)?;
        let first_days = self.ahead.map(|_| FirstDays::of(&mut batch, &calendar)).transpose()?;
        let store = |db: &mut Db<'_>| {
            db.enrol()?;
            check_fixed(db, book)?;
            self.store_rules(db, &program, book.text(), reason)?;
            if let Some(sheet) = sheet {
                self.store_sheet(db, BOOK_SOURCE, sheet, reason)?;
                db.set_source(BOOK_SOURCE, sheet_source)?;
            }
            for name in unchanged.iter().filter(|name| !known[*name].in_book) {
                db.set_source(name, Source { in_book: true, ..known[name] })?;
            }
            Ok((self.store_usage(db, batch, &settings, manner, |_| true)?, db.log_size()?))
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
        self.warn_of_missing(&inputs, &known, &calendar)?;
        Ok((program, log_size))
    }

    fn warn_of_missing(
        &self,
        inputs: &Inputs,
        known: &BTreeMap<String, Source>,
        calendar: &Calendar,
    ) -> Result<()> {
        inputs
            .unmatched
            .iter()
            .for_each(|pattern| self.listener.warn(&format!("no file matches `{pattern}`")));
        let is_there =
            |name: &String| inputs.usage.binary_search_by(|file| file.name.cmp(name)).is_ok();
        let gone: Vec<&String> = known
            .iter()
            .filter(|(name, source)| source.in_book && !is_there(name))
            .map(|(name, _)| name)
            .collect();
        if gone.is_empty() {
            return Ok(());
        }
        let segments = self.read(|db| db.segments(&(calendar.start()..calendar.end), NOW))?;
        let billed: BTreeSet<&String> = segments
            .iter()
            .filter(|segment| segment.kind == SegmentKind::Usage)
            .map(|segment| &segment.source)
            .collect();
        for name in gone.into_iter().filter(|name| billed.contains(name)) {
            self.listener.warn(&format!(
                "{name} is gone from the book, and its usage is still billed; to withdraw it: chargebook void --source {name} --reason TEXT"
            ));
        }
        Ok(())
    }

    pub(super) fn store_sheet(
        &self,
        db: &mut Db<'_>,
        source: &str,
        new: Sheet,
        reason: &str,
    ) -> Result<()> {
        let latest = db.sheets(NOW)?.get(source).copied();
        let sheet = latest
            .map(|hash| db.document::<Sheet>(hash))
            .transpose()?
            .unwrap_or_default()
            .replaced_by(new);
        if sheet.hash() == latest.unwrap_or_else(|| Sheet::default().hash()) {
            return Ok(());
        }
        let sheet = db.put_document(&sheet, Keep::Input)?;
        let seq = db.append(
            self.because(reason),
            Event::Sheet(SheetLoad { source: source.to_owned(), sheet }),
        )?;
        db.add_sheet(seq, source, sheet)
    }
}
