//! Diffs of a book's text, and of a table's.

use std::time::Duration;

/// Past this time the diff is still right, and may be longer than it need be.
const MOST_TIME: Duration = Duration::from_secs(2);

pub(super) fn unified_diff(before: &str, after: &str) -> String {
    let mut config = similar::TextDiff::configure();
    config.timeout(MOST_TIME).diff_lines(before, after).unified_diff().to_string()
}
