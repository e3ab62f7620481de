//! What is stored of a collector's hours: their capacity and their gaps.

use std::collections::BTreeMap;

use chargebook_engine::calendar::Period;
use chargebook_engine::facts::{Collected, Sheet, Sighting};
use chargebook_sdk::LocalHour;

use crate::app::{App, Manner};
use crate::error::Result;
use crate::store::{Db, NOW};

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
        let latest = db.sheets(NOW)?.get(source).copied();
        let sheet: Option<Sheet> = latest.map(|hash| db.document(hash)).transpose()?;
        Ok(Self {
            cluster: cluster.to_owned(),
            sightings: by_hour(&sheet.unwrap_or_default().collected),
            first_open: db.closings(NOW)?.first_open(),
        })
    }

    /// A second look at a closed month gives it no new gap, which would be late data.
    pub fn is_open(&self, hour: LocalHour) -> bool {
        self.first_open.is_none_or(|period| period.hours().start <= hour)
    }
}

impl App<'_> {
    /// Returns all that the source now has.
    pub(in crate::app) fn store_hours(
        &self,
        db: &mut Db<'_>,
        source: &str,
        hours: Hours,
        manner: Manner<'_>,
    ) -> Result<Collected> {
        let mut collected = Collected { cluster: hours.cluster, stretches: Vec::new() };
        for (hour, sighting) in hours.sightings {
            collected.push(hour..LocalHour::from_hours(hour.hours() + 1), sighting);
        }
        let sheet = Sheet { collected: collected.clone(), ..Sheet::default() };
        self.store_sheet(db, source, sheet, manner.reason)?;
        Ok(collected)
    }
}
