//! Finds closed periods whose facts have changed since they were last posted.

use chargebook_base::clock;
use chargebook_base::error::{Code, Error, Result};
use chargebook_format::blob::Hash;
use chargebook_format::calendar::{Day, Period};
use chargebook_format::codec::{Canonical, Document};
use chargebook_format::facts::{Facts, Segments, draw_alike};
use chargebook_format::record::{Blocker, BlockerKind};
use chargebook_store::{Db, StoredClosing};

use super::inputs::{RunInputs, Snapshot, day_blobs, merged};
use super::rules::tree_of;

/// The refusal of a posting whose period changed meanwhile. `what` is as in "rules have changed".
pub(crate) fn overtaken(what: &str) -> Error {
    Code::Overtaken.because(
        format!("nothing was posted, because while the period was being computed its {what}"),
        "review the period, and try again",
    )
}

/// How a period's facts differ from those that a run was computed from.
pub struct Change {
    /// What has changed first, as in "costs have changed".
    pub words: String,
    /// How many days of usage, and kinds of other facts, have changed.
    count: u32,
    /// The hash of the changed facts as they are now, so a further change gives another.
    hash: Hash,
}

pub fn change(db: &mut Db<'_>, inputs: &RunInputs, log_size: u64) -> Result<Option<Change>> {
    let now = Snapshot::read(db, inputs.query.clone(), log_size)?;
    change_to(db, inputs, &now)
}

/// What has changed first since a draft was computed, as in "costs have changed". It reads no further.
pub fn change_since_draft(
    db: &mut Db<'_>,
    inputs: &RunInputs,
    log_size: u64,
) -> Result<Option<String>> {
    let mut query = inputs.query.clone();
    query.is_running = clock::now() < query.calendar.whole_span().end.micros();
    let now = Snapshot::read(db, query, log_size)?;
    if now.facts.hash() != inputs.facts {
        let then: Facts = db.document(inputs.facts)?;
        let part = changed_parts(&then, &now.facts).next().unwrap_or("credits' balances have");
        return Ok(Some(format!("{part} changed")));
    }
    for (day, (listing, usage)) in inputs.query.calendar.days().iter().zip(&inputs.days) {
        if changed_usage(db, &now, day, *listing, *usage)?.is_some() {
            return Ok(Some(usage_words(day)));
        }
    }
    Ok(None)
}

fn usage_words(day: &Day) -> String {
    format!("usage has changed, first on {}", day.date)
}

/// The hash of the day's usage now, unless it is still `usage`, from the segments with that `listing`.
fn changed_usage(
    db: &mut Db<'_>,
    now: &Snapshot,
    day: &Day,
    listing: Hash,
    usage: Hash,
) -> Result<Option<Hash>> {
    if now.segments.listing(day) == listing {
        return Ok(None);
    }
    // Other segments can hold the same records, as after a file is renamed.
    let usage_now = usage_hash(db, now.query.calendar.period, &now.segments, day)?;
    Ok((usage_now != usage).then_some(usage_now))
}

/// The hash of a day's usage. An archived day whose segments have changed since it was archived
/// has the hash of their list instead, and so counts as changed.
pub(crate) fn usage_hash(
    db: &mut Db<'_>,
    period: Period,
    segments: &Segments,
    day: &Day,
) -> Result<Hash> {
    match day_blobs(db, segments, day) {
        Err(error) if error.code() == Code::Archived => {
            let listing = segments.listing(day);
            let known = db.archive(period)?.ok_or(error)?.changed_days;
            Ok(known.iter().find(|(own, _)| *own == listing).map_or(listing, |(_, usage)| *usage))
        }
        blobs => Ok(merged(segments, day, blobs?)?.records.hash()),
    }
}

fn change_to(db: &mut Db<'_>, inputs: &RunInputs, now: &Snapshot) -> Result<Option<Change>> {
    let mut changes = Vec::new();
    let mut hashes = Vec::new();
    for (day, (listing, usage)) in inputs.query.calendar.days().iter().zip(&inputs.days) {
        if let Some(usage_now) = changed_usage(db, now, day, *listing, *usage)? {
            changes.push(usage_words(day));
            day.date.put(&mut hashes);
            usage_now.put(&mut hashes);
        }
    }
    let facts_now = now.facts.hash();
    if facts_now != inputs.facts {
        let then: Facts = db.document(inputs.facts)?;
        changes.extend(changed_parts(&then, &now.facts).map(|part| format!("{part} changed")));
        facts_now.put(&mut hashes);
    }
    let count = changes.len() as u32;
    Ok(changes.into_iter().next().map(|words| Change { words, count, hash: Hash::of(&hashes) }))
}

/// What other periods have drawn on credits since is no change: the open period has the balance.
fn changed_parts(then: &Facts, now: &Facts) -> impl Iterator<Item = &'static str> {
    let Facts {
        costs,
        drivers,
        capacity,
        gaps,
        tables,
        entries,
        earlier,
        collected_clusters,
        conversions,
        credits,
        drawn: _,
        invoice_conversions,
    } = then;
    let parts = [
        (*costs != now.costs, "costs have"),
        (*drivers != now.drivers, "drivers have"),
        (*gaps != now.gaps, "usage gaps have"),
        (*capacity != now.capacity, "capacity has"),
        (*collected_clusters != now.collected_clusters, "collected clusters have"),
        (*tables != now.tables, "tables have"),
        (*conversions != now.conversions, "exchange rates have"),
        (*invoice_conversions != now.invoice_conversions, "invoices' exchange rates have"),
        (*credits != now.credits, "credits have"),
        (*entries != now.entries, "manual entries have"),
        (*earlier != now.earlier, "window's earlier periods have"),
    ];
    parts.into_iter().filter(|(is_changed, _)| *is_changed).map(|(_, part)| part)
}

/// `latest` is a period's close, or its latest restatement.
pub fn change_since_posting(
    db: &mut Db<'_>,
    latest: &StoredClosing,
    log_size: u64,
) -> Result<Option<Change>> {
    let inputs: RunInputs = db.document(latest.inputs)?;
    let mut now = Snapshot::read(db, inputs.query.clone(), log_size)?;
    if !now.facts.credits.is_empty() {
        // A new `until` is no change to the period, unless it changes the order of the draws.
        let posted = db.document::<Facts>(inputs.facts)?.credits;
        if posted != now.facts.credits {
            let run = db.run_head(latest.closing.run)?;
            if draw_alike(&posted, &now.facts.credits, &tree_of(&db.document(run.rules)?)?) {
                now.facts.credits = posted;
            }
        }
    }
    change_to(db, &inputs, &now)
}

pub fn blocker(db: &mut Db<'_>, latest: &StoredClosing, log_size: u64) -> Result<Option<Blocker>> {
    let period = latest.closing.period;
    Ok(change_since_posting(db, latest, log_size)?.map(|change| {
        let message = format!("{period} is closed, and its {}", change.words);
        let remedy = format!("post the difference: chargebook restate {period} --reason TEXT");
        let blocker = Blocker::new(BlockerKind::LateData, message, remedy);
        Blocker { evidence: Some(change.hash), ..blocker }
            .about(period.to_string(), change.count.into())
    }))
}

/// A blocker for each closed period before `period` that needs restating.
pub fn blockers(db: &mut Db<'_>, period: Period, log_size: u64) -> Result<Vec<Blocker>> {
    let closings = db.closings(log_size)?;
    closings
        .latest()
        .filter(|latest| latest.closing.period < period)
        .filter_map(|latest| blocker(db, latest, log_size).transpose())
        .collect()
}
