//! Hears how a request or a job is getting on, and ends it when its time is up.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::app::jobs::Progress;
use crate::app::{Amount, Listener};
use crate::error::{Error, Kind, Result};

pub struct Watch {
    started: Instant,
    limit: Duration,
    stopped: OnceLock<Error>,
    heard: Mutex<(Progress, Vec<String>)>,
}

impl Watch {
    pub fn new(limit: Duration) -> Self {
        Self { started: Instant::now(), limit, stopped: OnceLock::new(), heard: Mutex::default() }
    }

    fn heard(&self) -> MutexGuard<'_, (Progress, Vec<String>)> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The work will end with this error.
    pub fn stop(&self, error: Error) {
        self.stopped.get_or_init(|| error);
    }

    pub fn progress(&self) -> Progress {
        self.heard().0.clone()
    }

    pub fn warnings(&self) -> Vec<String> {
        self.heard().1.clone()
    }
}

impl Listener for Watch {
    fn begin(&self, task: &str, (Amount::Bytes(total) | Amount::Days(total)): Amount) {
        self.heard().0 = Progress { doing: task.to_owned(), done: 0, total };
    }

    fn advance(&self, done: u64) {
        self.heard().0.done += done;
    }

    fn warn(&self, warning: &str) {
        self.heard().1.push(warning.to_owned());
    }

    fn proceed(&self) -> Result<()> {
        if self.started.elapsed() > self.limit {
            let cause = format!(
                "it ran past its limit of {}",
                chargebook_engine::words::count(self.limit.as_secs(), "second")
            );
            return Err(Kind::Stopped
                .because(cause, "look for a slow policy, or ask the operator for more time"));
        }
        self.stopped.get().cloned().map_or(Ok(()), Err)
    }
}
