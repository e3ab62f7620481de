//! Stores a run's days as they end, and finds those that are stored already.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use chargebook_base::error::{Kind, Result};
use chargebook_engine::call::FailedCall;
use chargebook_engine::run::{DayStore, DayTotals};
use chargebook_format::Result as EngineResult;
use chargebook_format::blob::{Blob, Hash};
use chargebook_format::calendar::{Day, Period};
use chargebook_format::codec::Document;
use chargebook_format::facts::{DayUsage, Segments};
use chargebook_store::{Db, Keep, Queued};

use crate::context::{DayDispatch, WholeTenant};
use crate::stored::inputs::day_usage;

/// A run is said to wait for a worker if its tasks have not moved for this long.
const STANDSTILL: Duration = Duration::from_secs(1);

/// A day that stores this much has it sent to the disk while the next days are computed.
const LARGE_DAY_BYTES: usize = 128 << 10;

/// Fails if the lease has run out.
pub(crate) fn renew_lease(db: &mut Db<'_>, lease: &str) -> Result<()> {
    if db.renew_lease(lease)? {
        return Ok(());
    }
    let cause = "the run stood still for over an hour, and `gc` has dropped its work";
    Err(Kind::Stopped.because(cause, "run it again"))
}

/// Names a day of a run in the queue.
pub(crate) fn task_key(lease: &str, day: &Day) -> String {
    format!("{lease}/{:02}", day.number())
}

/// Stores each day's responses and totals as it ends. Nothing shows until a run refers to them.
pub struct Recording<'a> {
    pub tenant: &'a WholeTenant<'a>,
    /// Set if workers are computing days too.
    pub dispatch: Option<DayDispatch>,
    pub segments: &'a Segments,
    pub period: Period,
    pub plan_key: Hash,
    /// Whether a day that another run stored need not be computed again.
    pub reuse: bool,
    /// The keys of the days that were stored when the run began, if it may reuse them.
    pub stored: BTreeSet<Hash>,
    /// The first call on which a policy failed.
    pub failure: Mutex<Option<FailedCall>>,
    pub lease: &'a str,
}

impl Recording<'_> {
    /// Returns once the day is stored, or no worker will store it.
    fn wait_for_workers(&self, dispatch: DayDispatch, day: &Day) -> Result<()> {
        let task = task_key(self.lease, day);
        let mut counted_at = Instant::now();
        let mut last_counts = None;
        loop {
            if counted_at.elapsed() >= STANDSTILL {
                let counts = self.tenant.read(|db| db.count_tasks(self.lease))?;
                let stands_still = counts.taken == 0 && last_counts == Some(counts);
                self.tenant.progress().set_waiting_for_worker(stands_still);
                counted_at = Instant::now();
                last_counts = Some(counts);
            }
            let (stored, queued) = self
                .tenant
                .read(|db| Ok((db.day_totals(self.whole_day_key(day))?, db.queued(&task)?)))?;
            match queued {
                _ if stored.is_some() => return Ok(()),
                Queued::Gone => return Ok(()),
                Queued::Waiting if !dispatch.delegate => {
                    self.tenant.stage(|db| db.dequeue(&task))?
                }
                Queued::Waiting | Queued::Taken => std::thread::sleep(Duration::from_millis(50)),
            }
            self.tenant.progress().proceed()?;
        }
    }

    /// The key under which a day that was computed to its end is stored.
    pub fn whole_day_key(&self, day: &Day) -> Hash {
        let whole = true;
        self.key(day, whole)
    }

    /// A day that a failure cut short is kept under another key, where no run looks for it.
    fn key(&self, day: &Day, whole: bool) -> Hash {
        let version = env!("CARGO_PKG_VERSION");
        let listing = self.segments.listing(day);
        // A run that must execute takes from workers only what they did for that very run.
        let run = if self.reuse || self.dispatch.is_none() { "" } else { self.lease };
        Hash::of(format!("{version} {} {listing} {whole} {run}", self.plan_key).as_bytes())
    }
}

impl DayStore for Recording<'_> {
    fn usage(&self, day: &Day) -> EngineResult<DayUsage> {
        Ok(day_usage(self.tenant, self.segments, day)?)
    }

    fn finished(&self, day: &Day) -> EngineResult<Option<DayTotals>> {
        match self.dispatch {
            Some(dispatch) => self.wait_for_workers(dispatch, day)?,
            None if !self.stored.contains(&self.whole_day_key(day)) => return Ok(None),
            None => {}
        }
        let stored = self.tenant.read(|db| {
            db.day_totals(self.whole_day_key(day))?.map(|hash| db.blob(hash)).transpose()
        })?;
        // A day that cannot be read is computed again.
        let totals = stored.and_then(|blob| DayTotals::decode(&blob.unpack().ok()?).ok());
        let days_done = u64::from(totals.is_some());
        self.tenant.progress().advance(days_done);
        Ok(totals)
    }

    fn keeps_costs(&self) -> bool {
        true
    }

    fn keep_early(&self, responses: &mut Vec<Blob>) -> EngineResult<()> {
        self.tenant.stage(|db| {
            renew_lease(db, self.lease)?;
            db.put_results(responses)
        })?;
        responses.clear();
        Ok(())
    }

    fn keep(&self, day: &Day, totals: &DayTotals, responses: Vec<Blob>) -> EngineResult<()> {
        let packed = Blob::pack(&totals.encode())?;
        self.tenant.stage(|db| {
            renew_lease(db, self.lease)?;
            db.put_results(&responses)?;
            let hash = db.put_blob(&packed, Keep::Result)?;
            db.add_day(self.key(day, totals.whole), self.period, hash)
        })?;
        if responses.iter().map(|blob| blob.packed.len()).sum::<usize>() >= LARGE_DAY_BYTES {
            self.tenant.store().checkpoint_in_background();
        }
        self.tenant.progress().advance(1);
        Ok(())
    }

    fn proceed(&self) -> EngineResult<()> {
        Ok(self.tenant.progress().proceed()?)
    }

    fn failed(&self, call: FailedCall) {
        let order = |call: &FailedCall| (call.id.step, call.id);
        let mut first = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        if first.as_ref().is_none_or(|first| order(&call) < order(first)) {
            *first = Some(call);
        }
    }
}
