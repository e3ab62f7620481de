//! The console: pages that the server renders, with no script. Like the API, it only translates.

mod audit;
mod browser;
mod charts;
mod disputes;
mod downloads;
mod frame;
mod jobs;
mod line;
mod month;
mod rules;
mod show;
mod sign_in;
mod team;
mod visit;
mod withdraw;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodFilter, get, on, post};

use self::frame::Shown;
use self::visit::{Handler, Visit};
use crate::auth::Access;
use crate::error::{Kind, Result};
use crate::http::Door;

/// From the tenant on. Each has the roles of the API's route for the same thing.
const PAGES: [(&str, Access, Handler); 12] = [
    ("", Access::BILLS, month::latest),
    ("/months/{period}", Access::BILLS, month::page),
    ("/months/{period}/team", Access::BILLS, team::page),
    ("/months/{period}/lines/{line}", Access::BILLS, line::page),
    ("/months/{period}/files/{file}", Access::BILLS, downloads::file),
    ("/rules", Access::PROPOSALS, rules::page),
    ("/rules/{id}", Access::REVIEW, rules::version),
    ("/proposals/{id}", Access::PROPOSALS, rules::proposal),
    ("/disputes", Access::BILLS, disputes::page),
    ("/audit", Access::LEDGER, audit::page),
    ("/jobs/{id}", Access::REVIEW, jobs::page),
    ("/{*other}", Access::BILLS, missing),
];

const FORMS: [(&str, Access, Handler); 12] = [
    ("/run", Access::DRAFT, jobs::run),
    ("/months/{period}/close", Access::APPROVE, jobs::close),
    ("/months/{period}/restate", Access::APPROVE, jobs::restate),
    ("/months/{period}/withdraw", Access::INGEST, withdraw::from_draft),
    ("/jobs/{id}/cancel", Access::DRAFT, jobs::cancel),
    ("/proposals/{id}/effect", Access::DRAFT, rules::compute_effect),
    ("/proposals/{id}/approve", Access::APPROVE, rules::approve),
    ("/proposals/{id}/reject", Access::APPROVE, rules::reject),
    ("/months/{period}/lines/{line}/contest", Access::CONTEST, disputes::contest),
    ("/disputes/{id}/uphold", Access::APPROVE, disputes::uphold),
    ("/disputes/{id}/settle", Access::APPROVE, disputes::settle),
    ("/disputes/{id}/reject", Access::APPROVE, disputes::reject),
];

fn missing(_: &Visit<'_>) -> Result<Shown> {
    Err(Kind::Missing.because("there is no such page", "check its address"))
}

pub fn router() -> Router<Arc<Door>> {
    let asset = |media_type: &'static str, text: &'static str| {
        get(async move || ([(CONTENT_TYPE, media_type)], text))
    };
    let pages = PAGES.into_iter().map(|page| (MethodFilter::GET, page));
    let all = pages.chain(FORMS.into_iter().map(|form| (MethodFilter::POST, form)));
    all.fold(Router::new(), |router, (method, (path, access, handler))| {
        let handle = move |State(door), request| visit::handle(door, access, handler, request);
        router.route(&format!("/t/{{tenant}}{path}"), on(method, handle))
    })
    .route("/", get(sign_in::home))
    .route("/sign-in", get(sign_in::page).post(sign_in::with_token))
    .route("/sign-in/link", get(sign_in::with_link))
    .route("/sign-in/provider", get(sign_in::to_provider))
    .route("/sign-in/callback", get(sign_in::from_provider))
    .route("/sign-out", post(sign_in::sign_out))
    .route("/console.css", asset("text/css", include_str!("../../templates/console/console.css")))
    .route("/icon.svg", asset("image/svg+xml", include_str!("../../templates/console/icon.svg")))
}
