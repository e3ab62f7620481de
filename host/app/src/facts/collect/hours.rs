//! What is stored of a collector's hours: their capacity and their gaps.

use std::collections::BTreeMap;

use chargebook_base::error::Result;
use chargebook_format::calendar::Period;
use chargebook_format::facts::{Collected, Sighting, SourceFacts};
use chargebook_sdk::LocalHour;
use chargebook_store::{Db, NOW};

use crate::context::{ConflictOptions, WholeTenant};
use crate::stored::sheets::{Load, latest_source_facts, store_source_facts};

pub struct Hours {
    cluster: String,
    pub sightings: BTreeMap<LocalHour, Sighting>,
    first_open: Option<Period>,
}

pub fn by_hour(collected: &Collected) -> BTreeMap<LocalHour, Sighting> {
    let each = collected.stretches.iter().flat_map(|stretch| {
        let hours = stretch.from.hours()..stretch.until.hours();
        hours.map(|hour| (LocalHour::from_hours(hour), stretch.each_hour.clone()))
    });
    each.collect()
}

impl Hours {
    pub fn load(db: &mut Db<'_>, source: &str, cluster: &str) -> Result<Self> {
        let stored = latest_source_facts(db, source)?;
        Ok(Self {
            cluster: cluster.to_owned(),
            sightings: by_hour(&stored.collected),
            first_open: db.closings(NOW)?.first_open(),
        })
    }

    /// Whether the hour is in an open period. A closed month gets no new gap, which would be late
    /// data.
    pub fn is_open(&self, hour: LocalHour) -> bool {
        self.first_open.is_none_or(|period| period.hours().start <= hour)
    }
}

/// Stores the source's hours, and returns them all.
pub(crate) fn store_hours(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    source: &str,
    hours: Hours,
    conflicts: ConflictOptions<'_>,
) -> Result<Collected> {
    let mut collected = Collected { cluster: hours.cluster, stretches: Vec::new() };
    for (hour, sighting) in hours.sightings {
        collected.push(hour..LocalHour::from_hours(hour.hours() + 1), sighting);
    }
    let facts = SourceFacts { collected: collected.clone(), ..SourceFacts::default() };
    store_source_facts(tenant, db, source, facts, Load::because(conflicts.reason))?;
    Ok(collected)
}
