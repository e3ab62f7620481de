//! `assets`: a month's roll-forward.

use chargebook_base::error::Result;
use chargebook_format::calendar::Period;
use chargebook_format::rules::Rules;
use chargebook_report::RollForward;
use chargebook_store::NOW;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::context::Viewer;
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::stored::rules::in_force;
use crate::stored::sheets::all_source_facts;

/// A closed period has the assets that it was last posted with, and any other those of the last load.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetAssets {
    pub period: Period,
}

impl Operation for GetAssets {
    const ENDPOINT: Endpoint = Endpoint {
        id: "assets",
        route: "GET /periods/{period}/assets",
        access: Access::LEDGER,
        body: Body::None,
        summary: "Each asset's opening value, additions, depreciation, disposals and closing value",
    };
}

impl UseCase for GetAssets {
    type Reply = RollForward;

    fn perform(self, viewer: &Viewer<'_>) -> Result<RollForward> {
        let period = self.period;
        viewer.whole_tenant()?.read(|db| {
            let version = in_force(db)?;
            let currency = db.document::<Rules>(version.rules)?.currency;
            let posted_at = db.closings(NOW)?.of(period).next_back().map(|it| it.closing.facts_at);
            let sources = all_source_facts(db, posted_at.unwrap_or(NOW))?;
            let assets =
                sources.iter().flat_map(|source| source.assets.in_month(period, &currency));
            Ok(RollForward::new(period, &currency, &Vec::from_iter(assets)))
        })
    }
}
