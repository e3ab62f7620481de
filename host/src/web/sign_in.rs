//! Signing in, by a token or at the identity provider, and signing out.

use askama::Template;
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use chargebook_engine::blob::Hash;
use chargebook_engine::words::excerpt;

use super::browser::{Browser, SESSION, derived};
use super::frame::{Bar, bare, failure};
use super::show;
use crate::auth::Access;
use crate::auth::oidc::{Attempt, Provider};
use crate::auth::session::Session;
use crate::error::{Error, Kind, Problem, Result};
use crate::files::secret;
use crate::service::Service;

/// The cookie that the sign-in form's CSRF token comes from.
const VISITOR: &str = "chargebook-visitor";
/// The cookie of a sign-in at the provider: a secret, a dot, and where to go afterwards.
const ATTEMPT: &str = "chargebook-attempt";

#[derive(Template)]
#[template(path = "console/sign_in.html")]
struct SignIn<'a> {
    csrf: String,
    next: &'a str,
    has_provider: bool,
    problems: Vec<Problem>,
}

/// Only a page of the console can follow a sign-in.
fn local(address: Option<&str>) -> &str {
    let is_plain = |it: &&str| it.len() < 2000 && it.bytes().all(|byte| byte.is_ascii_graphic());
    let stays = |it: &&str| it.starts_with("/t/") && !it.contains('\\');
    address.filter(is_plain).filter(stays).unwrap_or("/")
}

fn form(browser: &Browser, error: Option<Error>) -> Response {
    let visitor = match browser.cookie(VISITOR).map_or_else(secret, |own| Ok(own.to_owned())) {
        Ok(visitor) => visitor,
        Err(error) => return failure(None, error),
    };
    let status = error.as_ref().map_or(StatusCode::OK, |error| error.kind.status());
    let page = SignIn {
        csrf: derived("csrf", &visitor),
        next: local(browser.text("next")),
        has_provider: browser.door.service.settings.oidc_client_id.is_some(),
        problems: error.map(|error| error.for_tenant().problems).unwrap_or_default(),
    };
    browser.set_cookie(VISITOR, &visitor, bare(status, None, "Sign in", &page))
}

/// Starts a session in place of any that the browser had.
async fn enter(browser: &Browser, session: Result<Session>, next: &str) -> Response {
    let earlier = browser.cookie(SESSION).map(str::to_owned);
    let start = move |service: &Service| {
        let session = session?;
        let caller = session.caller(service)?;
        tracing::info!(actor = caller.name, "signed in");
        earlier.map(|secret| Session::end(&service.store, &secret)).transpose()?;
        session.start(&service.store)
    };
    match browser.unknown(&browser.door.gate.own_tokens, start).await {
        Ok(secret) => browser.set_cookie(SESSION, &secret, Redirect::to(next).into_response()),
        Err(error) => form(browser, Some(error)),
    }
}

pub async fn home(browser: Browser) -> Response {
    let caller = match browser.caller().await {
        Ok(caller) => caller,
        Err(error) if error.kind == Kind::Unauthenticated => {
            return Redirect::to("/sign-in").into_response();
        }
        Err(error) => return failure(None, error),
    };
    match caller.grants.iter().find(|grant| caller.may(&grant.tenant, Access::BILLS)) {
        Some(grant) => Redirect::to(&show::root(&grant.tenant)).into_response(),
        None => {
            let cause = "you are signed in, and have no role that may read a bill";
            let error = Kind::Forbidden.because(cause, "ask an admin for one");
            failure(Some(Bar::new(&browser, &caller)), error)
        }
    }
}

pub async fn page(browser: Browser) -> Response {
    form(&browser, None)
}

pub async fn with_token(mut browser: Browser, body: Body) -> Response {
    let received = browser.receive_form(body, VISITOR).await;
    let token = Hash::of(browser.text("token").unwrap_or_default().as_bytes());
    enter(&browser, received.map(|_| Session::Token(token)), local(browser.text("next"))).await
}

pub async fn with_link(browser: Browser) -> Response {
    let code = browser.text("code").unwrap_or_default().to_owned();
    let find = move |service: &Service| match Session::find(&service.store, &code) {
        Ok(Session::Link(token)) => Ok(Session::Token(token)),
        Err(error) if error.kind != Kind::Unauthenticated => Err(error),
        _ => Err(Kind::Unauthenticated
            .because("this link is unknown or has expired", "start the demo again, for a new one")),
    };
    enter(&browser, browser.unknown(&browser.door.gate.own_tokens, find).await, "/").await
}

/// All of it comes from the secret in the browser's cookie, so any replica can finish it.
fn attempt<'a>(
    service: &'a Service,
    origin: &str,
    secret: &str,
) -> Result<(&'a Provider, Attempt)> {
    let none = || Kind::Missing.because("there is no identity provider", "sign in with a token");
    let (provider, client_id) =
        service.oidc.as_ref().zip(service.settings.oidc_client_id.clone()).ok_or_else(none)?;
    let [state, nonce, verifier] = ["state", "nonce", "verifier"].map(|it| derived(it, secret));
    let redirect_uri = format!("{origin}/sign-in/callback");
    Ok((provider, Attempt { client_id, redirect_uri, state, nonce, verifier }))
}

pub async fn to_provider(browser: Browser) -> Response {
    let origin = browser.origin();
    let begin = move |service: &Service| {
        let secret = secret()?;
        let (provider, attempt) = attempt(service, &origin, &secret)?;
        Ok((provider.authorization_url(&attempt)?, secret))
    };
    match browser.unknown(&browser.door.gate.provider, begin).await {
        Ok((url, secret)) => {
            let next = BASE64_URL_SAFE_NO_PAD.encode(local(browser.text("next")));
            let away = (StatusCode::SEE_OTHER, [(axum::http::header::LOCATION, url)]);
            browser.set_cookie(ATTEMPT, &format!("{secret}.{next}"), away.into_response())
        }
        Err(error) => form(&browser, Some(error)),
    }
}

pub async fn from_provider(browser: Browser) -> Response {
    let (secret, next) =
        browser.cookie(ATTEMPT).and_then(|it| it.split_once('.')).unwrap_or_default();
    let next = BASE64_URL_SAFE_NO_PAD.decode(next).ok().and_then(|it| String::from_utf8(it).ok());
    let [state, code, refusal] =
        ["state", "code", "error"].map(|name| browser.text(name).map(str::to_owned));
    let (origin, secret) = (browser.origin(), secret.to_owned());
    let redeem = move |service: &Service| {
        let (provider, attempt) = attempt(service, &origin, &secret)?;
        let refused = |cause: String| Kind::Unauthenticated.because(cause, "sign in again");
        if secret.is_empty() || state.as_ref() != Some(&attempt.state) {
            return Err(refused("this sign-in was not begun in this browser".to_owned()));
        }
        let refusal = excerpt(&refusal.unwrap_or_default(), 60);
        let code =
            code.ok_or_else(|| refused(format!("the identity provider said `{refusal}`")))?;
        provider.redeem(&attempt, &code, &service.settings).map(Session::Claims)
    };
    let session = browser.unknown(&browser.door.gate.provider, redeem).await;
    browser.set_cookie(ATTEMPT, "", enter(&browser, session, local(next.as_deref())).await)
}

pub async fn sign_out(mut browser: Browser, body: Body) -> Response {
    let away = Redirect::to("/sign-in").into_response();
    let Some(secret) = browser.cookie(SESSION).map(str::to_owned) else { return away };
    if let Err(error) = browser.receive_form(body, SESSION).await {
        return failure(None, error);
    }
    let end = move |service: &Service| Session::end(&service.store, &secret);
    match browser.unknown(&browser.door.gate.own_tokens, end).await {
        Ok(()) => browser.set_cookie(SESSION, "", away),
        Err(error) => failure(None, error),
    }
}
