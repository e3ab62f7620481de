//! An error as a response, in the form of RFC 9457.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use chargebook_base::error::{Error, Kind};
use chargebook_render::reply::{ErrorDetails, status_of};

pub struct Refusal {
    pub status: StatusCode,
    pub error: Error,
}

pub fn status(kind: Kind) -> StatusCode {
    StatusCode::from_u16(status_of(kind)).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { status: status(error.kind), error }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self { status, error } = self;
        let title = status.canonical_reason().unwrap_or_default();
        let details = ErrorDetails::new(status.as_u16(), title, error);
        let media_type = [(header::CONTENT_TYPE, "application/problem+json")];
        let mut response = (status, media_type, axum::Json(details)).into_response();
        let extra_header = match status.as_u16() {
            401 => Some((header::WWW_AUTHENTICATE, "Bearer")),
            429 | 503 => Some((header::RETRY_AFTER, "2")),
            _ => None,
        };
        if let Some((name, value)) = extra_header {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }
}
