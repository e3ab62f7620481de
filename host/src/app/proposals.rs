//! A change of rules in the service: one person proposes it, and another, who has seen its effect,
//! puts it in force.

use std::collections::BTreeMap;

use chargebook_engine::blob::{Blob, Hash};
use chargebook_engine::calendar::Period;
use chargebook_engine::program::Program;
use chargebook_engine::report::{Comparison, rule_changes};
use chargebook_engine::rules::{Rules, name_fault};
use chargebook_engine::sandbox::Admitted;
use chargebook_sdk::abi::fold;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::App;
use super::jobs::Task;
use super::rules::{check_fixed, text};
use crate::auth::Caller;
use crate::authoring::inspect::Module;
use crate::book::Book;
use crate::book::unit::Unit;
use crate::error::{Error, Kind, Problem, Result};
use crate::files::{moment, now};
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

/// `None` for the proposal means that the rules are those in force already.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Proposed {
    pub proposal: Option<Proposal>,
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

    /// The name is only a label, which a step's `policy` can give.
    pub fn upload_module(&self, name: &str, bytes: &[u8]) -> Result<Module> {
        if name_fault(name).is_some() || !name.ends_with(".wasm") {
            let remedy = "name it as a step's `policy` does, such as policies/mine.wasm";
            return Err(Problem::new("it is not a name that ends in .wasm", remedy)
                .of_field("name")
                .into());
        }
        let refused = |refusal: chargebook_engine::sandbox::Refusal| {
            Problem::new(format!("it is refused: {refusal}"), refusal.remedy).in_file(name)
        };
        let module = Admitted::new(bytes).map_err(refused)?;
        self.runtime.policy(&module)?;
        let blob = Blob::pack(bytes)?;
        self.write(|db| {
            db.enrol()?;
            db.put_blob(&blob, Keep::Input)?;
            db.set_upload(self.actor, name, blob.hash)
        })?;
        Ok(Module::of(&module, name))
    }

    /// Each of its modules is the one in force, unless it `takes` what this person sent under that name.
    pub(super) fn sent_book(&self, text: &str, takes: impl Fn(&str) -> bool) -> Result<Book> {
        let book = Book::of_text(text)?;
        if book.rules.tenant != self.tenant {
            return Err(book.mistake(
                "tenant",
                format!("it is not `{}`", self.tenant),
                "send it to its own tenant",
            ));
        }
        let modules = self.read(|db| {
            let active = db.latest_rules()?.map(|rules| db.document::<Rules>(rules)).transpose()?;
            let mut known: BTreeMap<_, _> = active
                .into_iter()
                .flat_map(|rules| rules.steps)
                .map(|step| (step.policy, step.module))
                .collect();
            known.extend(db.uploads(self.actor)?.into_iter().filter(|(name, _)| takes(name)));
            let named = book.own_modules().into_iter().filter_map(|name| known.get_key_value(name));
            named.map(|(name, hash)| Ok((name.clone(), db.blob(*hash)?.unpack()?))).collect()
        })?;
        Ok(book.with_modules(modules))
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
        let (active, book) =
            (self.stored_program(base.rules)?, self.read(|db| text(db, base.book))?);
        let unit = Unit::new(&active, self.scope())?;
        let spliced = unit.splice(&Book::of_text(&book)?, &new.book)?;
        // Lines would be those of the whole book, and a suggestion could name another team.
        let discreet = |mut error: Error| {
            for problem in error.problems.iter_mut().filter(|_| error.kind == Kind::Invalid) {
                (problem.line, problem.quote) =
                    (None, problem.quote.take().filter(|it| new.book.contains(&**it)));
                if problem.remedy.contains('`') {
                    "correct it".clone_into(&mut problem.remedy);
                }
            }
            error
        };
        let book = self.sent_book(&spliced, |name| new.book.contains(name)).map_err(discreet)?;
        let program = self.program(&book).map_err(discreet)?;
        unit.check(&program).map(|()| (book, program))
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
            };
            let latest = db.proposals(self.scope(), NOW, 1000)?;
            if let Some(same) = latest.iter().find(|it| is_same(it)) {
                return Ok(Proposed { proposal: Some(same.clone()) });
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
            Ok(Proposed { proposal: Some(proposal) })
        })
    }

    /// Up to `limit` of those before an id, the newest first.
    pub fn proposals(&self, before: u64, limit: u64) -> Result<Vec<Proposal>> {
        self.read(|db| {
            let (latest, proposals) =
                (db.latest_version()?, db.proposals(self.scope(), before, limit)?);
            Ok(proposals.into_iter().map(|proposal| standing(proposal, latest)).collect())
        })
    }

    fn proposal(&self, db: &mut Db<'_>, id: u64) -> Result<Proposal> {
        let is_visible = |it: &Proposal| {
            self.within.is_none() || it.cost_center.as_deref() == Some(self.scope())
        };
        let missing =
            || Kind::Missing.because(format!("there is no proposal {id}"), "list the proposals");
        Ok(standing(db.proposal(id)?.filter(is_visible).ok_or_else(missing)?, db.latest_version()?))
    }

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
