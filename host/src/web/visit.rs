//! The one way to a page or a form: who it is, may they, is there room, and was it sent before.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, Request};
use axum::http::Method;
use axum::response::{IntoResponse, Redirect, Response};
use chargebook_engine::blob::Hash;

use super::browser::{Browser, SESSION};
use super::frame::{self, Shown};
use super::show::{self, encoded};
use crate::app::App;
use crate::auth::{Access, Caller};
use crate::error::{Kind, Result};
use crate::http::Door;
use crate::http::request::Waiting;
use crate::http::route::Call;
use crate::print::Format;
use crate::service::{Lane, Watch, blocking, seconds};
use crate::store::Once;

pub type Handler = fn(&Visit<'_>) -> Result<Shown>;

/// A request that has been let in. Its handler runs off the async threads, and may block.
pub struct Visit<'a> {
    pub app: &'a App<'a>,
    pub call: &'a Call<'a>,
    pub sent: &'a Browser,
    /// Where the tenant's pages start.
    pub root: String,
    pub csrf: String,
    /// Tells this page's forms from those of any other load of it.
    pub once: String,
}

impl Visit<'_> {
    pub fn may(&self, access: Access) -> bool {
        self.call.caller.may(self.app.tenant, access)
    }

    pub fn month(&self, period: impl std::fmt::Display) -> String {
        format!("{}/months/{period}", self.root)
    }

    pub fn team(&self, period: impl std::fmt::Display, name: impl AsRef<str>) -> String {
        format!("{}/team?name={}", self.month(period), encoded(name))
    }

    /// This page, with one field of its query set.
    pub fn with(&self, name: &str, value: impl ToString) -> String {
        let (path, query) = self.sent.address.split_once('?').unwrap_or((&self.sent.address, ""));
        let others = form_urlencoded::parse(query.as_bytes()).filter(|field| field.0 != name);
        let mut query = form_urlencoded::Serializer::new(String::new());
        format!(
            "{path}?{}",
            query.extend_pairs(others).append_pair(name, &value.to_string()).finish()
        )
    }

    pub fn go(&self, path: impl std::fmt::Display) -> Shown {
        Shown::Redirect(format!("{}{path}", self.root))
    }
}

/// `None` where there is no such thing to show.
pub fn if_any<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind, Kind::Missing | Kind::Invalid) => Ok(None),
        result => result.map(Some),
    }
}

pub async fn handle(
    door: Arc<Door>,
    access: Access,
    handler: Handler,
    request: Request,
) -> Response {
    let (mut parts, body) = request.into_parts();
    let mut browser = match Browser::from_request_parts(&mut parts, &door).await {
        Ok(browser) => browser,
        Err(error) => return frame::failure(None, error),
    };
    let form = (parts.method == Method::POST).then_some(body);
    let caller = match browser.caller().await {
        Ok(caller) => caller,
        Err(error) if error.kind == Kind::Unauthenticated => {
            let next = if form.is_some() { "" } else { &browser.address };
            return Redirect::to(&format!("/sign-in?next={}", encoded(next))).into_response();
        }
        Err(error) => return frame::failure(None, error),
    };
    tracing::Span::current().record("actor", &caller.name);
    let bar = frame::Bar::new(&browser, &caller);
    let answered = async move {
        let tenant = browser.all("tenant").next().unwrap_or_default().to_owned();
        let within = caller.admit(&tenant, access)?;
        tracing::Span::current().record("tenant", &tenant);
        let turn = door.gate.enter(&tenant).await?;
        let mut once = None;
        if let Some(body) = form {
            let body = browser.receive_form(body, SESSION).await?;
            let key = Hash::of(format!("form {} {body}", browser.address).as_bytes());
            once = Some(Once { key, fingerprint: key, claimed: false.into() });
        }
        let waiting = Waiting(Arc::new(Watch::new(seconds(door.service.settings.request_seconds))));
        let watch = Arc::clone(&waiting.0);
        blocking(move || {
            let (_turn, service) = (turn, &*door.service);
            service.app((&tenant, Lane::Requests), &caller.name, &*watch, |app| {
                let app = App { within: within.as_deref(), once: once.as_ref(), ..app };
                let call =
                    Call { app, caller: &caller, service, watch: &watch, format: Format::Csv };
                answer(&call, &caller, &browser, handler)
            })
        })
        .await
    };
    answered.await.unwrap_or_else(|error| frame::failure(Some(bar), error))
}

fn answer(call: &Call<'_>, caller: &Caller, sent: &Browser, handler: Handler) -> Result<Response> {
    let (app, csrf) = (&call.app, sent.csrf(SESSION).unwrap_or_default());
    let (root, once) = (show::root(app.tenant), crate::files::secret()?);
    let visit = Visit { app, call, sent, root, csrf, once };
    let shown = match app.once {
        Some(once) => carry_out(&visit, once, handler)?,
        None => handler(&visit)?,
    };
    shown.respond(&visit, frame::Bar::new(sent, caller))
}

/// A form that comes again leads where it led the first time.
fn carry_out(visit: &Visit<'_>, once: &Once, handler: Handler) -> Result<Shown> {
    let (store, tenant) = (visit.app.store, visit.app.tenant);
    let claimant = || store.read(tenant, |db| db.claimant(once.key));
    if claimant()?.is_none() {
        match handler(visit) {
            Ok(Shown::Redirect(address)) => {
                // The effect is stored, so the person hears of that whatever becomes of this.
                let _ = store.stage(tenant, |db| db.answer(once.key, address.as_bytes()));
                return Ok(Shown::Redirect(address));
            }
            Err(error) if error.kind == Kind::Conflict && claimant()?.is_some() => {}
            other => return other,
        }
    }
    // After a double click, the first is about to store where it led.
    for _ in 0..20 {
        if let Some((_, address)) = claimant()?.filter(|(_, address)| !address.is_empty()) {
            return Ok(Shown::Redirect(String::from_utf8_lossy(&address).into_owned()));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(visit.go(""))
}
