//! The names that a manifest may list under `reads`.

use chargebook_sdk::abi::{Stage, fold};

use crate::facts::{NumberField, TextField};
use crate::rules::name_fault;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Read {
    pub name: String,
    pub what: What,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum What {
    Slice(SliceColumn),
    /// A column of the adjust or allocate stage, which that stage knows by name.
    OfStage,
    Table(String),
    Driver(String),
    Costs,
    Capacity,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SliceColumn {
    Id,
    Time,
    Hours,
    CostCenter,
    Lineage,
    Quantity,
    Unit,
    Amount,
    GpuFraction,
    Text(TextField),
    /// The record's number, as it is.
    Level(NumberField),
    /// The slice's part of the record's number.
    Part(NumberField),
    Label(String),
    Measure(String),
    Portion(String),
}

pub(crate) const LIST_PRICE: &str = "bucket.list_price";
pub(crate) const BUCKET_UNIT: &str = "bucket.unit";

const ADJUST: [&str; 17] = [
    LIST_PRICE,
    BUCKET_UNIT,
    "call.cost_center",
    "call.span",
    "call.window",
    "call.settles",
    "hour.time",
    "hour.length",
    "bucket.hour",
    "bucket.member",
    "bucket.sku",
    "bucket.class",
    "bucket.quantity",
    "bucket.amount",
    "member.name",
    "member.total",
    "member.earlier",
];
const ALLOCATE: [&str; 3] = ["call.pool", "target.name", "target.lineage"];

impl Read {
    pub fn parse(stage: Stage, name: &str) -> Option<Self> {
        let what = match (stage, name.split_once('.')) {
            (Stage::Price, Some(("slice", column))) => What::Slice(SliceColumn::parse(column)?),
            (Stage::Adjust, _) if ADJUST.contains(&name) => What::OfStage,
            (Stage::Allocate, _) if ALLOCATE.contains(&name) => What::OfStage,
            (_, Some(("table", table))) => What::Table(own_name(table)?),
            (_, Some(("driver", driver))) => What::Driver(own_name(driver)?),
            (_, None) if name == "costs" => What::Costs,
            (_, None) if name == "capacity" => What::Capacity,
            _ => return None,
        };
        Some(Self { name: name.to_owned(), what })
    }
}

fn own_name(name: &str) -> Option<String> {
    (name_fault(name).is_none() && fold(name) == name).then(|| name.to_owned())
}

impl SliceColumn {
    fn parse(column: &str) -> Option<Self> {
        Some(match column {
            "id" => Self::Id,
            "time" => Self::Time,
            "hours" => Self::Hours,
            "cost_center" => Self::CostCenter,
            "lineage" => Self::Lineage,
            "quantity" => Self::Quantity,
            "unit" => Self::Unit,
            "amount" => Self::Amount,
            "gpu_fraction" => Self::GpuFraction,
            "sku" | "class" | "compute_mode" | "energy_boundary" | "workload" | "device"
            | "node" | "cluster" => Self::Text(TextField::named(column)?),
            "gpu_count" | "memory_request" | "memory_limit" | "memory_used" | "utilization" => {
                Self::Level(NumberField::named(column)?)
            }
            "energy_kwh" | "tasks" | "failed_tasks" => Self::Part(NumberField::named(column)?),
            _ => match column.split_once('.')? {
                ("label", name) => Self::Label(own_name(name)?),
                ("measure", name) => Self::Measure(own_name(name)?),
                ("portion", name) => Self::Portion(own_name(name)?),
                _ => return None,
            },
        })
    }
}
