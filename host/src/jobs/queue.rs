//! Jobs and days on PostgreSQL, through Graphile Worker.
//!
//! Servers take jobs, and workers take days. So only a server ever needs a signing key.

use std::sync::Arc;
use std::time::Duration;

use graphile_worker::{IntoTaskHandlerResult, TaskHandler, Worker, WorkerContext, WorkerOptions};
use sqlx::postgres::PgPoolOptions;

use super::{cancelled, execute, persist, watched};
use crate::app::crew::DayOrder;
use crate::app::jobs::JobOrder;
use crate::error::{Error, Kind, Result};
use crate::service::{Lane, Service, Watch, blocking, seconds};
use crate::store::{DAY_TASK, JOB_TASK, Location};

#[derive(Clone)]
struct Shared(Arc<Service>);

impl std::fmt::Debug for Shared {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Service")
    }
}

async fn handle(
    context: WorkerContext,
    work: impl Fn(&Service) -> Result<()> + Send + 'static,
) -> Result<(), String> {
    let Shared(service) = context.get_ext().cloned().ok_or("the worker has no service")?;
    blocking(move || persist(&service, || work(&service))).await.map_err(|error| error.to_string())
}

impl TaskHandler for JobOrder {
    const IDENTIFIER: &'static str = JOB_TASK;

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        handle(context, move |service| execute(service, &self)).await
    }
}

impl TaskHandler for DayOrder {
    const IDENTIFIER: &'static str = DAY_TASK;

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        handle(context, move |service| compute_day(service, &self)).await
    }
}

fn compute_day(service: &Service, order: &DayOrder) -> Result<()> {
    let _span =
        tracing::info_span!("day", tenant = order.tenant, run_id = order.crew.job, day = order.day)
            .entered();
    let watch = Watch::new(seconds(service.settings.job_seconds));
    service.app((&order.tenant, Lane::Jobs), "worker", &watch, |app| {
        if !app.is_wanted(order)? {
            return Ok(());
        }
        tracing::info!("day started");
        let look = || {
            if app.is_wanted(order) == Ok(false) {
                watch.stop(cancelled());
            }
        };
        match watched(service, &watch, look, || app.compute_day(order)) {
            Err(error) if error.kind == Kind::Unavailable => return Err(error),
            Err(error) => tracing::warn!(%error, "day left to its run"),
            Ok(()) => tracing::info!("day ended"),
        }
        Ok(())
    })
}

fn failed(error: impl std::fmt::Display) -> Error {
    let remedy =
        "check that the database is up, and that this user may create the schema graphile_worker";
    Kind::Unavailable.because(format!("the job queue failed: {error}"), remedy)
}

async fn start(service: &Arc<Service>, options: WorkerOptions) -> Result<Worker> {
    let Location::Postgres(database) = &service.store.location else {
        return Err(Error::new(
            "workers share their work through PostgreSQL",
            "give --db postgres://...",
        ));
    };
    let (takeover, stopping) =
        (seconds(service.settings.takeover_seconds), service.stopping.clone());
    let often = takeover.checked_div(6).unwrap_or(takeover);
    options
        .pg_pool(PgPoolOptions::new().max_connections(5).connect_lazy_with((**database).clone()))
        .add_extension(Shared(Arc::clone(service)))
        .poll_interval(Duration::from_millis(500))
        .heartbeat_interval(often)
        .sweep_interval(often)
        .sweep_threshold(takeover)
        .recovery_delay(Duration::ZERO)
        .listen_os_shutdown_signals(false)
        .shutdown_signal(stopping.cancelled_owned())
        .shutdown_grace_period(Duration::from_secs(20))
        .shutdown_interrupted_job_retry_delay(Duration::ZERO)
        .init()
        .await
        .map_err(failed)
}

/// Brings the queue's schema up to date, so that a job can be added.
pub async fn prepare(service: &Arc<Service>) -> Result<()> {
    let Location::Postgres(database) = &service.store.location else { return Ok(()) };
    // Processes that start together on a new database take turns.
    let mut turn = sqlx::ConnectOptions::connect(&**database).await.map_err(failed)?;
    sqlx::query("SELECT pg_advisory_lock(0, 0)").execute(&mut turn).await.map_err(failed)?;
    start(service, WorkerOptions::default()).await?;
    sqlx::Connection::close(turn).await.map_err(failed)
}

/// Starts the worker again whenever it loses the database.
async fn supervise(service: &Arc<Service>, options: impl Fn() -> WorkerOptions) {
    while !service.stopping.is_cancelled() {
        let run = async { start(service, options()).await?.run().await.map_err(failed) };
        if let Err(error) = run.await {
            tracing::warn!(%error, "trying again");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

pub(super) async fn work_on_jobs(service: &Arc<Service>) {
    let at_once = service.settings.jobs.get() as usize;
    supervise(service, || WorkerOptions::default().concurrency(at_once).define_job::<JobOrder>())
        .await;
}

/// All that `worker` does.
pub async fn work_on_days(service: &Arc<Service>) -> Result<()> {
    prepare(service).await?;
    tracing::info!(threads = service.threads, "waiting for work");
    supervise(service, || {
        WorkerOptions::default().concurrency(service.threads).define_job::<DayOrder>()
    })
    .await;
    Ok(())
}
