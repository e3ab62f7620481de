//! A line that its team contests. A dispute is no fact of any period, so it holds up no close.

use std::collections::BTreeMap;

use chargebook_base::clock::moment;
use chargebook_base::error::{Kind, Result};
use chargebook_format::calendar::Period;
use chargebook_format::words::excerpt;
use chargebook_report::Subtree;
use chargebook_store::{Db, Dispute, DisputeComment, DisputeId, DisputeState};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::credits::{Credit, enter_credit, standing_line};
use crate::access::Access;
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, Listing, Operation, UseCase};
use crate::reason::Reason;
use crate::stored::period::StoredPeriod;
use crate::stored::rules::{program_in_force, tree_of};
use crate::stored::view::View;

const MAX_COMMENTS: usize = 100;

fn open_dispute(db: &mut Db<'_>, id: DisputeId) -> Result<Dispute> {
    let missing =
        || Kind::Missing.because(format!("there is no dispute {id}"), "list the disputes");
    let dispute = db.dispute(id)?.ok_or_else(missing)?;
    if dispute.state != DisputeState::Open {
        return Err(Kind::Conflict.because(
            format!("dispute {id} has been decided"),
            "to change the outcome, make a manual entry",
        ));
    }
    Ok(dispute)
}

fn end_dispute(
    tenant: &WholeTenant<'_>,
    id: DisputeId,
    state: DisputeState,
    reason: &str,
    enact: impl FnOnce(&mut Db<'_>, &mut Dispute) -> Result<()>,
) -> Result<Dispute> {
    tenant.write(|db| {
        let mut dispute = open_dispute(db, id)?;
        let verb = match state {
            DisputeState::Upheld => "upheld",
            DisputeState::Settled => "settled",
            DisputeState::Open | DisputeState::Rejected => "rejected",
        };
        tenant.note_in(
            db,
            dispute.period,
            "dispute",
            format!("{verb} dispute {id} of {}", dispute.raised_by),
            reason,
        )?;
        enact(db, &mut dispute)?;
        let decided_by = Some(tenant.actor().to_owned());
        let decision = Some(reason.to_owned());
        let dispute = Dispute { state, decided_by, decision, ..dispute };
        db.put_dispute(&dispute).map(|()| dispute)
    })
}

/// Adds the caller's reason to an open dispute, unless they have given it already.
fn comment(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    mut dispute: Dispute,
    reason: &str,
) -> Result<Dispute> {
    let id = dispute.id;
    let by = tenant.actor();
    let is_repeated = (dispute.raised_by == by && dispute.reason == reason)
        || dispute.comments.iter().any(|it| it.by == by && it.reason == reason);
    if is_repeated {
        return Ok(dispute);
    }
    if dispute.comments.len() >= MAX_COMMENTS {
        let cause = format!("dispute {id} has {MAX_COMMENTS} comments, which is the limit");
        return Err(Kind::Conflict.because(cause, "ask an approver to decide on it"));
    }
    tenant.note_in(db, dispute.period, "dispute", format!("commented on dispute {id}"), reason)?;
    let comment =
        DisputeComment { by: by.to_owned(), reason: reason.to_owned(), created_at: moment() };
    dispute.comments.push(comment);
    db.put_dispute(&dispute).map(|()| dispute)
}

/// Contesting a line again adds the reason to its open dispute.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "NewDispute")]
pub struct Contest {
    pub period: Period,
    /// The line's id, or its start.
    pub line: String,
    pub reason: Reason,
}

impl Operation for Contest {
    const ENDPOINT: Endpoint = Endpoint {
        id: "contest",
        route: "POST /disputes",
        access: Access::CONTEST,
        body: Body::JSON,
        summary: "Contest a line",
    };
}

impl UseCase for Contest {
    type Reply = Dispute;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Dispute> {
        let Self { period, line, reason } = &self;
        let period = *period;
        let tenant = viewer.unfiltered();
        let start = line.trim().to_lowercase();
        let lines = StoredPeriod::open(viewer, period, View::Closed)?
            .visible_lines(|it| it.id.starts_with(&start))?;
        let Some(found) = lines.last().filter(|last| lines.iter().all(|it| it.id == last.id))
        else {
            return Err(Kind::Missing.because(
                format!("{period} has no one line `{}`", excerpt(line, 40)),
                "give its whole id, as the statement shows it",
            ));
        };
        tenant.write(|db| {
            let is_open = |it: &Dispute| it.state == DisputeState::Open && it.period == period;
            if let Some(open) = db.disputes_of(&found.id)?.into_iter().find(is_open) {
                return comment(tenant, db, open, reason);
            }
            let dispute = Dispute {
                id: db.next_dispute()?,
                state: DisputeState::Open,
                period,
                line: found.id.clone(),
                cost_center: found.cost_center.clone(),
                step: found.step.clone(),
                pool: found.pool.clone(),
                amount: found.amount,
                raised_by: tenant.actor().to_owned(),
                reason: reason.to_string(),
                created_at: moment(),
                decided_by: None,
                decision: None,
                credited: None,
                credited_in: None,
                taken_back: None,
                comments: Vec::new(),
            };
            let Dispute { id, line, cost_center, amount, .. } = &dispute;
            tenant.note_in(
                db,
                period,
                "dispute",
                format!(
                    "opened dispute {id}, of line {line} in {period}: {amount} to {cost_center}"
                ),
                reason,
            )?;
            db.put_dispute(&dispute).map(|()| dispute)
        })
    }
}

pub struct Disputes;

impl Listing for Disputes {
    const ENDPOINT: Endpoint = Endpoint {
        id: "list_disputes",
        route: "GET /disputes",
        access: Access::BILLS,
        body: Body::None,
        summary: "The disputes, the newest first",
    };
    type Item = Dispute;

    fn fetch(viewer: &Viewer<'_>, before: u64, limit: u64) -> Result<Vec<Dispute>> {
        let mut before = before;
        let mut visible = Vec::new();
        let mut trees = BTreeMap::new();
        while (visible.len() as u64) < limit {
            let batch = viewer.unfiltered().read(|db| db.disputes(before, 500))?;
            let Some(last) = batch.last() else { break };
            before = last.id.0;
            for dispute in batch {
                let period = dispute.period;
                if viewer.limit().is_some() && !trees.contains_key(&period) {
                    trees.insert(
                        period,
                        tree_of(&StoredPeriod::open(viewer, period, View::Closed)?.rules)?,
                    );
                }
                let is_visible = trees.get(&period).is_none_or(|tree| {
                    Subtree::under(tree, period, viewer.limit()).holds_name(&dispute.cost_center)
                });
                if is_visible && (visible.len() as u64) < limit {
                    visible.push(dispute);
                }
            }
        }
        Ok(visible)
    }

    fn cursor_after(item: &Dispute) -> u64 {
        item.id.0
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Why")]
pub struct RejectDispute {
    pub id: DisputeId,
    pub reason: Reason,
}

impl Operation for RejectDispute {
    const ENDPOINT: Endpoint = Endpoint {
        id: "reject_dispute",
        route: "POST /disputes/{id}/reject",
        access: Access::APPROVE,
        body: Body::JSON,
        summary: "Let the line stand",
    };
}

impl UseCase for RejectDispute {
    type Reply = Dispute;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Dispute> {
        let tenant = viewer.whole_tenant()?;
        end_dispute(tenant, self.id, DisputeState::Rejected, &self.reason, |_, _| Ok(()))
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Why")]
pub struct SettleDispute {
    pub id: DisputeId,
    pub reason: Reason,
}

impl Operation for SettleDispute {
    const ENDPOINT: Endpoint = Endpoint {
        id: "settle_dispute",
        route: "POST /disputes/{id}/settle",
        access: Access::APPROVE,
        body: Body::JSON,
        summary: "Close a dispute with no credit",
    };
}

impl UseCase for SettleDispute {
    type Reply = Dispute;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Dispute> {
        let tenant = viewer.whole_tenant()?;
        end_dispute(tenant, self.id, DisputeState::Settled, &self.reason, |_, _| Ok(()))
    }
}

/// With no amount, and nothing left to credit, the dispute is closed as settled.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Upholding")]
pub struct UpholdDispute {
    pub id: DisputeId,
    /// Why, for the log and the team
    pub reason: Reason,
    /// How much to credit the team [default: the line, or what the team paid for its usage if that is less]
    pub amount: Option<String>,
    /// Who bears it: a cost center, or pool:NAME [default: the line's pool]
    pub debit: Option<String>,
}

impl Operation for UpholdDispute {
    const ENDPOINT: Endpoint = Endpoint {
        id: "uphold_dispute",
        route: "POST /disputes/{id}/uphold",
        access: Access::APPROVE,
        body: Body::JSON,
        summary: "Credit the team, with a manual entry",
    };
}

impl UseCase for UpholdDispute {
    type Reply = Dispute;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Dispute> {
        let tenant = viewer.whole_tenant()?;
        let program = program_in_force(tenant)?;
        let dispute = tenant.read(|db| open_dispute(db, self.id))?;
        let standing = standing_line(tenant, &dispute)?;
        if self.amount.is_none() && standing.is_none() {
            return SettleDispute { id: self.id, reason: self.reason }.perform(viewer);
        }
        let credit = Credit {
            amount: self.amount.as_deref(),
            debit: self.debit.as_deref(),
            reason: &self.reason,
        };
        end_dispute(tenant, self.id, DisputeState::Upheld, &self.reason, |db, dispute| {
            enter_credit(tenant, db, &program, dispute, standing.as_ref(), &credit)
        })
    }
}
