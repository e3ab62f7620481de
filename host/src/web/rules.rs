//! The versions of the rules, and the proposals that would change them.

use askama::Template;
use chargebook_engine::report::{Change, Difference, LogRow, TeamChange};

use super::frame::Shown;
use super::show::{self, Pager};
use super::visit::Visit;
use crate::app::approval::Review;
use crate::app::jobs::Task;
use crate::app::proposals::{Proposal, Standing};
use crate::app::rules::RuleVersion;
use crate::auth::Access;
use crate::error::{Kind, Problem, Result};

#[derive(Template)]
#[template(path = "console/rules.html")]
struct Rules<'a> {
    v: &'a Visit<'a>,
    proposals: Vec<Proposal>,
    pager: Pager,
    /// An author who is limited to a cost center sees none.
    versions: Option<(Vec<LogRow>, Pager)>,
}

#[derive(Template)]
#[template(path = "console/version.html")]
struct Version<'a> {
    v: &'a Visit<'a>,
    version: RuleVersion,
}

#[derive(Template)]
#[template(path = "console/proposal.html")]
struct Reviewed<'a> {
    v: &'a Visit<'a>,
    review: &'a Review,
    p: &'a Proposal,
    teams: &'a [TeamChange],
    pager: Pager,
    is_computing: bool,
    /// Why its effect could not be computed, or why it was not approved.
    problems: Vec<Problem>,
}

fn state(proposal: &Proposal) -> (&'static str, &'static str) {
    match proposal.state {
        Standing::Open => ("warn", "Open"),
        Standing::Outdated => ("plain", "Outdated"),
        Standing::Approved => ("good", "Approved"),
        Standing::Rejected => ("plain", "Rejected"),
    }
}

impl Reviewed<'_> {
    fn class_of(&self, line: &str) -> &'static str {
        match line.as_bytes().first() {
            Some(b'+') => "added",
            Some(b'-') => "removed",
            Some(b'@') => "hunk",
            _ => "same",
        }
    }

    /// The parents whose total differs.
    fn parents(&self) -> Vec<&Change> {
        let parents = self.review.effect.iter().flat_map(|effect| &effect.comparison.parents);
        parents.filter(|parent| parent.before != parent.after).collect()
    }

    /// Why the reader may not approve it, if they may not.
    fn objection(&self) -> Option<Problem> {
        self.p.check_approver(self.v.call.caller).err()?.problems.pop()
    }

    fn percent(&self, bill: &Change) -> String {
        let change = Difference::between(&bill.before, &bill.after);
        change.as_ref().map(show::by_percent).unwrap_or_default()
    }
}

pub fn page(v: &Visit<'_>) -> Result<Shown> {
    let fetch = |before, limit| v.app.proposals(before, limit);
    let (proposals, pager) = show::newest(v, "proposals", fetch, |proposal| proposal.id)?;
    let fetch = |before, limit| v.app.rule_versions(before, limit);
    let versions = v.may(Access::REVIEW).then(|| show::newest(v, "versions", fetch, |it| it.index));
    Shown::page("Rules", "Rules", &Rules { v, proposals, pager, versions: versions.transpose()? })
}

pub fn version(v: &Visit<'_>) -> Result<Shown> {
    let version = v.app.rule_version(Some(v.sent.required("id")?))?;
    Shown::page("Rules", format!("Version {}", version.leaf.index), &Version { v, version })
}

pub fn proposal(v: &Visit<'_>) -> Result<Shown> {
    let id = v.sent.required("id")?;
    // The job comes first, so that one that ends meanwhile has its effect shown.
    let mut jobs = v.app.jobs(u64::MAX, 100)?.into_iter();
    let job = jobs.find(|job| matches!(job.task, Task::Effect { proposal, .. } if proposal == id));
    let review = &v.app.review(id)?;
    let is_computing = job.as_ref().is_some_and(|job| !job.state.has_ended());
    let problems = job.filter(|_| v.may(Access::REVIEW)).map(|job| job.errors).unwrap_or_default();
    let all = review.effect.as_ref().map_or(&[][..], |effect| &effect.comparison.cost_centers);
    let (teams, pager) = show::page(v, "teams", all)?;
    let page = Reviewed { v, review, p: &review.proposal, teams, pager, is_computing, problems };
    Ok(Shown::page("Rules", format!("Proposal {id}"), &page)?.refreshing(is_computing))
}

pub fn compute_effect(v: &Visit<'_>) -> Result<Shown> {
    let proposal = v.app.review(v.sent.required("id")?)?.proposal.id;
    v.app.start_job(Task::Effect { proposal, period: v.sent.optional("period")? })?;
    Ok(v.go(format_args!("/proposals/{proposal}")))
}

pub fn approve(v: &Visit<'_>) -> Result<Shown> {
    let id = v.sent.required("id")?;
    let seen = v.sent.required("effect")?;
    let refusal = match v.app.approve(v.call.caller, id, seen, &v.sent.any_reason()?) {
        Ok(_) => return Ok(v.go(format_args!("/proposals/{id}"))),
        Err(error) => error,
    };
    let review = &v.app.review(id)?;
    match &review.effect {
        Some(latest) if refusal.kind == Kind::Conflict && latest.id != seen => {
            let page = Reviewed {
                v,
                review,
                p: &review.proposal,
                // The address of a form has no further pages, so this lists every team.
                teams: &latest.comparison.cost_centers,
                pager: Pager::default(),
                is_computing: false,
                problems: vec![Problem::new(
                    "nothing was approved, because the effect has changed since you saw it",
                    "read the new effect on this page, and approve again if it is acceptable",
                )],
            };
            Ok(Shown::page("Rules", format!("Proposal {id}"), &page)?
                .with_status(refusal.kind.status()))
        }
        _ => Err(refusal),
    }
}

pub fn reject(v: &Visit<'_>) -> Result<Shown> {
    let id = v.app.reject(v.sent.required("id")?, &v.sent.reason()?)?.id;
    Ok(v.go(format_args!("/proposals/{id}")))
}
