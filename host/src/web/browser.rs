//! What a browser sends: its cookies and its fields, and the proof that a form is one of ours.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use axum::RequestPartsExt;
use axum::body::Body;
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;
use chargebook_engine::blob::Hash;

use crate::app::Reason;
use crate::auth::Caller;
use crate::auth::session::{Session, signed_out};
use crate::error::{Error, Kind, Problem, Result};
use crate::http::body::{Room, receive};
use crate::http::{Door, gate};
use crate::service::{Service, blocking};

pub const SESSION: &str = "chargebook";
/// How long a form may take to arrive.
const PATIENCE: Duration = Duration::from_secs(30);

/// A value for one purpose, from which the cookie's secret cannot be told.
pub fn derived(purpose: &str, secret: &str) -> String {
    Hash::of(format!("chargebook console {purpose} {secret}").as_bytes()).to_string()
}

pub struct Browser {
    pub door: Arc<Door>,
    headers: HeaderMap,
    /// The path and the query.
    pub address: String,
    /// Those of the path, then of the query, then of a form. The first of a name counts.
    fields: Vec<(String, String)>,
}

impl FromRequestParts<Arc<Door>> for Browser {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, door: &Arc<Door>) -> Result<Self> {
        let unreadable = |_| Kind::Malformed.because("the path is not UTF-8", "check the address");
        let path: RawPathParams = parts.extract().await.map_err(unreadable)?;
        let path = path.iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
        let query = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        Ok(Self {
            door: Arc::clone(door),
            headers: parts.headers.clone(),
            address: parts.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
            fields: path.chain(query.into_owned()).collect(),
        })
    }
}

impl Browser {
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap_or_default())
    }

    fn public_url(&self) -> Option<&str> {
        self.door.service.settings.public_url.as_deref()
    }

    pub fn origin(&self) -> String {
        let asked = || format!("http://{}", self.header("host").unwrap_or_default());
        self.public_url().map_or_else(asked, str::to_owned)
    }

    /// Over https, the prefix keeps a neighbouring host from setting it.
    fn cookie_form(&self) -> (&str, &str) {
        let is_secure = self.public_url().is_some_and(|url| url.starts_with("https:"));
        if is_secure { ("__Host-", "; Secure") } else { ("", "") }
    }

    pub fn cookie(&self, name: &str) -> Option<&str> {
        let start = format!("{}{name}=", self.cookie_form().0);
        let lines = self.headers.get_all(header::COOKIE).into_iter();
        let cookies = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let mut cookies = cookies.filter_map(|cookie| str::from_utf8(cookie).ok());
        cookies.find_map(|it| it.trim().strip_prefix(&start)).filter(|value| !value.is_empty())
    }

    /// An empty value removes it.
    pub fn set_cookie(&self, name: &str, value: &str, mut response: Response) -> Response {
        let (prefix, secure) = self.cookie_form();
        let age = if value.is_empty() { "; Max-Age=0" } else { "" };
        let line = format!("{prefix}{name}={value}; Path=/; HttpOnly; SameSite=Lax{secure}{age}");
        if let Ok(line) = HeaderValue::try_from(line) {
            response.headers_mut().append(header::SET_COOKIE, line);
        }
        response
    }

    /// What a form must carry, for the holder of a cookie.
    pub fn csrf(&self, cookie: &str) -> Option<String> {
        self.cookie(cookie).map(|secret| derived("csrf", secret))
    }

    /// Takes in a form's fields, if it came from a page of ours. Returns the hash of its body.
    pub async fn receive_form(&mut self, body: Body, cookie: &str) -> Result<Hash> {
        let is_own = |origin: &str| match self.public_url() {
            Some(url) => origin == url,
            None => origin.split_once("://").is_some_and(|it| Some(it.1) == self.header("host")),
        };
        if !self.header("origin").is_none_or(is_own) {
            let remedy = "send it from the console, at the address that `public_url` gives";
            return Err(Kind::Forbidden.because("the form came from another site", remedy));
        }
        let slow = |_| Kind::Stopped.because("the form took too long to arrive", "send it again");
        let receiving = receive(body, Room::Memory { mib: 1 }, 1);
        let received = tokio::time::timeout(PATIENCE, receiving).await.map_err(slow)??;
        self.fields.extend(form_urlencoded::parse(&received.bytes).into_owned());
        // Comparing hashes takes a time that tells nothing of the value.
        let hash = |text: &str| Hash::of(text.as_bytes());
        match self.csrf(cookie).as_deref().map(hash).zip(self.text("csrf").map(hash)) {
            Some((due, given)) if due == given => Ok(received.hash),
            _ => Err(Kind::Forbidden.because(
                "the form is out of date, or is not the console's",
                "load its page afresh, and send it again",
            )),
        }
    }

    /// Blocking work for a stranger, who has only a few threads.
    pub async fn unknown<T: Send + 'static>(
        &self,
        turns: &Arc<tokio::sync::Semaphore>,
        work: impl FnOnce(&Service) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (service, turn) = (Arc::clone(&self.door.service), gate::turn(turns).await?);
        blocking(move || work(&service).inspect(|_| drop(turn))).await
    }

    pub async fn caller(&self) -> Result<Caller> {
        let secret = self.cookie(SESSION).ok_or_else(signed_out)?.to_owned();
        let find = move |service: &Service| Session::find(&service.store, &secret)?.caller(service);
        self.unknown(&self.door.gate.own_tokens, find).await
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.fields.iter().filter(move |field| field.0 == name).map(|field| field.1.as_str())
    }

    /// `None` if it is empty.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.all(name).next().map(str::trim).filter(|value| !value.is_empty())
    }

    pub fn optional<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.text(name).map(|text| text.parse().map_err(|_| wrong(name))).transpose()
    }

    pub fn required<T: FromStr>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| wrong(name))
    }

    pub fn reason(&self) -> Result<Reason> {
        let wrong = |cause: &str| Problem::new(cause, "go back and correct it").of_field("reason");
        Ok(self.text("reason").unwrap_or_default().parse().map_err(wrong)?)
    }

    /// Empty if none was given.
    pub fn any_reason(&self) -> Result<String> {
        self.text("reason").map_or(Ok(String::new()), |_| Ok(self.reason()?.to_string()))
    }
}

pub fn wrong(field: &str) -> Error {
    Kind::Malformed
        .because(format!("the {field} is missing or not valid"), "go back and correct it")
}
