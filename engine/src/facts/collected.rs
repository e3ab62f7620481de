//! What a collector has seen of one cluster, hour by hour: its GPUs, and where data is missing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chargebook_sdk::{Decimal, LocalHour};

use super::{Capacity, Gap};
use crate::canonical;

canonical! {
    #[derive(Default)]
    pub struct Collected {
        pub cluster: String,
        /// In order. Neighbours that meet differ, so the order of collections does not show.
        pub stretches: Vec<Stretch>,
    }

    pub struct Stretch {
        pub from: LocalHour,
        pub until: LocalHour,
        pub each_hour: Sighting,
    }

    #[derive(Default)]
    pub struct Sighting {
        /// By lower-case SKU.
        pub gpus: BTreeMap<String, Decimal>,
        pub silent_minutes: u32,
        /// Why usage may be missing.
        pub gap: Option<String>,
    }
}

impl Sighting {
    /// Data expires, so an hour that now shows less never replaces what was collected in time.
    fn replaces(&self, old: &Self, amend: bool) -> bool {
        let is_mended = old.gap.is_some() && self.gap.is_none();
        self.silent_minutes < old.silent_minutes
            || (self.silent_minutes == old.silent_minutes && (amend || is_mended))
    }
}

impl Collected {
    fn hours(&self) -> impl Iterator<Item = (LocalHour, &Sighting)> {
        self.stretches.iter().flat_map(|stretch| {
            let hours = stretch.from.hours()..stretch.until.hours();
            hours.map(|hour| (LocalHour::from_hours(hour), &stretch.each_hour))
        })
    }

    pub fn hour_count(&self) -> u64 {
        self.hours().count() as u64
    }

    /// Instants between which its hours lie, in any time zone.
    pub fn extent(&self) -> Option<Range<i64>> {
        let instant = |hour: LocalHour, more| (i64::from(hour.hours()) + more) * 3_600_000_000;
        let (first, last) = self.stretches.first().zip(self.stretches.last())?;
        Some(instant(first.from, -14)..instant(last.until, 12))
    }

    /// Adds hours that come after all those here.
    pub fn push(&mut self, hours: Range<LocalHour>, each_hour: Sighting) {
        match self.stretches.last_mut() {
            Some(last) if last.until == hours.start && last.each_hour == each_hour => {
                last.until = hours.end;
            }
            _ => self.stretches.push(Stretch { from: hours.start, until: hours.end, each_hour }),
        }
    }

    /// This and a later collection together, and the hours that the later one replaces.
    pub fn joined(&self, later: &Self, amend: bool) -> (Self, BTreeSet<LocalHour>) {
        let (mut hours, mut replaced): (BTreeMap<_, _>, _) =
            (self.hours().collect(), BTreeSet::new());
        for (hour, new) in later.hours() {
            let old = hours.entry(hour).or_insert(new);
            if new.replaces(old, amend) {
                *old = new;
                replaced.insert(hour);
            }
        }
        let mut joined = Self { cluster: later.cluster.clone(), stretches: Vec::new() };
        for (hour, sighting) in hours {
            joined.push(hour..LocalHour::from_hours(hour.hours() + 1), sighting.clone());
        }
        (joined, replaced)
    }

    pub(crate) fn capacity(&self, hours: &Range<LocalHour>) -> Vec<Capacity> {
        let mut rows = Vec::new();
        for stretch in &self.stretches {
            let Some((from, until)) = common(stretch.from..stretch.until, hours) else { continue };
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
        let mut note = |span, cause: &str| match (common(span, hours), gaps.last_mut()) {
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
            note(reached.replace(*until).unwrap_or(*from)..*from, "never collected");
            each_hour.gap.iter().for_each(|cause| note(*from..*until, cause));
        }
        gaps
    }
}

fn common(span: Range<LocalHour>, hours: &Range<LocalHour>) -> Option<(LocalHour, LocalHour)> {
    Some((span.start.max(hours.start), span.end.min(hours.end)))
        .filter(|(from, until)| from < until)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(from: i32, until: i32) -> Range<LocalHour> {
        LocalHour::from_hours(from)..LocalHour::from_hours(until)
    }

    fn collection(from: i32, until: i32, silent_minutes: u32) -> Collected {
        let (mut collected, gap) = (Collected::default(), (silent_minutes > 0).then(String::new));
        collected.push(span(from, until), Sighting { silent_minutes, gap, ..Sighting::default() });
        collected
    }

    #[test]
    fn collections_join_to_the_same_in_any_order() {
        let parts = [collection(0, 9, 60), collection(0, 3, 0), collection(2, 5, 0)];
        let join = |order: [usize; 3]| {
            order.iter().fold(Collected::default(), |all, next| all.joined(&parts[*next], true).0)
        };
        let joined = join([0, 1, 2]);
        assert_eq!([join([2, 1, 0]), join([1, 0, 2])], [joined.clone(), joined.clone()]);
        let gaps = joined.gaps(&span(0, 7));
        assert_eq!(gaps.iter().map(|gap| gap.from..gap.until).collect::<Vec<_>>(), [span(5, 7)]);
    }
}
