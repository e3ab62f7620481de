//! Steps and their parameters, as the model reads them.

use std::collections::BTreeMap;
use std::ops::Range;

use chargebook_format::EngineVersion;

use super::{Customer, Name, Owner, Tree, hours};

/// Thousandths.
pub type Milli = i64;

#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    /// In the book's order, which need not be that of the stages.
    pub steps: Vec<Step>,
    pub tree: Tree,
    pub owners: Vec<Owner>,
    /// Whether the label `project` is a dimension.
    pub has_dimension: bool,
    /// Whether costs are converted at the month's mean rate, and not at its closing rate.
    pub averages_rates: bool,
    /// With one, the book has a seller.
    pub invoice_prefix: Option<Name>,
    pub customers: Vec<Customer>,
    /// Whether a step has the first release's `commit-discount` or `tiers`. They replace all of
    /// their usage's amount, and not only its list price.
    pub has_first_modules: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub name: Name,
    pub policy: Policy,
    pub pool: Name,
    /// Its `for`.
    pub unit: Option<Name>,
    /// The hours in which it is in force.
    pub term: Option<Range<i64>>,
    /// Its `match`.
    pub skus: Option<Vec<Name>>,
    pub share: Option<Milli>,
    /// The length of its `window`.
    pub window_months: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Policy {
    Price(Price),
    Adjust(Adjust),
    Allocate(Allocate),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Price {
    RateCard {
        rates: Vec<Rate>,
        by_use: bool,
    },
    SpotDiscount {
        discount: Milli,
        by_sku: BTreeMap<Name, Milli>,
    },
    TimeOfUse {
        windows: Vec<Window>,
        /// Days from the start of 2026.
        holiday: Option<i64>,
    },
    Energy {
        price: Milli,
        gpu_overhead: Option<Milli>,
        server_overhead: Option<Milli>,
        /// Kilograms for each kWh, and the price of a tonne.
        carbon: Option<(Milli, Milli)>,
        skip_missing: bool,
    },
    Burst {
        price: Milli,
        skip_missing: bool,
    },
    Formula(Vec<Formula>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rate {
    pub sku: Name,
    pub team: Option<Name>,
    pub from: Option<i64>,
    pub price: Milli,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub days: Option<Vec<Name>>,
    pub from: i64,
    pub until: i64,
    pub multiplier: Milli,
}

/// A rule of `formula`. The book has its expressions, and the model says the same in Rust.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Formula {
    Urgent { surcharge: Milli },
    Rebate { part: Milli },
    Tokens { price: Milli, halved_above: i64 },
    Tariff { from_hour: i64 },
    Waste { below: Milli },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Adjust {
    Commit(Commitment),
    Allowance { sku: Name, quantity: Milli },
    Tiers { sku: Name, graduated: bool, tiers: Vec<Tier> },
    Subscription { fee: Option<Milli>, minimum: Option<Milli> },
    Auction { sku: Name, gpus: Milli, reserve: Milli },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Commitment {
    Gpus { sku: Name, gpus: Milli, price: Milli },
    Discount { spend: Milli, discount: Milli },
    Prices { spend: Milli, prices: BTreeMap<Name, Milli> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tier {
    pub up_to: Option<i64>,
    pub price: Milli,
    pub fee: Option<Milli>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Allocate {
    HeadcountSplit { driver: Option<Name>, exclude: Vec<Name> },
    ActivityBased { drivers: BTreeMap<Name, Milli>, exclude: Vec<Name> },
    FixedSplit { weights: BTreeMap<Name, Milli> },
    Reciprocal { pools: Vec<Name> },
}

impl Rules {
    pub fn reads_tariff(&self) -> bool {
        self.steps.iter().any(|step| match &step.policy {
            Policy::Price(Price::Formula(rules)) => {
                rules.iter().any(|rule| matches!(rule, Formula::Tariff { .. }))
            }
            _ => false,
        })
    }

    pub fn has_pool(&self, pool: Name) -> bool {
        self.steps.iter().any(|step| step.pool == pool)
    }

    /// Says which modules the tenant has pinned.
    pub fn pin(&mut self, first_modules: bool) {
        let has_changed = |step: &Step| ["commit-discount", "tiers"].contains(&step.policy.name());
        self.has_first_modules = first_modules && self.steps.iter().any(has_changed);
    }

    pub fn reads_bids(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.policy, Policy::Adjust(Adjust::Auction { .. })))
    }

    /// The earlier months whose totals are facts of this one, if they are closed.
    pub fn looks_back(&self, month: usize, version: EngineVersion) -> Range<usize> {
        let running = self.steps.iter().filter(|step| step.runs_in(month, version));
        running.map(|step| step.window(month).start).min().unwrap_or(month)..month
    }
}

impl Step {
    pub fn holds(&self, hour: i64) -> bool {
        self.term.as_ref().is_none_or(|term| term.contains(&hour))
    }

    /// Those of the hours in which it is in force.
    pub fn during(&self, hours: Range<i64>) -> Range<i64> {
        let Some(term) = &self.term else { return hours };
        let start = term.start.max(hours.start);
        start..term.end.min(hours.end).max(start)
    }

    /// The months of its window that holds this one. With no window, the month alone.
    pub fn window(&self, month: usize) -> Range<usize> {
        let length = self.window_months.unwrap_or(1);
        let first = month / length * length;
        first..first + length
    }

    pub fn runs_in(&self, month: usize, version: EngineVersion) -> bool {
        let ends_now = version != EngineVersion::V1 && self.during(hours(month + 1)).is_empty();
        let has_later_month = self.window(month).end > month + 1 && !ends_now;
        let waits = matches!(self.policy, Policy::Allocate(_)) && has_later_month;
        !waits && !self.during(hours(month)).is_empty()
    }

    /// Whether it is in force in that hour, and the team is then under its `for`.
    pub fn covers(&self, team: Name, hour: i64, tree: &Tree) -> bool {
        self.holds(hour) && self.unit.is_none_or(|unit| tree.is_under(team, unit, hour))
    }

    /// Its policy's name, and the ways of using it that the tally counts apart.
    pub fn forms(&self) -> Vec<&'static str> {
        let windowed = self.window_months.is_some();
        let form = match &self.policy {
            Policy::Adjust(Adjust::Commit(Commitment::Gpus { .. })) => "committed GPUs",
            Policy::Adjust(Adjust::Commit(Commitment::Discount { .. })) => "spend at a discount",
            Policy::Adjust(Adjust::Commit(Commitment::Prices { .. })) => "spend at prices",
            Policy::Adjust(Adjust::Allowance { .. }) if self.unit.is_some() => "pooled allowance",
            Policy::Adjust(Adjust::Allowance { .. }) => "each team's allowance",
            Policy::Adjust(Adjust::Tiers { graduated: true, .. }) => "graduated tiers",
            Policy::Adjust(Adjust::Tiers { graduated: false, .. }) => "volume tiers",
            Policy::Adjust(Adjust::Subscription { .. }) if windowed => "windowed subscription",
            Policy::Adjust(Adjust::Subscription { .. }) => "monthly subscription",
            Policy::Allocate(_) if windowed => "true-up",
            Policy::Allocate(_) if self.unit.is_some() => "re-split",
            Policy::Price(_) | Policy::Adjust(Adjust::Auction { .. }) | Policy::Allocate(_) => {
                return vec![self.policy.name()];
            }
        };
        vec![self.policy.name(), form]
    }
}

impl Policy {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Price(Price::RateCard { .. }) => "rate-card",
            Self::Price(Price::SpotDiscount { .. }) => "spot-discount",
            Self::Price(Price::TimeOfUse { .. }) => "time-of-use",
            Self::Price(Price::Energy { .. }) => "energy",
            Self::Price(Price::Burst { .. }) => "burst",
            Self::Price(Price::Formula(_)) => "formula",
            Self::Adjust(Adjust::Commit(_)) => "commit-discount",
            Self::Adjust(Adjust::Allowance { .. }) => "allowance",
            Self::Adjust(Adjust::Tiers { .. }) => "tiers",
            Self::Adjust(Adjust::Subscription { .. }) => "subscription",
            Self::Adjust(Adjust::Auction { .. }) => "auction",
            Self::Allocate(Allocate::HeadcountSplit { .. }) => "headcount-split",
            Self::Allocate(Allocate::ActivityBased { .. }) => "activity-based",
            Self::Allocate(Allocate::FixedSplit { .. }) => "fixed-split",
            Self::Allocate(Allocate::Reciprocal { .. }) => "reciprocal",
        }
    }
}

impl Formula {
    pub fn name(self) -> Name {
        match self {
            Self::Urgent { .. } => "urgent",
            Self::Rebate { .. } => "rebate",
            Self::Tokens { .. } => "tokens",
            Self::Tariff { .. } => "tariff",
            Self::Waste { .. } => "waste",
        }
    }
}
