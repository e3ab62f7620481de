//! What a day's usage shows by itself, whatever the policies say: its totals, and its trouble.

use std::collections::BTreeMap;

use chargebook_format::calendar::{Day, Instant};
use chargebook_format::canonical;
use chargebook_format::facts::{
    Capacity, NumberField, TextField, Usage, measure_of_driver, value_of,
};
use chargebook_format::record::{BlockerKind, SourceTotal};
use chargebook_format::scaled::Quantity;
use chargebook_sdk::{Decimal, LocalHour};
use foldhash::{HashMap, HashSet};

use crate::call::{Finding, Findings};
use crate::plan::{Plan, Slices};

/// By SKU and cluster, the GPU-hours that were held in each hour.
pub(super) type Load = BTreeMap<(String, String), Vec<Quantity>>;

canonical! {
    /// The usage drivers of one kind.
    #[derive(Copy, Default)]
    pub struct Measured {
        pub gpu_hours: Quantity,
        pub energy_kwh: Quantity,
        pub tasks: Quantity,
        /// GPU-hours or any other.
        pub quantity: Quantity,
    }

    #[derive(Default)]
    pub struct Survey {
        /// By kind.
        pub measured: Vec<Measured>,
        /// For the day's hours.
        pub load: Load,
        pub sources: BTreeMap<String, SourceTotal>,
        /// By each driver that is a measure, and then by kind.
        pub measures: BTreeMap<String, Vec<Quantity>> [since V2],
    }
}

impl Measured {
    pub fn add(&mut self, more: &Self) {
        self.gpu_hours.add(more.gpu_hours);
        self.energy_kwh.add(more.energy_kwh);
        self.tasks.add(more.tasks);
        self.quantity.add(more.quantity);
    }
}

impl Survey {
    pub fn of(day: &Day, slices: &Slices<'_>) -> Self {
        let records = &slices.usage.records;
        let sources = &slices.usage.sources;
        let skus = records.column(TextField::Sku);
        let clusters = records.column(TextField::Cluster);
        let mut measured = vec![Measured::default(); slices.kinds.all.len()];
        let mut load: HashMap<(u32, u32), Vec<Quantity>> = HashMap::default();
        let mut totals = vec![SourceTotal::default(); sources.dictionary.texts().len()];
        for slice in &slices.by_record {
            let row = slice.record as usize;
            let kind = &mut measured[slice.kind as usize];
            for (sum, field) in [
                (&mut kind.energy_kwh, NumberField::EnergyKwh),
                (&mut kind.tasks, NumberField::Tasks),
            ] {
                if let Some(total) = records.quantity(field, row) {
                    sum.add(slices.part(slice, total));
                }
            }
            kind.quantity.add(slice.quantity);
            let source = &mut totals[sources.number(row) as usize];
            if records.is_gpu_time(row) {
                kind.gpu_hours.add(slice.quantity);
                source.gpu_hours.add(slice.quantity);
                let hours = load
                    .entry((skus.number(row), clusters.number(row)))
                    .or_insert_with(|| vec![Quantity::ZERO; day.hours.len()]);
                hours[slice.hour as usize - day.hours.start].add(slice.quantity);
            } else {
                source.other_quantity.add(slice.quantity);
            }
        }
        for row in (0..records.len()).filter(|row| begins_in(day, records.span(*row).start)) {
            totals[sources.number(row) as usize].records += 1;
        }
        let named = |((sku, cluster), hours)| {
            (
                (skus.dictionary.get(sku).to_owned(), clusters.dictionary.get(cluster).to_owned()),
                hours,
            )
        };
        let sources = sources.dictionary.texts().iter().map(str::to_owned).zip(totals);
        Self {
            measured,
            measures: sum_measures(slices),
            load: load.into_iter().map(named).collect(),
            sources: sources.filter(|(_, total)| *total != SourceTotal::default()).collect(),
        }
    }

    /// Adds the survey of the same day's next pass, which has counted the same records.
    pub fn add_pass(&mut self, later: Self) {
        for (sum, more) in self.measured.iter_mut().zip(&later.measured) {
            sum.add(more);
        }
        add_lists(&mut self.load, later.load);
        add_lists(&mut self.measures, later.measures);
        for (source, more) in later.sources {
            let total = self.sources.entry(source).or_default();
            total.gpu_hours.add(more.gpu_hours);
            total.other_quantity.add(more.other_quantity);
        }
    }
}

fn add_lists<K: Ord>(sums: &mut BTreeMap<K, Vec<Quantity>>, more: BTreeMap<K, Vec<Quantity>>) {
    for (key, more) in more {
        let sums = sums.entry(key).or_insert_with(|| vec![Quantity::ZERO; more.len()]);
        for (sum, more) in sums.iter_mut().zip(more) {
            sum.add(more);
        }
    }
}

fn sum_measures(slices: &Slices<'_>) -> BTreeMap<String, Vec<Quantity>> {
    let sums_of = |driver: &str| {
        let name = measure_of_driver(driver).unwrap_or_default();
        let mut sums = vec![Quantity::ZERO; slices.kinds.all.len()];
        for slice in &slices.by_record {
            let measures = slices.usage.records.text(TextField::Measures, slice.record as usize);
            if let Ok(total) = value_of(measures, name).parse::<Decimal>() {
                sums[slice.kind as usize].add(slices.part(slice, total.into()));
            }
        }
        (driver.to_owned(), sums)
    };
    slices.plan.program.measure_drivers(slices.plan.engine).into_iter().map(sums_of).collect()
}

/// The load in all of the period's hours.
pub(super) fn period_load<'a>(
    plan: &Plan<'_>,
    days: impl Iterator<Item = (&'a Day, &'a Survey)>,
) -> Load {
    let mut load = Load::new();
    let no_load = || vec![Quantity::ZERO; plan.calendar.hours.len()];
    for (day, survey) in days {
        for (key, hours) in &survey.load {
            let all_hours = load.entry(key.clone()).or_insert_with(no_load);
            for (place, held) in all_hours[day.hours.clone()].iter_mut().zip(hours) {
                *place = *held;
            }
        }
    }
    load
}

/// The GPU-hours that some rows of capacity declare, in each of the period's hours.
pub(super) fn declared_by_hour(plan: &Plan<'_>, rows: &[Capacity]) -> Vec<Quantity> {
    let mut changes: BTreeMap<LocalHour, Quantity> = BTreeMap::new();
    for row in rows.iter().filter(|row| !row.term().is_empty()) {
        changes.entry(row.from).or_default().add(row.gpus.into());
        if let Some(until) = row.until {
            changes.entry(until).or_default().subtract(row.gpus.into());
        }
    }
    // Each hour at which the number of GPUs changes, with the number from then on.
    let mut levels = Vec::from_iter(changes);
    let mut so_far = Quantity::ZERO;
    for (_, level) in &mut levels {
        so_far.add(*level);
        *level = so_far;
    }
    let mut declared = Vec::with_capacity(plan.lengths.len());
    for (hour, length) in plan.calendar.hours.iter().zip(&plan.lengths) {
        let begun = &levels[..levels.partition_point(|(from, _)| *from <= hour.local)];
        let gpus = begun.last().map_or(Quantity::ZERO, |(_, gpus)| *gpus);
        declared.push(gpus.times(*length).unwrap_or_default());
    }
    declared
}

/// Whether this is the period's first day to hold something that starts then.
fn begins_in(day: &Day, start: Instant) -> bool {
    start >= day.span.start || day.hours.start == 0
}

pub(super) fn find_unassigned(slices: &Slices<'_>, findings: &mut Findings) {
    let records = &slices.usage.records;
    let kinds = slices.kinds.of_center(slices.plan.program.tree.unassigned());
    for slice in kinds.flat_map(|kind| &slices.all[slices.of_kind(kind)]) {
        let row = slice.record as usize;
        let subject = records.text(TextField::CostCenter, row).to_owned();
        let finding =
            Finding { kind: BlockerKind::Unassigned, step: None, reason: String::new(), subject };
        findings.note(finding, slice.quantity, || format!("record `{}`", records.id(row)));
    }
}

/// Finds one workload on one device at one time, under two ids.
///
/// A device such as `0` is only unique on its node, so the node and cluster tell devices apart
/// too, wherever all of that workload's records on that device give them.
pub(super) fn find_overlaps(day: &Day, records: &Usage, findings: &mut Findings) {
    let [workloads, devices, nodes, clusters] =
        [TextField::Workload, TextField::Device, TextField::Node, TextField::Cluster]
            .map(|field| records.column(field));
    if workloads.is_blank() || devices.is_blank() {
        return;
    }
    let mut numbers: HashMap<&str, u32> = HashMap::default();
    let each_device = |list| {
        let names = str::split(list, ',').map(str::trim).filter(|name| !name.is_empty());
        let number = |name| {
            let next = numbers.len() as u32;
            *numbers.entry(name).or_insert(next)
        };
        names.map(number).collect::<Vec<u32>>()
    };
    let lists: Vec<Vec<u32>> = devices.dictionary.texts().iter().map(each_device).collect();
    let rows = (0..records.len()).filter(|row| {
        workloads.number(*row) != 0 && records.is_gpu_time(*row) && !records.span(*row).is_empty()
    });
    let uses = rows.flat_map(|row| {
        lists[devices.number(row) as usize]
            .iter()
            .map(move |device| (row, (workloads.number(row), *device)))
    });
    // The pairs of a workload and a device for which some record names no node, or no cluster.
    let [without_node, without_cluster] = [nodes, clusters].map(|column| -> HashSet<(u32, u32)> {
        let stated_by_some = uses.clone().take_while(|_| !column.is_blank());
        stated_by_some.filter(|(row, _)| column.number(*row) == 0).map(|(_, key)| key).collect()
    });
    // For each workload on each device, the record so far that ends last. Records come in the order of their starts.
    let mut holders: HashMap<_, usize> = HashMap::default();
    let mut reported = usize::MAX;
    for (row, key) in uses {
        let node = if without_node.contains(&key) { 0 } else { nodes.number(row) };
        let cluster = if without_cluster.contains(&key) { 0 } else { clusters.number(row) };
        let holder = holders.entry((key, node, cluster)).or_insert(row);
        let held = records.span(*holder);
        let span = records.span(row);
        if *holder != row && span.start < held.end && begins_in(day, span.start) && reported != row
        {
            let subject = workloads.get(row).to_owned();
            let finding =
                Finding { kind: BlockerKind::Overlap, step: None, reason: String::new(), subject };
            findings.note(finding, Quantity::ZERO, || {
                format!("records `{}` and `{}`", records.id(*holder), records.id(row))
            });
            reported = row;
        }
        if span.end > held.end {
            *holder = row;
        }
    }
}
