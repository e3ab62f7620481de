//! Deciding on a proposal: someone other than its proposer sees its effect, and puts it in force.

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Period;
use chargebook_engine::program::Program;
use chargebook_engine::report::{Comparison, Drift};
use chargebook_engine::words::grouped;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::App;
use super::proposals::{Proposal, Standing, typed_step_name};
use super::rules::{check_fixed, text};
use crate::auth::Caller;
use crate::book::Book;
use crate::error::{Error, Kind, Problem, Result};
use crate::files::now;
use crate::store::{Db, NOW};

/// How many cost centers a refusal lists, of those whose change has moved.
const MOST_DRIFTS: usize = 50;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    /// To be quoted in approving the proposal.
    pub id: Hash,
    pub comparison: Comparison,
    /// Whether someone asked for its month.
    #[serde(default)]
    pub period_was_chosen: bool,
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

/// The months that decide which one an effect is computed on.
#[derive(Clone, Copy)]
struct Months {
    /// `None` before the first close.
    first_open: Option<Period>,
    /// The last that has usage, or with no usage the current one.
    last_used: Option<Period>,
}

impl Months {
    fn usual(self) -> Result<Period> {
        let period = self.first_open.into_iter().chain(self.last_used).min();
        period.ok_or_else(|| Error::new("no month has usage", "name a period"))
    }

    fn is_open(self, period: Period) -> bool {
        self.first_open.is_none_or(|open| open <= period)
    }

    /// The month of the effect that was seen, unless that is closed and an open one has usage, or it
    /// only stood in while there was no usage at all.
    fn at_approval(self, seen: &Effect) -> Result<Period> {
        let period = seen.comparison.period;
        let usual = self.usual()?;
        let stays = if self.is_open(period) {
            seen.period_was_chosen || Some(period) <= self.last_used
        } else {
            !self.is_open(usual)
        };
        Ok(if stays { period } else { usual })
    }
}

/// What a limited author sees of an effect: nothing that depends on the rest of the tenant.
fn narrowed(mut effect: Effect) -> Effect {
    effect.comparison.blockers.clear();
    for team in &mut effect.comparison.cost_centers {
        for step in &mut team.steps {
            step.name = typed_step_name(&step.name).to_owned();
        }
        team.steps.sort_by(|a, b| a.name.cmp(&b.name));
    }
    effect
}

/// The refusal of an approval whose effect has moved. It shows the new one.
fn moved(proposal: u64, seen: &Effect, fresh: &Effect, drifts: &[Drift]) -> Error {
    let remedy = format!(
        "read the new effect, which `chargebook rules show {proposal}` prints whole; if it is acceptable, approve with its id, {}",
        fresh.id
    );
    let period = fresh.comparison.period;
    let cause = if period == seen.comparison.period {
        format!("the effect on {period} has moved since it was shown, by over 1% of a bill")
    } else {
        format!(
            "the effect was shown for {}, and on {period}, which is open and has usage, it differs by over 1% of a bill",
            seen.comparison.period
        )
    };
    let mut problems = vec![Problem::new(cause, &remedy)];
    for Drift { now, earlier_change, is_parent } in drifts.iter().take(MOST_DRIFTS) {
        let cause = format!(
            "`{}`{} was to change by {}, and now changes by {}, from {} to {}",
            now.name,
            if *is_parent { ", with all below it," } else { "" },
            grouped(earlier_change),
            grouped(&now.change),
            grouped(&now.before),
            grouped(&now.after)
        );
        problems.push(Problem::new(cause, &remedy));
    }
    let outcome = Some(format!("Proposal {proposal} was not approved."));
    Error { kind: Kind::Conflict, problems, outcome }
}

/// The proposal's latest effect, which must be the one that the approver quotes.
fn quoted_effect(db: &mut Db<'_>, proposal: u64, quoted: Hash) -> Result<Effect> {
    db.effect(proposal)?.filter(|latest| latest.id == quoted).ok_or_else(|| {
        Kind::Conflict.because(
            "that is not the id of this proposal's latest effect",
            "read the proposal, and quote the id of its effect",
        )
    })
}

impl App<'_> {
    pub fn review(&self, id: u64) -> Result<Review> {
        self.read(|db| {
            let (proposal, effect) = (self.proposal(db, id)?, db.effect(id)?);
            if self.within.is_some() {
                return Ok(Review { proposal, diff: None, effect: effect.map(narrowed) });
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
        let proposal = self.read(|db| self.proposal(db, id))?;
        if proposal.state == Standing::Rejected && period.is_none() {
            return self.review(id);
        }
        let program = self.stored_program(proposal.rules)?;
        let month = period.map_or_else(|| self.months(&program)?.usual(), Ok)?;
        let effect = self.effect_on(&proposal, &program, month)?;
        let effect = Effect { period_was_chosen: period.is_some(), ..effect };
        self.write(|db| db.set_effect(id, &effect))?;
        self.review(id)
    }

    fn months(&self, program: &Program) -> Result<Months> {
        self.read(|db| {
            let usage_end = db.usage_end()?;
            let last_moment = if usage_end > 0 { now().min(usage_end - 1) } else { now() };
            Ok(Months {
                first_open: db.closings(NOW)?.first_open(),
                last_used: Period::at(last_moment, &program.rules.timezone),
            })
        })
    }

    /// On today's facts. `after` has the proposed rules.
    fn effect_on(&self, proposal: &Proposal, after: &Program, period: Period) -> Result<Effect> {
        let base = self.read(|db| db.versions(proposal.base.map_or(0, |base| base + 1), 1))?.pop();
        let before = base.map(|base| self.stored_program(base.rules)).transpose()?;
        let before = before.filter(|before| before.rules.currency == after.rules.currency);
        let log_size = self.read(|db| db.log_size())?;
        let unit = proposal.cost_center.as_deref();
        let comparison = self.compare(before.as_ref(), after, period, log_size, unit)?;
        // Without the log's id, a limited author could test guesses at what `narrowed` takes out.
        let log_id = self.read(|db| db.log_id())?;
        let seen =
            serde_json::to_vec(&(log_id, proposal.id, &comparison)).map_err(Error::corrupt)?;
        Ok(Effect { id: Hash::of(&seen), comparison, period_was_chosen: false })
    }

    /// Computes the effect again. If it has moved, the new one becomes the latest, and this fails.
    fn confirm_effect(&self, proposal: &Proposal, program: &Program, quoted: Hash) -> Result<()> {
        let seen = self.read(|db| quoted_effect(db, proposal.id, quoted))?;
        let period = self.months(program)?.at_approval(&seen)?;
        let fresh = self.effect_on(proposal, program, period)?;
        let drifts = fresh.comparison.drifts_since(&seen.comparison, &program.rules.currency)?;
        if drifts.is_empty() {
            return Ok(());
        }
        let period_was_chosen = seen.period_was_chosen && period == seen.comparison.period;
        let fresh = Effect { period_was_chosen, ..fresh };
        // `App::write` would use up the idempotency key of a request that is being refused.
        self.store.write(self.tenant, |db| db.set_effect(proposal.id, &fresh))?;
        Err(moved(proposal.id, &seen, &fresh, &drifts))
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
        proposal.check_approver(caller)?;
        let book = Book::of_text(&text)?;
        let program = self.stored_program(proposal.rules)?;
        if proposal.state == Standing::Open {
            self.confirm_effect(&proposal, &program, effect)?;
        }
        self.decide(id, Standing::Approved, reason, |db| {
            quoted_effect(db, id, effect)?;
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
