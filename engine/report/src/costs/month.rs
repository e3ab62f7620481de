//! One month's usage and lines, joined: what each line charged each group of usage.

use chargebook_engine::run::CostIndex;
use chargebook_format::calendar::Period;
use chargebook_format::facts::Dictionary;
use chargebook_format::ledger::{Line, Part};
use chargebook_format::money::Money;
use chargebook_format::record::Run;
use chargebook_format::rules::{Parents, Rules, Tree};
use chargebook_format::scaled::Quantity;

use crate::Correction;
use crate::line_cause::LineCause;

/// A month as its statement has it.
pub struct BilledMonth<'a> {
    pub rules: &'a Rules,
    pub run: &'a Run,
    pub corrections: &'a [Correction],
    pub index: &'a CostIndex,
    /// The cost centers that the reader is limited to.
    pub tops: Option<&'a [String]>,
    /// The tree that names the cost centers, so that one that was renamed later is still itself.
    pub latest_tree: &'a Tree,
    /// That of the rules in force, so that a filter finds a cost center by the name that it has now.
    pub todays_tree: &'a Tree,
}

/// What one cost center was charged while it was under the same parents.
pub(super) struct Bill {
    pub name: String,
    /// The cost center's key in the month's own rules, and its parents.
    pub key: (String, Parents),
    /// The names and aliases of the cost center and of all above it.
    pub lineage: Vec<String>,
    /// The lines that no usage was charged for.
    pub shared_lines: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A commitment gives back the price of the usage that it covers.
    CommitmentCredit,
    Committed,
    Unused,
    Correction,
    Other,
}

/// The part of a line that is on one bill.
pub(super) struct BilledLine<'a> {
    pub line: &'a Line,
    pub bill: u32,
    pub part: Part,
    pub role: Role,
    pub corrects: Option<Period>,
    /// Whether its quantity is a part of the usage.
    pub counts_usage: bool,
    pub cause: LineCause,
}

/// Usage that every step treats alike. All but `bill` are numbers of texts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Kind {
    pub bill: u32,
    pub sku: u32,
    pub class: u32,
    pub unit: u32,
    pub dimensions: u32,
    pub filters: u32,
}

/// In this order a workload's days are neighbours, so its roundings cancel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Group {
    pub kind: Kind,
    pub labels: u32,
    pub workload: u32,
    pub cluster: u32,
    /// Of the month, from 1.
    pub day: u32,
    pub quantity: Quantity,
}

/// What one line charged one group.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub group: u32,
    pub line: u32,
    pub amount: Money,
    /// How much of the group's usage the charge is for. For an unused commitment, the hours unused.
    pub quantity: Quantity,
}

/// The sum of a group's cells.
#[derive(Clone, Copy, Default)]
pub(super) struct GroupTotal {
    pub direct: Money,
    pub shared: Money,
    /// The part of `shared` that is fees and unused commitments.
    pub fees: Money,
}

pub struct MonthCosts<'a> {
    pub(super) month: &'a BilledMonth<'a>,
    pub(super) texts: Dictionary,
    /// Only those that the reader may see.
    pub(super) bills: Vec<Bill>,
    pub(super) lines: Vec<BilledLine<'a>>,
    /// In order.
    pub(super) groups: Vec<Group>,
    /// In the order of their groups.
    pub(super) direct: Vec<Cell>,
    /// By group, in a month that was read from its summary. Its groups then have no cells and no day.
    pub(super) totals: Vec<GroupTotal>,
}
