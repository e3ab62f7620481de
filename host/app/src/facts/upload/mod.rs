//! One file of facts other than usage, sent by itself and not with the book.
//!
//! Each upload is a source of its own, known by its kind and its file's name. So it can change no
//! row of the book or of another upload. Unless its sender has said so, it neither changes what the
//! same name gave before, nor adds to what another source gives.

mod names;
pub mod sources;

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chargebook_base::error::{Error, Kind, Problem, Result};
use chargebook_base::files::read_at_most;
use chargebook_format::facts::SourceFacts;
use chargebook_format::words::{count, list};
use chargebook_import::files::Report;
use chargebook_report::ChangeRow;
use chargebook_sdk::abi::fold;
use chargebook_store::{Db, NOW, PartState, SheetParts};

use self::names::source_prefix;
use super::ingest::{source_name, warn_and_check};
use super::sent_files::{MAX_FILE_BYTES, SentFile, SheetKind, read_sent};
use super::sheets::PutSheets;
use super::unread::{warn_of_unknown_pools, warn_of_unread_drivers};
use super::upload_overlap::{Overlap, overlaps};
use super::vanished::store_sheet_files;
use crate::context::{App, WholeTenant};
use crate::reason::{self, Reason};
use crate::stored::log::log_row;
use crate::stored::rules::{active_book, program_in_force, tree_of};
use crate::stored::sheets::latest_source_facts;

/// An uploaded file is named as if it lay in this folder, so it is never taken for one of the book's.
pub const FOLDER: &str = "upload/";
/// How many rows a refusal lists.
const MOST_LISTED: usize = 50;

/// It takes the roles of [`PutSheets`].
pub struct SheetUpload<'a> {
    pub kind: SheetKind,
    /// The file's own name, with no folder.
    pub name: &'a str,
    pub path: &'a Path,
    /// It may change or lose rows that an upload of this kind and name gave before.
    pub replaces: bool,
    /// Its costs or capacity may add to what another source gives for the same thing.
    pub adds: bool,
    pub reason: Option<Reason>,
}

impl SheetUpload<'_> {
    /// Stores the file whole or not at all. Returns the rows that it changed.
    pub fn store(self, app: &App<'_>) -> Result<Vec<ChangeRow>> {
        let viewer = app.viewer_for::<PutSheets>()?;
        let tenant = viewer.whole_tenant()?;
        if matches!(self.kind, SheetKind::Table) {
            return Err(Error::new("a table is part of the book", "send it with the book"));
        }
        let file_name = source_name(&format!("{FOLDER}{}", self.name))?;
        let source = format!("{}{})", source_prefix(self.kind), fold(self.name));
        let book = active_book(tenant)?;
        let tree = tree_of(&book.rules)?;
        let read = read_sent(tenant, vec![self.sent_file(file_name)?], &book)?.facts;
        let reason = reason::text_of(&self.reason);
        warn_of_what_no_step_takes(tenant, &read.facts)?;
        tenant.write(|db| {
            let first_leaf = db.log_size()?;
            let before = latest_source_facts(db, &source)?;
            let lost_before = lost_rows(db, &source)?;
            // The refusals below undo the transaction, so they judge what would really be stored.
            store_sheet_files(tenant, db, &source, read, None, &tree, reason)?;
            let changes = changes_from(db, first_leaf)?;
            let after = latest_source_facts(db, &source)?;
            let lost = lost_rows(db, &source)?;
            let loses_more = !lost.is_empty() && lost != lost_before;
            let differences = after.changes_since(&before);
            let removes = differences.values().any(|rows| !rows.removed.is_empty());

            let mut problems = Vec::new();
            if !self.replaces {
                problems.extend(removes.then(|| self.would_change(&changes)).into_iter().flatten());
                problems.extend(loses_more.then(|| self.would_lose()));
            }
            let others = db.sheets(NOW)?.into_iter().filter(|(name, _)| *name != source);
            let found = overlaps(db, &differences, others, &tree)?;
            let refused = found.iter().filter(|overlap| !(overlap.adds_up && self.adds));
            problems.extend(refused.take(MOST_LISTED).map(|overlap| self.would_double(overlap)));
            if !problems.is_empty() {
                let error = Error::from(problems).of_kind(Kind::Conflict);
                return Err(error.with_outcome("Nothing was stored."));
            }
            if loses_more {
                tenant.progress().warn(
                    "rows of the earlier upload are missing from this one; they still count, and block their month as `vanished`",
                );
            }
            warn_of_closed_months(tenant, db, &before, &after)?;
            Ok(changes)
        })
    }

    fn sent_file(&self, name: String) -> Result<SentFile> {
        let unreadable = |error: std::io::Error| match error.kind() {
            std::io::ErrorKind::FileTooLarge => {
                Kind::TooLarge.because("the file is over the limit of 64 MiB", "send it in parts")
            }
            _ => Error::io("read", self.path)(error),
        };
        let bytes = read_at_most(self.path, MAX_FILE_BYTES).map_err(unreadable)?;
        let base64 = Some(BASE64_STANDARD.encode(bytes));
        Ok(SentFile { kind: self.kind, name, table: None, text: None, base64 })
    }

    fn would_change(&self, changes: &[ChangeRow]) -> Vec<Problem> {
        let problem = |change: &ChangeRow| {
            let cause = format!("it would change the earlier upload of this name: {change}");
            Problem::new(cause, REPLACE_OR_RENAME).in_file(self.name)
        };
        let changed = changes.iter().filter(|change| change.old.is_some()).take(MOST_LISTED);
        let mut problems = Vec::from_iter(changed.map(problem));
        if problems.is_empty() {
            let cause = "it would change rows of the earlier upload of this name";
            problems.push(Problem::new(cause, REPLACE_OR_RENAME).in_file(self.name));
        }
        problems
    }

    fn would_lose(&self) -> Problem {
        let cause = "it lacks rows that the earlier upload of this name gave, and those would block their month as `vanished`";
        Problem::new(cause, REPLACE_OR_RENAME).in_file(self.name)
    }

    fn would_double(&self, overlap: &Overlap) -> Problem {
        let remedy = if overlap.adds_up {
            "if this comes on top of that, say that it adds; to correct that, change it where it came from"
        } else {
            "leave it out of this file, or change it where it came from"
        };
        Problem::new(overlap.to_string(), remedy).in_file(self.name)
    }
}

const REPLACE_OR_RENAME: &str =
    "if it corrects that upload, say that it replaces it; if not, give the file another name";

/// The rows that a source's files have lost, and that still count.
fn lost_rows(db: &mut Db<'_>, source: &str) -> Result<SheetParts> {
    let mut parts = db.sheet_parts(source)?;
    parts.retain(|(_, state), _| *state == PartState::Lost);
    Ok(parts)
}

/// What the log's leaves changed, from one of them on.
fn changes_from(db: &mut Db<'_>, first_leaf: u64) -> Result<Vec<ChangeRow>> {
    let mut changes = Vec::new();
    for index in first_leaf..db.log_size()? {
        let leaf = db.leaf(index)?;
        changes.extend(log_row(db, &leaf)?.changes);
    }
    Ok(changes)
}

fn warn_of_what_no_step_takes(tenant: &WholeTenant<'_>, facts: &SourceFacts) -> Result<()> {
    let program = program_in_force(tenant)?;
    let mut credits = Vec::new();
    for hash in tenant.read(|db| db.sheets(NOW))?.into_values() {
        credits.extend(tenant.read(|db| db.document::<SourceFacts>(hash))?.credits);
    }
    let mut report = Report::default();
    warn_of_unknown_pools(facts, &credits, &program, &mut report);
    warn_of_unread_drivers(facts, &program, &mut report);
    warn_and_check(tenant.progress(), &mut report)
}

fn warn_of_closed_months(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    before: &SourceFacts,
    after: &SourceFacts,
) -> Result<()> {
    let mut closed = db.closings(NOW)?.closed_periods();
    closed.retain(|period| {
        before.costs.get(period) != after.costs.get(period)
            || before.monthly_drivers.get(period) != after.monthly_drivers.get(period)
    });
    if !closed.is_empty() {
        tenant.progress().warn(&format!(
            "this changes {}, which must be restated: {}",
            count(closed.len(), "closed month"),
            list(closed.iter().map(ToString::to_string))
        ));
    }
    Ok(())
}
