//! Jobs on SQLite, which has one server: it finds them in their table.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use super::{execute, persist};
use crate::app::jobs::JobOrder;
use crate::service::{Service, blocking};

pub async fn work(service: &Arc<Service>) {
    let (mut running, mut busy) = (JoinSet::new(), BTreeSet::new());
    while !service.stopping.is_cancelled() {
        let reader = Arc::clone(service);
        let backlog = blocking(move || reader.store.read("", |db| db.job_backlog())).await;
        for (tenant, id, _) in backlog.unwrap_or_default() {
            if busy.len() < service.settings.jobs.get() as usize && busy.insert(tenant.clone()) {
                let (service, order) =
                    (Arc::clone(service), JobOrder { tenant: tenant.clone(), id });
                running.spawn(async move {
                    let _ = blocking(move || persist(&service, || execute(&service, &order))).await;
                    tenant
                });
            }
        }
        tokio::select! {
            Some(Ok(tenant)) = running.join_next() => drop(busy.take(&tenant)),
            () = tokio::time::sleep(Duration::from_millis(100)) => {}
        }
    }
    while running.join_next().await.is_some() {}
}
