//! Jobs on SQLite, which has one server: it polls the table of jobs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use chargebook_app::stored::jobs::JobOrder;
use chargebook_store::Backlog;
use tokio::task::JoinSet;

use super::execute::{execute, retry_while_unavailable};
use crate::service::{Service, blocking};

pub async fn work(service: &Arc<Service>) {
    let mut running = JoinSet::new();
    let mut busy_tenants = BTreeSet::new();
    while !service.stopping.is_cancelled() {
        let reader = Arc::clone(service);
        let backlog = blocking(move || reader.store.read("", |db| db.job_backlog())).await;
        for Backlog { tenant, first_job, .. } in backlog.unwrap_or_default() {
            if busy_tenants.len() < service.settings.jobs.get() as usize
                && busy_tenants.insert(tenant.clone())
            {
                let service = Arc::clone(service);
                let order = JobOrder { tenant: tenant.clone(), id: first_job };
                running.spawn(async move {
                    let _ = blocking(move || {
                        retry_while_unavailable(&service, || execute(&service, &order))
                    })
                    .await;
                    tenant
                });
            }
        }
        tokio::select! {
            Some(Ok(tenant)) = running.join_next() => drop(busy_tenants.take(&tenant)),
            () = tokio::time::sleep(Duration::from_millis(100)) => {}
        }
    }
    while running.join_next().await.is_some() {}
}
