//! The facts of a period, in the canonical form that a digest covers and a replay starts from.
//!
//! Names of pools, drivers, targets, SKUs and tables are in lower case.

mod array;
mod assets;
mod bids;
mod collected;
mod cost;
mod credit;
mod day;
mod delivery;
mod dictionary;
mod fields;
mod fraction;
mod integers;
mod numbers;
mod picks;
mod quantities;
mod rows;
mod segments;
mod source;
mod text_column;
mod texts;
mod usage;

use std::collections::BTreeMap;

use chargebook_sdk::{Date, Decimal, LocalHour};

use crate::EngineVersion;
use crate::calendar::{ElapsedHours, Period};
use crate::canonical;
use crate::ledger::Line;
use crate::money::Money;
use crate::party::Party;
use crate::rules::{Parents, Term};
use crate::scaled::Quantity;

pub use self::assets::{
    AssetList, AssetMonth, AssetTerms, DepreciationMethod, Disposal, MAX_LIFE_MONTHS,
};
pub use self::bids::{AUCTION_POLICY, BIDS, Bid, MAX_BID_GPUS, MAX_BID_PRICE};
pub use self::collected::{Collected, Sighting, Stretch};
pub use self::cost::{Cost, PoolCosts};
pub use self::credit::{
    CREDITS_POOL, Credit, Draws, changed_draws, draw_alike, drawn_by_others, in_draw_order,
};
pub use self::day::DayUsage;
pub use self::delivery::{Delivery, RowSample, SharedRows};
pub use self::dictionary::Dictionary;
pub use self::fraction::GpuFraction;
pub use self::integers::Integers;
pub use self::quantities::Quantities;
pub use self::rows::{FactRow, Reach, RowDifference};
pub use self::segments::{Segment, SegmentKind, Segments, Withdrawn};
pub use self::source::{FactNeeds, SourceFacts};
pub use self::text_column::TextColumn;
pub use self::texts::Texts;
pub use self::usage::{
    GPU_HOURS, INSTANTS, MAX_GPU_COUNT, MAX_LENGTH, MAX_MEMORY_BYTES, MEMORY_PEAK, NewRecord,
    NumberField, Record, TextField, Usage, pairs, value_of,
};
pub use crate::cost_account::CostAccount;
pub use crate::exchange::{Conversion, CurrencyCode, ExchangeRate, MAX_RATE, PeriodRates};

/// The drivers that the engine measures itself.
pub const USAGE_DRIVERS: [&str; 4] = ["gpu_hours", "energy_kwh", "tasks", "charges"];

/// The measure whose sum a driver such as `measure.tokens` is.
pub fn measure_of_driver(driver: &str) -> Option<&str> {
    driver.strip_prefix("measure.")
}

/// Whether the engine measures the driver itself.
pub fn is_usage_driver(driver: &str, engine: EngineVersion) -> bool {
    USAGE_DRIVERS.contains(&driver)
        || (engine.shares_by_measures() && measure_of_driver(driver).is_some())
}

canonical! {
    /// All facts but usage, which comes a day at a time.
    #[derive(Default)]
    pub struct Facts as "chargebook/facts" {
        pub costs: Vec<Cost>,
        pub drivers: Vec<DriverValue>,
        pub capacity: Vec<Capacity>,
        pub gaps: Vec<Gap>,
        pub tables: BTreeMap<String, Table>,
        /// In the order in which they were made.
        pub entries: Vec<Entry>,
        /// The earlier closed periods of the longest window that a step has, as corrected.
        pub earlier: Vec<Carry>,
        /// The clusters that a collector watched in the period, in order.
        pub collected_clusters: Vec<String> [since V2],
        /// By each other currency that a cost is in, unless it has no rate.
        pub conversions: BTreeMap<String, Conversion> [since V2],
        /// The credits that hold in the period, in order.
        pub credits: Vec<Credit> [since V2],
        /// What the other closed periods have drawn on those, as corrected.
        pub drawn: Draws [since V2],
        /// From the book's currency, by each other that a customer is invoiced in, unless it has no rate.
        pub invoice_conversions: BTreeMap<String, Conversion> [since V2],
    }

    #[derive(PartialOrd, Ord)]
    pub struct DriverValue {
        pub driver: String,
        /// A cost center, an alias, or `pool:NAME`.
        pub target: String,
        /// None for a value that is the period's own.
        pub from: Option<Date>,
        pub value: Decimal,
    }

    #[derive(PartialOrd, Ord)]
    pub struct Capacity {
        pub sku: String,
        pub cluster: String,
        pub from: LocalHour,
        pub until: Option<LocalHour>,
        pub gpus: Decimal,
    }

    /// Hours in which a collector could not tell all that was used.
    #[derive(PartialOrd, Ord)]
    pub struct Gap {
        pub cluster: String,
        pub from: LocalHour,
        pub until: LocalHour,
        pub cause: String,
    }

    pub struct Table {
        pub header: Vec<String>,
        pub rows: Vec<Vec<String>>,
    }

    /// A manual entry. Each side is the key of a cost center or of a pool.
    #[derive(Default)]
    pub struct Entry {
        pub debit: Party,
        pub credit: Party,
        pub amount: Decimal,
        pub reason: String,
        /// Set if the entry credits a team for a disputed line, or takes such a credit back.
        pub dispute: Option<DisputedLine> [since V2],
    }

    pub struct DisputedLine {
        /// The dispute's number.
        pub id: u64,
        /// The period that the line is for.
        pub period: Period,
        /// The line as it stood when the entry was made. Its parts say under which parents the entry falls.
        pub line: Line,
        /// What the team then paid for the line's usage.
        pub paid: Money,
    }

    /// What a period hands on to the later periods of a window.
    pub struct Carry as "chargebook/carry" {
        pub period: Period,
        pub pools: BTreeMap<String, PoolCarry>,
        /// By filter (the empty filter, and each of a step with a window), then driver, then target.
        pub drivers: BTreeMap<String, BTreeMap<String, BTreeMap<String, Decimal>>>,
        /// What the period drew on credits.
        pub drawn: Draws [since V2],
    }

    #[derive(Default)]
    pub struct PoolCarry {
        /// Whether the pool was given a cost or a transfer.
        pub funded: bool,
        pub residual: Money,
        /// By cost center.
        pub charged: BTreeMap<String, PoolCharges>,
        /// By cost center: the parts of its lines, where they have parts.
        pub parts: BTreeMap<String, BTreeMap<Parents, Money>> [since V2],
        /// By cost center: how much of the residual its manual entries left there.
        pub entered: BTreeMap<String, Money> [since V2],
    }

    /// What a cost center was charged for one pool.
    #[derive(Copy, Default)]
    pub struct PoolCharges {
        /// By price and adjust steps.
        pub priced: Money,
        pub all: Money,
    }
}

impl Capacity {
    pub fn term(&self) -> Term {
        Term { from: Some(self.from), until: self.until }
    }

    /// The GPU-hours that the row declares in a period.
    pub fn gpu_hours(&self, period: &ElapsedHours) -> Quantity {
        let length = period.between(self.from, self.until);
        Quantity::from(self.gpus).times(length).unwrap_or_default()
    }
}

impl std::fmt::Display for Gap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} to {} ({})", self.from, self.until, self.cause)
    }
}
