//! `prove` and `check-proof`: a team's own lines, with proof that they are in the signed log.

use chargebook_base::error::{Code, Error, Kind, Result};
use chargebook_format::calendar::Period;
use chargebook_format::ledger::Movements;
use chargebook_format::log::{BillProof, PlacedBill, ProvenClosing, TeamBills};
use chargebook_format::rules::Rules;
use chargebook_report::Status;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::context::Viewer;
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::stored::log::history;
use crate::stored::period::StoredPeriod;
use crate::stored::rules::tree_of;
use crate::stored::signing::latest_checkpoint;
use crate::stored::view::View;

/// It has the lines of the period's statement: those of its close, and the corrections posted into it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProveBill {
    pub period: Period,
    /// With all below it. The default, for a viewer who is limited to one, is that cost center.
    pub cost_center: Option<String>,
}

impl Operation for ProveBill {
    const ENDPOINT: Endpoint = Endpoint {
        id: "prove_bill",
        route: "GET /periods/{period}/bill-proof",
        access: Access::BILLS,
        body: Body::None,
        summary: "A cost center's lines, with proof that they are in the signed close",
    };
}

impl UseCase for ProveBill {
    type Reply = BillProof;

    fn perform(self, viewer: &Viewer<'_>) -> Result<BillProof> {
        let period = self.period;
        let stored = StoredPeriod::open(viewer, period, View::Closed)?;
        if stored.status == Status::Draft {
            return Err(Code::NoBundle.because(
                format!("{period} is not closed, and only what is posted can be proven"),
                format!("close it with `chargebook close {period}`"),
            ));
        }
        let team = stored.team(self.cost_center.as_deref())?;
        let team = team.ok_or_else(|| {
            Error::new("no cost center is named", "name the one whose lines to prove")
        })?;
        // The statement refuses a name that the period's rules do not have.
        stored.statement(Some(team))?;
        let tree = tree_of(&stored.rules)?;
        let top = tree.find(team);
        let is_inside = |placed: &PlacedBill<'_>| {
            let mut lineage = [&placed.cost_center].into_iter().chain(&placed.parents);
            tree.find(&placed.cost_center).is_some() && lineage.any(|name| tree.find(name) == top)
        };
        viewer.unfiltered().read(|db| {
            let checkpoint = latest_checkpoint(db)?;
            let history = history(db, checkpoint.size)?;
            let mut closings = Vec::new();
            for posting in stored.closings.all.iter().filter(|it| it.closing.posted_in == period) {
                let closing = &posting.closing;
                let header = history.headers.get(posting.leaf.index as usize);
                let Some((root, header)) = closing.bills.zip(header) else {
                    return Err(Kind::Conflict.because(
                        format!("an earlier release posted lines of {period}, and signed no root of the teams' bills"),
                        "only the month's whole bundle can prove them",
                    ));
                };
                let run = db.run_head(closing.run)?;
                let rules: Rules = db.document(run.rules)?;
                let posted: Movements = db.document(closing.posted)?;
                let bills = TeamBills::of(&posted, closing.period, &rules, &tree_of(&rules)?, root.salt);
                let proven = ProvenClosing::new(&history, header, bills, is_inside);
                closings.extend((posting.is_close() || !proven.bills.is_empty()).then_some(proven));
            }
            Ok(BillProof { checkpoint: checkpoint.to_string(), closings })
        })
    }
}
