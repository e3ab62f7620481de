//! What a computation needs from outside: each day's usage, and a place for what it computed.

use chargebook_format::Result;
use chargebook_format::blob::Blob;
use chargebook_format::calendar::Day;
use chargebook_format::facts::DayUsage;
use chargebook_format::record::CallId;
use chargebook_sandbox::{Reply, memory};

use super::day_totals::DayTotals;
use crate::call::{CallMonitor, FailedCall};

/// A store's methods are called from the sandbox's threads.
pub trait DayStore: Sync {
    fn usage(&self, day: &Day) -> Result<DayUsage>;

    /// The day's totals from an earlier run with the same usage and the same `Plan::day_key`.
    fn finished(&self, _: &Day) -> Result<Option<DayTotals>> {
        Ok(None)
    }

    /// Whether `keep` is also given each day's `DayCosts`, among its responses.
    fn keeps_costs(&self) -> bool {
        false
    }

    /// May take the responses of a day that has more passes to go. `keep` is given the rest.
    fn keep_early(&self, _responses: &mut Vec<Blob>) -> Result<()> {
        Ok(())
    }

    /// Is given each day that was computed, with its responses if they are to be kept.
    fn keep(&self, _: &Day, _: &DayTotals, _responses: Vec<Blob>) -> Result<()> {
        Ok(())
    }

    /// Is asked before each day and each call. An error ends the computation.
    fn proceed(&self) -> Result<()> {
        memory::check()
    }

    /// Is told what each call used.
    fn called(&self, _: CallId, _: &Reply) {}

    /// Is given each call on which a policy failed.
    fn failed(&self, _: FailedCall) {}
}

impl CallMonitor for &dyn DayStore {
    fn before_call(&self) -> Result<()> {
        self.proceed()
    }

    fn policy_replied(&self, id: CallId, reply: &Reply) {
        self.called(id, reply);
    }

    fn policy_failed(&self, call: FailedCall) {
        self.failed(call);
    }
}
