//! Each night, for each tenant: collect what is new, and draft the months that are open.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use chargebook_engine::calendar::{DAY, HOUR, Period, time_zone};

use jiff::Timestamp;
use jiff::civil::{Date, Time};

use crate::app::collect::Gathered;
use crate::app::jobs::Task;
use crate::app::{App, Load, Manner};
use crate::collect::prometheus::{Request, Server};
use crate::error::{Error, Kind, Result};
use crate::files::{now, read_at_most};
use crate::service::{Lane, Service, Watch, blocking};

/// A night that was missed, or whose data came late, is made up for by the next few.
const LOOK_BACK: i64 = 3 * DAY;

pub fn prometheus(service: &Service, tenant: &str) -> Result<Server> {
    let settings = service.settings.tenants.get(tenant);
    let Some(url) = settings.and_then(|it| it.prometheus_url.as_ref()) else {
        let remedy = "ask the operator to set prometheus_url for it";
        return Err(Kind::Conflict.because("this tenant has no Prometheus to collect from", remedy));
    };
    let file = settings.and_then(|it| it.prometheus_token_file.as_ref());
    let token = file
        .map(|path| read_at_most(path, 64 << 10).map_err(Error::io("read", path)))
        .transpose()?;
    Server::new(url, token.as_deref().map(String::from_utf8_lossy).as_deref())
        .and_then(|server| {
            server.with_org_id(settings.and_then(|it| it.prometheus_org_id.as_deref()))
        })
        .map_err(|error| error.of_kind(Kind::Fault))
}

pub fn collect(
    service: &Service,
    app: &App<'_>,
    span: Range<i64>,
    manner: Manner<'_>,
) -> Result<Gathered> {
    let request = Request { server: &prometheus(service, app.tenant)?, span, cluster: None };
    app.collect(&app.active_book()?, &request, manner)
}

/// Returns the draft of the month that has yesterday. If collecting fails, the drafts are still
/// made, and the job then fails.
pub fn perform(service: &Service, app: &App<'_>) -> Result<crate::print::Rendered> {
    let (until, zone) = (now() - HOUR, app.active_book()?.rules.timezone);
    let collects =
        service.settings.tenants.get(app.tenant).is_some_and(|it| it.prometheus_url.is_some());
    let collected =
        collects.then(|| collect(service, app, until - LOOK_BACK..until, Manner::default()));
    let last =
        Period::at(now() - DAY, &zone).ok_or_else(|| Error::new("the clock is wrong", "set it"))?;
    if let Some(before) =
        last.previous().filter(|before| app.is_awaiting_close(*before) == Ok(true))
    {
        super::announced(service, app, &app.run(Load::Stored, before)?.statement)?;
    }
    let statement = super::announced(service, app, &app.run(Load::Stored, last)?.statement)?;
    app.gc()?;
    collected.transpose().map(|_| statement)
}

/// Starts the jobs that are due. `started` has the date of each tenant's last.
fn start_due(service: &Service, at: Time, started: &mut BTreeMap<String, Date>) -> Result<()> {
    for tenant in service.store.read("", |db| db.all_tenants())? {
        let Some(rules) = service.store.read(&tenant, |db| {
            db.latest_rules()?
                .map(|rules| db.document::<chargebook_engine::rules::Rules>(rules))
                .transpose()
        })?
        else {
            continue;
        };
        let Some(local) = time_zone(&rules.timezone).map(|zone| zone.to_datetime(Timestamp::now()))
        else {
            continue;
        };
        if local.time() >= at && started.get(&tenant) != Some(&local.date()) {
            let (slot, watch) = (format!("nightly {}", local.date()), Watch::new(Duration::MAX));
            match service.app((&tenant, Lane::Jobs), "schedule", &watch, |app| {
                app.schedule_job(Task::Nightly, &slot)
            }) {
                Ok(()) => _ = started.insert(tenant, local.date()),
                Err(error) => tracing::warn!(tenant, %error, "the nightly job was not started"),
            }
        }
    }
    Ok(())
}

pub async fn schedule(service: &Arc<Service>) {
    let (Some(at), mut started) = (service.settings.nightly_at, BTreeMap::new()) else { return };
    while !service.stopping.is_cancelled() {
        let (shared, mut known) = (Arc::clone(service), started.clone());
        match blocking(move || start_due(&shared, at, &mut known).map(|()| known)).await {
            Ok(known) => started = known,
            Err(error) => tracing::warn!(%error, "the nightly jobs were not started"),
        }
        let _ = tokio::time::timeout(Duration::from_secs(60), service.stopping.cancelled()).await;
    }
}
