//! The service's door: the `/v1` API, the console, and what an operator's probes ask.

pub mod answer;
mod api;
pub mod body;
pub mod downloads;
pub mod gate;
mod openapi;
mod problem;
pub mod request;
pub mod route;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, get};
use tracing::Instrument;

pub use self::answer::{BLOCKED, Page, WARNING};
pub use self::api::{SentFile, SentSheets, SheetKind};
use self::gate::Gate;
pub use self::problem::Details;
use crate::error::{Error, Kind, Result};
use crate::service::{Service, blocking};

pub struct Door {
    pub service: Arc<Service>,
    pub gate: Gate,
}

/// Returns once the service is stopping, and its requests and jobs have ended.
/// `listening` is given its URL.
pub async fn serve(service: &Arc<Service>, listening: impl FnOnce(&str)) -> Result<()> {
    let address = service.settings.listen;
    let refused = |error| {
        Error::new(
            format!("cannot listen on {address}: {error}"),
            "give another address with --listen",
        )
    };
    let listener = tokio::net::TcpListener::bind(address).await.map_err(refused)?;
    crate::jobs::prepare(service).await?;
    let reader = Arc::clone(service);
    let has_tokens = blocking(move || reader.store.read("", |db| db.has_tokens())).await?;
    let url = format!("http://{}", listener.local_addr().map_err(refused)?);
    tracing::info!(url, store = %service.store.location, "listening");
    listening(&url);
    if !has_tokens && service.oidc.is_none() {
        tracing::info!(
            "Nobody can call it yet. For a first token, run with the same store: chargebook token create --tenant NAME"
        );
    }
    if !address.ip().is_loopback() {
        tracing::warn!(
            "This address is not loopback, and the service speaks plain HTTP: put a TLS proxy before it"
        );
    }
    let listener =
        axum::serve::ListenerExt::tap_io(listener, |connection| _ = connection.set_nodelay(true));
    let serving = axum::serve(listener, router(service))
        .with_graceful_shutdown(service.stopping.clone().cancelled_owned());
    tokio::join!(serving.into_future(), crate::jobs::work(service)).0.map_err(refused)
}

fn router(service: &Arc<Service>) -> Router {
    let (routes, mut paths) = (api::routes(), BTreeMap::<String, MethodRouter<Arc<Door>>>::new());
    let document = axum::body::Bytes::from(openapi::document(&routes).to_string());
    for route in routes.into_iter().map(Arc::new) {
        let (path, method) = (
            route.full_path(),
            MethodFilter::try_from(route.method.clone()).unwrap_or(MethodFilter::GET),
        );
        let others = paths.remove(&path).unwrap_or_default();
        paths.insert(
            path,
            others.on(method, move |State(door), request| {
                request::handle(door, Arc::clone(&route), request)
            }),
        );
    }
    let door = Arc::new(Door { service: Arc::clone(service), gate: Gate::new(&service.settings) });
    let json = [(header::CONTENT_TYPE, "application/json")];
    paths
        .into_iter()
        .fold(crate::web::router(), |router, (path, methods)| router.route(&path, methods))
        .route("/v1/me", get(request::me))
        .route("/openapi.json", get(async move || (json.clone(), document.clone())))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .fallback(async || Kind::Missing.because("there is no such route", "see /openapi.json"))
        .method_not_allowed_fallback(async || {
            let error = Error::new("this route has no such method", "see /openapi.json");
            Details::new(StatusCode::METHOD_NOT_ALLOWED, error)
        })
        .layer(from_fn_with_state(Arc::clone(&door), observe))
        .with_state(door)
}

/// How many jobs have not ended, if the database answers promptly.
async fn backlog(door: &Door) -> Option<u64> {
    let (service, turn) =
        (Arc::clone(&door.service), Arc::clone(&door.gate.probes).acquire_owned());
    let ask = async {
        let turn = turn.await;
        blocking(move || service.store.read("", |db| db.job_backlog()).inspect(|_| drop(turn)))
            .await
    };
    let backlog = tokio::time::timeout(Duration::from_secs(2), ask).await.ok()?.ok()?;
    Some(backlog.iter().map(|(.., jobs)| jobs).sum())
}

async fn ready(State(door): State<Arc<Door>>) -> (StatusCode, &'static str) {
    match backlog(&door).await {
        _ if door.service.stopping.is_cancelled() => {
            (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
        }
        Some(_) => (StatusCode::OK, "ok\n"),
        None => (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n"),
    }
}

async fn metrics(State(door): State<Arc<Door>>) -> impl IntoResponse {
    let metrics = &door.service.metrics;
    backlog(&door).await.into_iter().for_each(|jobs| _ = metrics.unfinished_jobs.set(jobs as i64));
    (
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        metrics.text(),
    )
}

/// Logs the route and not the URL, which may hold a secret or a name.
async fn observe(State(door): State<Arc<Door>>, request: Request, next: Next) -> Response {
    let path = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
    let is_probe = matches!(path, Some("/healthz" | "/readyz" | "/metrics"));
    let is_usual = MethodFilter::try_from(request.method().clone()).is_ok();
    let route = path
        .filter(|_| is_usual)
        .map_or_else(|| "none".to_owned(), |path| format!("{} {path}", request.method()));
    let (request_id, started) =
        (format!("{:016x}", crate::files::random().map_or(0, u64::from_le_bytes)), Instant::now());
    let span = tracing::info_span!(
        "request",
        request_id,
        route,
        tenant = tracing::field::Empty,
        actor = tracing::field::Empty
    );
    let mut response = next.run(request).instrument(span.clone()).await;
    let status = response.status().as_u16();
    if !is_probe {
        span.in_scope(|| {
            tracing::info!(status, milliseconds = started.elapsed().as_millis() as u64, "answered")
        });
    }
    door.service.metrics.request(route, status, started.elapsed());
    let headers = response.headers_mut();
    headers.extend(
        HeaderValue::from_str(&request_id)
            .map(|id| (header::HeaderName::from_static("x-request-id"), id)),
    );
    for (name, value) in [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
    ] {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
