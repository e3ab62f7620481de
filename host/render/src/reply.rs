//! The parts of a `/v1` reply that the server writes and the remote client reads.

use chargebook_base::error::{Code, Error, Kind, Problem};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hints;
use crate::print::{Grid, Page, Printable};

/// A header that is there if the result has blockers, whatever its format.
pub const BLOCKED_HEADER: &str = "chargebook-blocked";
/// A header for each of the first few warnings, percent-encoded.
pub const WARNING_HEADER: &str = "chargebook-warning";

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}WithWarnings")]
pub struct WithWarnings<T> {
    #[serde(flatten)]
    pub result: T,
    pub warnings: Vec<String>,
}

impl<T: Printable> Printable for WithWarnings<T> {
    fn page(&self, page: &mut Page) {
        self.result.page(page);
    }

    fn grid(&self) -> Grid {
        self.result.grid()
    }
}

// An error, as RFC 9457 has it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Details")]
pub struct ErrorDetails {
    r#type: String,
    title: String,
    status: u16,
    /// That of the first of `errors`.
    code: Code,
    /// The first of `errors`, with its remedy.
    detail: String,
    errors: Vec<Problem>,
    /// What the refusal means as a whole.
    outcome: Option<String>,
}

impl ErrorDetails {
    /// `title` is the status's usual phrase.
    pub fn new(status: u16, title: &str, error: Error) -> Self {
        let error = error.for_tenant();
        let first = error.problems.first();
        Self {
            r#type: "about:blank".to_owned(),
            title: title.to_owned(),
            status,
            code: error.code(),
            detail: first.map(|it| format!("{it}; {}", hints::for_api(it))).unwrap_or_default(),
            errors: error.problems,
            outcome: error.outcome,
        }
    }

    pub fn into_error(self) -> Error {
        let mut error = Error::from(self.errors).with_code(self.code);
        error.outcome = self.outcome;
        error
    }
}

/// The HTTP status of an error.
pub fn status_of(kind: Kind) -> u16 {
    match kind {
        Kind::Malformed => 400,
        Kind::Unauthenticated => 401,
        Kind::Forbidden => 403,
        Kind::Missing => 404,
        Kind::Stopped => 408,
        Kind::Conflict => 409,
        Kind::TooLarge => 413,
        Kind::Invalid => 422,
        Kind::TooMany => 429,
        Kind::Fault => 500,
        Kind::Unavailable => 503,
    }
}
