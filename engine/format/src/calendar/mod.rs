//! Instants, periods, and the local clock hours that make a period up.
//!
//! A run records its calendar, so nothing after this module needs time-zone data.

mod elapsed;
mod hours;
mod instant;
mod period;
mod range;

pub use self::elapsed::ElapsedHours;
pub use self::hours::{Calendar, Day, Hour};
pub use self::instant::{
    DAY, HOUR, Instant, SECOND, Span, in_hours, length_of, overlaps, show_utc, time_zone,
};
pub use self::period::Period;
pub use self::range::{MAX_RANGE_MONTHS, PeriodOrRange, PeriodRange};
