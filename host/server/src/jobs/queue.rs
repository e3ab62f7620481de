//! Jobs and days on PostgreSQL, through Graphile Worker.
//!
//! Servers take jobs, and workers take days. So only a server ever needs a signing key.

use std::sync::Arc;
use std::time::Duration;

use chargebook_app::access::Caller;
use chargebook_app::billing::dispatch::{self, DayOrder};
use chargebook_app::stored::jobs::JobOrder;
use chargebook_base::error::{Error, Kind, Result};
use chargebook_store::{DAY_TASK, JOB_TASK, Location};
use graphile_worker::{IntoTaskHandlerResult, TaskHandler, Worker, WorkerContext, WorkerOptions};
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgPoolOptions;

use super::execute::{cancelled, execute, retry_while_unavailable, watched};
use crate::deadline::Deadline;
use crate::service::{Lane, Service, blocking, seconds};

#[derive(Clone)]
struct SharedService(Arc<Service>);

impl std::fmt::Debug for SharedService {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Service")
    }
}

async fn handle(
    context: WorkerContext,
    work: impl Fn(&Service) -> Result<()> + Send + 'static,
) -> Result<(), String> {
    let SharedService(service) = context.get_ext().cloned().ok_or("the worker has no service")?;
    blocking(move || retry_while_unavailable(&service, || work(&service)))
        .await
        .map_err(|error| error.to_string())
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct JobTask(JobOrder);

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct DayTask(DayOrder);

impl TaskHandler for JobTask {
    const IDENTIFIER: &'static str = JOB_TASK;

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        handle(context, move |service| execute(service, &self.0)).await
    }
}

impl TaskHandler for DayTask {
    const IDENTIFIER: &'static str = DAY_TASK;

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        handle(context, move |service| compute_day(service, &self.0)).await
    }
}

fn compute_day(service: &Service, order: &DayOrder) -> Result<()> {
    let _span = tracing::info_span!(
        "day",
        tenant = order.tenant,
        run_id = order.dispatch.job.0,
        day = order.day
    )
    .entered();
    let deadline = Deadline::new(seconds(service.settings.job_seconds));
    let caller = Caller::trusted("worker", &order.tenant);
    service.with_app(&order.tenant, Lane::Jobs, &caller, &deadline, |app| {
        let tenant = app.whole_tenant()?;
        if !dispatch::is_wanted(&tenant, order)? {
            return Ok(());
        }
        tracing::info!("day started");
        let check = || {
            if dispatch::is_wanted(&tenant, order) == Ok(false) {
                deadline.stop(cancelled());
            }
        };
        match watched(service, &deadline, check, || dispatch::compute_day(&tenant, order)) {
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
    let takeover = seconds(service.settings.takeover_seconds);
    let heartbeat = takeover.checked_div(6).unwrap_or(takeover);
    options
        .pg_pool(PgPoolOptions::new().max_connections(5).connect_lazy_with((**database).clone()))
        .add_extension(SharedService(Arc::clone(service)))
        .poll_interval(Duration::from_millis(500))
        .heartbeat_interval(heartbeat)
        .sweep_interval(heartbeat)
        .sweep_threshold(takeover)
        .recovery_delay(Duration::ZERO)
        .listen_os_shutdown_signals(false)
        .shutdown_signal(service.stopping.clone().cancelled_owned())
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
    supervise(service, || WorkerOptions::default().concurrency(at_once).define_job::<JobTask>())
        .await;
}

/// All that `worker` does.
pub async fn work_on_days(service: &Arc<Service>) -> Result<()> {
    prepare(service).await?;
    tracing::info!(threads = service.threads, "waiting for work");
    supervise(service, || {
        WorkerOptions::default().concurrency(service.threads).define_job::<DayTask>()
    })
    .await;
    Ok(())
}
