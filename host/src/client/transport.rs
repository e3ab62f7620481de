//! HTTP to the service. A request is sent again, under the same idempotency key, if no answer comes.

use std::path::Path;
use std::time::Duration;

use chargebook_base::error::{Error, Kind, Result};
use chargebook_base::net;
use chargebook_base::progress::Progress;
use chargebook_base::random::secret;
use chargebook_format::words::excerpt;
use chargebook_render::print::Format;
use chargebook_render::reply::{ErrorDetails, WARNING_HEADER, status_of};
use percent_encoding::percent_decode;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{Request, header};

pub type Response = ureq::http::Response<ureq::Body>;

const RETRY_PAUSES_MS: [u64; 5] = [200, 500, 1000, 2000, 4000];

pub enum Payload<'a> {
    None,
    Json(Value),
    File(&'a Path),
}

pub struct HttpRequest<'a> {
    pub method: &'a str,
    /// The path from the service's root, with its query.
    pub path: String,
    pub payload: Payload<'a>,
    pub format: Format,
}

pub struct Transport<'a> {
    agent: ureq::Agent,
    server: String,
    token: String,
    /// Where the service's warnings go.
    pub progress: &'a dyn Progress,
}

pub fn no_answer(error: impl std::fmt::Display) -> Error {
    Kind::Unavailable
        .because(format!("the service did not answer: {error}"), "check --server, and try again")
}

pub fn read_json<T: DeserializeOwned>(response: Response) -> Result<T> {
    serde_json::from_reader(std::io::BufReader::new(response.into_body().into_reader()))
        .map_err(no_answer)
}

fn refusal(response: Response) -> Error {
    let status = response.status();
    let kinds = [Kind::Forbidden, Kind::Missing, Kind::Conflict, Kind::TooMany];
    let kind = match status.as_u16() {
        502..=504 => Kind::Unavailable,
        status => {
            kinds.into_iter().find(|kind| status_of(*kind) == status).unwrap_or(Kind::Invalid)
        }
    };
    match read_json::<ErrorDetails>(response) {
        Ok(details) => details.into_error().of_kind(kind),
        Err(_) => kind.because(
            format!("the server answered {status}"),
            "check that --server is the service's URL",
        ),
    }
}

impl<'a> Transport<'a> {
    /// The token is read from `CHARGEBOOK_TOKEN`.
    pub fn new(server: &str, progress: &'a dyn Progress) -> Result<Self> {
        let server = server.trim_end_matches('/');
        if !server.starts_with("https://") && !server.starts_with("http://") {
            return Err(Error::new("--server is not a URL", "write it as https://HOST"));
        }
        if !net::is_private_enough(server) {
            progress.warn(
                "--server is plain HTTP to another machine, so the token can be read on its way",
            );
        }
        let token = std::env::var("CHARGEBOOK_TOKEN").unwrap_or_default().trim().to_owned();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::new(
                "CHARGEBOOK_TOKEN does not hold a token",
                "ask an admin for one, and set it",
            ));
        }
        let agent = net::agent(server, Duration::from_secs(3600));
        Ok(Self { agent, server: server.to_owned(), token, progress })
    }

    pub fn send(&self, request: &HttpRequest<'_>) -> Result<Response> {
        let idempotency_key = secret()?;
        let mut outcome = self.attempt(request, &idempotency_key);
        for pause in RETRY_PAUSES_MS {
            match &outcome {
                Err(error) if matches!(error.kind, Kind::Unavailable | Kind::TooMany) => {
                    std::thread::sleep(Duration::from_millis(pause));
                    outcome = self.attempt(request, &idempotency_key);
                }
                _ => break,
            }
        }
        let response = outcome?;
        for warning in response.headers().get_all(WARNING_HEADER) {
            self.progress.warn(&percent_decode(warning.as_bytes()).decode_utf8_lossy());
        }
        Ok(response)
    }

    fn attempt(&self, request: &HttpRequest<'_>, idempotency_key: &str) -> Result<Response> {
        let url = format!("{}{}", self.server, request.path);
        let builder = Request::builder()
            .method(request.method)
            .uri(&url)
            .header(header::AUTHORIZATION, format!("Bearer {}", self.token))
            .header(header::ACCEPT, request.format.media_type())
            .header("idempotency-key", idempotency_key);
        let not_a_url =
            |_| Error::new(format!("`{}` is not a URL", excerpt(&url, 200)), "check --server");
        // With `Expect`, a refusal comes before a long body is sent, and not in the middle of it.
        let with_body = |builder: ureq::http::request::Builder, media_type| {
            builder.header(header::EXPECT, "100-continue").header(header::CONTENT_TYPE, media_type)
        };
        let response = match &request.payload {
            Payload::None => self.agent.run(builder.body(()).map_err(not_a_url)?),
            Payload::Json(value) => self.agent.run(
                with_body(builder, "application/json")
                    .body(value.to_string())
                    .map_err(not_a_url)?,
            ),
            Payload::File(path) => {
                let file = std::fs::File::open(path).map_err(Error::io("read", path))?;
                self.agent.run(
                    with_body(builder, "application/octet-stream").body(file).map_err(not_a_url)?,
                )
            }
        };
        let response = response.map_err(no_answer)?;
        if response.status().is_success() { Ok(response) } else { Err(refusal(response)) }
    }
}
