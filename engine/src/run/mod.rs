//! Computes a period. A draft, a close, an explanation and a replay all come through
//! [`Computation::compute`].

mod activity;
mod blockers;
mod books;
mod computation;
mod cost_index;
mod day;
mod day_costs;
mod day_pricing;
mod day_totals;
mod entries;
mod failed_steps;
mod finish;
mod joining;
mod lines;
mod one_day;
mod overview;
mod pass_usage;
mod priced;
mod quote;
mod recorded;
mod settle;
mod sharing;
mod store;
mod survey;
mod trued_up;
mod unit_bills;
mod unusual_days;
mod usage_drivers;

pub use self::activity::Effort;
pub use self::computation::Computation;
pub use self::cost_index::{CostIndex, PeriodCharge, StepRules};
pub use self::day_costs::{DayCosts, UsageGroup};
pub use self::day_totals::DayTotals;
pub use self::finish::Finished;
pub use self::one_day::{DayCharges, OneDay};
pub use self::overview::{HourLoad, Overview, Timeline, UnusualDay};
pub use self::quote::{DayQuotes, Quote, quote, records_of};
pub use self::recorded::RecordedRun;
pub use self::store::DayStore;
