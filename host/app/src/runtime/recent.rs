//! The last few results of long computations that store nothing, so that a page need not repeat them.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use chargebook_base::error::Result;

const MOST_KEPT: usize = 16;

type Kept = (String, Arc<dyn Any + Send + Sync>);

#[derive(Default)]
pub(crate) struct RecentResults(Mutex<VecDeque<Kept>>);

/// A `key` must name all that its result depends on, the tenant included.
impl RecentResults {
    pub fn get<T: Any + Send + Sync>(&self, key: &str) -> Option<Arc<T>> {
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (_, result) = kept.iter().find(|(own, _)| own == key)?;
        Arc::clone(result).downcast().ok()
    }

    pub fn keep<T: Any + Send + Sync>(&self, key: String, result: T) -> Arc<T> {
        let result = Arc::new(result);
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.truncate(MOST_KEPT - 1);
        kept.push_front((key, Arc::clone(&result) as Arc<dyn Any + Send + Sync>));
        result
    }

    pub fn get_or_compute<T: Any + Send + Sync>(
        &self,
        key: String,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        match self.get(&key) {
            Some(result) => Ok(result),
            None => Ok(self.keep(key, compute()?)),
        }
    }
}
