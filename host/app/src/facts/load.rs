//! Loads a book's rules and files: all of them, or nothing.

use std::collections::BTreeSet;

use chargebook_base::error::Result;
use chargebook_engine::program::Program;
use chargebook_format::words::count;
use chargebook_import::files::Report;
use chargebook_import::files::sheets::SheetFiles;
use chargebook_import::files::usage::UsageFile;
use chargebook_store::Db;

use super::ingest::{Sending, read_usage, store_usage, warn_and_check};
use super::labels::warn_of_unreadable_records;
use super::unread::warn_of_unread_drivers;
use super::vanished::{ReadFacts, sift_all, store_book_files, store_sheet_files};
use crate::context::{LocalBook, WholeTenant};
use crate::stored::rules::{active_program, check_fixed, program_of_book, store_rules};
use crate::stored::sheets::BOOK_SOURCE;

/// Loads the local book, if there is one. Returns the rules to compute under, and the size of the log
/// with all of the book stored.
pub(crate) fn load_facts(tenant: &WholeTenant<'_>) -> Result<(Program, u64)> {
    let Some(LocalBook { book, conflicts }) = tenant.local_book() else {
        let (program, log_size) = active_program(tenant)?;
        warn_of_unreadable_records(tenant, &program)?;
        return Ok((program, log_size));
    };
    let program = program_of_book(tenant, book)?;
    let inputs = book.inputs()?;
    let settings = book.file_settings();
    let known = tenant.read(|db| db.sources())?;
    let mut report = Report::default();
    let reason = if conflicts.amend { "" } else { conflicts.reason };

    let sheet_files = SheetFiles::open(&inputs)?;
    let fingerprint = sheet_files.fingerprint(&settings);
    let has_changed = known.get(BOOK_SOURCE).is_none_or(|it| it.fingerprint != fingerprint);
    let mut changed_facts = None;
    if has_changed {
        let facts = sheet_files.read(&program.tree, &settings, &mut report)?;
        warn_of_unread_drivers(&facts, &program, &mut report);
        changed_facts = Some(facts);
    }
    let files = inputs.usage.iter().map(UsageFile::from);
    let mut read = read_usage(tenant, files.collect(), &known, &settings, &mut report)?;
    let unchanged = std::mem::take(&mut read.unchanged);
    warn_and_check(tenant.progress(), &mut report)?;
    let changed_facts = changed_facts
        .map(|facts| ReadFacts::new(facts, &sheet_files, &inputs, &program.tree, &settings))
        .transpose()?;

    let names: BTreeSet<&str> = inputs.usage.iter().map(|file| file.name.as_str()).collect();
    let is_listed = known.iter().all(|(name, it)| it.in_book == names.contains(name.as_str()));
    let store = |db: &mut Db<'_>| {
        db.enrol()?;
        check_fixed(db, book)?;
        store_rules(tenant, db, &program, book, None, reason)?;
        if let Some(facts) = changed_facts {
            let tree = &program.tree;
            store_sheet_files(tenant, db, BOOK_SOURCE, facts, Some(fingerprint), tree, reason)?;
        }
        let intakes = store_usage(tenant, db, read, &settings, conflicts, |_| Sending::BookFile)?;
        if !is_listed {
            store_book_files(tenant, db, &names)?;
        }
        if !is_listed || !intakes.is_empty() {
            sift_all(db)?;
        }
        Ok((intakes, db.log_size()?))
    };
    let (intakes, log_size) = tenant.write(store)?;
    if !intakes.is_empty() {
        tenant.store().checkpoint_in_background();
    }

    for name in unchanged.iter().filter(|name| known[*name].void) {
        tenant
            .progress()
            .warn(&format!("{name} was voided and has not changed since, so it is not billed"));
    }
    for intake in intakes.iter().filter(|intake| intake.still_void > 0) {
        tenant.progress().warn(&format!(
            "{}: {} voided before, and left void",
            intake.source,
            count(intake.still_void, "record")
        ));
    }
    for pattern in &inputs.unmatched {
        tenant.progress().warn(&format!("no file matches `{pattern}`"));
    }
    warn_of_unreadable_records(tenant, &program)?;
    Ok((program, log_size))
}
