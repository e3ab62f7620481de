//! The versions of the engine. There is one pipeline, and each difference is a switch named here.
//!
//! Any change to a hashed byte of a run, a bug fix included, takes a switch. The newest version may
//! gain switches until it is released, and no version changes after that.

use crate::codec::{Layout, encoded_as};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum EngineVersion {
    /// The default, because a stored document that names no version was made by version 1.
    #[default]
    V1 = 1,
    V2 = 2,
}

encoded_as! {
    EngineVersion as u32: EngineVersion::number, |number| EngineVersion::numbered(number).ok();
}

impl EngineVersion {
    /// The version that computes every open period, and every period that is repriced.
    pub const NEWEST: Self = Self::V2;

    pub const fn number(self) -> u32 {
        self as u32
    }

    pub fn numbered(number: u32) -> Result<Self> {
        match number {
            0 => Err(Error::Corrupt("there is no engine version 0".to_owned())),
            1 => Ok(Self::V1),
            2 => Ok(Self::V2),
            _ => Err(Error::Unsupported(format!("a run of engine version {number}"))),
        }
    }

    /// The layout in which a run's digest covers the movements.
    pub fn digest_layout(self) -> Layout {
        match self {
            Self::V1 => Layout::V1,
            Self::V2 => Layout::V2,
        }
    }

    /// A true-up whose `until` is inside its window settles in its own last month.
    pub fn settles_true_ups_early(self) -> bool {
        self >= Self::V2
    }

    /// A step after a true-up does not pay back what that collected for earlier periods.
    pub fn keeps_true_ups(self) -> bool {
        self >= Self::V2
    }

    /// A named cluster that has capacity and no usage is a `usage_gap`.
    pub fn blocks_on_silent_clusters(self) -> bool {
        self >= Self::V2
    }

    /// A bucket has a list price and a unit, and a module that cancels surcharges is a blocker.
    pub fn has_list_prices(self) -> bool {
        self >= Self::V2
    }

    /// A fee for the whole period falls on each of its hours, for a later hourly step.
    pub fn spreads_fees_by_hour(self) -> bool {
        self >= Self::V2
    }

    /// A line knows the part of it that fell under each parent.
    pub fn splits_lines_at_moves(self) -> bool {
        self >= Self::V2
    }

    /// A manual entry moves a bill by its whole amount: only other teams share what it leaves in a pool.
    pub fn enters_after_allocation(self) -> bool {
        self >= Self::V2
    }

    /// A window refuses an earlier period whose `charges` under the step's `match` were not measured.
    pub fn requires_measured_charges(self) -> bool {
        self >= Self::V2
    }

    /// A driver such as `measure.tokens` is the sum of that measure of the usage.
    pub fn shares_by_measures(self) -> bool {
        self >= Self::V2
    }

    /// A step with `for` may pass its unit's bill on to a pool.
    pub fn passes_bills_on(self) -> bool {
        self >= Self::V2
    }

    /// After allocation, bills draw on credits.
    pub fn settles(self) -> bool {
        self >= Self::V2
    }

    /// A period has only its own part of the table `bids`, and a step only its own subtree's.
    pub fn dates_bids(self) -> bool {
        self >= Self::V2
    }

    /// A day of very many slices is priced in passes, a few hours at a time.
    pub fn prices_days_in_passes(self) -> bool {
        self >= Self::V2
    }

    /// Each acceptance names one blocker's subject and size.
    pub fn requires_sized_acceptances(self) -> bool {
        self >= Self::V2
    }
}
