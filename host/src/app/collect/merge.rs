//! Decides, hour by hour, between a new collection from Prometheus and what is stored.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chargebook_engine::facts::{Collected, Sighting};
use chargebook_sdk::LocalHour;

use super::hours::{Hours, by_hour};
use super::offer::DIFFERS;
use crate::app::Manner;
use crate::collect::prometheus::INCOMPLETE;

/// What a collection does to one hour that may be stored already.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Treatment {
    Replace,
    /// It shows as much as before. What is stored stays, and a difference in amounts is a gap.
    Compare,
    /// It shows less than before, as when data has expired.
    Keep,
}

impl Treatment {
    fn of(new: &Sighting, old: Option<&Sighting>, manner: Manner<'_>) -> Self {
        let Some(old) = old else { return Self::Replace };
        let is_mended =
            new.gap.is_none() && old.gap.as_deref().is_some_and(|cause| cause != DIFFERS);
        if new.silent_minutes < old.silent_minutes {
            Self::Replace
        } else if new.silent_minutes > old.silent_minutes || new.gap.as_deref() == Some(INCOMPLETE)
        {
            Self::Keep
        } else if manner.amend || is_mended {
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
    manner: Manner<'a>,
    disputed: BTreeSet<LocalHour>,
}

impl<'a> Merge<'a> {
    pub fn new(
        stored: Hours,
        new: &Collected,
        starts: &'a BTreeMap<i64, LocalHour>,
        manner: Manner<'a>,
    ) -> Self {
        Self { stored, new: by_hour(new), starts, manner, disputed: BTreeSet::new() }
    }

    fn hour_of(&self, record: &Range<i64>) -> Option<LocalHour> {
        self.starts.range(..=record.start).next_back().map(|(_, hour)| *hour)
    }

    fn treatment(&self, hour: LocalHour) -> Treatment {
        let old = self.stored.sightings.get(&hour);
        self.new.get(&hour).map_or(Treatment::Keep, |new| Treatment::of(new, old, self.manner))
    }

    /// Whether a new record of that span replaces a stored one. In an hour that was never collected,
    /// the stored one came from somewhere else.
    pub fn replaces(&self, record: &Range<i64>) -> bool {
        self.hour_of(record).is_some_and(|hour| {
            self.treatment(hour) == Treatment::Replace
                && (self.manner.amend || self.stored.sightings.contains_key(&hour))
        })
    }

    /// Whether a stored record of that span goes, if the collection does not have it.
    pub fn withdraws_unshown(&self, record: &Range<i64>) -> bool {
        let new = self.hour_of(record).and_then(|hour| self.new.get(&hour));
        self.manner.amend && self.replaces(record) && new.is_some_and(|new| new.gap.is_none())
    }

    /// Notes a stored record that stays, though the data now gives another amount.
    pub fn dispute(&mut self, record: &Range<i64>) {
        self.disputed.extend(self.hour_of(record));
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
