//! Proposing a change of rules in the service. Another person then decides on it.

mod unit_steps;

use std::collections::BTreeMap;

use chargebook_engine::blob::{Blob, Hash};
use chargebook_engine::program::Program;
use chargebook_engine::report::rule_changes;
use chargebook_sdk::abi::fold;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use self::unit_steps::typed_step_name;
use super::App;
use super::jobs::Task;
use crate::auth::Caller;
use crate::book::Book;
use crate::error::{Kind, Result};
use crate::files::moment;
use crate::store::{Db, Keep, NOW, Version};

const MOST_OPEN: usize = 5;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewProposal {
    /// The text of `book.toml`. An author who is limited to a cost center sends only its own steps.
    pub book: String,
    pub reason: super::Reason,
    /// Also move to this release's standard modules.
    #[serde(default)]
    pub upgrade: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Open,
    /// Other rules were put in force after it was made.
    Outdated,
    Approved,
    Rejected,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub id: u64,
    pub state: Standing,
    pub proposer: String,
    pub proposer_subject: Option<String>,
    /// With Entra ID, the `tid` and `oid` of its proposer.
    pub proposer_person: Option<String>,
    /// The cost center that its proposer is limited to.
    pub cost_center: Option<String>,
    pub reason: String,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    pub changes: String,
    /// The version of the rules that it changes.
    pub base: Option<u64>,
    pub rules: Hash,
    pub book: Hash,
    pub upgrade: bool,
    pub decided_by: Option<String>,
    pub decision: Option<String>,
}

/// `None` for the proposal means that the rules are those in force already.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Proposed {
    pub proposal: Option<Proposal>,
}

impl Proposal {
    /// Fails unless the approver is known to be another person than the proposer.
    pub fn check_approver(&self, approver: &Caller) -> Result<()> {
        let is_same = |own: &Option<String>, other: &Option<String>| own.is_some() && own == other;
        if fold(&self.proposer) == fold(&approver.name)
            || is_same(&self.proposer_subject, &approver.subject)
            || is_same(&self.proposer_person, &approver.person)
        {
            return Err(Kind::Forbidden
                .because("nobody may approve their own proposal", "ask another approver"));
        }
        // One person has a subject for each application at Entra ID, so two subjects prove nothing.
        let are_both_from_provider = self.proposer_subject.is_some() && approver.subject.is_some();
        match (&self.proposer_person, &approver.person) {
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
}

fn standing(mut proposal: Proposal, latest: Option<Version>) -> Proposal {
    if proposal.state == Standing::Open && proposal.base != latest.map(|version| version.seq) {
        proposal.state = Standing::Outdated;
    }
    proposal
}

impl App<'_> {
    /// The cost center that the author is limited to, or nothing.
    fn scope(&self) -> &str {
        self.within.and_then(<[_]>::first).map_or("", String::as_str)
    }

    /// A unit's author is not told which of their steps had a name that was taken.
    fn shown(&self, proposal: Proposal) -> Proposal {
        match self.within {
            Some(_) => {
                Proposal { changes: format!("changed the steps of `{}`", self.scope()), ..proposal }
            }
            None => proposal,
        }
    }

    fn proposed(&self, new: &NewProposal, base: Option<Version>) -> Result<(Book, Program)> {
        if self.within.is_none() {
            let book = self.sent_book(&new.book, |_| !new.upgrade)?;
            let pinned =
                self.pinned(&book).map(|pins| if new.upgrade { BTreeMap::new() } else { pins })?;
            return self.runtime.program(&book, &pinned).map(|program| (book, program));
        }
        let Some(base) = base.filter(|_| !new.upgrade) else {
            return Err(
                Kind::Forbidden.because("this takes an author of the whole tenant", "ask one")
            );
        };
        self.with_unit_steps(base, &new.book)
    }

    /// It starts a job to compute the effect. An open proposal of the same rules is given again.
    pub fn propose(&self, caller: &Caller, new: &NewProposal) -> Result<Proposed> {
        let base = self.read(|db| db.latest_version())?;
        let (book, program) = self.proposed(new, base)?;
        let (rules, text) = (program.hash, Blob::pack(book.text().as_bytes())?);
        if base.is_some_and(|base| (base.rules, base.book) == (rules, text.hash)) {
            return Ok(Proposed { proposal: None });
        }
        self.write(|db| {
            db.enrol()?;
            let is_same = |it: &Proposal| {
                (it.state, it.base, it.rules, it.book)
                    == (Standing::Open, base.map(|base| base.seq), rules, text.hash)
                    && it.proposer == caller.name
                    && it.proposer_person == caller.person
            };
            let latest = db.proposals(self.scope(), NOW, 1000)?;
            if let Some(same) = latest.iter().find(|it| is_same(it)) {
                return Ok(Proposed { proposal: Some(self.shown(same.clone())) });
            }
            // Each takes a turn in the tenant's queue of jobs, which one unit must not be able to fill.
            let open =
                latest.into_iter().filter(|it| standing(it.clone(), base).state == Standing::Open);
            if self.within.is_some() && open.count() >= MOST_OPEN {
                let cause = format!("your cost center has {MOST_OPEN} open proposals");
                return Err(Kind::Conflict.because(cause, "ask an approver to decide on them"));
            }
            Self::keep_rules(db, &program)?;
            let changes = match base {
                Some(base) => rule_changes(&db.document(base.rules)?, &program.rules),
                None => "the first rules".to_owned(),
            };
            let proposal = Proposal {
                id: db.next_proposal()?,
                state: Standing::Open,
                proposer: caller.name.clone(),
                proposer_subject: caller.subject.clone(),
                proposer_person: caller.person.clone(),
                cost_center: self.within.map(|_| self.scope().to_owned()),
                reason: new.reason.to_string(),
                created_at: moment(),
                changes,
                base: base.map(|base| base.seq),
                rules,
                book: db.put_blob(&text, Keep::Input)?,
                upgrade: new.upgrade,
                decided_by: None,
                decision: None,
            };
            db.put_proposal(&proposal)?;
            self.note(
                db,
                "proposal",
                format!("made proposal {}: {}", proposal.id, proposal.changes),
                &new.reason,
            )?;
            self.add_job(db, Task::Effect { proposal: proposal.id, period: None }, None)?;
            Ok(Proposed { proposal: Some(self.shown(proposal)) })
        })
    }

    /// Up to `limit` of those before an id, the newest first.
    pub fn proposals(&self, before: u64, limit: u64) -> Result<Vec<Proposal>> {
        self.read(|db| {
            let (latest, proposals) =
                (db.latest_version()?, db.proposals(self.scope(), before, limit)?);
            Ok(proposals
                .into_iter()
                .map(|proposal| self.shown(standing(proposal, latest)))
                .collect())
        })
    }

    pub(super) fn proposal(&self, db: &mut Db<'_>, id: u64) -> Result<Proposal> {
        let is_visible = |it: &Proposal| {
            self.within.is_none() || it.cost_center.as_deref() == Some(self.scope())
        };
        let missing =
            || Kind::Missing.because(format!("there is no proposal {id}"), "list the proposals");
        let proposal = db.proposal(id)?.filter(is_visible).ok_or_else(missing)?;
        Ok(self.shown(standing(proposal, db.latest_version()?)))
    }
}
