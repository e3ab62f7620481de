//! A client of the service. It sends a write again, under the same key, if it hears nothing back.

use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use chargebook_engine::words::excerpt;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{Request, header};

use crate::app::jobs::{Job, State};
use crate::app::{Amount, Listener};
use crate::auth::Caller;
use crate::cli::Ending;
use crate::cli::session::Session;
use crate::error::{Error, Kind, Result};
use crate::files::secret;
use crate::http::{BLOCKED, Details, Page, WARNING};
use crate::print::{Format, delivered, plain};

pub type Response = ureq::http::Response<ureq::Body>;

const PAUSES_MS: [u64; 5] = [200, 500, 1000, 2000, 4000];

#[derive(Clone, Copy)]
pub enum Payload<'a> {
    None,
    Json(&'a Value),
    File(&'a Path),
}

pub struct Client<'a> {
    pub session: &'a Session<'a>,
    agent: ureq::Agent,
    server: String,
    token: String,
    pub tenant: String,
}

/// A path with a query of the object's values, leaving out null and false.
pub fn with_query(path: &str, values: &Value) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    for (name, value) in values.as_object().into_iter().flatten() {
        match value {
            Value::Null | Value::Bool(false) => continue,
            Value::String(text) => query.append_pair(name, text),
            other => query.append_pair(name, &other.to_string()),
        };
    }
    format!("{path}?{}", query.finish())
}

fn cut_off(error: impl std::fmt::Display) -> Error {
    Kind::Unavailable
        .because(format!("the service did not answer: {error}"), "check --server, and try again")
}

pub fn json<T: DeserializeOwned>(response: Response) -> Result<T> {
    serde_json::from_reader(std::io::BufReader::new(response.into_body().into_reader()))
        .map_err(cut_off)
}

fn refusal(response: Response) -> Error {
    let status = response.status();
    let kinds = [Kind::Forbidden, Kind::Missing, Kind::Conflict, Kind::TooMany];
    let kind = kinds.into_iter().find(|kind| kind.status() == status);
    let kind = kind.unwrap_or(if matches!(status.as_u16(), 502..=504) {
        Kind::Unavailable
    } else {
        Kind::Invalid
    });
    match json::<Details>(response) {
        Ok(Details { errors, outcome, .. }) => Error { kind, problems: errors, outcome },
        Err(_) => kind.because(
            format!("the server answered {status}"),
            "check that --server is the service's URL",
        ),
    }
}

impl<'a> Client<'a> {
    pub fn new(session: &'a Session<'a>) -> Result<Self> {
        let server = session.options.server.as_deref().unwrap_or_default().trim_end_matches('/');
        if !server.starts_with("https://") && !server.starts_with("http://") {
            return Err(Error::new("--server is not a URL", "write it as https://HOST"));
        } else if !crate::net::is_private_enough(server) {
            session.terminal.warn(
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
        let agent = crate::net::agent(server, Duration::from_secs(3600));
        let mut client =
            Self { session, agent, server: server.to_owned(), token, tenant: String::new() };
        client.tenant = match &session.options.tenant {
            Some(tenant) => tenant.clone(),
            None if session.has_book() => session.tenant()?,
            None => client.only_tenant()?,
        };
        Ok(client)
    }

    pub fn me(&self) -> Result<Caller> {
        json(self.send_to("GET", &format!("{}/v1/me", self.server), Payload::None, Format::Json)?)
    }

    fn only_tenant(&self) -> Result<String> {
        let mut tenants: std::collections::BTreeSet<_> =
            self.me()?.grants.into_iter().map(|grant| grant.tenant).collect();
        let only = tenants.pop_first().filter(|_| tenants.is_empty());
        only.ok_or_else(|| {
            Error::new(
                "the token has roles in several tenants, or in none",
                "name one with --tenant",
            )
        })
    }

    /// `line` is a method, and a path from the tenant on.
    pub fn send(&self, line: &str, payload: Payload<'_>, format: Format) -> Result<Response> {
        let (method, path) = line.split_once(' ').unwrap_or_default();
        let tenant = utf8_percent_encode(&self.tenant, NON_ALPHANUMERIC);
        self.send_to(method, &format!("{}/v1/tenants/{tenant}{path}", self.server), payload, format)
    }

    fn send_to(
        &self,
        method: &str,
        url: &str,
        payload: Payload<'_>,
        format: Format,
    ) -> Result<Response> {
        let key = secret()?;
        let attempt = || {
            let request = Request::builder()
                .method(method)
                .uri(url)
                .header(header::AUTHORIZATION, format!("Bearer {}", self.token))
                .header(header::ACCEPT, format.media_type())
                .header("idempotency-key", &key);
            let wrong =
                |_| Error::new(format!("`{}` is not a URL", excerpt(url, 200)), "check --server");
            // A refusal is to come before a long body is sent, not in the middle of it.
            let patient = |request: ureq::http::request::Builder, media_type| {
                request
                    .header(header::EXPECT, "100-continue")
                    .header(header::CONTENT_TYPE, media_type)
            };
            let response = match payload {
                Payload::None => self.agent.run(request.body(()).map_err(wrong)?),
                Payload::Json(value) => self.agent.run(
                    patient(request, "application/json").body(value.to_string()).map_err(wrong)?,
                ),
                Payload::File(path) => {
                    let file = std::fs::File::open(path).map_err(Error::io("read", path))?;
                    self.agent.run(
                        patient(request, "application/octet-stream").body(file).map_err(wrong)?,
                    )
                }
            };
            let response = response.map_err(cut_off)?;
            if response.status().is_success() { Ok(response) } else { Err(refusal(response)) }
        };
        let mut outcome = attempt();
        for pause in PAUSES_MS {
            if outcome
                .as_ref()
                .is_err_and(|error| matches!(error.kind, Kind::Unavailable | Kind::TooMany))
            {
                std::thread::sleep(Duration::from_millis(pause));
                outcome = attempt();
            }
        }
        let response = outcome?;
        for warning in response.headers().get_all(WARNING) {
            self.session.terminal.warn(&percent_decode(warning.as_bytes()).decode_utf8_lossy());
        }
        Ok(response)
    }

    pub fn fetch<T: DeserializeOwned>(&self, line: &str, payload: Payload<'_>) -> Result<T> {
        json(self.send(line, payload, Format::Json)?)
    }

    /// Every page of a list.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let (mut all, mut cursor) = (Vec::new(), None);
        loop {
            let line = with_query(
                &format!("GET {path}"),
                &serde_json::json!({ "limit": 1000, "cursor": cursor }),
            );
            let Page { mut items, next } = self.fetch(&line, Payload::None)?;
            all.append(&mut items);
            match next {
                Some(_) => cursor = next,
                None => return Ok(all),
            }
        }
    }

    /// Prints the answer as the service has formatted it, which still may not steer the terminal.
    pub fn show(&self, line: &str, payload: Payload<'_>) -> Result<Ending> {
        let format = self.session.options.format;
        let response = self.send(line, payload, format)?;
        let ending = Ending::of(response.headers().contains_key(BLOCKED));
        let mut out = std::io::BufWriter::new(self.session.terminal.stdout());
        for line in
            std::io::BufRead::lines(std::io::BufReader::new(response.into_body().into_reader()))
        {
            let line = line.map_err(cut_off)?;
            // JSON has its control characters escaped, and other escapes would spoil it.
            let line = if format == Format::Json {
                line.replace(|c| c < ' ', "").into()
            } else {
                plain(&line)
            };
            if let Err(error) = writeln!(out, "{line}") {
                return delivered(Err(error)).map(|()| ending);
            }
        }
        delivered(out.flush()).map(|()| ending)
    }

    /// Starts a job, and waits for it.
    pub fn finish_job(&self, line: &str, payload: Payload<'_>) -> Result<u64> {
        let (mut job, terminal, mut pause): (Job, _, _) =
            (self.fetch(line, payload)?, self.session.terminal, 20);
        while !job.state.has_ended() {
            std::thread::sleep(Duration::from_millis(pause));
            pause = (pause * 3 / 2).min(1000);
            let now = self.fetch(&format!("GET /jobs/{}", job.id), Payload::None)?;
            let before = std::mem::replace(&mut job, now).progress;
            let is_new = before.doing != job.progress.doing || before.done > job.progress.done;
            if is_new {
                terminal.begin(&plain(&job.progress.doing), Amount::Days(job.progress.total));
            }
            terminal.advance(job.progress.done - if is_new { 0 } else { before.done });
        }
        job.warnings.iter().for_each(|warning| terminal.warn(warning));
        match job.state {
            State::Done => Ok(job.id),
            State::Failed => Err(job.errors.into()),
            _ => Err(Error::new(format!("job {} was cancelled", job.id), "start it again")),
        }
    }

    pub fn show_job(&self, line: &str, payload: Payload<'_>) -> Result<Ending> {
        self.show(&format!("GET /jobs/{}/result", self.finish_job(line, payload)?), Payload::None)
    }

    /// The whole of a file that the service gives, ready to be read.
    pub fn download(&self, line: &str) -> Result<std::fs::File> {
        let (mut body, failed) = (
            self.send(line, Payload::None, Format::Json)?.into_body().into_reader(),
            Error::io("write in", &std::env::temp_dir()),
        );
        let mut file = tempfile::tempfile().map_err(&failed)?;
        std::io::copy(&mut body, &mut file).map_err(cut_off)?;
        std::io::Seek::rewind(&mut file).map_err(failed).map(|()| file)
    }

    /// Calls `send` with a file that can be read more than once. `-` is standard input.
    pub fn with_file<T>(&self, path: &Path, send: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let found = self.session.input_path(path);
        let mut once: Box<dyn Read> = match path == Path::new("-") {
            true => Box::new(std::io::stdin()),
            false if found.is_file() => return send(&found),
            false => Box::new(std::fs::File::open(found).map_err(Error::io("read", path))?),
        };
        let mut copy =
            tempfile::NamedTempFile::new().map_err(Error::io("write in", &std::env::temp_dir()))?;
        std::io::copy(&mut once, &mut copy).map_err(Error::io("read", path))?;
        send(copy.path())
    }
}
