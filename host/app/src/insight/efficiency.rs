//! `report efficiency`: what a period's usage held, used, did and cost.

use chargebook_base::error::Result;
use chargebook_format::calendar::Period;
use chargebook_report::{Efficiency, Grouping, Work};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::context::Viewer;
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::stored::period::StoredPeriod;
use crate::stored::view::View;

/// Corrections that were posted into the period are left out: they are for other usage.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetEfficiency {
    pub period: Period,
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

impl UseCase for GetEfficiency {
    type Reply = Efficiency;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Efficiency> {
        let stored = StoredPeriod::open(viewer, self.period, View::of(self.corrected))?;
        stored.warn_if_draft();
        let audit = stored.audit()?;
        let team = stored.team(self.cost_center.as_deref())?;
        let mut work = Work::new(&audit.recorded, self.by.unwrap_or(Grouping::Team), team)?;
        audit.walk(Some(&mut work))?;
        Ok(work.finish(stored.status)?)
    }
}
