//! One run's usage, read from a bundle.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use chargebook_format::blob::Hash;
use chargebook_format::bundle::Bundle;
use chargebook_format::calendar::{Day, Instant};
use chargebook_format::codec::Document;
use chargebook_format::facts::{DayUsage, TextColumn, Usage};
use chargebook_format::record::Run;
use chargebook_format::{Error, Result};

use crate::run::DayStore;

pub struct BundleDays<'a> {
    bundle: &'a Bundle,
    run: &'a Run,
    /// By midnight, the hash of the records that cross it, as the first day to be read had them.
    crossings: Mutex<BTreeMap<Instant, Hash>>,
    progress: &'a (dyn Fn() + Sync),
}

impl<'a> BundleDays<'a> {
    pub fn new(bundle: &'a Bundle, run: &'a Run, progress: &'a (dyn Fn() + Sync)) -> Self {
        Self { bundle, run, crossings: Mutex::default(), progress }
    }

    /// A record is in every day that it touches, so none may differ or be missing on one of them.
    fn check_crossings(&self, day: &Day, records: &Usage) -> Result<()> {
        for midnight in [day.span.start, day.span.end] {
            let crosses = |row: &usize| {
                let span = records.span(*row);
                span.start < midnight && midnight < span.end
            };
            let rows: Vec<(u32, u32)> =
                (0..records.len()).filter(crosses).map(|row| (0, row as u32)).collect();
            let hash = Usage::gather(&[records], &rows).hash();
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
        let place = self.run.calendar.days().iter().position(|other| other == day);
        let hashes =
            place.and_then(|place| self.run.usage.get(place).zip(self.run.origins.get(place)));
        let (usage, origins) = hashes
            .ok_or_else(|| Error::Corrupt(format!("its run has no usage for {}", day.date)))?;
        let records: Usage = self.bundle.document(*usage)?;
        let origins: TextColumn = self.bundle.document(*origins)?;
        // Merging puts the usage in canonical form, so that any other form shows as another hash.
        let usage = DayUsage::merge(&[&records], &day.span, |_, _| true, |_, row| origins.get(row));
        self.check_crossings(day, &usage.records)?;
        (self.progress)();
        Ok(usage)
    }
}
