//! Decides, hour by hour, between a new collection from Prometheus and what is stored.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_format::calendar::Span;
use chargebook_format::facts::{Collected, Sighting};
use chargebook_import::collect::prometheus::INCOMPLETE;
use chargebook_sdk::LocalHour;

use super::hours::{Hours, by_hour};
use super::offer::DIFFERS;
use crate::context::ConflictOptions;

/// What a collection does to one hour that may be stored already.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Treatment {
    Replace,
    /// The collection shows as much as before. What is stored stays, and a difference in amounts is
    /// a gap.
    Compare,
    /// The collection shows less than before, as when data has expired.
    Keep,
}

impl Treatment {
    fn of(new: &Sighting, old: Option<&Sighting>, conflicts: ConflictOptions<'_>) -> Self {
        let Some(old) = old else { return Self::Replace };
        let is_mended =
            new.gap.is_none() && old.gap.as_deref().is_some_and(|cause| cause != DIFFERS);
        if new.silent_minutes < old.silent_minutes {
            Self::Replace
        } else if new.silent_minutes > old.silent_minutes || new.gap.as_deref() == Some(INCOMPLETE)
        {
            Self::Keep
        } else if conflicts.amend || is_mended {
            Self::Replace
        } else {
            Self::Compare
        }
    }
}

pub struct Merge<'a> {
    stored: Hours,
    new: BTreeMap<LocalHour, Sighting>,
    /// The new hours, by their starts.
    starts: &'a BTreeMap<i64, LocalHour>,
    conflicts: ConflictOptions<'a>,
    disputed: BTreeSet<LocalHour>,
}

impl<'a> Merge<'a> {
    pub fn new(
        stored: Hours,
        new: &Collected,
        starts: &'a BTreeMap<i64, LocalHour>,
        conflicts: ConflictOptions<'a>,
    ) -> Self {
        Self { stored, new: by_hour(new), starts, conflicts, disputed: BTreeSet::new() }
    }

    fn hour_of(&self, record: &Span) -> Option<LocalHour> {
        self.starts.range(..=record.start.micros()).next_back().map(|(_, hour)| *hour)
    }

    fn treatment(&self, hour: LocalHour) -> Treatment {
        let old = self.stored.sightings.get(&hour);
        self.new.get(&hour).map_or(Treatment::Keep, |new| Treatment::of(new, old, self.conflicts))
    }

    /// Whether a new record of that span replaces a stored one. In an hour that was never collected,
    /// the stored one came from somewhere else.
    pub fn replaces(&self, record: &Span) -> bool {
        self.hour_of(record).is_some_and(|hour| {
            self.treatment(hour) == Treatment::Replace
                && (self.conflicts.amend || self.stored.sightings.contains_key(&hour))
        })
    }

    /// Whether a stored record of that span goes, if the collection does not have it.
    pub fn withdraws_unshown(&self, record: &Span) -> bool {
        let new = self.hour_of(record).and_then(|hour| self.new.get(&hour));
        self.conflicts.amend && self.replaces(record) && new.is_some_and(|new| new.gap.is_none())
    }

    /// Notes a stored record that stays, though the data now gives another amount.
    pub fn dispute(&mut self, record: &Span) {
        if let Some(hour) = self.hour_of(record) {
            self.disputed.insert(hour);
        }
    }

    pub fn finish(mut self) -> Hours {
        for (hour, new) in &self.new {
            let mut sighting = match (self.treatment(*hour), self.stored.sightings.get(hour)) {
                (Treatment::Replace, _) => new.clone(),
                (Treatment::Compare, Some(old)) if self.stored.is_open(*hour) => {
                    Sighting { gap: new.gap.clone(), ..old.clone() }
                }
                _ => continue,
            };
            if sighting.gap.is_none() && self.disputed.contains(hour) {
                sighting.gap = Some(DIFFERS.to_owned());
            }
            self.stored.sightings.insert(*hour, sighting);
        }
        self.stored
    }
}
