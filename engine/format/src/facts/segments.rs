//! Usage as it was loaded: segments of records, of which a later one can withdraw earlier records.

use foldhash::HashMap;

use super::day::{DayUsage, canonical_order};
use super::text_column::TextColumn;
use super::usage::Usage;
use crate::blob::Hash;
use crate::calendar::{Day, Span, overlaps};
use crate::codec::Canonical;
use crate::{canonical, named_enum};

named_enum! {
    pub enum SegmentKind {
        Usage = "usage",
        /// Records that were voided by id.
        Voided = "voided",
        /// Records that an amendment replaced.
        Amended = "amended",
        /// Records that their file had lost. Unlike voided ones, they count again if they come back.
        Withdrawn = "withdrawn",
    }
}

canonical! {
    pub struct Segment {
        /// A segment withdraws records only from segments with a lower id.
        pub id: u64,
        pub kind: SegmentKind,
        pub source: String,
        pub blob: Hash,
        pub records: u64,
        /// From its first record's start to its last one's end.
        pub extent: Span,
    }
}

impl Segment {
    /// Whether it adds records, rather than withdrawing them.
    pub fn is_usage(&self) -> bool {
        self.kind == SegmentKind::Usage
    }
}

/// The last segment that withdrew each id.
pub struct Withdrawn<'a>(HashMap<&'a str, u64>);

impl<'a> Withdrawn<'a> {
    /// `withdrawals` are in order.
    pub fn by(withdrawals: impl IntoIterator<Item = (&'a Segment, &'a Usage)>) -> Self {
        let mut last = HashMap::default();
        for (segment, records) in withdrawals {
            last.extend((0..records.len()).map(|row| (records.id(row), segment.id)));
        }
        Self(last)
    }

    #[inline]
    pub fn is_live(&self, segment: &Segment, id: &str) -> bool {
        self.0.get(id).is_none_or(|last| *last < segment.id)
    }
}

/// The segments that touch a period, in the order of their ids.
#[derive(Clone, Default)]
pub struct Segments(pub Vec<Segment>);

impl Segments {
    pub fn of(&self, day: &Day) -> impl Iterator<Item = &Segment> {
        self.0.iter().filter(|segment| overlaps(&segment.extent, &day.span))
    }

    /// The hash of the day's list of segments. While it is unchanged, so is the day's usage.
    pub fn listing(&self, day: &Day) -> Hash {
        let mut out = Vec::new();
        day.date.put(&mut out);
        for segment in self.of(day) {
            segment.is_usage().put(&mut out);
            segment.source.put(&mut out);
            segment.blob.put(&mut out);
        }
        Hash::of(&out)
    }

    /// The day's usage. `decoded` has the records of each of the day's segments, in order.
    pub fn merge(&self, day: &Day, decoded: Vec<Usage>) -> DayUsage {
        let (usage, withdrawals): (Vec<_>, Vec<_>) =
            self.of(day).zip(decoded).partition(|(segment, _)| segment.is_usage());
        let withdrawn =
            Withdrawn::by(withdrawals.iter().map(|(segment, records)| (*segment, records)));
        let (segments, parts): (Vec<&Segment>, Vec<Usage>) = usage.into_iter().unzip();
        let stands = |part: usize, row| {
            withdrawals.is_empty() || withdrawn.is_live(segments[part], parts[part].id(row))
        };
        let picks = canonical_order(&Vec::from_iter(&parts), &day.span, stands);
        let sources = picks.iter().map(|(part, _)| segments[*part as usize].source.as_str());
        DayUsage { sources: TextColumn::of_runs(sources), records: Usage::gather(parts, picks) }
    }
}

impl Usage {
    /// The records for whose rows `is_kept` holds, in order.
    #[must_use]
    pub fn filtered(&self, is_kept: impl Fn(usize) -> bool) -> Self {
        let rows = (0..self.len()).filter(|row| is_kept(*row));
        Self::gather(vec![self.clone()], rows.map(|row| (0, row as u32)).collect())
    }
}
