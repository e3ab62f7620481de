//! Modules, proposals, and the versions of the rules.

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Period;
use chargebook_engine::report::LogRow;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Id, Nothing, Paging, Why};
use crate::app::Reason;
use crate::app::approval::Review;
use crate::app::jobs::Task;
use crate::app::proposals::{NewProposal, Proposal, Proposed};
use crate::app::rules::RuleVersion;
use crate::auth::Access;
use crate::authoring::inspect::Module;
use crate::error::Result;
use crate::http::answer::{Page, Started};
use crate::http::body::{Json, Wasm};
use crate::http::route::{Call, Route};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            "PUT /modules",
            Access::PROPOSE,
            put_module,
            "Check a module, and keep it for a proposal",
        ),
        Route::new("POST /proposals", Access::PROPOSE, propose, "Propose rules"),
        Route::new(
            "GET /proposals",
            Access::PROPOSALS,
            list_proposals,
            "The proposals, the newest first",
        ),
        Route::new(
            "GET /proposals/{id}",
            Access::PROPOSALS,
            review,
            "A proposal, with its diff and its effect",
        ),
        Route::new(
            "POST /proposals/{id}/effect",
            Access::DRAFT,
            compute_effect,
            "Compute its effect again",
        ),
        Route::new(
            "POST /proposals/{id}/approve",
            Access::APPROVE,
            approve,
            "Put another's proposal in force",
        ),
        Route::new("POST /proposals/{id}/reject", Access::APPROVE, reject, "Reject a proposal"),
        Route::new("GET /rules", Access::REVIEW, rules_in_force, "The rules in force"),
        Route::new(
            "GET /rules/versions",
            Access::REVIEW,
            list_versions,
            "The versions, the newest first",
        ),
        Route::new("GET /rules/versions/{id}", Access::REVIEW, version, "One version of the rules"),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Named {
    /// As a step's `policy` gives it, such as `policies/mine.wasm`. It is never taken for a path.
    name: String,
}

fn put_module(call: &Call<'_>, Named { name }: Named, Wasm(bytes): Wasm) -> Result<Module> {
    call.app.upload_module(&name, &bytes)
}

fn propose(call: &Call<'_>, _: Nothing, Json(new): Json<NewProposal, 16>) -> Result<Proposed> {
    call.app.propose(call.caller, &new)
}

fn list_proposals(call: &Call<'_>, paging: Paging, (): ()) -> Result<Page<Proposal>> {
    paging.page(u64::MAX, |before, limit| call.app.proposals(before, limit), |proposal| proposal.id)
}

fn review(call: &Call<'_>, Id { id }: Id, (): ()) -> Result<Review> {
    call.app.review(id)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EffectOn {
    /// The default is the next month to be closed, or else the last that has usage.
    period: Option<Period>,
}

fn compute_effect(
    call: &Call<'_>,
    Id { id }: Id,
    Json(EffectOn { period }): Json<EffectOn>,
) -> Result<Started> {
    call.app.review(id)?;
    call.app.start_job(Task::Effect { proposal: id, period }).map(Started)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Approval {
    /// The id of the effect that the approver saw.
    effect: Hash,
    reason: Option<Reason>,
}

fn approve(call: &Call<'_>, Id { id }: Id, Json(approval): Json<Approval>) -> Result<Proposal> {
    call.app.approve(
        call.caller,
        id,
        approval.effect,
        approval.reason.as_deref().unwrap_or_default(),
    )
}

fn reject(call: &Call<'_>, Id { id }: Id, Json(Why { reason }): Json<Why>) -> Result<Proposal> {
    call.app.reject(id, &reason)
}

fn rules_in_force(call: &Call<'_>, _: Nothing, (): ()) -> Result<RuleVersion> {
    call.app.rule_version(None)
}

fn list_versions(call: &Call<'_>, paging: Paging, (): ()) -> Result<Page<LogRow>> {
    paging.page(u64::MAX, |before, limit| call.app.rule_versions(before, limit), |leaf| leaf.index)
}

fn version(call: &Call<'_>, Id { id }: Id, (): ()) -> Result<RuleVersion> {
    call.app.rule_version(Some(id))
}
