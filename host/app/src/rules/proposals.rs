//! Proposing a change of rules in the service. Another person then decides on it.

use chargebook_base::clock::moment;
use chargebook_base::error::{Kind, Result};
use chargebook_book::Book;
use chargebook_engine::program::Program;
use chargebook_format::blob::Blob;
use chargebook_report::rule_changes;
use chargebook_sdk::abi::fold;
use chargebook_store::{Db, Keep, NOW, Proposal, ProposalId, ProposalState, StoredRules, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::unit_steps::with_unit_steps;
use crate::access::{Access, Caller};
use crate::context::Viewer;
use crate::operation::{Body, Endpoint, Listing, Operation, UseCase};
use crate::reason::Reason;
use crate::stored::jobs::add_job;
use crate::stored::rules::{Uploads, keep_rules, pinned_modules, sent_book};

/// The cost center that the author is limited to, or an empty text.
pub(crate) fn author_unit<'a>(viewer: &'a Viewer<'_>) -> &'a str {
    viewer.limit().and_then(<[_]>::first).map_or("", String::as_str)
}

const MOST_OPEN: usize = 5;

/// `None` for the proposal means that the rules are those in force already.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Proposed {
    pub proposal: Option<Proposal>,
}

/// Fails unless the approver is known to be another person than the proposer.
pub fn check_approver(proposal: &Proposal, approver: &Caller) -> Result<()> {
    let is_same = |own: &Option<String>, other: &Option<String>| own.is_some() && own == other;
    if fold(&proposal.proposer) == fold(&approver.name)
        || is_same(&proposal.proposer_subject, &approver.subject)
        || is_same(&proposal.proposer_person, &approver.person)
    {
        return Err(Kind::Forbidden
            .because("nobody may approve their own proposal", "ask another approver"));
    }
    // One person has a subject for each application at Entra ID, so two subjects prove nothing.
    let are_both_from_provider = proposal.proposer_subject.is_some() && approver.subject.is_some();
    match (&proposal.proposer_person, &approver.person) {
        (None, Some(_)) if are_both_from_provider => Err(Kind::Forbidden.because(
            "the proposal does not record its proposer's `tid` and `oid`, so it could be your own",
            "have it proposed again, with a token that has those claims",
        )),
        (Some(_), None) if are_both_from_provider => Err(Kind::Forbidden.because(
            "your token has no `tid` and `oid`, so the proposal could be your own",
            "get a token with the scope `profile`, or approve in the console",
        )),
        _ => Ok(()),
    }
}

/// Marks an open proposal as outdated if other rules were put in force after it was made.
fn with_current_state(mut proposal: Proposal, latest: Option<StoredRules>) -> Proposal {
    if proposal.state == ProposalState::Open && proposal.base != latest.map(|version| version.seq) {
        proposal.state = ProposalState::Outdated;
    }
    proposal
}

/// A unit's author is not told which of their steps had a name that was taken.
fn as_shown(viewer: &Viewer<'_>, proposal: Proposal) -> Proposal {
    match viewer.limit() {
        Some(_) => Proposal {
            changes: format!("changed the steps of `{}`", author_unit(viewer)),
            ..proposal
        },
        None => proposal,
    }
}

fn proposed_rules(
    viewer: &Viewer<'_>,
    new: &Propose,
    base: Option<StoredRules>,
) -> Result<(Book, Program)> {
    let tenant = viewer.unfiltered();
    if viewer.limit().is_none() {
        let uploads = if new.upgrade { Uploads::Ignore } else { Uploads::Use };
        let book = sent_book(tenant, &new.book, uploads)?;
        let mut pinned = pinned_modules(tenant, &book)?;
        if new.upgrade {
            pinned.clear();
        }
        let program = tenant.runtime().program(&book, &pinned)?;
        return Ok((book, program));
    }
    let Some(base) = base.filter(|_| !new.upgrade) else {
        return Err(Kind::Forbidden.because("this takes an author of the whole tenant", "ask one"));
    };
    with_unit_steps(tenant, author_unit(viewer), base, &new.book)
}

pub(crate) fn find_proposal(
    viewer: &Viewer<'_>,
    db: &mut Db<'_>,
    id: ProposalId,
) -> Result<Proposal> {
    let is_visible = |it: &Proposal| {
        viewer.limit().is_none() || it.cost_center.as_deref() == Some(author_unit(viewer))
    };
    let missing =
        || Kind::Missing.because(format!("there is no proposal {id}"), "list the proposals");
    let proposal = db.proposal(id)?.filter(is_visible).ok_or_else(missing)?;
    Ok(as_shown(viewer, with_current_state(proposal, db.latest_version()?)))
}

/// It starts a job to compute the effect. An open proposal of the same rules is given again.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "NewProposal")]
pub struct Propose {
    /// The text of `book.toml`. An author who is limited to a cost center sends only its own steps.
    pub book: String,
    pub reason: Reason,
    /// Also move to this release's standard modules.
    #[serde(default)]
    pub upgrade: bool,
}

impl Operation for Propose {
    const ENDPOINT: Endpoint = Endpoint {
        id: "propose",
        route: "POST /proposals",
        access: Access::PROPOSE,
        body: Body::Json { limit_mib: 16 },
        summary: "Propose rules",
    };
}

impl UseCase for Propose {
    type Reply = Proposed;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Proposed> {
        let tenant = viewer.unfiltered();
        let caller = tenant.caller();
        let base = tenant.read(|db| db.latest_version())?;
        let (book, program) = proposed_rules(viewer, &self, base)?;
        let rules = program.hash;
        let text = Blob::pack(book.text().as_bytes())?;
        if base.is_some_and(|base| base.rules == rules && base.book == text.hash) {
            return Ok(Proposed { proposal: None });
        }
        tenant.write(|db| {
            db.enrol()?;
            let is_same = |it: &Proposal| {
                it.state == ProposalState::Open
                    && it.base == base.map(|base| base.seq)
                    && it.rules == rules
                    && it.book == text.hash
                    && it.proposer == caller.name
                    && it.proposer_person == caller.person
            };
            let latest = db.proposals(author_unit(viewer), NOW, 1000)?;
            if let Some(same) = latest.iter().find(|it| is_same(it)) {
                return Ok(Proposed { proposal: Some(as_shown(viewer, same.clone())) });
            }
            // Each proposal queues a job, and one unit must not be able to fill the tenant's queue.
            let open = latest
                .into_iter()
                .filter(|it| with_current_state(it.clone(), base).state == ProposalState::Open);
            if viewer.limit().is_some() && open.count() >= MOST_OPEN {
                let cause = format!("your cost center has {MOST_OPEN} open proposals");
                return Err(Kind::Conflict.because(cause, "ask an approver to decide on them"));
            }
            keep_rules(db, &program)?;
            let changes = match base {
                Some(base) => rule_changes(&db.document(base.rules)?, &program.rules),
                None => "the first rules".to_owned(),
            };
            let proposal = Proposal {
                id: db.next_proposal()?,
                state: ProposalState::Open,
                proposer: caller.name.clone(),
                proposer_subject: caller.subject.clone(),
                proposer_person: caller.person.clone(),
                cost_center: viewer.limit().map(|_| author_unit(viewer).to_owned()),
                reason: self.reason.to_string(),
                created_at: moment(),
                changes,
                base: base.map(|base| base.seq),
                rules,
                book: db.put_blob(&text, Keep::Input)?,
                upgrade: self.upgrade,
                decided_by: None,
                decision: None,
            };
            db.put_proposal(&proposal)?;
            tenant.note(
                db,
                "proposal",
                format!("made proposal {}: {}", proposal.id, proposal.changes),
                &self.reason,
            )?;
            add_job(tenant, db, Task::Effect { proposal: proposal.id, period: None }.into())?;
            Ok(Proposed { proposal: Some(as_shown(viewer, proposal)) })
        })
    }
}

pub struct Proposals;

impl Listing for Proposals {
    const ENDPOINT: Endpoint = Endpoint {
        id: "list_proposals",
        route: "GET /proposals",
        access: Access::PROPOSALS,
        body: Body::None,
        summary: "The proposals, the newest first",
    };
    type Item = Proposal;

    fn fetch(viewer: &Viewer<'_>, before: u64, limit: u64) -> Result<Vec<Proposal>> {
        viewer.unfiltered().read(|db| {
            let latest = db.latest_version()?;
            let proposals = db.proposals(author_unit(viewer), before, limit)?;
            Ok(proposals
                .into_iter()
                .map(|proposal| as_shown(viewer, with_current_state(proposal, latest)))
                .collect())
        })
    }

    fn cursor_after(item: &Proposal) -> u64 {
        item.id.0
    }
}
