//! The one way to a handler: who is calling, may they, is there room, and was it done before.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::RequestPartsExt;
use axum::extract::{RawPathParams, Request, State};
use axum::http::{HeaderMap, Method, header};
use chargebook_engine::blob::Hash;

use super::answer::Reply;
use super::body::{Received, receive};
use super::route::{Call, Route};
use super::{Door, gate};
use crate::app::App;
use crate::auth::{Caller, TOKEN_PREFIX};
use crate::error::{Error, Kind, Result};
use crate::print::Format;
use crate::service::{Lane, Watch, blocking, seconds};
use crate::store::Once;

impl Door {
    pub async fn bearer(&self, token: String) -> Result<Caller> {
        let turns = if token.starts_with(TOKEN_PREFIX) {
            &self.gate.own_tokens
        } else {
            &self.gate.provider
        };
        let (service, turn) = (Arc::clone(&self.service), gate::turn(turns).await?);
        blocking(move || service.caller(&token).inspect(|_| drop(turn))).await
    }

    async fn caller(&self, headers: &HeaderMap) -> Result<Caller> {
        let given = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        match given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
            Some((_, token)) => self.bearer(token.trim().to_owned()).await,
            None => Err(Kind::Unauthenticated
                .because("the request has no token", "send one as `Authorization: Bearer TOKEN`")),
        }
    }
}

pub async fn me(State(door): State<Arc<Door>>, headers: HeaderMap) -> Result<axum::Json<Caller>> {
    door.caller(&headers).await.map(axum::Json)
}

/// The first of the three that `Accept` names.
fn format(headers: &HeaderMap) -> Format {
    let accept =
        headers.get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let known = |item: &str| match item.split(';').next().unwrap_or_default().trim() {
        "application/json" => Some(Format::Json),
        "text/csv" => Some(Format::Csv),
        "text/plain" => Some(Format::Table),
        _ => None,
    };
    accept.split(',').find_map(known).unwrap_or(Format::Json)
}

/// Ends the work if nobody is waiting for it any more.
pub struct Waiting(pub Arc<Watch>);

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.stop(Kind::Stopped.because("the caller has gone", "send it again"));
    }
}

pub async fn handle(door: Arc<Door>, route: Arc<Route>, request: Request) -> Result<Reply> {
    let (mut parts, body) = request.into_parts();
    let caller = door.caller(&parts.headers).await?;
    let unreadable =
        |_| Kind::Malformed.because("the path is not UTF-8", "percent-encode it from UTF-8");
    let path: RawPathParams = parts.extract().await.map_err(unreadable)?;
    let tenant = path.iter().next().map_or("", |(_, tenant)| tenant).to_owned();
    tracing::Span::current().record("actor", &caller.name);
    let within = caller.admit(&tenant, route.access)?;
    tracing::Span::current().record("tenant", &tenant);
    let parameters =
        form_urlencoded::Serializer::new(String::new()).extend_pairs(path.iter().skip(1)).finish();
    let parameters = format!("{parameters}&{}", parts.uri.query().unwrap_or_default());

    let (turn, settings) = (door.gate.enter(&tenant).await?, &door.service.settings);
    let limit = seconds(settings.request_seconds);
    let slow = |_| {
        Kind::Stopped.because(
            format!("the request took over {} seconds to arrive", limit.as_secs()),
            "send it in parts",
        )
    };
    let received =
        tokio::time::timeout(limit, receive(body, route.room, settings.file_mib.get().into()))
            .await
            .map_err(slow)??;
    let key = parts.headers.get("idempotency-key").filter(|_| route.method != Method::GET);
    let once = key.map(|key| Once {
        key: Hash::of(
            &[format!("{:?}", (&caller.name, &within)).as_bytes(), key.as_bytes()].concat(),
        ),
        fingerprint: Hash::of(
            format!("{} {} {parameters} {}", route.method, route.path, received.hash).as_bytes(),
        ),
        claimed: false.into(),
    });

    let (waiting, format) = (Waiting(Arc::new(Watch::new(limit))), format(&parts.headers));
    let (service, watch) = (Arc::clone(&door.service), Arc::clone(&waiting.0));
    blocking(move || {
        let _turn = turn;
        service.app((&tenant, Lane::Requests), &caller.name, &*watch, |app| {
            let app = App { within: within.as_deref(), once: once.as_ref(), ..app };
            answer(
                &Call { app, caller: &caller, service: &service, watch: &watch, format },
                &route,
                &parameters,
                received,
            )
        })
    })
    .await
}

fn answer(call: &Call<'_>, route: &Route, parameters: &str, received: Received) -> Result<Reply> {
    let (store, tenant) = (call.app.store, call.app.tenant);
    if let Some(once) = call.app.once
        && let Some((fingerprint, response)) = store.read(tenant, |db| db.claimant(once.key))?
    {
        if fingerprint != once.fingerprint {
            return Err(Error::new(
                "this Idempotency-Key came with another request before",
                "give each request its own",
            ));
        } else if !response.is_empty() {
            return serde_json::from_slice(&response).map_err(Error::corrupt);
        } else if !matches!(route.room, super::body::Room::Disk) {
            let cause = "this request has been carried out, and its answer was not kept";
            return Err(Kind::Conflict.because(cause, "do not send it again: look its effect up"));
        }
        // A file that comes twice is taken in once anyway.
        once.claimed.store(true, Ordering::Relaxed);
    }
    let mut reply = (route.handler)(call, parameters, received)?;
    // They may be about the tenant as a whole.
    if call.app.within.is_none() {
        reply.warnings = call.watch.warnings();
    }
    if let Some(once) = call.app.once.filter(|_| !reply.is_secret) {
        let response = serde_json::to_vec(&reply).map_err(Error::corrupt)?;
        // The effect is stored, so the caller hears of that whatever becomes of this.
        let _ = store.stage(tenant, |db| db.answer(once.key, &response));
    }
    Ok(reply)
}
