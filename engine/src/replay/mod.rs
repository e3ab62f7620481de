//! Replays a bundle: computes each of its runs again from the facts, and compares everything.

mod bundle;
mod closing;
mod days;
mod difference;

pub use self::bundle::{ReplayedRun, Trust, check_bundle};
pub use self::closing::check_closing;
pub use self::days::BundleDays;
