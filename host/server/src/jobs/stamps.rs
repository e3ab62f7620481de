//! Has each new checkpoint stamped by the RFC 3161 authority that the operator has set for its tenant.

use std::sync::Arc;
use std::time::Duration;

use chargebook_app::access::Caller;
use chargebook_app::audit::stamps::stamp_latest;
use chargebook_base::error::Result;

use crate::deadline::Deadline;
use crate::service::{Lane, Service, blocking};

const PAUSE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(30);

fn stamp(service: &Service, tenant: &str, url: &str) -> Result<()> {
    if service.store.read(tenant, |db| db.unstamped_checkpoint())?.is_none() {
        return Ok(());
    }
    let deadline = Deadline::new(PAUSE_AFTER_FAILURE);
    let caller = Caller::trusted("service", tenant);
    service.with_app(tenant, Lane::Jobs, &caller, &deadline, |app| {
        stamp_latest(&app.whole_tenant()?, url)
    })
}

async fn keep_stamping(service: &Arc<Service>, tenant: &str, url: &str) {
    while !service.stopping.is_cancelled() {
        let shared = Arc::clone(service);
        let (own_tenant, own_url) = (tenant.to_owned(), url.to_owned());
        match blocking(move || stamp(&shared, &own_tenant, &own_url)).await {
            Ok(()) => service.pause(PAUSE).await,
            Err(error) => {
                tracing::warn!(tenant, %error, "time stamp failed");
                service.pause(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}

/// Each tenant has a task of its own, so that a slow authority holds up nobody else.
pub async fn request(service: &Arc<Service>) {
    let tasks = service.settings.tenants.iter().filter_map(|(tenant, settings)| {
        Some(keep_stamping(service, tenant, settings.timestamp_url.as_ref()?))
    });
    futures_util::future::join_all(tasks).await;
}
