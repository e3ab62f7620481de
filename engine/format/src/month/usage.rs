//! A month's usage, as it follows from the log.

use std::collections::{BTreeMap, BTreeSet};

use super::log::MonthLog;
use crate::blob::Fetch;
use crate::calendar::Day;
use crate::codec::Document;
use crate::facts::{DayUsage, Segment, Segments, Usage};
use crate::{Error, Result};

/// The most that the segments of one day may hold, unpacked.
pub const MAX_DAY_BYTES: usize = 4 << 30;

/// A segment's records. It is an error unless the segment says truly how many they are, and when.
pub fn read_segment(segment: &Segment, bytes: &[u8]) -> Result<Usage> {
    let records = Usage::decode(bytes)?;
    if records.len() as u64 != segment.records || records.whole_extent() != segment.extent {
        let cause = format!("segment {} does not hold the records that the log says", segment.id);
        return Err(Error::Corrupt(cause));
    }
    Ok(records)
}

/// One day's usage. `adjust` may change the records of each segment before they are merged.
pub fn day_usage(
    segments: &Segments,
    day: &Day,
    fetch: &Fetch<'_>,
    adjust: impl Fn(&Segment, Usage) -> Usage,
) -> Result<DayUsage> {
    let mut decoded = Vec::new();
    let mut total_bytes = 0;
    for segment in segments.of(day) {
        let bytes = fetch(segment.blob)?;
        total_bytes += bytes.len();
        if total_bytes > MAX_DAY_BYTES {
            let cause = format!("the usage of {} unpacks past its limit of 4 GiB", day.date);
            return Err(Error::Corrupt(cause));
        }
        decoded.push(adjust(segment, read_segment(segment, &bytes)?));
    }
    Ok(segments.merge(day, decoded))
}

impl MonthLog {
    /// The segments that stood when the log had that size.
    pub fn segments(&self, log_size: u64) -> Segments {
        self.segments_without(log_size, &BTreeSet::new())
    }

    /// Like `segments`, if the leaves that are `undone` had withdrawn nothing.
    pub fn segments_without(&self, log_size: u64, undone: &BTreeSet<u64>) -> Segments {
        let mut withdrawals = Vec::new();
        let mut usage: BTreeMap<&str, Vec<Segment>> = BTreeMap::new();
        for logged in self.usage.iter().filter(|logged| logged.is_before(log_size)) {
            let withdraws = !undone.contains(&logged.index);
            if logged.change.voids_source && withdraws {
                usage.remove(logged.change.source.as_str());
            }
            for segment in &logged.change.segments {
                if segment.is_usage() {
                    usage.entry(&segment.source).or_default().push(segment.clone());
                } else if withdraws {
                    withdrawals.push(segment.clone());
                }
            }
        }
        let mut all: Vec<Segment> = usage.into_values().flatten().chain(withdrawals).collect();
        all.sort_by_key(|segment| segment.id);
        Segments(all)
    }

    /// Every segment that the month was ever given, whether or not it stands.
    pub fn all_segments(&self) -> impl Iterator<Item = &Segment> {
        self.usage.iter().flat_map(|logged| &logged.change.segments)
    }
}
