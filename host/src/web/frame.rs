//! What is around every page: the bar, the headers, and the page that says what went wrong.

use askama::Template;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use chargebook_engine::calendar::Period;

use super::browser::{Browser, SESSION};
use super::show;
use super::visit::Visit;
use crate::app::outlook::PeriodRow;
use crate::auth::{Access, Caller};
use crate::error::{Error, Kind, Problem, Result};
use crate::http::answer::Reply;

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; \
                      base-uri 'none'; frame-ancestors 'none'";

pub enum Shown {
    Page { tab: &'static str, title: String, body: String, refreshes: bool, status: StatusCode },
    Redirect(String),
    File(Reply),
}

/// Who is signed in, and where they may go.
pub struct Bar {
    name: String,
    csrf: String,
    tenants: Vec<String>,
    /// If they have a role in the one that was asked for.
    tenant: Option<String>,
    tabs: Vec<&'static str>,
    period: Option<Period>,
    periods: Vec<PeriodRow>,
    /// What follows the month in the address of this page for another month.
    after_month: String,
}

#[derive(Template)]
#[template(path = "console/frame.html")]
struct Frame<'a> {
    bar: Option<Bar>,
    tab: &'a str,
    title: &'a str,
    body: &'a str,
    refreshes: bool,
}

#[derive(Template)]
#[template(path = "console/failure.html")]
struct Failure<'a> {
    title: &'a str,
    problems: &'a [Problem],
}

impl Bar {
    pub fn new(browser: &Browser, caller: &Caller) -> Self {
        let mut tenants: Vec<_> = caller.grants.iter().map(|grant| grant.tenant.clone()).collect();
        tenants.sort();
        tenants.dedup();
        let asked = browser.all("tenant").next().unwrap_or_default();
        let whole = matches!(caller.admit(asked, Access::BILLS), Ok(None));
        let tabs = [
            ("Month", whole),
            ("Team", caller.may(asked, Access::BILLS)),
            ("Disputes", caller.may(asked, Access::BILLS)),
            ("Rules", caller.may(asked, Access::PROPOSALS)),
            ("Audit", caller.may(asked, Access::LEDGER)),
        ];
        Self {
            name: caller.name.clone(),
            csrf: browser.csrf(SESSION).unwrap_or_default(),
            tenant: tenants.iter().find(|tenant| *tenant == asked).cloned(),
            tenants,
            tabs: tabs.into_iter().filter_map(|(tab, may)| may.then_some(tab)).collect(),
            period: browser.optional("period").ok().flatten(),
            periods: Vec::new(),
            after_month: String::new(),
        }
    }

    fn root(&self) -> String {
        self.tenant.as_ref().map(show::root).unwrap_or_default()
    }

    fn link(&self, tab: &str) -> String {
        match (tab, self.period) {
            ("Month", Some(period)) => format!("{}/months/{period}", self.root()),
            ("Team", Some(period)) => format!("{}/months/{period}/team", self.root()),
            ("Month" | "Team", None) => self.root(),
            _ => format!("{}/{}", self.root(), tab.to_lowercase()),
        }
    }
}

pub fn render(template: &impl Template) -> Result<String> {
    template
        .render()
        .map_err(|error| Kind::Fault.because(error.to_string(), "report this as a bug"))
}

impl Shown {
    pub fn page(tab: &'static str, title: impl Into<String>, body: &impl Template) -> Result<Self> {
        Ok(Self::Page {
            tab,
            title: title.into(),
            body: render(body)?,
            refreshes: false,
            status: StatusCode::OK,
        })
    }

    /// The browser loads it again and again, while it waits for a job.
    pub fn refreshing(mut self, waits: bool) -> Self {
        if let Self::Page { refreshes, .. } = &mut self {
            *refreshes = waits;
        }
        self
    }

    /// For a page that answers a form which was refused.
    pub fn with_status(mut self, refused: StatusCode) -> Self {
        if let Self::Page { status, .. } = &mut self {
            *status = refused;
        }
        self
    }

    pub fn respond(self, visit: &Visit<'_>, mut bar: Bar) -> Result<Response> {
        match self {
            Self::Redirect(address) => Ok(Redirect::to(&address).into_response()),
            Self::File(reply) => Ok(reply.into_response()),
            Self::Page { tab, title, body, refreshes, status } => {
                bar.periods = visit.app.periods()?;
                bar.period = bar.period.or(bar.periods.first().map(|row| row.period));
                if tab == "Team" {
                    let name = visit.sent.text("name").unwrap_or_default();
                    bar.after_month = format!("/team?name={}", show::encoded(name));
                }
                let frame = Frame { bar: Some(bar), tab, title: &title, body: &body, refreshes };
                Ok(html(status, &frame))
            }
        }
    }
}

fn html(status: StatusCode, frame: &Frame<'_>) -> Response {
    let policy = [(header::CONTENT_SECURITY_POLICY, POLICY)];
    render(frame).map(|text| (status, policy, Html(text))).into_response()
}

/// A page that is of no tenant.
pub fn bare(status: StatusCode, bar: Option<Bar>, title: &str, body: &impl Template) -> Response {
    let page =
        |body: String| html(status, &Frame { bar, tab: "", title, body: &body, refreshes: false });
    render(body).map(page).into_response()
}

pub fn failure(bar: Option<Bar>, error: Error) -> Response {
    let Error { kind, problems, .. } = error.for_tenant();
    let title = match kind {
        Kind::Missing => "Not found",
        Kind::Forbidden | Kind::Unauthenticated => "Not allowed",
        Kind::TooMany | Kind::Unavailable | Kind::Stopped => "Try again shortly",
        Kind::Fault => "Something went wrong",
        _ => "That could not be done",
    };
    bare(kind.status(), bar, title, &Failure { title, problems: &problems })
}
