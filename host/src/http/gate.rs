//! Each tenant's share of the server: how often it may ask, and how much is done for it at once.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::{Kind, Result};
use crate::service::settings::Settings;

const MINUTE: Duration = Duration::from_secs(60);
/// How long a request waits for its turn.
const PATIENCE: Duration = Duration::from_secs(30);

struct Share {
    /// The requests so far, as time that has yet to drain away since `at`.
    owed: Duration,
    at: Instant,
    turns: Arc<Semaphore>,
}

pub struct Gate {
    /// What one request adds to what is owed.
    cost: Duration,
    at_once: usize,
    /// Only a caller with a role in a tenant adds it here.
    shares: Mutex<BTreeMap<String, Share>>,
    // Anyone can ask for these, so each has a few threads and no more.
    pub probes: Arc<Semaphore>,
    pub own_tokens: Arc<Semaphore>,
    pub provider: Arc<Semaphore>,
}

pub async fn turn(turns: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit> {
    let turn = tokio::time::timeout(PATIENCE, Arc::clone(turns).acquire_owned()).await;
    turn.ok().and_then(Result::ok).ok_or_else(|| {
        Kind::TooMany.because("too many requests are under way", "send fewer at once")
    })
}

impl Gate {
    pub fn new(settings: &Settings) -> Self {
        let [probes, own_tokens, provider] = [2, 8, 8].map(|turns| Arc::new(Semaphore::new(turns)));
        let cost = MINUTE.checked_div(settings.requests_per_minute.get()).unwrap_or(MINUTE);
        let at_once = settings.requests_at_once.get() as usize;
        Self { cost, at_once, shares: Mutex::default(), probes, own_tokens, provider }
    }

    pub async fn enter(&self, tenant: &str) -> Result<OwnedSemaphorePermit> {
        turn(&self.charge(tenant)?).await
    }

    fn charge(&self, tenant: &str) -> Result<Arc<Semaphore>> {
        let mut shares = self.shares.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || Share {
            owed: Duration::ZERO,
            at: Instant::now(),
            turns: Arc::new(Semaphore::new(self.at_once)),
        };
        let share = shares.entry(tenant.to_owned()).or_insert_with(new);
        let owed = share.owed.saturating_sub(share.at.elapsed()).saturating_add(self.cost);
        if owed > MINUTE {
            return Err(Kind::TooMany.because(
                "this tenant is past its limit of requests a minute",
                "send fewer, with more in each",
            ));
        }
        (share.owed, share.at) = (owed, Instant::now());
        Ok(Arc::clone(&share.turns))
    }
}
