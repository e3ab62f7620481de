//! How much some usage records come to, for a message. No bill depends on it.

use std::collections::BTreeMap;
use std::fmt;

use chargebook_sdk::abi::{fold, mul_div};

use super::{GPU_HOURS, NumberField, TextField, Usage};
use crate::calendar::in_hours;
use crate::money::shown;
use crate::rules::Rules;
use crate::words::about;

/// A message words this many sums, and counts the rest.
const SHOWN: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    /// As the records name it, so empty for usage that the owner rules assign.
    cost_center: String,
    sku: String,
    unit: String,
}

/// The records' whole quantities, by cost center and SKU.
#[derive(Clone, Debug, Default)]
pub struct Quantities(BTreeMap<Kind, i128>);

impl Quantities {
    pub fn add(&mut self, rules: &Rules, records: &Usage, row: usize) {
        let sku = records.text(TextField::Sku, row);
        let (quantity, unit) = match records.number(NumberField::Quantity, row) {
            Some(quantity) => (quantity, records.text(TextField::Unit, row)),
            None => (gpu_hours(rules, records, row), GPU_HOURS),
        };
        let kind = Kind {
            cost_center: records.text(TextField::CostCenter, row).to_owned(),
            sku: sku.to_owned(),
            unit: unit.to_owned(),
        };
        let sum = self.0.entry(kind).or_default();
        *sum = sum.saturating_add(quantity);
    }
}

/// A record whose share of a device cannot be told counts as whole devices.
fn gpu_hours(rules: &Rules, records: &Usage, row: usize) -> i128 {
    let number = |field| records.number(field, row);
    let by_memory = || {
        let name = records.text(TextField::Sku, row);
        let sku = rules.skus.iter().find(|sku| fold(&sku.name) == name)?;
        number(NumberField::MemoryRequest).zip(sku.memory_bytes.map(i128::from))
    };
    let stated = number(NumberField::FractionAbove).zip(number(NumberField::FractionBelow));
    let (above, below) = stated.or_else(by_memory).unwrap_or((1, 1));
    let span = records.span(row);
    let devices = number(NumberField::GpuCount).unwrap_or(1);
    mul_div(in_hours(span.end - span.start), devices * above, below).unwrap_or(0)
}

impl fmt::Display for Quantities {
    /// "10 GPU-hours of h100 for `a`, 3 TB of disk for `b`", the largest first.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut sums = Vec::from_iter(&self.0);
        sums.sort_by_key(|(_, quantity)| std::cmp::Reverse(**quantity));
        for (place, (kind, quantity)) in sums.iter().take(SHOWN).enumerate() {
            let comma = if place == 0 { "" } else { ", " };
            let unit = if kind.unit.is_empty() { "units" } else { &kind.unit };
            write!(f, "{comma}{} {unit} of {}", about(shown(**quantity)), kind.sku)?;
            if !kind.cost_center.is_empty() {
                write!(f, " for `{}`", kind.cost_center)?;
            }
        }
        if sums.len() > SHOWN {
            write!(f, ", and {} smaller sums", sums.len() - SHOWN)?;
        }
        Ok(())
    }
}
