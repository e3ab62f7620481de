//! `[labels]` at work: the plain value of a dropped or hashed label never reaches the store.
//!
//! A load is looked over for misspelt names (`survey`), and its labels are then rewritten (`rewrite`)
//! inside the transaction that stores it. A hashed value becomes a random pseudonym (`pseudonyms`), so
//! erasing a person (`people`) removes one link and changes no fact. `unreadable` tells of rules that
//! meet records which were stored under another setting.

pub mod people;
mod pseudonyms;
mod rewrite;
mod survey;
mod unreadable;

use std::collections::BTreeSet;

use chargebook_base::error::{Kind, Result};
use chargebook_book::Book;
use chargebook_format::blob::Hash;
use chargebook_format::words::{count, excerpt};
use chargebook_import::files::labels::{PersonalLabels, Treatment};
use chargebook_import::files::usage::Batch;
use chargebook_import::files::{Piece, Report};
use chargebook_store::{Db, TreatedLabel};

pub(crate) use self::survey::survey;
pub(crate) use self::unreadable::{unreadable_label_blockers, warn_of_unreadable_records};

use self::pseudonyms::Pseudonyms;
use self::rewrite::{Purpose, Rewriter};
use super::intake::{Arrival, Intake, Sighting, take_in};
use crate::context::{ConflictOptions, WholeTenant};
use crate::stored::closed::closed_until;

const RENEWAL_REASON: &str = "[labels] has changed";

/// The names under a book's `[labels]`, as a request's `personal` carries them.
pub fn personal_names(book: &Book) -> Option<String> {
    let names: Vec<&str> = book.labels.0.keys().map(String::as_str).collect();
    (!names.is_empty()).then(|| names.join("\n"))
}

/// Refuses usage from a sender whose book keeps out a label that `book` would store.
pub(crate) fn check_in_force(book: &Book, personal: Option<&str>) -> Result<()> {
    let mut names = personal.unwrap_or_default().lines().filter(|name| !name.is_empty());
    let Some(name) = names.find(|name| book.labels.treatment(name).is_none()) else {
        return Ok(());
    };
    Err(Kind::Conflict.because(
        format!(
            "the tenant has no rule in force to drop or hash the label `{}`",
            excerpt(name, 60)
        ),
        "have the book with its [labels] approved, and then send the usage",
    ))
}

/// The batch's pieces, in a form that can be compared with stored records. It stores nothing.
pub(crate) fn comparable_pieces(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    batch: &mut Batch,
    labels: &PersonalLabels,
) -> Result<Vec<Piece>> {
    let treated = db.treated_labels()?;
    if labels.is_empty() && treated.is_empty() {
        return Ok(batch.pieces.clone());
    }
    let mut rewriter = Rewriter::new(labels, &treated, Pseudonyms::new(tenant.keys()));
    Ok(rewriter.rewrite(db, batch, Purpose::Compare, &BTreeSet::new())?.pieces)
}

/// As [`take_in`], with `labels` applied. `reread` has the places of the files that are read only
/// because `[labels]` has changed.
pub(crate) fn take_in_treated(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    mut batch: Batch,
    labels: &PersonalLabels,
    reread: &BTreeSet<usize>,
    mut conflicts: ConflictOptions<'_>,
    arrival: Arrival<'_>,
) -> Result<(Vec<Intake>, Vec<Sighting>)> {
    let treated = db.treated_labels()?;
    if labels.is_empty() && treated.is_empty() && reread.is_empty() {
        return take_in(tenant, db, batch, conflicts, arrival);
    }
    let mut report = Report::default();
    let seen = survey(&mut batch, labels, &treated, &mut report)?;
    for warning in &report.warnings {
        tenant.progress().warn(warning);
    }
    report.check()?;

    let mut rewriter = Rewriter::new(labels, &treated, Pseudonyms::new(tenant.keys()));
    let purpose = Purpose::Store { closed_until: closed_until(db)?, restore: conflicts.restore };
    let mut rewritten = rewriter.rewrite(db, &mut batch, purpose, reread)?;
    if rewritten.has_differing && !conflicts.amend {
        // The load will be refused, and must list only the records that really differ.
        rewritten = rewriter.rewrite(db, &mut batch, Purpose::Compare, reread)?;
    } else if rewritten.renewed > 0 && !conflicts.amend {
        conflicts.amend = true;
        if !conflicts.restore {
            conflicts.reason = RENEWAL_REASON;
        }
    }
    rewritten.put_into(&mut batch);
    if !labels.is_empty() {
        hide_file_hashes(&mut batch);
    }
    let taken = take_in(tenant, db, batch, conflicts, arrival)?;

    rewriter.into_pseudonyms().store(db)?;
    for (label, ends_at) in seen {
        let is_hashed = labels.treatment(&label) == Some(Treatment::Hash);
        db.add_treated_label(&TreatedLabel { label, is_hashed, ends_at })?;
    }
    if rewritten.renewed > 0 {
        tenant.progress().warn(&format!(
            "{} of open periods amended to follow [labels]; the earlier versions stay in the store",
            count(rewritten.renewed, "record")
        ));
    }
    if rewritten.left_plain > 0 {
        tenant.progress().warn(&format!(
            "{} left with a plain value that was stored before [labels] named it",
            count(rewritten.left_plain, "closed or void record")
        ));
    }
    Ok(taken)
}

/// The log has the hash of each file, and a bundle has the log. An outsider could rebuild a file from
/// a bundle's records and a guessed value, so the log gets a hash of the rewritten records.
fn hide_file_hashes(batch: &mut Batch) {
    let mut hashers = vec![blake3::Hasher::new(); batch.files.len()];
    for piece in &batch.pieces {
        hashers[piece.file].update(&piece.hash.0);
    }
    for ((_, content), hasher) in batch.files.iter_mut().zip(hashers) {
        *content = Hash::from(hasher.finalize());
    }
}
