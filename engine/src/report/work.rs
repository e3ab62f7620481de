//! Adds up what usage held, used, did and cost, a day at a time. Memory follows the report's rows.

use std::collections::BTreeMap;

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::{Stage, mul_div, spread};
use foldhash::HashMap;
use serde::Serialize;

use super::buckets::{Bucket, Buckets};
use super::subtree::Subtree;
use crate::facts::{NumberField, TextField};
use crate::program::Step;
use crate::run::{Evaluation, Input, SliceView, Trail, Witness};
use crate::{Error, Result};

/// Where energy may be measured, from the narrowest.
pub const BOUNDARIES: [&str; 3] = ["gpu", "server", "facility"];
const CARBON_UNIT: &str = "kgCO2e";
const MAX_TALLIES: usize = 2_000_000;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    Team,
    Sku,
    Workload,
}

/// Usage that is reported alike.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key {
    pub bucket: Bucket,
    pub workload: u32,
    /// Whether it reports tasks, useful or failed.
    pub has_tasks: bool,
    /// An index into [`BOUNDARIES`], if it has an energy reading.
    pub boundary: Option<u8>,
}

/// Exact, and scaled by 10^12.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub key: Key,
    pub quantity: i128,
    pub reserved: i128,
    /// The part of `reserved` that reports a utilization.
    pub measured: i128,
    pub used: i128,
    pub tasks: i128,
    pub failed: i128,
    pub cost: i128,
    pub kwh: i128,
    /// The carbon that a step reckoned, and the useful tasks of the usage that it did so for.
    pub carbon: Option<(i128, i128)>,
}

pub struct Work<'a> {
    pub(super) trail: &'a Trail,
    pub(super) by: Grouping,
    pub(super) subtree: Subtree<'a>,
    pub(super) buckets: Buckets,
    pub(super) tallies: Vec<Tally>,
    /// By SKU and cluster, the GPU-hours that were held.
    pub(super) held: HashMap<(u32, u32), i128>,
    /// By cost center, whether it is in the subtree.
    wanted: Vec<bool>,
    places: HashMap<Key, u32>,
    /// For each of the day's slices: its tally, and whether its carbon has been counted.
    slices: Vec<Option<(u32, bool)>>,
    adjustments: HashMap<Bucket, i128>,
    overfull: bool,
}

impl<'a> Work<'a> {
    pub fn new(trail: &'a Trail, by: Grouping, only: Option<&str>) -> Result<Self> {
        let tree = &trail.program.tree;
        let subtree = Subtree::new(tree, trail.run.period(), only)?;
        Ok(Self {
            trail,
            by,
            buckets: Buckets::default(),
            tallies: Vec::new(),
            held: HashMap::default(),
            wanted: tree.all().map(|center| subtree.holds(Some(center))).collect(),
            subtree,
            places: HashMap::default(),
            slices: Vec::new(),
            adjustments: HashMap::default(),
            overfull: false,
        })
    }

    fn tally(&mut self, slice: &SliceView<'_>) -> Option<u32> {
        let (bucket, (records, row)) = (self.buckets.meet(slice), slice.record());
        if self.overfull || !self.wanted[bucket.center as usize] {
            return None;
        }
        let [kwh, tasks, failed] =
            [NumberField::EnergyKwh, NumberField::Tasks, NumberField::FailedTasks]
                .map(|field| slice.part(field));
        let boundary = records.text(TextField::EnergyBoundary, row);
        let by_workload = self.by == Grouping::Workload;
        let workload = if by_workload { records.text(TextField::Workload, row) } else { "" };
        let key = Key {
            bucket,
            workload: self.buckets.texts.add(workload),
            has_tasks: tasks.or(failed).is_some(),
            boundary: kwh
                .map(|_| BOUNDARIES.iter().position(|name| *name == boundary).unwrap_or(0) as u8),
        };
        let place = *self.places.entry(key).or_insert_with(|| {
            self.tallies.push(Tally { key, ..Tally::default() });
            self.tallies.len() as u32 - 1
        });
        self.overfull = self.tallies.len() > MAX_TALLIES;
        let (tally, quantity) = (&mut self.tallies[place as usize], slice.quantity());
        tally.quantity += quantity;
        tally.kwh += kwh.unwrap_or(0);
        tally.tasks += tasks.unwrap_or(0);
        tally.failed += failed.unwrap_or(0);
        if records.is_gpu_time(row) {
            tally.reserved += quantity;
            if let Some(utilization) = records.number(NumberField::Utilization, row) {
                tally.measured += quantity;
                tally.used += mul_div(quantity, utilization, Decimal::ONE.scaled()).unwrap_or(0);
            }
            if !self.trail.facts.capacity.is_empty() {
                let cluster = self.buckets.texts.add(records.text(TextField::Cluster, row));
                *self.held.entry((bucket.sku, cluster)).or_default() += quantity;
            }
        }
        Some(place)
    }

    /// Shares out all that was not charged on a slice, so that each cost center's tallies cost
    /// exactly what its lines do.
    pub(super) fn settle(&mut self) -> Result<()> {
        if self.overfull {
            return Err(Error::refused(
                "the report has more than 2,000,000 groups of usage",
                "narrow it with --cost-center, or report by team or SKU",
            ));
        }
        self.places = HashMap::default();
        self.tallies.sort_unstable_by_key(|tally| tally.key);
        for tallies in self.tallies.chunk_by_mut(|a, b| a.key.bucket == b.key.bucket) {
            let amount = self.adjustments.get(&tallies[0].key.bucket).copied().unwrap_or(0);
            share(amount, tallies, |tally| tally.quantity);
        }
        let (program, mut billed) = (&self.trail.program, BTreeMap::<_, i128>::new());
        for line in &self.trail.run.movements.lines {
            let center = program.tree.find(&line.cost_center);
            if let Some(center) = center.filter(|center| self.wanted[*center as usize]) {
                let key = (center, line.sku.is_empty(), self.buckets.texts.add(&line.sku));
                *billed.entry(key).or_default() += program.rules.currency.exact(line.amount);
            }
        }
        let mut without_usage = Vec::new();
        for ((center, any_sku, sku), amount) in billed {
            let [start, end] = if any_sku {
                [(center, 0), (center + 1, 0)]
            } else {
                [(center, sku), (center, sku + 1)]
            }
            .map(|edge| {
                self.tallies
                    .partition_point(|tally| (tally.key.bucket.center, tally.key.bucket.sku) < edge)
            });
            let tallies = &mut self.tallies[start..end];
            if tallies.is_empty() {
                let key = Key {
                    bucket: Bucket { center, sku, ..Bucket::default() },
                    workload: self.buckets.texts.add(""),
                    ..Key::default()
                };
                without_usage.push(Tally { key, cost: amount, ..Tally::default() });
            } else if !any_sku {
                let charged: i128 = tallies.iter().map(|tally| tally.cost).sum();
                share(amount - charged, tallies, |tally| tally.quantity);
            } else if tallies.iter().any(|tally| tally.reserved > 0) {
                share(amount, tallies, |tally| tally.reserved);
            } else {
                share(amount, tallies, |tally| tally.cost);
            }
        }
        self.tallies.append(&mut without_usage);
        Ok(())
    }
}

fn share(amount: i128, tallies: &mut [Tally], weight: fn(&Tally) -> i128) {
    let weights: Vec<i128> = tallies.iter().map(weight).collect();
    tallies.iter_mut().zip(spread(amount, &weights)).for_each(|(tally, part)| tally.cost += part);
}

impl Witness for Work<'_> {
    fn follows(&self, step: &Step) -> bool {
        step.stage != Stage::Allocate
    }

    fn slice(&mut self, slice: &SliceView<'_>) {
        let place = self.tally(slice);
        self.slices.truncate(slice.index);
        self.slices.push(place.map(|place| (place, false)));
    }

    fn evaluation(&mut self, evaluation: &Evaluation<'_>) {
        let charges = evaluation.charges;
        if charges.is_empty() {
            return;
        }
        let amount: i128 = charges.iter().map(|charge| charge.amount).sum();
        let Input::Slice(slice) = &evaluation.on.input else {
            let bucket = self.buckets.of(evaluation);
            return bucket
                .into_iter()
                .for_each(|bucket| *self.adjustments.entry(bucket).or_default() += amount);
        };
        let Some(Some((place, has_carbon))) = self.slices.get_mut(slice.index) else { return };
        let tally = &mut self.tallies[*place as usize];
        tally.cost += amount;
        // A second step that prices the same carbon does not emit it again.
        if evaluation.rule.unit == CARBON_UNIT && !std::mem::replace(has_carbon, true) {
            let (kg, tasks) = tally.carbon.get_or_insert_default();
            *kg += charges.iter().map(|charge| charge.quantity).sum::<i128>();
            *tasks += slice.part(NumberField::Tasks).unwrap_or(0);
        }
    }
}
