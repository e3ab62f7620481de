//! One hour's records. They follow from that hour's samples alone, so every collection that
//! includes the hour makes the same ones.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chargebook_engine::calendar::show_utc;
use chargebook_engine::facts::MAX_MEMORY_BYTES;
use chargebook_engine::rules::name_fault;
use chargebook_engine::words::excerpt;
use chargebook_sdk::Decimal;

use super::claims::{MIB, Size};
use super::energy::Meter;
use super::fleet::Fleet;
use super::holding::{self, Holding};
use super::names::{PREEMPTIBILITY, QUEUE};
use super::pods::{self, Pod};
use super::queries::Samples;
use super::series::{LOOKBACK, PodName};
use crate::book::collectors::Prometheus;
use crate::collect::Row;
use crate::import::cells::label_name;

/// Their pods hold whole cards on behalf of those that share them.
const RESERVATIONS: [&str; 2] = ["kai-resource-reservation", "runai-reservation"];

pub struct Hour {
    pub rows: Vec<Row>,
    pub gpus: BTreeMap<String, Decimal>,
    /// Why some usage has no record.
    pub gap: Option<String>,
    pub doubts: BTreeSet<&'static str>,
}

#[derive(Clone, Copy, Default)]
struct Energy {
    /// Times 10^12.
    kwh: Option<i128>,
    /// How many of the holding's devices were read for all of its time.
    metered: i128,
    was_reset: bool,
}

fn about(pod: PodName<'_>, cause: &str) -> String {
    format!("pod {} {cause}", excerpt(&format!("{}/{}", pod.0, pod.1), 320))
}

pub fn read(settings: &Prometheus, cluster: &str, samples: &Samples, span: &Range<i64>) -> Hour {
    let is_billed = |(namespace, _): PodName<'_>| {
        !RESERVATIONS.contains(&namespace)
            && !settings.ignore_namespaces.iter().any(|ignored| ignored == namespace)
    };
    let pods = pods::read(&samples.pods, span);
    let fleet = Fleet::new(settings, samples, &pods, span);
    let (mut holdings, mut gap, mut doubts) = (Vec::new(), None, BTreeSet::new());
    let mut is_reserved = false;
    for pod in &pods {
        let held = pod.life.start.max(span.start)..pod.life.end.min(span.end);
        is_reserved |= RESERVATIONS.contains(&pod.name.0) && held.end - held.start > LOOKBACK;
        if is_billed(pod.name) && !held.is_empty() {
            match holding::read(pod, &held, &fleet) {
                Ok(mut own) => holdings.append(&mut own),
                Err(cause) => _ = gap.get_or_insert_with(|| about(pod.name, &cause)),
            }
        }
    }
    if is_reserved && !holdings.iter().any(|holding| holding.claim.is_shared()) {
        doubts.insert("a GPU is reserved for sharing, and no pod shows a share of one; check --metric-annotations-allowlist of kube-state-metrics");
    }
    let stranger = strangers(&fleet, &pods, span).find(|name| is_billed(*name));
    gap = gap.or(stranger
        .map(|name| about(name, "is on a GPU, and kube-state-metrics does not show it scheduled")));

    let mut rows = Vec::new();
    for (holding, energy) in holdings.iter().zip(energies(&holdings, &fleet)) {
        let mut row = record(settings, cluster, holding, span.start);
        let (bytes, utilization) = holding.used(&fleet);
        row.set_any("memory_used", bytes);
        row.set_any("utilization", utilization);
        row.set_any("energy_kwh", energy.kwh.and_then(Decimal::from_scaled));
        let devices = holding.claim.count.min(holding.devices.len() as i128);
        let is_partial =
            energy.metered < devices || (devices < holding.claim.count && holding.mode != "mig");
        if energy.kwh.is_none() {
            doubts.insert("some records have no energy, since dcgm-exporter had no reading or their cards are not known");
        } else if energy.was_reset {
            row.set("label.energy_flag", "reset");
            doubts.insert("an energy counter was reset, so some energy may be missing; those records have the label energy_flag=reset");
        } else if is_partial {
            row.set("label.energy_flag", "partial");
            doubts.insert("some energy readings are missing; those records have the label energy_flag=partial");
        }
        if holding.model.is_none() {
            doubts.insert("the model of some GPUs is not known, so their SKU is `sku` under [prometheus], which is GPU by default");
        }
        rows.push(row);
    }
    Hour { rows, gpus: fleet.capacity(span), gap, doubts }
}

/// Pods that kube-state-metrics does not place, and that stay on a card longer than labels lag.
fn strangers<'a>(
    fleet: &Fleet<'a>,
    pods: &[Pod<'a>],
    span: &Range<i64>,
) -> impl Iterator<Item = PodName<'a>> {
    let known: BTreeSet<_> =
        pods.iter().filter(|pod| pod.life.start > 0).map(|pod| pod.name).collect();
    let seen = fleet.on_cards.iter().chain(&fleet.on_shares);
    seen.filter(move |(name, _)| !known.contains(*name)).filter_map(|(name, series)| {
        let times = || series.iter().flat_map(|at| at.times()).filter(|time| span.contains(time));
        (times().max()? - times().min()? > LOOKBACK).then_some(*name)
    })
}

fn energies(holdings: &[Holding<'_>], fleet: &Fleet<'_>) -> Vec<Energy> {
    let mut holders: BTreeMap<&str, Vec<(usize, i128)>> = BTreeMap::new();
    for (index, holding) in holdings.iter().enumerate() {
        // Slices that no exporter tells apart are all on the one card that is known.
        let each = match holding.devices.len() {
            1 if holding.mode == "mig" => holding.claim.count,
            _ => 1,
        };
        for device in &holding.devices {
            holders.entry(device.uuid).or_default().push((index, each * holding.share.scaled()));
        }
    }
    let mut energies = vec![Energy::default(); holdings.len()];
    for (uuid, holders) in holders {
        let Some(meter) = Meter::of(fleet.card(uuid)) else { continue };
        let shares: Vec<_> =
            holders.iter().map(|(index, share)| (holdings[*index].span.clone(), *share)).collect();
        for ((index, _), kwh) in holders.into_iter().zip(meter.share(&shares)) {
            let (energy, span) = (&mut energies[index], &holdings[index].span);
            if meter.touches(span) {
                *energy.kwh.get_or_insert(0) += kwh;
                energy.metered += i128::from(meter.covers(span));
                energy.was_reset |= meter.breaks_in(span);
            }
        }
    }
    energies
}

fn record(settings: &Prometheus, cluster: &str, holding: &Holding<'_>, hour: i64) -> Row {
    let (pod, mut row) = (holding.pod, Row::default());
    let workload = format!("{}/{}", pod.name.0, pod.name.1);
    let unique = if pod.uid.is_empty() { cluster } else { pod.uid };
    let place = Some(holding.place).filter(|place| *place > 0).map(|place| format!("/{place}"));
    let id = format!("k8s/{workload}/{unique}/{}{}", show_utc(hour), place.unwrap_or_default());
    row.set("id", id);
    row.set_span(&holding.span);
    row.set("sku", &holding.sku);
    row.set("gpu_count", holding.claim.count);
    row.set("gpu_fraction", holding.share);
    row.set("compute_mode", holding.mode);
    if let Size::Memory { request_mib, limit_mib } = holding.claim.size {
        for (column, mib) in [("memory_request", request_mib), ("memory_limit", limit_mib)] {
            row.set(column, format_args!("{}Mi", mib.min(MAX_MEMORY_BYTES / MIB)));
        }
    }
    // KAI takes a pod's priority from this label before its spec.
    let priority_class = match pod.label("label_priority_class_name") {
        "" => pod.priority_class,
        labelled => labelled,
    };
    let is_spot = match pod.label(PREEMPTIBILITY) {
        "preemptible" => true,
        "non-preemptible" => false,
        _ => settings.site.spot.iter().any(|class| class == priority_class),
    };
    row.set("class", if is_spot { "spot" } else { "on-demand" });
    let devices = holding.devices.iter().map(|device| match device.instance {
        "" => device.uuid.to_owned(),
        instance => format!("{}/{instance}", device.uuid),
    });
    let mut devices: Vec<String> = devices.collect();
    // A card guessed for slices may be another holding's too, which would look like an overlap.
    devices.retain(|name| holding.place == 0 || holding.mode != "mig" || name.contains('/'));
    row.set("device", devices.join(","));
    row.set("workload", workload);
    row.set("node", pod.node);
    row.set("cluster", cluster);
    for (name, value) in
        pod.labels.iter().filter(|(name, _)| ![QUEUE, PREEMPTIBILITY].contains(name))
    {
        if let Some(name) = name.strip_prefix("label_").filter(|name| name_fault(name).is_none()) {
            row.set(&format!("label.{}", label_name(name)), value);
        }
    }
    row.set("label.namespace", pod.name.0);
    row.set("label.queue", pod.label(QUEUE));
    row.set("label.priority_class", priority_class);
    row.charge_to(&settings.site.cost_center);
    row
}
