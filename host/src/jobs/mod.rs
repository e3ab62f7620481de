//! Carries out jobs. Whatever happens to a process, a job either ends or is started again.

mod local;
mod nightly;
mod queue;
mod webhooks;

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

pub use self::nightly::prometheus;
pub use self::queue::{prepare, work_on_days};
use crate::app::crew::Crew;
use crate::app::jobs::{Job, JobOrder, State, Task, find};
use crate::app::{App, CloseOptions, Consent, Load, Manner, Pricing, RestateOptions};
use crate::error::{Error, Kind, Result};
use crate::print::{Rendered, Summary};
use crate::service::{Lane, Service, Watch, seconds};
use crate::store::Location;

/// A job that has been running when this many processes died may be what kills them.
const MOST_ATTEMPTS: u32 = 5;

/// Returns when the service is stopping.
pub async fn work(service: &Arc<Service>) {
    let jobs = async {
        match service.store.location {
            Location::Sqlite(_) => local::work(service).await,
            Location::Postgres(_) => queue::work_on_jobs(service).await,
        }
    };
    tokio::join!(jobs, nightly::schedule(service), webhooks::send(service));
}

/// Raises the period's alerts, if its tenant has somewhere to send them.
fn announced(
    service: &Service,
    app: &App<'_>,
    statement: &chargebook_engine::report::Statement,
) -> Result<Rendered> {
    if service.settings.tenants.get(app.tenant).is_some_and(|tenant| tenant.webhook.is_some()) {
        app.raise_alerts(statement.period)?;
    }
    Rendered::of(&Summary(statement))
}

fn perform(service: &Service, app: &App<'_>, job: &Job) -> Result<Rendered> {
    match &job.task {
        Task::Run { period } => {
            let drafted = match &job.withdraw {
                Some(reason) => app.run_withdrawing(Load::Stored, *period, reason),
                None => app.run(Load::Stored, *period),
            };
            announced(service, app, &drafted?.statement)
        }
        Task::Close { period, accept, reason, expect, first } => {
            let consent = Consent { accept, reason };
            let options = CloseOptions { consent, expect: *expect, first: *first };
            let close = if job.withdraw.is_some() { App::close_withdrawing } else { App::close };
            announced(service, app, &close(app, Load::Stored, *period, options)?.statement)
        }
        Task::Restate { period, accept, reason, reprice, dry_run, expect } => {
            let options = RestateOptions {
                consent: Consent { accept, reason },
                pricing: if *reprice { Pricing::Today } else { Pricing::AsClosed },
                dry_run: *dry_run,
                expect: *expect,
            };
            let restate =
                if job.withdraw.is_some() { App::restate_withdrawing } else { App::restate };
            Rendered::of(&restate(app, Load::Stored, *period, options)?)
        }
        Task::Compare { period, rules } => Rendered::of(&app.what_if_stored(*period, *rules)?),
        Task::Effect { proposal, period } => Rendered::of(&app.compute_effect(*proposal, *period)?),
        Task::Collect { from, until, amend, reason } => {
            let manner = Manner { amend: *amend, restore: false, reason };
            Rendered::of(&nightly::collect(service, app, *from..*until, manner)?)
        }
        Task::Verify => Rendered::of(&app.verify()?),
        Task::Gc => Rendered::of(&app.gc()?),
        Task::Nightly => nightly::perform(service, app),
    }
}

/// Changes a job that has not ended, and returns it as it then is.
fn update(
    service: &Service,
    order: &JobOrder,
    result: &[u8],
    change: impl FnOnce(&mut Job),
) -> Result<Job> {
    service.store.stage(&order.tenant, |db| {
        let mut job = find(db, order.id)?;
        if !job.state.has_ended() {
            change(&mut job);
            db.update_job(&job, result)?;
        }
        Ok(job)
    })
}

fn cancelled() -> Error {
    Kind::Stopped.because("it was cancelled", "start it again")
}

fn interrupted() -> Error {
    Kind::Unavailable.because("the process is stopping", "another will take the work over")
}

/// Runs `work`, and meanwhile calls `look` a few times a second.
fn watched<T>(
    service: &Service,
    watch: &Watch,
    look: impl Fn() + Sync,
    work: impl FnOnce() -> T,
) -> T {
    let ((running, ended), look) = (channel::<()>(), &look);
    std::thread::scope(|threads| {
        threads.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(250)) == Err(RecvTimeoutError::Timeout) {
                if service.stopping.is_cancelled() { watch.stop(interrupted()) } else { look() }
            }
        });
        let _running = running;
        work()
    })
}

/// It blocks. An error means that the job has not ended, and is to be started again.
fn execute(service: &Service, order: &JobOrder) -> Result<()> {
    let _span = tracing::info_span!("job", tenant = order.tenant, run_id = order.id).entered();
    let job = match update(service, order, &[], |job| {
        (job.state, job.attempts) = (State::Running, job.attempts + 1)
    }) {
        Ok(job) if job.state.has_ended() => return Ok(()),
        Err(error) if error.kind == Kind::Missing => return Ok(()),
        found => found?,
    };
    let (settings, started) = (&service.settings, Instant::now());
    let (watch, kind) = (Watch::new(seconds(settings.job_seconds)), name(&job.task));
    tracing::info!(kind, actor = job.actor, "job started");
    let look = || {
        if update(service, order, &[], |job| job.progress = watch.progress())
            .is_ok_and(|job| job.cancelling)
        {
            watch.stop(cancelled());
        }
    };
    let has_queue = matches!(service.store.location, Location::Postgres(_));
    let crew = has_queue.then_some(Crew {
        job: order.id,
        lanes: settings.days_per_tenant.get(),
        delegate: settings.delegate,
    });
    let outcome = match job {
        Job { cancelling: true, .. } => Err(cancelled()),
        Job { attempts, .. } if attempts > MOST_ATTEMPTS => Err(Kind::Stopped.because(
            format!("it was cut off {MOST_ATTEMPTS} times"),
            "ask the operator to check the server's memory and its database",
        )),
        _ => watched(service, &watch, look, || {
            service.app((&order.tenant, Lane::Jobs), &job.actor, &watch, |app| {
                perform(service, &App { crew, ..app }, &job)?.pack()
            })
        }),
    };
    let (state, errors) = match &outcome {
        Ok(_) => (State::Done, Vec::new()),
        Err(error) if error.kind == Kind::Unavailable => {
            let stopping = service.stopping.is_cancelled();
            update(service, order, &[], |job| {
                (job.state, job.attempts) =
                    (State::Queued, job.attempts.saturating_sub(stopping.into()))
            })?;
            return Err(error.clone());
        }
        Err(error) if *error == cancelled() => (State::Cancelled, Vec::new()),
        Err(error) => (State::Failed, error.clone().for_tenant().problems),
    };
    update(service, order, outcome.as_deref().unwrap_or_default(), |job| {
        (job.state, job.errors, job.progress, job.warnings) =
            (state, errors, watch.progress(), watch.warnings());
    })?;
    let state = name(&state);
    service.metrics.job(&kind, &state, started.elapsed());
    tracing::info!(kind, state, "job ended");
    Ok(())
}

/// A task's kind or a state, as JSON has it.
pub fn name(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_value(value).unwrap_or_default();
    json.get("kind").unwrap_or(&json).as_str().unwrap_or_default().to_owned()
}

/// Tries again while the database is away. The queue could not be told of a failure meanwhile.
fn persist(service: &Service, work: impl Fn() -> Result<()>) -> Result<()> {
    loop {
        match work() {
            Err(error) if error.kind == Kind::Unavailable && !service.stopping.is_cancelled() => {
                tracing::warn!(%error, "trying again");
                std::thread::sleep(Duration::from_secs(2));
            }
            ended => return ended,
        }
    }
}
