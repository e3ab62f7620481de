//! Deciding on a proposal: someone other than its proposer sees its effect, and puts it in force.

use chargebook_base::clock::now;
use chargebook_base::error::{Code, Error, Kind, Problem, Result};
use chargebook_book::Book;
use chargebook_book::setting_changes::SettingChanges;
use chargebook_engine::program::Program;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::{Instant, Period};
use chargebook_format::log::{ApprovedProposal, Person};
use chargebook_report::{ChangeRow, Drift};
use chargebook_store::{
    Db, Effect, Job, NOW, Proposal, ProposalId, ProposalState, StoredRules, Task,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::diff::unified_diff;
use super::proposals::{check_approver, find_proposal};
use super::unit_steps::typed_step_name;
use crate::access::Access;
use crate::billing::compare::{Proposed, compare_programs};
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, JobOperation, Operation, UseCase};
use crate::reason::{self, Reason};
use crate::stored::jobs::start_job;
use crate::stored::rules::{book_text, check_fixed, store_rules, stored_program};
use crate::stored::tables::{TableTexts, proposed_tables, put_in_force, table_texts};
use crate::stored::transfers::check_still_open;

/// How many cost centers a refusal lists, of those whose change has moved.
const MOST_DRIFTS: usize = 50;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Review {
    #[serde(flatten)]
    pub proposal: Proposal,
    /// A unified diff of `book.toml`, and then of each table.
    pub diff: Option<String>,
    /// The changes that no bill shows, such as to budgets and account codes.
    #[serde(default)]
    pub settings: Vec<ChangeRow>,
    /// On each team's bill, once a job has computed it.
    pub effect: Option<Effect>,
}

/// The months that decide which one an effect is computed on.
#[derive(Clone, Copy)]
struct Months {
    /// `None` before the first close.
    first_open: Option<Period>,
    /// The last month that has usage, or the current month if there is no usage.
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
fn moved(proposal: ProposalId, seen: &Effect, fresh: &Effect, drifts: &[Drift]) -> Error {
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
            earlier_change.grouped(),
            now.change.grouped(),
            now.before.grouped(),
            now.after.grouped()
        );
        problems.push(Problem::new(cause, &remedy));
    }
    let outcome = format!("Proposal {proposal} was not approved.");
    Error::from(problems).with_code(Code::EffectMoved).with_outcome(outcome)
}

/// The proposal's latest effect, which must be the one that the approver quotes.
fn quoted_effect(db: &mut Db<'_>, proposal: ProposalId, quoted: Hash) -> Result<Effect> {
    db.effect(proposal)?.filter(|latest| latest.id == quoted).ok_or_else(|| {
        Kind::Conflict.because(
            "that is not the id of this proposal's latest effect",
            "read the proposal, and quote the id of its effect",
        )
    })
}

/// The default period is the next to be closed if that has usage, or else the last that has usage.
pub fn compute_effect(
    tenant: &WholeTenant<'_>,
    id: ProposalId,
    period: Option<Period>,
) -> Result<Review> {
    let proposal = tenant.read(|db| find_proposal(&tenant.as_viewer(), db, id))?;
    if proposal.state == ProposalState::Rejected && period.is_none() {
        return ReviewProposal { id }.perform(&tenant.as_viewer());
    }
    let program = stored_program(tenant, proposal.rules)?;
    let month = match period {
        Some(period) => period,
        None => effect_months(tenant, &program)?.usual()?,
    };
    let effect = effect_on(tenant, &proposal, &program, month)?;
    let effect = Effect { period_was_chosen: period.is_some(), ..effect };
    tenant.write(|db| db.set_effect(id, &effect))?;
    ReviewProposal { id }.perform(&tenant.as_viewer())
}

fn effect_months(tenant: &WholeTenant<'_>, program: &Program) -> Result<Months> {
    tenant.read_latest(|db| {
        let usage_end = db.usage_end()?;
        let last_moment = if usage_end > 0 { now().min(usage_end - 1) } else { now() };
        Ok(Months {
            first_open: db.closings(NOW)?.first_open(),
            last_used: Period::at(Instant::from_micros(last_moment), &program.rules.timezone),
        })
    })
}

/// The version of the rules that the proposal changes, unless it proposes the first rules.
fn base_version(db: &mut Db<'_>, proposal: &Proposal) -> Result<Option<StoredRules>> {
    let before = proposal.base.map_or(0, |base| base + 1);
    Ok(db.versions(before, 1)?.pop())
}

/// The proposal's effect on a period, from today's facts. `after` has the proposed rules.
fn effect_on(
    tenant: &WholeTenant<'_>,
    proposal: &Proposal,
    after: &Program,
    period: Period,
) -> Result<Effect> {
    let base = tenant.read(|db| base_version(db, proposal))?;
    let before = base.map(|base| stored_program(tenant, base.rules)).transpose()?;
    let before = before.filter(|before| before.rules.currency == after.rules.currency);
    let log_size = tenant.read_latest(|db| db.log_size())?;
    let unit = proposal.cost_center.as_deref();
    let tables = tenant.read(|db| proposed_tables(db, proposal))?;
    let after = Proposed { program: after, tables: &tables };
    let comparison = compare_programs(tenant, before.as_ref(), after, period, log_size, unit)?;
    // Without the log's id, a limited author could test guesses at what `narrowed` takes out.
    let log_id = tenant.read(|db| db.log_id())?;
    let seen = serde_json::to_vec(&(log_id, proposal.id, &comparison)).map_err(Error::corrupt)?;
    Ok(Effect { id: Hash::of(&seen), comparison, period_was_chosen: false })
}

/// Computes the effect again. If it has moved, the new one becomes the latest, and this fails.
fn confirm_effect(
    tenant: &WholeTenant<'_>,
    proposal: &Proposal,
    program: &Program,
    quoted: Hash,
) -> Result<()> {
    let seen = tenant.read(|db| quoted_effect(db, proposal.id, quoted))?;
    let period = effect_months(tenant, program)?.at_approval(&seen)?;
    let fresh = effect_on(tenant, proposal, program, period)?;
    let drifts = fresh.comparison.drifts_since(&seen.comparison, &program.rules.currency);
    if drifts.is_empty() {
        return Ok(());
    }
    let period_was_chosen = seen.period_was_chosen && period == seen.comparison.period;
    let fresh = Effect { period_was_chosen, ..fresh };
    // `write` would use up the idempotency key of a request that is being refused.
    tenant.write_unclaimed(|db| db.set_effect(proposal.id, &fresh))?;
    Err(moved(proposal.id, &seen, &fresh, &drifts))
}

pub(crate) fn decide_proposal(
    tenant: &WholeTenant<'_>,
    id: ProposalId,
    state: ProposalState,
    reason: &str,
    enact: impl FnOnce(&mut Db<'_>) -> Result<()>,
) -> Result<Proposal> {
    tenant.write(|db| {
        let proposal = find_proposal(&tenant.as_viewer(), db, id)?;
        let refusal = match (proposal.state, state) {
            (ProposalState::Open, _) | (ProposalState::Outdated, ProposalState::Rejected) => None,
            (now, _) if now == state => return Ok(proposal),
            (ProposalState::Outdated, _) => Some("the rules have changed since it was made"),
            _ => Some("it has been decided otherwise"),
        };
        if let Some(cause) = refusal {
            return Err(Kind::Conflict
                .because(format!("proposal {id} is not open: {cause}"), "propose it again"));
        }
        let decided_in = Some(db.log_size()?);
        let verb = if state == ProposalState::Approved { "approved" } else { "rejected" };
        tenant.note(
            db,
            "proposal",
            format!("{verb} proposal {id} by {}", proposal.proposer),
            reason,
        )?;
        enact(db)?;
        let decided_by = Some(tenant.actor().to_owned());
        let decision = Some(reason.to_owned());
        let proposal = Proposal { state, decided_by, decision, decided_in, ..proposal };
        db.put_proposal(&proposal).map(|()| proposal)
    })
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReviewProposal {
    pub id: ProposalId,
}

impl Operation for ReviewProposal {
    const ENDPOINT: Endpoint = Endpoint {
        id: "review",
        route: "GET /proposals/{id}",
        access: Access::PROPOSALS,
        body: Body::None,
        summary: "A proposal, with its diff and its effect",
    };
}

impl UseCase for ReviewProposal {
    type Reply = Review;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Review> {
        let id = self.id;
        viewer.unfiltered().read(|db| {
            let proposal = find_proposal(viewer, db, id)?;
            let effect = db.effect(id)?;
            if viewer.limit().is_some() {
                return Ok(Review {
                    proposal,
                    diff: None,
                    settings: Vec::new(),
                    effect: effect.map(narrowed),
                });
            }
            let base = base_version(db, &proposal)?;
            let before = base.map(|base| book_text(db, base.book)).transpose()?.unwrap_or_default();
            let after = book_text(db, proposal.book)?;
            let settings = SettingChanges::between(&before, &after)?.rows;
            let mut diff = unified_diff(&before, &after);
            for TableTexts { key, before, after } in
                table_texts(db, &proposal, proposal.decided_in.unwrap_or(NOW))?
            {
                diff += &format!("@@ table {key} @@\n{}", unified_diff(&before, &after));
            }
            Ok(Review { proposal, diff: Some(diff), settings, effect })
        })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "EffectOn")]
pub struct ComputeEffect {
    pub id: ProposalId,
    /// The default is the next month to be closed, or else the last that has usage.
    pub period: Option<Period>,
}

impl Operation for ComputeEffect {
    const ENDPOINT: Endpoint = Endpoint {
        id: "compute_effect",
        route: "POST /proposals/{id}/effect",
        access: Access::DRAFT,
        body: Body::JSON,
        summary: "Compute its effect again",
    };
}

impl JobOperation for ComputeEffect {
    fn start(self, tenant: &WholeTenant<'_>) -> Result<Job> {
        tenant.read(|db| find_proposal(&tenant.as_viewer(), db, self.id))?;
        start_job(tenant, Task::Effect { proposal: self.id, period: self.period })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Approval")]
pub struct Approve {
    pub id: ProposalId,
    /// The id of the effect that the approver saw.
    pub effect: Hash,
    pub reason: Option<Reason>,
}

impl Operation for Approve {
    const ENDPOINT: Endpoint = Endpoint {
        id: "approve",
        route: "POST /proposals/{id}/approve",
        access: Access::APPROVE,
        body: Body::JSON,
        summary: "Put another's proposal in force",
    };
}

impl UseCase for Approve {
    type Reply = Proposal;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Proposal> {
        let tenant = viewer.whole_tenant()?;
        let Self { id, effect, reason } = self;
        let reason = reason::text_of(&reason);
        let (proposal, text) = tenant.read(|db| {
            let proposal = find_proposal(viewer, db, id)?;
            book_text(db, proposal.book).map(|text| (proposal, text))
        })?;
        check_approver(&proposal, tenant.caller())?;
        let book = Book::of_text(&text)?;
        let program = stored_program(tenant, proposal.rules)?;
        if proposal.state == ProposalState::Open {
            confirm_effect(tenant, &proposal, &program, effect)?;
        }
        decide_proposal(tenant, id, ProposalState::Approved, reason, |db| {
            quoted_effect(db, id, effect)?;
            check_fixed(db, &book)?;
            if proposal.upgrade {
                db.unpin_all()?;
            }
            let mut why = format!("proposal {id} by {}: {}", proposal.proposer, proposal.reason);
            if let Some(transfer) = &proposal.transfer {
                check_still_open(db, transfer)?;
                let by = transfer.accepted_by.as_deref().unwrap_or_default();
                why += &format!("; accepted for `{}` by {by}", transfer.to);
            }
            let author = Person {
                name: proposal.proposer.clone(),
                identity: proposal.proposer_identity.clone(),
            };
            let approved = ApprovedProposal { number: id.0, author };
            put_in_force(tenant, db, &proposal, &approved, &why)?;
            store_rules(tenant, db, &program, &book, Some(approved), &why)
        })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Why")]
pub struct Reject {
    pub id: ProposalId,
    pub reason: Reason,
}

impl Operation for Reject {
    const ENDPOINT: Endpoint = Endpoint {
        id: "reject",
        route: "POST /proposals/{id}/reject",
        access: Access::APPROVE,
        body: Body::JSON,
        summary: "Reject a proposal",
    };
}

impl UseCase for Reject {
    type Reply = Proposal;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Proposal> {
        decide_proposal(
            viewer.whole_tenant()?,
            self.id,
            ProposalState::Rejected,
            &self.reason,
            |_| Ok(()),
        )
    }
}

/// The latest job that computes a proposal's effect, if it is among the tenant's last hundred.
/// A limited author does not get its errors, which may be about the whole tenant.
pub fn effect_job(viewer: &Viewer<'_>, id: ProposalId) -> Result<Option<Job>> {
    let jobs = viewer.unfiltered().read(|db| db.jobs(u64::MAX, 100))?;
    let mut job = jobs
        .into_iter()
        .find(|job| matches!(job.task, Task::Effect { proposal, .. } if proposal == id));
    if viewer.limit().is_some()
        && let Some(job) = &mut job
    {
        job.errors.clear();
    }
    Ok(job)
}
