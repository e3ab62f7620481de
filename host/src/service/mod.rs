//! What a long-running process shares among its requests and jobs.

mod metrics;
pub mod process;
pub mod settings;
mod watch;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

pub use self::metrics::Metrics;
use self::settings::Settings;
pub use self::watch::Watch;
use crate::app::{App, Listener};
use crate::auth::oidc::Provider;
use crate::auth::{Caller, TOKEN_PREFIX, unknown_token};
use crate::error::Result;
use crate::keys::Keys;
use crate::modules::Runtime;
use crate::store::Store;

/// A sandbox that has been idle this long is dropped, with its threads.
const IDLE: Duration = Duration::from_secs(300);
/// One that has loaded more modules than this is started afresh.
const MOST_MODULES: usize = 256;

/// A tenant has threads of its own for each, so that no queue holds another tenant's work, and its
/// own long run does not hold up its requests.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    Requests,
    Jobs,
}

type Sandboxes = BTreeMap<(String, Lane), (Arc<Runtime>, Instant)>;

pub struct Service {
    pub store: Store,
    pub settings: Settings,
    pub metrics: Metrics,
    pub oidc: Option<Provider>,
    /// For each tenant and lane.
    pub threads: usize,
    pub stopping: CancellationToken,
    keys: Keys,
    sandboxes: Mutex<Sandboxes>,
}

impl Service {
    pub fn new(store: Store, settings: Settings, threads: usize) -> Result<Self> {
        Ok(Self {
            store,
            oidc: settings.oidc_issuer.as_deref().map(Provider::new).transpose()?,
            settings,
            metrics: Metrics::default(),
            threads,
            stopping: CancellationToken::new(),
            keys: Keys::from_environment(),
            sandboxes: Mutex::default(),
        })
    }

    fn runtime(&self, tenant: &str, lane: Lane) -> Result<Arc<Runtime>> {
        let mut all = self.sandboxes.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, (runtime, used)| {
            Arc::strong_count(runtime) > 1
                || (used.elapsed() < IDLE && runtime.modules() <= MOST_MODULES)
        });
        let key = (tenant.to_owned(), lane);
        let runtime = match all.remove(&key) {
            Some((runtime, _)) => runtime,
            None => Arc::new(Runtime::new(self.threads, 1)?),
        };
        all.insert(key, (Arc::clone(&runtime), Instant::now()));
        Ok(runtime)
    }

    /// It blocks, like all that it can be given to do.
    pub fn app<T>(
        &self,
        (tenant, lane): (&str, Lane),
        actor: &str,
        listener: &dyn Listener,
        work: impl FnOnce(App<'_>) -> Result<T>,
    ) -> Result<T> {
        let runtime = self.runtime(tenant, lane)?;
        work(App::new(&self.store, &runtime, &self.keys, listener, tenant, actor))
    }

    /// The bearer of a token of ours, or of the identity provider's. It blocks.
    pub fn caller(&self, bearer: &str) -> Result<Caller> {
        match &self.oidc {
            Some(provider) if !bearer.starts_with(TOKEN_PREFIX) => provider
                .caller(&provider.claims(bearer, &self.settings.oidc_audience)?, &self.settings),
            None if !bearer.starts_with(TOKEN_PREFIX) => Err(unknown_token()),
            _ => Caller::with_token(
                &self.store,
                chargebook_engine::blob::Hash::of(bearer.as_bytes()),
            ),
        }
    }
}

/// Runs blocking work off the async threads, in the current span of the log.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let span = tracing::Span::current();
    let done = tokio::task::spawn_blocking(move || span.in_scope(work)).await;
    done.map_err(|error| {
        crate::error::Kind::Fault.because(error.to_string(), "report this as a bug")
    })?
}

pub fn seconds(seconds: std::num::NonZeroU32) -> Duration {
    Duration::from_secs(seconds.get().into())
}
