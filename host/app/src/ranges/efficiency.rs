//! `report efficiency`: what the usage of a month or a range held, used, did and cost.

use chargebook_base::error::Result;
use chargebook_format::calendar::{Period, PeriodOrRange, PeriodRange};
use chargebook_report::{
    Efficiency, Grouping, IdleReading, Measured, RangeEfficiency, Work, check_efficiency_rows,
};
use chargebook_store::IdleEnergy;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MonthOrRange;
use crate::access::Access;
use crate::billing::outdated::outdated_note;
use crate::context::Viewer;
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::stored::period::StoredPeriod;
use crate::stored::range::{RangeQuery, StoredRange};
use crate::stored::view::View;

/// Corrections that were posted into the period are left out: they are for other usage.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetEfficiency {
    pub period: PeriodOrRange,
    /// What each row is. The default is a team.
    pub by: Option<Grouping>,
    pub cost_center: Option<String>,
    #[serde(default)]
    pub corrected: bool,
}

impl Operation for GetEfficiency {
    const ENDPOINT: Endpoint = Endpoint {
        id: "efficiency",
        route: "GET /periods/{period}/efficiency",
        access: Access::BILLS,
        body: Body::None,
        summary: "Reserved against used GPU time, and cost per task",
    };
}

/// A month with more rows is measured again each time.
const MOST_KEPT_ROWS: usize = 10_000;

/// Measuring goes through all of the month's usage, so the result is kept for the next page.
fn measure(
    viewer: &Viewer<'_>,
    stored: &StoredPeriod<'_>,
    by: Grouping,
    team: Option<&str>,
) -> Result<Measured> {
    let tenant = viewer.unfiltered();
    let hours = stored.period.hours();
    let hours = hours.start.hours().into()..hours.end.hours().into();
    let idle = tenant.read(|db| db.idle_energy(hours))?.into_iter();
    let idle = idle.map(|IdleEnergy { sku, card_seconds, joules }| IdleReading {
        sku,
        card_seconds,
        joules,
    });
    let idle = Vec::from_iter(idle);
    let is_archived = tenant.read(|db| db.archived_periods())?.contains(&stored.period);
    let month = (tenant.name(), stored.stored, stored.status, is_archived, &idle);
    let key = format!("efficiency {month:?} {:?}", (by, team, viewer.limit()));
    if let Some(kept) = tenant.runtime().recent.get::<Measured>(&key) {
        return Ok(Measured::clone(&kept));
    }
    let audit = stored.audit()?;
    let mut work = Work::new(&audit.recorded, by, team)?;
    audit.walk(Some(&mut work))?;
    let measured = work.finish(stored.status, idle)?;
    if measured.row_count() <= MOST_KEPT_ROWS {
        tenant.runtime().recent.keep(key, measured.clone());
    }
    Ok(measured)
}

/// Efficiency cannot be measured in an archived month, so a range is best started after this one.
pub fn last_archived(viewer: &Viewer<'_>) -> Result<Option<Period>> {
    Ok(viewer.unfiltered().read(|db| db.archived_periods())?.pop_last())
}

pub fn range_efficiency(
    viewer: &Viewer<'_>,
    range: PeriodRange,
    view: View,
    by: Grouping,
    cost_center: Option<&str>,
) -> Result<RangeEfficiency> {
    let mut rows = 0;
    let mut outdated = Vec::new();
    let StoredRange { mut coverage, rules, months } = RangeQuery { range, view, cost_center }
        .read(viewer, |stored, team| {
            let month = measure(viewer, stored, by, team)?;
            rows += month.row_count();
            check_efficiency_rows(rows)?;
            outdated.extend(outdated_note(viewer, stored)?);
            Ok(month)
        })?;
    coverage.notes.extend(outdated.into_iter().rev());
    Ok(RangeEfficiency::new(coverage, &rules, by, months)?)
}

impl UseCase for GetEfficiency {
    type Reply = MonthOrRange<Efficiency, RangeEfficiency>;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Self::Reply> {
        let (view, by) = (View::of(self.corrected), self.by.unwrap_or(Grouping::Team));
        let asked = self.cost_center.as_deref();
        match self.period {
            PeriodOrRange::Period(period) => {
                let stored = StoredPeriod::open(viewer, period, view)?;
                stored.warn_if_draft();
                Ok(MonthOrRange::Month(measure(viewer, &stored, by, stored.team(asked)?)?.report()))
            }
            PeriodOrRange::Range(range) => {
                range_efficiency(viewer, range, view, by, asked).map(MonthOrRange::Range)
            }
        }
    }
}
