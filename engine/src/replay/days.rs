//! One run's usage, read from a bundle.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use chargebook_format::blob::Hash;
use chargebook_format::bundle::Bundle;
use chargebook_format::calendar::{Day, Instant};
use chargebook_format::codec::Document;
use chargebook_format::facts::{DayUsage, Segments, TextColumn, Usage};
use chargebook_format::log::Leaf;
use chargebook_format::month::day_usage;
use chargebook_format::record::Run;
use chargebook_format::{Error, Result};

use crate::run::DayStore;

pub struct BundleDays<'a> {
    bundle: &'a Bundle,
    run: &'a Run,
    /// The segments that stood for the run. `None` for a run of the first release, whose days are
    /// in the bundle as they were computed.
    segments: Option<Segments>,
    /// By midnight, the hash of the records that cross it, as the first day to be read had them.
    crossings: Mutex<BTreeMap<Instant, Hash>>,
    progress: &'a (dyn Fn() + Sync),
}

impl<'a> BundleDays<'a> {
    /// `run` is that of the close or restatement in `leaf`.
    pub fn new(
        bundle: &'a Bundle,
        leaf: &Leaf,
        run: &'a Run,
        progress: &'a (dyn Fn() + Sync),
    ) -> Self {
        let log = &bundle.month.log;
        let closing = leaf.event.closing().filter(|_| log.is_sealed(leaf));
        let segments = closing.map(|closing| log.segments(closing.facts_at));
        Self { bundle, run, segments, crossings: Mutex::default(), progress }
    }

    /// If the log gave other usage than the run was computed from, a sentence that says on which day.
    pub(super) fn first_unlogged(&self, replayed: &Run) -> Option<String> {
        self.segments.as_ref()?;
        let days = self.run.calendar.days();
        let differs = |place: &usize| self.run.usage.get(*place) != replayed.usage.get(*place);
        let date = days[(0..days.len()).find(differs)?].date;
        Some(format!("its usage of {date} does not follow from the log. With the log's usage, "))
    }

    fn recorded_usage(&self, day: &Day) -> Result<DayUsage> {
        let place = self.run.calendar.days().iter().position(|other| other == day);
        let hashes =
            place.and_then(|place| self.run.usage.get(place).zip(self.run.origins.get(place)));
        let (usage, origins) = hashes
            .ok_or_else(|| Error::Corrupt(format!("its run has no usage for {}", day.date)))?;
        let records: Usage = self.bundle.document(*usage)?;
        let origins: TextColumn = self.bundle.document(*origins)?;
        // Merging puts the usage in canonical form, so that any other form shows as another hash.
        Ok(DayUsage::merge(&[&records], &day.span, |_, _| true, |_, row| origins.get(row)))
    }

    /// A record is in every day that it touches, so none may differ or be missing on one of them.
    fn check_crossings(&self, day: &Day, records: &Usage) -> Result<()> {
        for midnight in [day.span.start, day.span.end] {
            let crosses = |row| {
                let span = records.span(row);
                span.start < midnight && midnight < span.end
            };
            let hash = records.filtered(crosses).hash();
            let mut crossings = self.crossings.lock().unwrap_or_else(PoisonError::into_inner);
            if *crossings.entry(midnight).or_insert(hash) != hash {
                return Err(Error::Corrupt(format!(
                    "the records that cross {} differ between the two days",
                    self.run.calendar.show(midnight)
                )));
            }
        }
        Ok(())
    }
}

impl DayStore for BundleDays<'_> {
    fn usage(&self, day: &Day) -> Result<DayUsage> {
        let usage = match &self.segments {
            Some(segments) => {
                day_usage(segments, day, &|hash| self.bundle.fetch(hash), |_, records| records)
            }
            None => self.recorded_usage(day),
        }?;
        self.check_crossings(day, &usage.records)?;
        (self.progress)();
        Ok(usage)
    }
}
