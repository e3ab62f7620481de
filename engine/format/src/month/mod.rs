//! The log as one month sees it: all that bears on the month, and nothing that bears only on others.
//!
//! A bundle holds just what is read here, and a close is checked against the same reading.

mod closed;
mod log;
mod rows;
mod usage;

pub use self::closed::{ClosedMonth, LoggedRules};
pub use self::log::{Logged, MonthLog};
pub use self::rows::{LoggedRows, SourcedCost};
pub use self::usage::{MAX_DAY_BYTES, day_usage, read_segment};
