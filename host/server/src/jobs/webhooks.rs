//! Sends alerts to the address that the operator has set for their tenant, signed as the Standard
//! Webhooks specification has it.

use chargebook_base::net;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chargebook_base::clock::now;
use chargebook_base::error::{Error, Result};
use chargebook_format::calendar::SECOND;
use hmac::{Hmac, KeyInit, Mac};

use crate::service::{Service, blocking};
use crate::settings::Webhook;

const TIMEOUT_SECONDS: i64 = 15;
/// The seconds to wait after each failure. After the last, some two days on, the alert is given up.
const RETRY_PAUSES_SECONDS: [i64; 10] = [1, 5, 30, 300, 1800, 3600, 7200, 21_600, 43_200, 86_400];

fn signature(secret: &[u8], content: &str) -> Result<String> {
    let mut mac = Hmac::<sha2::Sha256>::new_from_slice(secret).map_err(Error::corrupt)?;
    mac.update(content.as_bytes());
    Ok(format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes())))
}

/// Returns the status of the receiver's answer, or 0 if none came.
fn post(webhook: &Webhook, id: &str, body: &str) -> Result<u16> {
    let time = (now() / SECOND).to_string();
    let sent = net::agent(&webhook.url, Duration::from_secs(TIMEOUT_SECONDS as u64))
        .post(&webhook.url)
        .content_type("application/json")
        .header("webhook-signature", signature(&webhook.secret, &format!("{id}.{time}.{body}"))?)
        .header("webhook-id", id)
        .header("webhook-timestamp", time)
        .send(body);
    // The error is dropped, because it may repeat the URL, which may hold a secret.
    Ok(sent.map_or(0, |response| response.status().as_u16()))
}

/// Returns whether an alert was delivered.
fn send_next(service: &Service, tenant: &str, webhook: &Webhook) -> Result<bool> {
    if service.store.read(tenant, |db| db.due_alert())?.is_none() {
        return Ok(false);
    }
    // Putting the alert off keeps other servers from it, and has it sent again if this server dies.
    let taken = service.store.write(tenant, |db| {
        let Some(alert) = db.due_alert()? else { return Ok(None) };
        db.defer_alert(alert.id, alert.attempts, now() + 4 * TIMEOUT_SECONDS * SECOND)?;
        Ok(Some(alert))
    })?;
    let Some(alert) = taken else { return Ok(false) };
    let id = format!("evt_{}", &alert.id.to_string()[..32]);
    let status = post(webhook, &id, &alert.body)?;
    let is_delivered = (200..300).contains(&status);
    let pause = RETRY_PAUSES_SECONDS.get(alert.attempts as usize).filter(|_| !is_delivered);
    match (is_delivered, pause) {
        (true, _) => tracing::info!(tenant, id, "webhook sent"),
        (_, Some(_)) => tracing::warn!(tenant, id, status, "webhook failed"),
        (_, None) => tracing::error!(tenant, id, status, "webhook given up"),
    }
    let due_at = pause.map_or(0, |pause| now() + pause * SECOND);
    service.store.write(tenant, |db| db.defer_alert(alert.id, alert.attempts + 1, due_at))?;
    Ok(is_delivered)
}

async fn keep_sending(service: &Arc<Service>, tenant: &str, webhook: &Webhook) {
    while !service.stopping.is_cancelled() {
        let shared = Arc::clone(service);
        let tenant = tenant.to_owned();
        let webhook = webhook.clone();
        if blocking(move || send_next(&shared, &tenant, &webhook)).await != Ok(true) {
            service.pause(Duration::from_secs(1)).await;
        }
    }
}

/// Each tenant has a sender of its own, so that a slow receiver holds up nobody else.
pub async fn send(service: &Arc<Service>) {
    let senders = service.settings.tenants.iter().filter_map(|(tenant, settings)| {
        Some(keep_sending(service, tenant, settings.webhook.as_ref()?))
    });
    futures_util::future::join_all(senders).await;
}
