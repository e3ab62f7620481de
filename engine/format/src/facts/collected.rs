//! What a collector has seen of one cluster, hour by hour: its GPUs, and where data is missing.

use std::collections::BTreeMap;
use std::ops::Range;

use chargebook_sdk::{Decimal, LocalHour};

use super::{Capacity, Gap};
use crate::calendar::{HOUR, Instant, Span};
use crate::canonical;

/// The cause of a gap between two collections.
pub(super) const NEVER_COLLECTED: &str = "never collected";

canonical! {
    #[derive(Default)]
    pub struct Collected {
        pub cluster: String,
        /// In order. Neighbours that meet differ, so the order of collections does not show.
        pub stretches: Vec<Stretch>,
    }

    #[derive(PartialOrd, Ord)]
    pub struct Stretch {
        pub from: LocalHour,
        pub until: LocalHour,
        pub each_hour: Sighting,
    }

    #[derive(Default, PartialOrd, Ord)]
    pub struct Sighting {
        /// By lower-case SKU.
        pub gpus: BTreeMap<String, Decimal>,
        pub silent_minutes: u32,
        /// Why usage may be missing.
        pub gap: Option<String>,
    }
}

impl Collected {
    pub fn hour_count(&self) -> u64 {
        let lengths = self
            .stretches
            .iter()
            .map(|stretch| (stretch.from.hours()..stretch.until.hours()).len());
        lengths.sum::<usize>() as u64
    }

    /// Instants between which its hours lie, in any time zone.
    pub fn extent(&self) -> Option<Span> {
        let instant = |hour: LocalHour, offset_hours: i64| {
            Instant::from_micros((i64::from(hour.hours()) + offset_hours) * HOUR)
        };
        let (first, last) = self.stretches.first().zip(self.stretches.last())?;
        Some(instant(first.from, -14)..instant(last.until, 12))
    }

    /// Adds hours that come after all the hours so far.
    pub fn push(&mut self, hours: Range<LocalHour>, each_hour: Sighting) {
        match self.stretches.last_mut() {
            Some(last) if last.until == hours.start && last.each_hour == each_hour => {
                last.until = hours.end;
            }
            _ => self.stretches.push(Stretch { from: hours.start, until: hours.end, each_hour }),
        }
    }

    pub fn capacity(&self, hours: &Range<LocalHour>) -> Vec<Capacity> {
        let mut rows = Vec::new();
        for stretch in &self.stretches {
            let Some((from, until)) = overlap(stretch.from..stretch.until, hours) else { continue };
            rows.extend(stretch.each_hour.gpus.iter().map(|(sku, gpus)| Capacity {
                sku: sku.clone(),
                cluster: self.cluster.clone(),
                from,
                until: Some(until),
                gpus: *gpus,
            }));
        }
        rows
    }

    /// Hours between two collections are a gap too, as when a daily job did not run.
    pub fn gaps(&self, hours: &Range<LocalHour>) -> Vec<Gap> {
        let mut gaps: Vec<Gap> = Vec::new();
        let mut note = |span, cause: &str| match (overlap(span, hours), gaps.last_mut()) {
            (None, _) => {}
            (Some((from, until)), Some(last)) if last.until == from && last.cause == cause => {
                last.until = until;
            }
            (Some((from, until)), _) => {
                gaps.push(Gap { cluster: self.cluster.clone(), from, until, cause: cause.into() });
            }
        };
        let mut reached = None;
        for Stretch { from, until, each_hour } in &self.stretches {
            note(reached.replace(*until).unwrap_or(*from)..*from, NEVER_COLLECTED);
            if let Some(cause) = &each_hour.gap {
                note(*from..*until, cause);
            }
        }
        gaps
    }
}

fn overlap(span: Range<LocalHour>, hours: &Range<LocalHour>) -> Option<(LocalHour, LocalHour)> {
    Some((span.start.max(hours.start), span.end.min(hours.end)))
        .filter(|(from, until)| from < until)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(from: i32, until: i32) -> Range<LocalHour> {
        LocalHour::from_hours(from)..LocalHour::from_hours(until)
    }

    #[test]
    fn hours_between_two_collections_are_a_gap() {
        let mut collected = Collected::default();
        for hours in [span(0, 3), span(3, 5), span(7, 9)] {
            collected.push(hours, Sighting::default());
        }
        assert_eq!((collected.stretches.len(), collected.hour_count()), (2, 7));
        let gaps = collected.gaps(&span(0, 12));
        assert_eq!(gaps.iter().map(|gap| gap.from..gap.until).collect::<Vec<_>>(), [span(5, 7)]);
    }
}
