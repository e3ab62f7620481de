//! Made-up slices, with the defaults that a usage record has.

use std::collections::BTreeMap;

use super::report::Inputs;
use super::{decimal, lineage, parsed};
use crate::abi::{NO_DECIMAL, Subject, Text, Writer};
use crate::error::misuse;
use crate::{Decimal, Field, LocalHour, Name};

pub(super) const FIRST_HOUR: &str = "2026-01-05T00:00";
const GPU_HOURS: &str = "GPU-hours";

#[derive(Clone, Debug)]
enum Cell {
    Number(Decimal),
    Text(String),
}

/// A slice for [`Test::price`](super::Test::price).
///
/// It starts as one on-demand `H100` that `team` held for the whole first hour of Monday,
/// 2026-01-05, with nothing charged and nothing else reported.
#[derive(Clone, Debug, Default)]
pub struct TestSlice {
    /// By the column's name without `slice.`.
    cells: BTreeMap<String, Cell>,
}

impl TestSlice {
    /// That slice.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a field, written as in a usage file. Memory is in bytes, `Mi` or `Gi`, a time is like
    /// `2026-01-05T09:00`, and a lineage like `vision, research`.
    ///
    /// Unless they are set too, the quantity is count x fraction x hours, a memory request and
    /// limit equal each other, and so do a measure and its portion. Set [`Field::Unit`] for usage
    /// that is not GPU time.
    #[must_use]
    #[track_caller]
    pub fn with(mut self, field: Field, value: &str) -> Self {
        let name = field.name();
        let Some(column) = name.strip_prefix("slice.") else {
            misuse(format_args!("Field::{field:?} is not a field of a slice"))
        };
        let cell = match field {
            Field::Time => Cell::Text(parsed::<LocalHour>(value).to_string()),
            Field::Sku | Field::CostCenter => Cell::Text(parsed::<Name>(value).to_string()),
            Field::Lineage => Cell::Text(lineage(value).join("\n")),
            Field::Class => one_of(value, &["on-demand", "spot"]),
            Field::EnergyBoundary => one_of(value, &["gpu", "server", "facility"]),
            Field::ComputeMode => {
                one_of(value, &["time-slicing", "sm-sharing", "mig", "exclusive"])
            }
            Field::MemoryRequest | Field::MemoryLimit | Field::MemoryUsed => {
                Cell::Number(match (value.strip_suffix("Gi"), value.strip_suffix("Mi")) {
                    (Some(size), _) => decimal(size) * Decimal::from(1 << 30),
                    (_, Some(size)) => decimal(size) * Decimal::from(1 << 20),
                    _ => decimal(value),
                })
            }
            _ if is_text(column) => Cell::Text(value.to_owned()),
            _ => Cell::Number(decimal(value)),
        };
        self.cells.insert(column.to_owned(), cell);
        self
    }

    fn given(&self, column: &str) -> Option<Decimal> {
        match self.cells.get(column)? {
            Cell::Number(number) => Some(*number),
            Cell::Text(_) => None,
        }
    }

    fn number(&self, column: &str) -> Option<Decimal> {
        self.given(column).or_else(|| match column.split_once('.').unwrap_or((column, "")) {
            ("hours", _) => Some(Decimal::ONE),
            ("amount", _) => Some(Decimal::ZERO),
            ("gpu_count" | "gpu_fraction", _) => {
                (self.text("unit") == Some(GPU_HOURS)).then_some(Decimal::ONE)
            }
            ("quantity", _) => {
                let factors = ["gpu_count", "gpu_fraction", "hours"].map(|name| self.given(name));
                Some(factors.into_iter().flatten().fold(Decimal::ONE, |all, factor| all * factor))
            }
            ("memory_request", _) => self.given("memory_limit"),
            ("memory_limit", _) => self.given("memory_request"),
            ("measure", name) => self.given(&format!("portion.{name}")),
            ("portion", name) => self.given(&format!("measure.{name}")),
            _ => None,
        })
    }

    fn text(&self, column: &str) -> Option<&str> {
        match (self.cells.get(column), column) {
            (Some(Cell::Text(text)), _) => Some(text.as_str()).filter(|text| !text.is_empty()),
            (_, "id") => Some("record"),
            (_, "time") => Some(FIRST_HOUR),
            (_, "sku") => Some("h100"),
            (_, "class") => Some("on-demand"),
            (_, "unit") => Some(GPU_HOURS),
            (_, "cost_center") if self.cells.contains_key("lineage") => {
                self.text("lineage")?.split('\n').next()
            }
            (_, "cost_center") => Some("team"),
            (_, "lineage") => self.text("cost_center"),
            (_, "energy_boundary") => self.given("energy_kwh").map(|_| "gpu"),
            _ => None,
        }
    }
}

#[track_caller]
fn one_of(value: &str, choices: &[&str]) -> Cell {
    match choices.iter().find(|choice| choice.eq_ignore_ascii_case(value)) {
        Some(choice) => Cell::Text((*choice).to_owned()),
        None => misuse(format_args!("`{value}` is not one of {}", choices.join(", "))),
    }
}

fn is_text(column: &str) -> bool {
    let names = ["id", "cost_center", "lineage", "sku", "class", "unit", "compute_mode"];
    let origins = ["energy_boundary", "workload", "device", "node", "cluster"];
    names.contains(&column) || origins.contains(&column) || column.starts_with("label.")
}

pub(super) fn write(slices: &[TestSlice], reads: &[String], out: &mut Writer) -> Inputs {
    out.column("slice.count", [slices.len() as i32]);
    for read in reads {
        let Some(column) = read.strip_prefix("slice.") else { continue };
        let texts = slices.iter().map(|slice| slice.text(column));
        if column == "time" {
            out.column(read, texts.flatten().map(|time| parsed::<LocalHour>(time).hours()));
        } else if is_text(column) {
            let cells: Vec<Text> =
                texts.map(|text| text.map_or(Text::NONE, |text| out.text(text))).collect();
            out.column(read, cells);
        } else {
            let numbers = slices.iter().map(|slice| slice.number(column));
            out.column(read, numbers.map(|number| number.map_or(NO_DECIMAL, Decimal::scaled)));
        }
    }
    let mut inputs = Inputs::default();
    for (given, slice) in slices.iter().enumerate() {
        inputs.add(Subject::Slice, given, Name::new(slice.text("cost_center").unwrap_or_default()));
    }
    inputs
}
