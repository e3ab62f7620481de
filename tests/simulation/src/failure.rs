//! Makes one call of the store fail, after some number of calls have worked.

use std::sync::atomic::{AtomicI64, Ordering};

use chargebook_base::error::{Error, Result};

const CAUSE: &str = "an injected failure of the store";

static CALLS_UNTIL_FAILURE: AtomicI64 = AtomicI64::new(0);

/// The store's failure hook.
pub fn before_call() -> Result<()> {
    match CALLS_UNTIL_FAILURE.fetch_sub(1, Ordering::Relaxed) {
        1 => Err(Error::new(CAUSE, "")),
        _ => Ok(()),
    }
}

/// The call with this number, counted from 1, is to fail. With 0 none is.
pub fn fail_call(number: i64) {
    CALLS_UNTIL_FAILURE.store(number, Ordering::Relaxed);
}

pub fn is_injected(error: &Error) -> bool {
    error.to_string().contains(CAUSE)
}
