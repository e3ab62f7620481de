//! How much some usage records come to, for a message. No bill depends on it.

use std::collections::BTreeMap;
use std::fmt;

use chargebook_sdk::abi::fold;

use super::fraction::GpuFraction;
use super::usage::{GPU_HOURS, NumberField, TextField, Usage};
use crate::calendar::{in_hours, length_of};
use crate::rules::Rules;
use crate::scaled::Quantity;
use crate::words::about;

/// A message words this many sums, and counts the rest.
const SHOWN: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct QuantityKey {
    /// As the records name it, and so empty for usage that the owner rules assign.
    cost_center: String,
    sku: String,
    unit: String,
}

/// The records' whole quantities, by cost center and SKU.
#[derive(Clone, Debug, Default)]
pub struct Quantities(BTreeMap<QuantityKey, Quantity>);

impl Quantities {
    pub fn add(&mut self, rules: &Rules, records: &Usage, row: usize) {
        let sku = records.text(TextField::Sku, row);
        let (quantity, unit) = match records.quantity(NumberField::Quantity, row) {
            Some(quantity) => (quantity, records.text(TextField::Unit, row)),
            None => (gpu_hours(rules, records, row), GPU_HOURS),
        };
        let key = QuantityKey {
            cost_center: records.text(TextField::CostCenter, row).to_owned(),
            sku: sku.to_owned(),
            unit: unit.to_owned(),
        };
        let sum = self.0.entry(key).or_default();
        *sum = sum.saturating_plus(quantity);
    }
}

/// A record whose share of a device cannot be told counts as whole devices.
fn gpu_hours(rules: &Rules, records: &Usage, row: usize) -> Quantity {
    let by_memory = || {
        let name = records.text(TextField::Sku, row);
        let sku = rules.skus.iter().find(|sku| fold(&sku.name) == name)?;
        records.memory_fraction(row, sku.memory_bytes?)
    };
    let fraction = records.stated_fraction(row).or_else(by_memory).unwrap_or(GpuFraction::WHOLE);
    let hours = in_hours(length_of(&records.span(row)));
    let devices = records.gpu_count(row);
    hours.prorated(devices * fraction.numerator, fraction.denominator).unwrap_or_default()
}

impl fmt::Display for Quantities {
    /// "10 GPU-hours of h100 for `a`, 3 TB of disk for `b`", the largest first.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut sums = Vec::from_iter(&self.0);
        sums.sort_by_key(|(_, quantity)| std::cmp::Reverse(**quantity));
        for (place, (key, quantity)) in sums.iter().take(SHOWN).enumerate() {
            let comma = if place == 0 { "" } else { ", " };
            let unit = if key.unit.is_empty() { "units" } else { &key.unit };
            write!(f, "{comma}{} {unit} of {}", about(quantity.shown()), key.sku)?;
            if !key.cost_center.is_empty() {
                write!(f, " for `{}`", key.cost_center)?;
            }
        }
        if sums.len() > SHOWN {
            write!(f, ", and {} smaller sums", sums.len() - SHOWN)?;
        }
        Ok(())
    }
}
