//! Whether what is asked of a device or a node is more than it has.

use std::collections::BTreeMap;
use std::ops::Range;

use super::series::LOOKBACK;

/// Whether loads, each with its span, add up to more than `limit` for over five minutes on end.
pub fn exceeds(loads: impl IntoIterator<Item = (Range<i64>, i128)>, limit: i128) -> bool {
    let mut changes: BTreeMap<i64, i128> = BTreeMap::new();
    for (span, load) in loads.into_iter().filter(|(span, _)| !span.is_empty()) {
        *changes.entry(span.start).or_default() += load;
        *changes.entry(span.end).or_default() -= load;
    }
    let mut total = 0;
    let mut over_since = None;
    for (time, change) in changes {
        if over_since.is_some_and(|since| time - since > LOOKBACK) {
            return true;
        }
        total += change;
        over_since = over_since.or(Some(time)).filter(|_| total > limit);
    }
    false
}
