//! Whether the tables of rules and facts have just the rows that the log's leaves made.

use chargebook_base::error::{Error, Result};
use chargebook_format::log::{Event, Leaf};
use chargebook_store::{Db, LoggedRow, NOW};

/// Returns the rows, once they are found to be the log's.
pub(crate) fn check_logged_rows(db: &mut Db<'_>) -> Result<Vec<LoggedRow>> {
    let expected: Vec<LoggedRow> = db.leaves_from(0, NOW)?.iter().flat_map(rows_of).collect();
    let stored = db.rows_of_leaves()?;
    let mut places = 0..expected.len().max(stored.len());
    let Some(place) = places.find(|place| expected.get(*place) != stored.get(*place)) else {
        return Ok(expected);
    };
    let both = [expected.get(place), stored.get(place)].into_iter().flatten();
    let (seq, source) = both.map(|row| (row.seq, row.source.as_str())).min().unwrap_or_default();
    let of_source =
        if source.is_empty() { String::new() } else { format!(", of the source `{source}`") };
    Err(Error::corrupt(format_args!(
        "the stored rules and facts are not those in the log: a row was added, changed or removed at leaf {seq}{of_source}"
    )))
}

/// The rows that a leaf must have made in other tables, in order.
fn rows_of(leaf: &Leaf) -> Vec<LoggedRow> {
    let row = |source: &str, blob: &[u8]| LoggedRow {
        seq: leaf.index,
        source: source.to_owned(),
        blob: blob.to_vec(),
    };
    match &leaf.event {
        Event::Rules(change) => vec![row("", &change.rules.0), row("", &change.book.0)],
        Event::SourceFacts(load) => vec![row(&load.source, &load.facts.0)],
        Event::Usage(load) => load.segments.iter().map(|hash| row(&load.source, &hash.0)).collect(),
        Event::VoidRecords(void) => void.segments.iter().map(|hash| row("", &hash.0)).collect(),
        Event::VoidSource(void) => vec![row(&void.source, &[])],
        Event::Entry(_)
        | Event::Note(_)
        | Event::Key(_)
        | Event::Codes(_)
        | Event::OtherRules(_)
        | Event::Approval(_)
        | Event::CarryOver(_)
        | Event::Close(_)
        | Event::Restate(_) => Vec::new(),
    }
}
