//! Asks a Prometheus over HTTP, with retries. No secret reaches a message or another address.

use std::io::Read;
use std::time::Duration;

use chargebook_base::error::{Error, Result};
use chargebook_base::net::{self, Login};
use chargebook_format::words::excerpt;
use serde::Deserialize;
use ureq::http::{HeaderValue, Uri};

use super::series::{QueryData, Series};

const MAX_ANSWER_BYTES: u64 = 512 << 20;
/// Longer than Prometheus's own limit on a query, so that its reason comes through.
const TIMEOUT: Duration = Duration::from_secs(150);
const PAUSES_MILLISECONDS: [u64; 5] = [250, 500, 1000, 2000, 4000];
const MAX_PAUSE_SECONDS: u64 = 60;

/// A server has no `Debug`, since it holds the token.
pub struct Server {
    agent: ureq::Agent,
    base: String,
    /// The URL without any password.
    shown: String,
    token: Option<String>,
    org_id: Option<String>,
    /// The URL's password, in each form that a server could repeat.
    passwords: Vec<String>,
}

#[derive(Deserialize)]
struct Envelope {
    status: String,
    data: Option<QueryData>,
    #[serde(rename = "errorType")]
    error_type: Option<String>,
    error: Option<String>,
    warnings: Option<Vec<String>>,
    /// VictoriaMetrics's way to say that a storage node did not answer.
    #[serde(rename = "isPartial")]
    is_partial: Option<bool>,
}

pub(super) struct QueryAnswer {
    pub series: Vec<Series>,
    pub warnings: Vec<String>,
}

struct Failure {
    cause: String,
    remedy: &'static str,
    /// The least time to wait, if another try could succeed.
    retry: Option<Duration>,
}

impl Failure {
    fn lasting(cause: impl Into<String>, remedy: &'static str) -> Self {
        Self { cause: cause.into(), remedy, retry: None }
    }

    fn of_transport(error: &ureq::Error) -> Self {
        let is_tls = match error {
            ureq::Error::Io(error) => {
                error.get_ref().is_some_and(|inner| inner.is::<rustls::Error>())
            }
            other => matches!(other, ureq::Error::Tls(_) | ureq::Error::Rustls(_)),
        };
        if is_tls {
            let remedy = "check the URL's scheme and host, and that this machine trusts the server's certificate; SSL_CERT_FILE names a private authority";
            return Self::lasting(format!("gave no secure connection: {error}"), remedy);
        }
        let remedy = "check the URL, and that the server is running";
        Self { cause: format!("did not answer: {error}"), remedy, retry: Some(Duration::ZERO) }
    }
}

fn is_one_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

impl Server {
    pub fn new(url: &str, token: Option<&str>) -> Result<Self> {
        let base = url.trim().trim_end_matches('/').trim_end_matches("/api/v1");
        let uri = base.parse::<Uri>().ok().filter(|uri| {
            matches!(uri.scheme_str(), Some("http" | "https")) && !base.contains(['?', '#'])
        });
        // A password with a slash in it would pass for part of the path.
        let Some(uri) = uri.filter(|uri| !uri.path().contains('@')) else {
            return Err(Error::new(
                "the URL is not that of a Prometheus server",
                "write it as http://HOST:9090 or https://HOST/PREFIX, with no query, and percent-encode any password",
            ));
        };
        let token = token.map(str::trim).map(str::to_owned);
        if token.as_deref().is_some_and(|token| !is_one_word(token)) {
            return Err(Error::new(
                "the bearer token is empty, or has a character that a token cannot",
                "give the token alone, on one line, without the word Bearer",
            ));
        }
        let place = uri.authority().and_then(|place| place.as_str().rsplit('@').next());
        let scheme = uri.scheme_str().unwrap_or_default();
        let place = place.unwrap_or_default();
        let shown = format!("{scheme}://{place}{}", uri.path().trim_end_matches('/'));
        Ok(Self {
            agent: net::agent(base, TIMEOUT),
            base: base.to_owned(),
            shown,
            token,
            org_id: None,
            passwords: Login::of(&uri).map(Login::secrets).unwrap_or_default(),
        })
    }

    /// Asks as that tenant of a store such as Mimir, which reads it from `X-Scope-OrgID`.
    pub fn with_org_id(self, org_id: Option<&str>) -> Result<Self> {
        if org_id.is_some_and(|id| !is_one_word(id)) {
            return Err(Error::new(
                "the organization's id is empty, or has a character that an id cannot",
                "give the value of X-Scope-OrgID alone",
            ));
        }
        Ok(Self { org_id: org_id.map(str::to_owned), ..self })
    }

    pub(super) fn ask(&self, endpoint: &str, parameters: &[(&str, &str)]) -> Result<QueryAnswer> {
        let mut pauses = PAUSES_MILLISECONDS.into_iter().map(Duration::from_millis);
        loop {
            let failure = match self.try_once(endpoint, parameters) {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            let Some((least, pause)) = failure.retry.zip(pauses.next()) else {
                let cause =
                    format!("Prometheus at {} {}", self.shown, self.redacted(&failure.cause));
                return Err(Error::new(cause, failure.remedy).with_outcome("Nothing was stored."));
            };
            std::thread::sleep(pause.max(least));
        }
    }

    /// The text without secrets. A server or a proxy may repeat the request's headers.
    fn redacted(&self, text: &str) -> String {
        let mut text = text.replace(&self.base, &self.shown);
        if let Some(token) = &self.token {
            text = text.replace(token, "(token)");
        }
        for password in &self.passwords {
            text = text.replace(password, "(password)");
        }
        excerpt(&text, 400)
    }

    fn try_once(
        &self,
        endpoint: &str,
        parameters: &[(&str, &str)],
    ) -> Result<QueryAnswer, Failure> {
        let url = format!("{}/api/v1/{endpoint}", self.base);
        let mut request = self.agent.get(url).query_pairs(parameters.iter().copied());
        let bearer = self.token.as_ref().map(|token| format!("Bearer {token}"));
        if let Some(mut value) = bearer.and_then(|value| HeaderValue::try_from(value).ok()) {
            value.set_sensitive(true);
            request = request.header("Authorization", value);
        }
        if let Some(org_id) = &self.org_id {
            request = request.header("X-Scope-OrgID", org_id);
        }
        let response = request.call().map_err(|error| Failure::of_transport(&error))?;
        let status = response.status();
        let mut body = Vec::new();
        let wait = response.headers().get("Retry-After");
        let wait = wait.and_then(|seconds| seconds.to_str().ok()?.parse::<u64>().ok());
        // The limit is on the bytes as unpacked.
        let mut reader = response.into_body().into_reader().take(MAX_ANSWER_BYTES + 1);
        reader.read_to_end(&mut body).map_err(|error| Failure::of_transport(&error.into()))?;
        if body.len() as u64 > MAX_ANSWER_BYTES {
            return Err(Failure::lasting(
                "gave an answer of more than 512 MiB for one hour",
                "collect each cluster by itself, with `cluster_label` under [prometheus]",
            ));
        }
        let said = match serde_json::from_slice::<Envelope>(&body) {
            Ok(Envelope { status: word, data: Some(data), warnings, is_partial, .. })
                if status.is_success() && word == "success" =>
            {
                let mut warnings: Vec<String> =
                    warnings.iter().flatten().map(|text| self.redacted(text)).collect();
                if is_partial == Some(true) {
                    warnings.push("the answer is partial".to_owned());
                }
                return Ok(QueryAnswer { series: data.result, warnings });
            }
            Ok(Envelope { error_type, error: Some(error), .. }) => {
                format!(": {}: {error}", error_type.as_deref().unwrap_or("error"))
            }
            _ if status.is_success() => ", but not with the result of a query".to_owned(),
            _ => String::new(),
        };
        let cause = format!("answered {status}{said}");
        Err(match status.as_u16() {
            300..=399 => {
                Failure::lasting(cause, "a redirect is never followed: give the final URL")
            }
            401 | 403 => Failure::lasting(
                cause,
                "give a token that may query it, in CHARGEBOOK_PROMETHEUS_TOKEN or with --token-file; Mimir also needs --org-id",
            ),
            400 | 422 => Failure::lasting(
                cause,
                "check the server's query limits, and [prometheus] in book.toml",
            ),
            408 | 429 | 500..=599 => Failure {
                cause,
                remedy: "try again once the server is well",
                retry: Some(Duration::from_secs(wait.unwrap_or(0).min(MAX_PAUSE_SECONDS))),
            },
            _ => Failure::lasting(cause, "give the URL under which the server has /api/v1"),
        })
    }
}
