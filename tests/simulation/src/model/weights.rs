//! The weights that each allocate policy gives.

use std::collections::BTreeMap;

use num_rational::BigRational;
use num_traits::Zero;

use super::number::Number;
use crate::world::{Allocate, Name};

/// By driver and target.
pub type Drivers = BTreeMap<(Name, Name), Number>;
/// By target. All are positive, and with none the step is unallocated.
pub type Weights = BTreeMap<Name, Number>;

pub fn of(pool: Name, policy: &Allocate, drivers: &Drivers) -> Weights {
    let driver = |wanted: Name, exclude: &[Name]| -> Weights {
        let rows = drivers.iter().filter(|((name, target), value)| {
            *name == wanted && value.is_positive() && !exclude.contains(target)
        });
        rows.map(|((_, target), value)| (*target, value.clone())).collect()
    };
    match policy {
        Allocate::HeadcountSplit { driver: name, exclude } => {
            driver(name.unwrap_or("headcount"), exclude)
        }
        Allocate::ActivityBased { drivers, exclude } => {
            let mut weights = Weights::new();
            for (name, share) in drivers.iter().filter(|(_, share)| **share > 0) {
                let values = driver(name, exclude);
                if values.is_empty() {
                    return Weights::new();
                }
                let total: Number = values.values().sum();
                for (target, value) in values {
                    let mut weight = value.over(&total).times(&Number::milli(*share));
                    // Weights count only in proportion, so normalising need round nothing.
                    if total.slack().is_zero() {
                        weight = Number::exactly(weight.value);
                    }
                    weights.entry(target).or_default().add(&weight);
                }
            }
            weights
        }
        Allocate::FixedSplit { weights } => {
            weights.iter().map(|(target, weight)| (*target, Number::milli(*weight))).collect()
        }
        Allocate::Reciprocal { pools } => {
            let flows = |pool: &Name| {
                let values = driver(pool, &[]).into_iter();
                (*pool, values.map(|(target, value)| (target, value.value)).collect())
            };
            reciprocal(pool, pools.iter().map(flows).collect())
        }
    }
}

type Flows = BTreeMap<Name, BigRational>;

/// Takes the other pools out one at a time, passing what each was sent to where it sends.
fn reciprocal(own: Name, mut pools: BTreeMap<Name, Flows>) -> Weights {
    let mut flows = pools.remove(own).unwrap();
    while let Some((pool, mut onward)) = pools.pop_first() {
        let target = format!("pool:{pool}");
        onward.remove(target.as_str());
        if onward.is_empty() {
            // What reaches it can never leave.
            onward.insert("nowhere", BigRational::from_integer(1.into()));
        }
        let total: BigRational = onward.values().sum();
        for sender in pools.values_mut().chain([&mut flows]) {
            let Some(sent) = sender.remove(target.as_str()) else { continue };
            for (next, part) in &onward {
                *sender.entry(next).or_insert_with(BigRational::zero) += &sent * part / &total;
            }
        }
    }
    flows.remove(format!("pool:{own}").as_str());
    if flows.contains_key("nowhere") {
        return Weights::new();
    }
    flows.into_iter().map(|(target, weight)| (target, Number::exactly(weight))).collect()
}
