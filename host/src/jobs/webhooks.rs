//! Sends alerts to the address that the operator has set for their tenant, signed as the Standard
//! Webhooks specification has it.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chargebook_engine::calendar::SECOND;
use hmac::{Hmac, KeyInit, Mac};

use crate::error::{Error, Result};
use crate::files::now;
use crate::service::settings::Webhook;
use crate::service::{Service, blocking};

const TIMEOUT_SECONDS: i64 = 15;
/// The seconds to wait after each failure. Then it is given up, some two days on.
const PAUSES: [i64; 10] = [1, 5, 30, 300, 1800, 3600, 7200, 21_600, 43_200, 86_400];

fn signature(secret: &[u8], content: &str) -> Result<String> {
    let mut mac = Hmac::<sha2::Sha256>::new_from_slice(secret).map_err(Error::corrupt)?;
    mac.update(content.as_bytes());
    Ok(format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes())))
}

/// Whether it sent one.
fn send_next(service: &Service, tenant: &str, webhook: &Webhook) -> Result<bool> {
    if service.store.read(tenant, |db| db.due_alert())?.is_none() {
        return Ok(false);
    }
    // Putting it off keeps other servers from it, and has it sent again if this one dies.
    let taken = service.store.write(tenant, |db| {
        let alert = db.due_alert()?;
        alert.iter().try_for_each(|it| {
            db.defer_alert(it.id, it.attempts, now() + 4 * TIMEOUT_SECONDS * SECOND)
        })?;
        Ok(alert)
    })?;
    let Some(alert) = taken else { return Ok(false) };
    let (id, time) = (format!("evt_{}", &alert.id.to_string()[..32]), (now() / SECOND).to_string());
    let sent = crate::net::agent(&webhook.url, Duration::from_secs(TIMEOUT_SECONDS as u64))
        .post(&webhook.url)
        .content_type("application/json")
        .header(
            "webhook-signature",
            signature(&webhook.secret, &format!("{id}.{time}.{}", alert.body))?,
        )
        .header("webhook-id", &id)
        .header("webhook-timestamp", time)
        .send(&alert.body);
    // The URL may hold a secret, and an error may repeat it.
    let status = sent.map_or(0, |response| response.status().as_u16());
    let is_delivered = (200..300).contains(&status);
    let pause = PAUSES.get(alert.attempts as usize).filter(|_| !is_delivered);
    match (is_delivered, pause) {
        (true, _) => tracing::info!(tenant, id, "webhook sent"),
        (_, Some(_)) => tracing::warn!(tenant, id, status, "webhook failed"),
        (_, None) => tracing::error!(tenant, id, status, "webhook given up"),
    }
    let due_at = pause.map_or(0, |pause| now() + pause * SECOND);
    service
        .store
        .write(tenant, |db| db.defer_alert(alert.id, alert.attempts + 1, due_at))
        .map(|()| is_delivered)
}

/// Each tenant has a sender of its own, so that a slow receiver holds up nobody else.
pub async fn send(service: &Arc<Service>) {
    let sender = async |tenant: &String, webhook: &Webhook| {
        while !service.stopping.is_cancelled() {
            let (shared, tenant, webhook) = (Arc::clone(service), tenant.clone(), webhook.clone());
            if blocking(move || send_next(&shared, &tenant, &webhook)).await != Ok(true) {
                let _ = tokio::time::timeout(Duration::from_secs(1), service.stopping.cancelled())
                    .await;
            }
        }
    };
    let tenants = service.settings.tenants.iter();
    futures_util::future::join_all(
        tenants.filter_map(|(name, it)| Some(sender(name, it.webhook.as_ref()?))),
    )
    .await;
}
