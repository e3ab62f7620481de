//! A line that its team contests. A dispute is no fact of any period, so it holds up no close.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_engine::calendar::Period;
use chargebook_engine::facts::Entry;
use chargebook_engine::money::{Currency, Money, Tally};
use chargebook_engine::report::Subtree;
use chargebook_engine::run::Run;
use chargebook_engine::words::excerpt;
use chargebook_sdk::Decimal;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules::tree_of;
use super::statement::find;
use super::{App, Load, Reason, View, entry};
use crate::error::{Error, Kind, Problem, Result};
use crate::files::moment;
use crate::store::{Db, NOW};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Open,
    Upheld,
    Rejected,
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
}

#[derive(Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Upholding {
    /// Why, for the log and the team
    #[arg(long, value_name = "TEXT")]
    pub reason: Reason,
    /// How much to credit the team [default: the line's amount]
    #[arg(long)]
    pub amount: Option<String>,
    /// Who bears it: a cost center, or pool:NAME [default: the line's pool]
    #[arg(long, value_name = "ACCOUNT")]
    pub debit: Option<String>,
}

/// What the disputed line is now, in the latest run of its own month. A correction has the id of the
/// line that it corrects, so that month may be an earlier one than the dispute's.
fn standing_amount(db: &mut Db<'_>, dispute: &Dispute) -> Result<Money> {
    let closings = db.closings(NOW)?;
    let corrected = closings.posted_in(dispute.period).map(|stored| stored.closing.period);
    for period in corrected.chain([dispute.period]).collect::<BTreeSet<_>>().into_iter().rev() {
        let stored = find(db, &closings, period, View::Corrected)?.0;
        let lines = db.document::<Run>(stored.run)?.movements.lines;
        if let Some(line) = lines.iter().find(|line| line.id(period) == dispute.line) {
            return Ok(line.amount);
        }
    }
    Ok(Money::ZERO)
}

/// Credits never add up to more than what was contested, nor to more than the line is now.
fn check_credit(
    db: &mut Db<'_>,
    dispute: &Dispute,
    amount: Decimal,
    currency: &Currency,
) -> Result<()> {
    let stored = |amount: &str| amount.parse::<Decimal>().map_err(Error::corrupt);
    let (mut in_period, mut in_all) = (Tally::default(), Tally::default());
    for earlier in db.disputes_of(&dispute.line)? {
        let Some(credited) = earlier.credited.as_deref().map(stored).transpose()? else { continue };
        in_all.merge(Tally::of(credited));
        if earlier.period == dispute.period {
            in_period.merge(Tally::of(credited));
        }
    }
    let standing = currency.format(standing_amount(db, dispute)?);
    let left = in_period.left_of(stored(&dispute.amount)?).min(in_all.left_of(stored(&standing)?));
    if amount <= left {
        return Ok(());
    }
    let (digits, before) = (currency.digits as usize, in_all.sum().unwrap_or(Decimal::MAX));
    let cause = format!(
        "{amount} is more than the {left:.digits$} that is left to credit: the line was contested at {}, is now {standing}, and was credited {before:.digits$} before",
        dispute.amount
    );
    let remedy =
        "credit no more than that, or reject the dispute; a manual entry has no such limit";
    Err(Problem::new(cause, remedy).of_field("amount").into())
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
        self.settle(id, Verdict::Rejected, reason, |_, _| Ok(()))
    }

    /// The entry is made in the disputed period if that is open, and else in the first that is.
    pub fn uphold_dispute(&self, id: u64, upholding: &Upholding) -> Result<Dispute> {
        let program = self.program_of(Load::Stored)?;
        self.settle(id, Verdict::Upheld, &upholding.reason, |db, dispute| {
            let wrong =
                |cause| Problem::new(format!("it {cause}"), "correct it").of_field("amount");
            let amount: Decimal =
                upholding.amount.as_ref().unwrap_or(&dispute.amount).parse().map_err(wrong)?;
            let debit = upholding
                .debit
                .clone()
                .or(dispute.pool.as_ref().map(|pool| format!("pool:{pool}")));
            let debit = debit.ok_or_else(|| {
                Error::new("the line has no pool to bear it", "name an account to debit")
            })?;
            if !amount.is_positive() {
                return Err(Error::new(
                    format!("{amount} is no amount to credit"),
                    "give a positive amount",
                ));
            }
            check_credit(db, dispute, amount, &program.rules.currency)?;
            let period =
                dispute.period.max(db.closings(NOW)?.first_open().unwrap_or(dispute.period));
            let (credit, reason) =
                (dispute.cost_center.clone(), format!("dispute {id}: {}", &*upholding.reason));
            self.enter(
                db,
                period,
                entry::checked(&program, period, Entry { debit, credit, amount, reason })?,
            )?;
            let digits = program.rules.currency.digits as usize;
            (dispute.credited, dispute.credited_in) =
                (Some(format!("{amount:.digits$}")), Some(period));
            Ok(())
        })
    }

    fn settle(
        &self,
        id: u64,
        state: Verdict,
        reason: &str,
        enact: impl FnOnce(&mut Db<'_>, &mut Dispute) -> Result<()>,
    ) -> Result<Dispute> {
        self.write(|db| {
            let missing =
                || Kind::Missing.because(format!("there is no dispute {id}"), "list the disputes");
            let mut dispute = db.dispute(id)?.ok_or_else(missing)?;
            if dispute.state != Verdict::Open {
                return Err(Kind::Conflict.because(
                    format!("dispute {id} has been decided"),
                    "to change the outcome, make a manual entry",
                ));
            }
            let verb = if state == Verdict::Upheld { "upheld" } else { "rejected" };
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
