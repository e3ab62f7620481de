//! Where a closed month's facts and rules came from: the files that were loaded, and each version of the rules.

use std::collections::BTreeSet;

use chargebook_format::Result;
use chargebook_format::blob::Hash;
use chargebook_format::bundle::Bundle;
use chargebook_format::log::{Event, Leaf};
use chargebook_format::month::{ClosedMonth, Logged, LoggedRules};
use chargebook_format::words::count;
use serde::Serialize;

use crate::rule_changes::{Version, between_controls, between_rules};
use crate::usage_changes::UsageReader;
use crate::{LogRow, changes};

#[derive(Clone, Debug, Serialize)]
pub struct FileRow {
    pub leaf: u64,
    pub time: String,
    pub actor: String,
    /// The file's name, or the name that its records were sent under.
    pub file: String,
    /// The BLAKE3 hash of its bytes.
    pub hash: Hash,
    /// For usage, how many of its records were stored for the month.
    pub records: Option<u64>,
}

impl FileRow {
    fn new<T>(logged: &Logged<T>, file: &str, hash: Hash, records: Option<u64>) -> Self {
        Self {
            leaf: logged.index,
            time: logged.time.whole_seconds().to_string(),
            actor: logged.person.name.clone(),
            file: file.to_owned(),
            hash,
            records,
        }
    }
}

/// Each load that gave the month facts, in order.
pub(crate) fn loaded_files(bundle: &Bundle) -> Vec<FileRow> {
    let log = &bundle.month.log;
    let mut rows = Vec::new();
    // A load by the first release does not say which months it was for, so its source stands in.
    let sources: BTreeSet<&String> = log.own().flat_map(|(_, it)| it.sources.keys()).collect();
    for leaf in &bundle.history.plain {
        if let Event::Usage(load) = &leaf.event
            && sources.contains(&load.source)
        {
            let LogRow { index, time, actor, .. } = LogRow::new(leaf);
            rows.push(FileRow {
                leaf: index,
                time,
                actor,
                file: load.source.clone(),
                hash: load.file,
                records: None,
            });
        }
    }
    for logged in &log.usage {
        let change = &logged.change;
        let loaded = change.segments.iter().filter(|segment| segment.is_usage());
        let records = loaded.fold(0, |sum, segment| segment.records.saturating_add(sum));
        rows.extend(
            change.file.map(|hash| FileRow::new(logged, &change.source, hash, Some(records))),
        );
    }
    for logged in &log.rows {
        rows.extend(
            logged.change.files.iter().map(|(file, hash)| FileRow::new(logged, file, *hash, None)),
        );
    }
    rows.sort_by(|a, b| (a.leaf, &a.file).cmp(&(b.leaf, &b.file)));
    rows.dedup_by(|a, b| a.leaf == b.leaf && a.file == b.file && a.records == b.records);
    rows
}

fn version<'a>(month: &'a ClosedMonth, logged: &'a LoggedRules) -> Option<Version<'a>> {
    Some(Version { rules: month.rules.get(&logged.change.rules)?, change: &logged.change })
}

/// The versions of the rules that shaped the month or later changed its controls, and the rules from
/// files that it was repriced under.
pub(crate) fn rule_versions(bundle: &Bundle) -> Vec<LogRow> {
    let month = &bundle.month;
    let row = |index: &u64| {
        let logged = month.versions.get(index)?;
        let previous = index.checked_sub(1).and_then(|it| bundle.history.plain.get(it as usize));
        let row = LogRow::new(&logged.leaf).with_noted_approval(&logged.leaf, previous);
        let before = month.in_force(*index).map(|before| version(month, before));
        Some(match (version(month, logged), before) {
            (Some(own), Some(Some(before))) => row.with_rule_changes(own, Some(before)),
            (Some(own), None) => row.with_rule_changes(own, None),
            (None, _) | (_, Some(None)) => row,
        })
    };
    let from_file = |leaf: &Leaf| {
        let Event::OtherRules(other) = &leaf.event else { return None };
        let (_, next) = month.log.own().find(|(closing, _)| closing.index > leaf.index)?;
        let at_close = month.rules.get(&next.corrected.as_ref()?.rules_at_close);
        let both = at_close.zip(month.rules.get(&other.rules));
        let changes = both.map(|(before, after)| between_rules(before, after)).unwrap_or_default();
        Some(LogRow { changes, ..LogRow::new(leaf) })
    };
    let mut rows: Vec<LogRow> = month.shaping.iter().filter_map(row).collect();
    rows.extend(month.log.leaves.iter().filter_map(from_file));
    let since_shaping = month.versions.range(month.shaping.last().copied().unwrap_or(u64::MAX)..);
    let since_shaping = Vec::from_iter(since_shaping.map(|(_, version)| version));
    for [before, after] in since_shaping.array_windows() {
        if before.change.controls != after.change.controls {
            let row = LogRow::new(&after.leaf);
            let changes = between_controls(&before.change.controls, &after.change.controls);
            rows.push(LogRow {
                what: format!("{}: changed the controls", row.what),
                changes,
                ..row
            });
        }
    }
    rows.sort_by_key(|row| row.index);
    rows
}

/// All of the log that a bundle shows, in order. Of a leaf that changes facts, that is the month's part.
pub fn month_log_rows(bundle: &Bundle) -> Result<Vec<LogRow>> {
    let month = &bundle.month;
    let log = &month.log;
    let mut rows = rule_versions(bundle);
    let keys = bundle.history.keys.all.iter().map(|logged| &logged.leaf);
    let versions = month.versions.values().map(|logged| &logged.leaf);
    let whole = bundle.history.plain.iter().chain(&log.leaves).chain(keys).chain(versions);
    rows.extend(whole.map(LogRow::new));
    if let Some(rules) = month.rules_at_close() {
        let reader = UsageReader { log, rules, fetch: &|hash| bundle.fetch(hash) };
        for logged in log.usage.iter().filter(|logged| !logged.is_carried_over()) {
            rows.push(reader.row(logged)?);
        }
    }
    let loads = Vec::from_iter(log.rows.iter().filter(|logged| !logged.is_carried_over()));
    for parts in loads.chunk_by(|a, b| a.index == b.index) {
        let changes = parts.iter().flat_map(|part| changes::of_rows(&part.change)).collect();
        rows.push(LogRow::of_rows(parts, log.period(), changes));
    }
    if let Some(first) = log.usage.first().filter(|logged| logged.is_carried_over()) {
        let segments = count(first.change.segments.len(), "segment");
        rows.push(LogRow::of_logged(
            first,
            log.period(),
            format!("{segments} that an earlier release loaded"),
        ));
    }
    rows.sort_by_key(|row| row.index);
    rows.dedup_by_key(|row| row.index);
    Ok(rows)
}
