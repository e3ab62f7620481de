//! The store, as a computation sees it.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use chargebook_engine::Result as EngineResult;
use chargebook_engine::blob::{Blob, Hash};
use chargebook_engine::calendar::{Day, Period};
use chargebook_engine::codec::Document;
use chargebook_engine::facts::DayUsage;
use chargebook_engine::run::{Archive, DayTotals, FailedCall};

use super::App;
use super::basis::Segments;
use super::compute::renew;
use crate::store::Keep;

/// Gives usage, and keeps nothing.
pub struct Reading<'a> {
    pub app: App<'a>,
    pub segments: &'a Segments,
}

impl Archive for Reading<'_> {
    fn usage(&self, day: &Day) -> EngineResult<DayUsage> {
        let usage = self.app.day_usage(self.segments, day)?;
        self.app.listener.advance(1);
        Ok(usage)
    }

    fn proceed(&self) -> EngineResult<()> {
        Ok(self.app.listener.proceed()?)
    }
}

/// Stores each day's responses and totals as it ends. Nothing shows until a run refers to them.
pub struct Recording<'a> {
    pub app: App<'a>,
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
    /// A day that a failure cut short is kept under another key, where no run looks for it.
    pub fn key(&self, day: &Day, whole: bool) -> Hash {
        let (version, listing) = (env!("CARGO_PKG_VERSION"), self.segments.listing(day));
        // A run that must execute takes from workers only what they did for that very run.
        let run = if self.reuse || self.app.crew.is_none() { "" } else { self.lease };
        Hash::of(format!("{version} {} {listing} {whole} {run}", self.plan_key).as_bytes())
    }
}

impl Archive for Recording<'_> {
    fn usage(&self, day: &Day) -> EngineResult<DayUsage> {
        Ok(self.app.day_usage(self.segments, day)?)
    }

    fn seems_finished(&self, day: &Day) -> bool {
        self.stored.contains(&self.key(day, true))
    }

    fn finished(&self, day: &Day) -> EngineResult<Option<DayTotals>> {
        match self.app.crew {
            Some(crew) => crew.wait_for(self, day)?,
            None if !self.seems_finished(day) => return Ok(None),
            None => {}
        }
        let stored = self
            .app
            .read(|db| db.day_totals(self.key(day, true))?.map(|hash| db.blob(hash)).transpose())?;
        // A day that cannot be read is computed again.
        let totals = stored.and_then(|blob| DayTotals::decode(&blob.unpack().ok()?).ok());
        self.app.listener.advance(totals.is_some().into());
        Ok(totals)
    }

    fn keep(&self, day: &Day, totals: &DayTotals, responses: Vec<Blob>) -> EngineResult<()> {
        let packed = Blob::pack(&totals.encode())?;
        self.app.store.stage(self.app.tenant, |db| {
            renew(db, self.lease)?;
            db.put_results(&responses)?;
            let hash = db.put_blob(&packed, Keep::Result)?;
            db.add_day(self.key(day, totals.whole), self.period, hash)
        })?;
        self.app.listener.advance(1);
        Ok(())
    }

    fn proceed(&self) -> EngineResult<()> {
        Ok(self.app.listener.proceed()?)
    }

    fn failed(&self, call: FailedCall) {
        let order = |call: &FailedCall| (call.place.step, call.place);
        let mut first = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        if first.as_ref().is_none_or(|first| order(&call) < order(first)) {
            *first = Some(call);
        }
    }
}
