//! What a handler answers with: a page, a redirect or a file.

use askama::Template;
use axum::http::StatusCode;
use chargebook_base::error::{Kind, Result};

use crate::reply::Reply;

pub enum Shown {
    Page { tab: &'static str, title: String, body: String, refreshes: bool, status: StatusCode },
    Redirect(String),
    File(Reply),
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

    /// The browser loads the page again and again, while it waits for a job.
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
}
