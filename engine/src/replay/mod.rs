//! Replays a bundle: computes each of its runs again from the facts, and compares everything.
//! A close makes the checks against the log too, so that what it posts will replay.

mod bundle;
mod closing;
mod days;
mod difference;
mod facts;
pub mod second_person;

pub use self::bundle::{ReplayedRun, Trust, check_bundle, check_signer};
pub use self::closing::{ClosingCheck, is_logged};
pub use self::days::BundleDays;
pub use self::facts::RunFacts;
