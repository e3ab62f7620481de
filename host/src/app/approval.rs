//! Deciding on a proposal: someone other than its proposer sees its effect, and puts it in force.

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Period;
use chargebook_engine::report::Comparison;
use chargebook_sdk::abi::fold;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::App;
use super::proposals::{Proposal, Standing};
use super::rules::{check_fixed, text};
use crate::auth::Caller;
use crate::book::Book;
use crate::error::{Error, Kind, Result};
use crate::files::now;
use crate::store::{Db, NOW};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    /// To be quoted in approving the proposal.
    pub id: Hash,
    pub comparison: Comparison,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Review {
    #[serde(flatten)]
    pub proposal: Proposal,
    /// A unified diff of `book.toml`.
    pub diff: Option<String>,
    /// On each team's bill, once a job has computed it.
    pub effect: Option<Effect>,
}

impl App<'_> {
    pub fn review(&self, id: u64) -> Result<Review> {
        self.read(|db| {
            let (proposal, mut effect) = (self.proposal(db, id)?, db.effect(id)?);
            if self.within.is_some() {
                effect.iter_mut().for_each(|effect| effect.comparison.blockers.clear());
                return Ok(Review { proposal, diff: None, effect });
            }
            let base = db.versions(proposal.base.map_or(0, |base| base + 1), 1)?.pop();
            let before = base.map(|base| text(db, base.book)).transpose()?.unwrap_or_default();
            let after = text(db, proposal.book)?;
            let mut patient = similar::TextDiff::configure();
            let diff =
                patient.timeout(std::time::Duration::from_secs(2)).diff_lines(&before, &after);
            Ok(Review { proposal, diff: Some(diff.unified_diff().to_string()), effect })
        })
    }

    /// With no period, it is the next to be closed if that has usage, or else the last that has.
    pub fn compute_effect(&self, id: u64, period: Option<Period>) -> Result<Review> {
        let (proposal, base, log_size, first_open, usage_end) = self.read(|db| {
            let proposal = self.proposal(db, id)?;
            let base = db.versions(proposal.base.map_or(0, |base| base + 1), 1)?.pop();
            Ok((proposal, base, db.log_size()?, db.closings(NOW)?.first_open(), db.usage_end()?))
        })?;
        if proposal.state == Standing::Rejected && period.is_none() {
            return self.review(id);
        }
        let after = self.stored_program(proposal.rules)?;
        let before = base.map(|base| self.stored_program(base.rules)).transpose()?;
        let before = before.filter(|before| before.rules.currency == after.rules.currency);
        let last = Period::at(
            if usage_end > 0 { now().min(usage_end - 1) } else { now() },
            &after.rules.timezone,
        );
        let period = period.or(first_open.into_iter().chain(last).min());
        let period = period.ok_or_else(|| Error::new("no month has usage", "name a period"))?;
        let comparison =
            self.compare(before.as_ref(), &after, period, log_size, proposal.cost_center.as_ref())?;
        let seen = serde_json::to_vec(&(id, &comparison)).map_err(Error::corrupt)?;
        self.write(|db| db.set_effect(id, &Effect { id: Hash::of(&seen), comparison }))?;
        self.review(id)
    }

    /// `effect` is the id of the effect that the approver saw.
    pub fn approve(
        &self,
        caller: &Caller,
        id: u64,
        effect: Hash,
        reason: &str,
    ) -> Result<Proposal> {
        let (proposal, text) = self.read(|db| {
            let proposal = self.proposal(db, id)?;
            text(db, proposal.book).map(|text| (proposal, text))
        })?;
        if fold(&proposal.proposer) == fold(&caller.name)
            || (caller.subject.is_some() && caller.subject == proposal.proposer_subject)
        {
            return Err(Kind::Forbidden
                .because("nobody may approve their own proposal", "ask another approver"));
        }
        let (book, program) = (Book::of_text(&text)?, self.stored_program(proposal.rules)?);
        self.decide(id, Standing::Approved, reason, |db| {
            if db.effect(id)?.is_none_or(|latest| latest.id != effect) {
                let cause = "that is not the id of this proposal's latest effect";
                return Err(Kind::Conflict
                    .because(cause, "read the proposal, and quote the id of its effect"));
            }
            check_fixed(db, &book)?;
            if proposal.upgrade {
                db.unpin_all()?;
            }
            let why = format!("proposal {id} by {}: {}", proposal.proposer, proposal.reason);
            self.store_rules(db, &program, &text, &why)
        })
    }

    pub fn reject(&self, id: u64, reason: &str) -> Result<Proposal> {
        self.decide(id, Standing::Rejected, reason, |_| Ok(()))
    }

    fn decide(
        &self,
        id: u64,
        state: Standing,
        reason: &str,
        enact: impl FnOnce(&mut Db<'_>) -> Result<()>,
    ) -> Result<Proposal> {
        self.write(|db| {
            let proposal = self.proposal(db, id)?;
            let refusal = match (proposal.state, state) {
                (Standing::Open, _) | (Standing::Outdated, Standing::Rejected) => None,
                (now, _) if now == state => return Ok(proposal),
                (Standing::Outdated, _) => Some("the rules have changed since it was made"),
                _ => Some("it has been decided otherwise"),
            };
            refusal.map_or(Ok(()), |cause| {
                Err(Kind::Conflict
                    .because(format!("proposal {id} is not open: {cause}"), "propose it again"))
            })?;
            let verb = if state == Standing::Approved { "approved" } else { "rejected" };
            self.note(
                db,
                "proposal",
                format!("{verb} proposal {id} by {}", proposal.proposer),
                reason,
            )?;
            enact(db)?;
            let (decided_by, decision) = (Some(self.actor.to_owned()), Some(reason.to_owned()));
            let proposal = Proposal { state, decided_by, decision, ..proposal };
            db.put_proposal(&proposal).map(|()| proposal)
        })
    }
}
