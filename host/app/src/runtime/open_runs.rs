//! The stored runs that are in memory now, so that work which opens one many times decodes it once.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use chargebook_base::error::Result;
use chargebook_format::blob::Hash;
use chargebook_format::record::Run;

/// By their hashes. It keeps no run alive.
#[derive(Default)]
pub(crate) struct OpenRuns(Mutex<BTreeMap<Hash, Weak<Run>>>);

impl OpenRuns {
    pub fn get_or_decode(
        &self,
        hash: Hash,
        decode: impl FnOnce() -> Result<Run>,
    ) -> Result<Arc<Run>> {
        let open = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = open().get(&hash).and_then(Weak::upgrade);
        if let Some(run) = found {
            return Ok(run);
        }
        let run = Arc::new(decode()?);
        let mut open = open();
        open.retain(|_, other| other.strong_count() > 0);
        open.insert(hash, Arc::downgrade(&run));
        Ok(run)
    }
}
