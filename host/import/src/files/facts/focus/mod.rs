//! Cloud bills in the FOCUS format, summed by account, month, service and currency.

mod file;
mod schema;
mod selection;
mod sums;

pub use self::file::{ImportSize, SummedFile};
pub use self::selection::{CostColumn, Filter, Selection};
pub use self::sums::{BilledMonth, BilledMonths};
