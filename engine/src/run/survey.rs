//! What a day's usage shows by itself, whatever the policies say: its totals, and its trouble.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::findings::{Finding, Findings};
use super::{BlockerKind, SourceTotal};
use crate::calendar::Day;
use crate::canonical;
use crate::facts::{NumberField, TextField, Usage};
use crate::stage::slices::Slices;

canonical! {
    /// The usage drivers of one kind, scaled by 10^12.
    #[derive(Copy, Default)]
    pub(crate) struct Measured {
        pub gpu_hours: i128,
        pub energy_kwh: i128,
        pub tasks: i128,
        /// GPU-hours or any other.
        pub quantity: i128,
    }

    #[derive(Default)]
    pub(crate) struct Survey {
        /// By kind.
        pub measured: Vec<Measured>,
        /// By SKU and cluster, the GPU-hours in each of the day's hours.
        pub load: BTreeMap<(String, String), Vec<i128>>,
        pub sources: BTreeMap<String, SourceTotal>,
    }
}

impl Survey {
    pub fn of(day: &Day, slices: &Slices<'_>) -> Self {
        let (records, sources) = (&slices.usage.records, &slices.usage.sources);
        let (skus, clusters) = (records.column(TextField::Sku), records.column(TextField::Cluster));
        let mut measured = vec![Measured::default(); slices.kinds.all.len()];
        let mut load: HashMap<(u32, u32), Vec<i128>> = HashMap::default();
        let mut totals = vec![SourceTotal::default(); sources.dictionary.texts().len()];
        for slice in &slices.all {
            let (row, kind) = (slice.record as usize, &mut measured[slice.kind as usize]);
            let part =
                |field| records.number(field, row).map_or(0, |total| slices.part(slice, total));
            kind.energy_kwh += part(NumberField::EnergyKwh);
            kind.tasks += part(NumberField::Tasks);
            kind.quantity += slice.quantity;
            let source = &mut totals[sources.number(row) as usize];
            if records.is_gpu_time(row) {
                kind.gpu_hours += slice.quantity;
                source.gpu_hours += slice.quantity;
                let hours = load
                    .entry((skus.number(row), clusters.number(row)))
                    .or_insert_with(|| vec![0; day.hours.len()]);
                hours[slice.hour as usize - day.hours.start] += slice.quantity;
            } else {
                source.other_quantity += slice.quantity;
            }
        }
        let firsts = (0..records.len()).filter(|row| begins_in(day, records.span(*row).start));
        firsts.for_each(|row| totals[sources.number(row) as usize].records += 1);
        let named = |((sku, cluster), hours)| {
            (
                (skus.dictionary.get(sku).to_owned(), clusters.dictionary.get(cluster).to_owned()),
                hours,
            )
        };
        let sources = sources.dictionary.texts().iter().map(str::to_owned).zip(totals);
        Self {
            measured,
            load: load.into_iter().map(named).collect(),
            sources: sources.filter(|(_, total)| *total != SourceTotal::default()).collect(),
        }
    }
}

/// Whether this is the period's first day to hold something that starts then.
fn begins_in(day: &Day, start: i64) -> bool {
    start >= day.span.start || day.hours.start == 0
}

pub(super) fn find_unassigned(slices: &Slices<'_>, findings: &mut Findings) {
    let (records, kinds) =
        (&slices.usage.records, slices.kinds.of_center(slices.plan.program.tree.unassigned()));
    for slice in kinds.flat_map(|kind| &slices.all[slices.of_kind(kind)]) {
        let row = slice.record as usize;
        let subject = records.text(TextField::CostCenter, row).to_owned();
        let finding =
            Finding { kind: BlockerKind::Unassigned, step: None, reason: String::new(), subject };
        findings.note(finding, slice.quantity, || format!("record `{}`", records.id(row)));
    }
}

/// One workload on one device at one time, under two ids.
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
    let vague = [nodes, clusters].map(|column| -> HashSet<(u32, u32)> {
        let stated_by_some = uses.clone().take_while(|_| !column.is_blank());
        stated_by_some.filter(|(row, _)| column.number(*row) == 0).map(|(_, key)| key).collect()
    });
    // For each place, the record so far that ends last. Records come in the order of their starts.
    let mut holders: HashMap<_, usize> = HashMap::default();
    let mut reported = usize::MAX;
    for (row, key) in uses {
        let place =
            |which: usize, number: u32| if vague[which].contains(&key) { 0 } else { number };
        let holder = holders
            .entry((key, place(0, nodes.number(row)), place(1, clusters.number(row))))
            .or_insert(row);
        let (held, span) = (records.span(*holder), records.span(row));
        if *holder != row && span.start < held.end && begins_in(day, span.start) && reported != row
        {
            let subject = workloads.get(row).to_owned();
            let finding =
                Finding { kind: BlockerKind::Overlap, step: None, reason: String::new(), subject };
            findings.note(finding, 0, || {
                format!("records `{}` and `{}`", records.id(*holder), records.id(row))
            });
            reported = row;
        }
        if span.end > held.end {
            *holder = row;
        }
    }
}
