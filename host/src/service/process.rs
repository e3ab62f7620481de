//! The life of `serve` and `worker`: logs, threads, and an orderly end.

use std::sync::Arc;
use std::time::Duration;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use super::Service;
use crate::error::{Kind, Result};

/// How long requests and jobs get to end, once a signal has come.
const GRACE: Duration = Duration::from_secs(25);

/// Runs `work`, which is to return soon after the service's `stopping` is cancelled.
pub fn run(service: &Arc<Service>, work: impl Future<Output = Result<()>>) -> Result<()> {
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_span_list(false);
    let wanted = Targets::new().with_target("chargebook", Level::INFO).with_default(Level::WARN);
    let _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(lines.with_writer(std::io::stderr)).with(wanted),
    );
    let failed = |error: std::io::Error| {
        Kind::Fault
            .because(format!("cannot start: {error}"), "check the limits on threads and files")
    };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .map_err(failed)?;
    let ended = runtime.block_on(async {
        let signal = signal().map_err(failed)?;
        let patience = async {
            signal.await;
            tracing::info!("stopping");
            service.stopping.cancel();
            tokio::time::sleep(GRACE).await;
            tracing::warn!("stopped with work unfinished");
        };
        tokio::select! {
            ended = work => ended,
            () = patience => Ok(()),
        }
    });
    runtime.shutdown_timeout(Duration::from_secs(3));
    ended
}

#[cfg(unix)]
fn signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
