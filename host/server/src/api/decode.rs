//! Builds an operation's request from its path, its query and its body.

use std::borrow::Cow;

use chargebook_app::operation::{Body, Operation};
use chargebook_base::error::{Error, Kind, Problem, Result};
use chargebook_format::calendar::Period;
use chargebook_format::words::excerpt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::body::Received;

/// All that the path of a route with a JSON body can hold. Such a route takes no query.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct PathFields {
    #[serde(skip_serializing_if = "Option::is_none")]
    period: Option<Period>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<u64>,
}

/// `parameters` are those of the path and the query, as one form.
pub fn decode<O: Operation>(parameters: &str, received: &Received) -> Result<O> {
    if !matches!(O::ENDPOINT.body, Body::Json { .. }) {
        let mut request: O = read_form(parameters)?;
        if let Some(file) = &received.file {
            request.attach(file)?;
        }
        return Ok(request);
    }
    let path_fields =
        serde_json::to_value(read_form::<PathFields>(parameters)?).map_err(Error::corrupt)?;
    // No body at all is read as `{}`.
    let mut body =
        if received.bytes.is_empty() { Cow::from(&b"{}"[..]) } else { Cow::from(&received.bytes) };
    for (name, value) in path_fields.as_object().into_iter().flatten() {
        let in_body: Map<String, Value> = read_json(&body)?;
        if !O::ENDPOINT.has_in_path(name) || in_body.contains_key(name) {
            let problem = Problem::new(format!("unknown field `{name}`"), "see /openapi.json");
            return Err(Error::from(problem.of_field(name)).of_kind(Kind::Malformed));
        }
        // The field is added to the text, and not to the map, so that a field which the body has
        // twice is still refused, and an error still has its line and column.
        let unclosed = body.trim_ascii_end().strip_suffix(b"}").unwrap_or_default();
        let comma = if in_body.is_empty() { "" } else { "," };
        body = [unclosed, format!("{comma}\"{name}\":{value}}}").as_bytes()].concat().into();
    }
    read_json(&body)
}

fn read_form<T: DeserializeOwned>(form: &str) -> Result<T> {
    let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(form.as_bytes()));
    serde_path_to_error::deserialize(pairs).map_err(malformed)
}

fn read_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut json = serde_json::Deserializer::from_slice(bytes);
    let value = serde_path_to_error::deserialize(&mut json).map_err(malformed)?;
    json.end()
        .map_err(|error| Kind::Malformed.because(error.to_string(), "send one JSON object"))?;
    Ok(value)
}

fn malformed(error: serde_path_to_error::Error<impl std::fmt::Display>) -> Error {
    let cause = excerpt(&error.inner().to_string(), 400);
    let field = Some(error.path().to_string()).filter(|path| path != ".");
    Error::from(Problem { field, ..Problem::new(cause, "see /openapi.json") })
        .of_kind(Kind::Malformed)
}
