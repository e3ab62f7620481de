//! A line that its team contests. A dispute is no fact of any period, so it holds up no close.

use std::collections::BTreeMap;

use chargebook_engine::calendar::Period;
use chargebook_engine::report::Subtree;
use chargebook_engine::words::excerpt;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules::tree_of;
use super::{App, Load, Reason, View};
use crate::error::{Kind, Result};
use crate::files::moment;
use crate::store::Db;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Open,
    Upheld,
    Rejected,
    /// Closed with no credit, because the matter was put right in another way.
    Settled,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Dispute {
    pub id: u64,
    pub state: Verdict,
    pub period: Period,
    pub line: String,
    pub cost_center: String,
    pub step: String,
    pub pool: Option<String>,
    /// The line's, when it was contested.
    pub amount: String,
    pub raised_by: String,
    pub reason: String,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    pub decided_by: Option<String>,
    pub decision: Option<String>,
    /// If it was upheld: what the cost center was credited, and in which period.
    pub credited: Option<String>,
    pub credited_in: Option<Period>,
    /// How much of the credit restatements have taken back, since they refunded the same usage.
    #[serde(default)]
    pub taken_back: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Upholding {
    /// Why, for the log and the team
    #[arg(long, value_name = "TEXT")]
    pub reason: Reason,
    /// How much to credit the team [default: the line, or what the team paid for its usage if that is less]
    #[arg(long)]
    pub amount: Option<String>,
    /// Who bears it: a cost center, or pool:NAME [default: the line's pool]
    #[arg(long, value_name = "ACCOUNT")]
    pub debit: Option<String>,
}

fn open_dispute(db: &mut Db<'_>, id: u64) -> Result<Dispute> {
    let missing =
        || Kind::Missing.because(format!("there is no dispute {id}"), "list the disputes");
    let dispute = db.dispute(id)?.ok_or_else(missing)?;
    if dispute.state != Verdict::Open {
        return Err(Kind::Conflict.because(
            format!("dispute {id} has been decided"),
            "to change the outcome, make a manual entry",
        ));
    }
    Ok(dispute)
}

impl App<'_> {
    /// `line` is a line's id, or enough of its start. Contesting a line again gives its open dispute.
    pub fn contest(&self, period: Period, line: &str, reason: &str) -> Result<Dispute> {
        let mut lines = self.visible_lines(period)?;
        lines.retain(|it| it.id.starts_with(&line.trim().to_lowercase()));
        let Some(found) = lines.last().filter(|last| lines.iter().all(|it| it.id == last.id))
        else {
            return Err(Kind::Missing.because(
                format!("{period} has no one line `{}`", excerpt(line, 40)),
                "give its whole id, as the statement shows it",
            ));
        };
        self.write(|db| {
            let is_open = |it: &Dispute| it.state == Verdict::Open && it.period == period;
            if let Some(open) = db.disputes_of(&found.id)?.into_iter().find(is_open) {
                return Ok(open);
            }
            let dispute = Dispute {
                id: db.next_dispute()?,
                state: Verdict::Open,
                period,
                line: found.id.clone(),
                cost_center: found.cost_center.clone(),
                step: found.step.clone(),
                pool: found.pool.clone(),
                amount: found.amount.clone(),
                raised_by: self.actor.to_owned(),
                reason: reason.to_owned(),
                created_at: moment(),
                decided_by: None,
                decision: None,
                credited: None,
                credited_in: None,
                taken_back: None,
            };
            let Dispute { id, line, cost_center, amount, .. } = &dispute;
            self.note(
                db,
                "dispute",
                format!(
                    "opened dispute {id}, of line {line} in {period}: {amount} to {cost_center}"
                ),
                reason,
            )?;
            db.put_dispute(&dispute).map(|()| dispute)
        })
    }

    /// Up to `limit` of those before an id that the person may see, the newest first.
    pub fn disputes(&self, mut before: u64, limit: u64) -> Result<Vec<Dispute>> {
        let (mut seen, mut trees) = (Vec::new(), BTreeMap::new());
        while (seen.len() as u64) < limit {
            let batch = self.read(|db| db.disputes(before, 500))?;
            let Some(last) = batch.last() else { break };
            before = last.id;
            for dispute in batch {
                let period = dispute.period;
                if self.within.is_some() && !trees.contains_key(&period) {
                    trees.insert(period, tree_of(&self.rules_of(period, View::Closed)?)?);
                }
                let is_visible = trees.get(&period).is_none_or(|tree| {
                    Subtree::under(tree, period, self.within).holds_name(&dispute.cost_center)
                });
                if is_visible && (seen.len() as u64) < limit {
                    seen.push(dispute);
                }
            }
        }
        Ok(seen)
    }

    pub fn reject_dispute(&self, id: u64, reason: &str) -> Result<Dispute> {
        self.end_dispute(id, Verdict::Rejected, reason, |_, _| Ok(()))
    }

    /// Closes a dispute with no credit, as when its line has been corrected in another way.
    pub fn settle_dispute(&self, id: u64, reason: &str) -> Result<Dispute> {
        self.end_dispute(id, Verdict::Settled, reason, |_, _| Ok(()))
    }

    /// With no amount, and nothing left to credit, it is closed as settled.
    pub fn uphold_dispute(&self, id: u64, upholding: &Upholding) -> Result<Dispute> {
        let program = self.program_of(Load::Stored)?;
        let dispute = self.read(|db| open_dispute(db, id))?;
        let standing = self.standing_line(&dispute)?;
        if upholding.amount.is_none() && standing.is_none() {
            return self.settle_dispute(id, &upholding.reason);
        }
        self.end_dispute(id, Verdict::Upheld, &upholding.reason, |db, dispute| {
            self.credit(db, &program, dispute, standing.as_ref(), upholding)
        })
    }

    fn end_dispute(
        &self,
        id: u64,
        state: Verdict,
        reason: &str,
        enact: impl FnOnce(&mut Db<'_>, &mut Dispute) -> Result<()>,
    ) -> Result<Dispute> {
        self.write(|db| {
            let mut dispute = open_dispute(db, id)?;
            let verb = match state {
                Verdict::Upheld => "upheld",
                Verdict::Settled => "settled",
                Verdict::Open | Verdict::Rejected => "rejected",
            };
            self.note(
                db,
                "dispute",
                format!("{verb} dispute {id} of {}", dispute.raised_by),
                reason,
            )?;
            enact(db, &mut dispute)?;
            let (decided_by, decision) = (Some(self.actor.to_owned()), Some(reason.to_owned()));
            let dispute = Dispute { state, decided_by, decision, ..dispute };
            db.put_dispute(&dispute).map(|()| dispute)
        })
    }
}
