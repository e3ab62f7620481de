//! The nodes and cards of one hour: their models, who was seen on them, and how many there were.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::fold;

use super::claims::MIB;
use super::names::*;
use super::pods::Pod;
use super::queries::Samples;
use super::series::{ONE, PodName, Series, content, grouped, merged};
use crate::book::collectors::Prometheus;
use crate::collect::models::mig_slices;

/// A card, or a MIG slice of one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Device<'a> {
    pub uuid: &'a str,
    pub instance: &'a str,
    pub slices: Option<u16>,
}

impl<'a> Device<'a> {
    pub fn card(uuid: &'a str) -> Self {
        Self { uuid, instance: "", slices: None }
    }
}

#[derive(Default)]
pub struct Node<'a> {
    pub product: &'a str,
    /// How many `nvidia.com/gpu` it offers for each device.
    pub replicas: i128,
    memory_mib: Option<i128>,
    /// If it was there in the hour.
    cards: Option<i128>,
}

pub struct Fleet<'a> {
    settings: &'a Prometheus,
    pub nodes: BTreeMap<&'a str, Node<'a>>,
    /// What dcgm-exporter says of each card, and of each pod.
    cards: BTreeMap<&'a str, Vec<&'a Series>>,
    pub on_cards: BTreeMap<PodName<'a>, Vec<&'a Series>>,
    /// What the operator says of each pod.
    pub on_shares: BTreeMap<PodName<'a>, Vec<&'a Series>>,
    cards_of_nodes: BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// If all cards are of one model.
    only_model: Option<&'a str>,
}

fn host(series: &Series) -> &str {
    Some(series.label(HOST)).filter(|host| !host.is_empty()).unwrap_or(series.label("hostname"))
}

impl<'a> Fleet<'a> {
    pub fn new(
        settings: &'a Prometheus,
        samples: &'a Samples,
        pods: &[Pod<'a>],
        hour: &Range<i64>,
    ) -> Self {
        let (shares, dcgm): (Vec<_>, Vec<_>) = (samples.cards.iter())
            .partition(|series| [SHARE_MEMORY_USED, SHARE_UTILIZATION].contains(&series.name()));
        // Without `honorLabels`, a card that nobody holds bears the name of the exporter's pod.
        let renamed =
            samples.cards.iter().filter(|series| series.own("pod") != series.label("pod"));
        let exporters: BTreeSet<&str> = renamed.map(|series| series.label("pod")).collect();
        let holder = |series: &'a Series| {
            let (_, pod) = series.pod();
            let is_exporter = !series.labels.contains_key("exported_pod")
                && (exporters.contains(pod)
                    || pod == host(series)
                    || pod.contains("dcgm-exporter"));
            Some(series.pod()).filter(|_| !pod.is_empty() && !is_exporter)
        };
        let uuid = |series: &'a Series| Some(series.label(UUID)).filter(|uuid| !uuid.is_empty());
        let cards = grouped(dcgm, uuid);
        let on_cards = grouped(cards.values().flatten().copied(), holder);
        let models: BTreeSet<&str> = cards.values().map(|series| series[0].label(MODEL)).collect();
        let nodes = grouped(&samples.nodes, |series| Some(series.own("node")));
        let mut fleet = Self {
            settings,
            nodes: nodes
                .into_iter()
                .map(|(name, series)| (name, Node::new(&series, hour)))
                .collect(),
            cards,
            on_cards,
            on_shares: grouped(shares, holder),
            cards_of_nodes: BTreeMap::new(),
            only_model: models.first().copied().filter(|_| models.len() == 1),
        };
        fleet.place_cards(pods);
        fleet
    }

    /// An exporter's host is its node or else its own pod, and then only workloads link the two.
    fn place_cards(&mut self, pods: &[Pod<'a>]) {
        let mut nodes_of_hosts = BTreeMap::new();
        for pod in pods.iter().filter(|pod| !pod.node.is_empty()) {
            let series = self.on_cards.get(&pod.name).into_iter().flatten();
            let hosts = series.filter(|series| series.count_in(&pod.life) > 0).map(|at| host(at));
            nodes_of_hosts.extend(hosts.map(|host| (host, pod.node)));
        }
        let nodes: BTreeSet<&str> =
            pods.iter().map(|pod| pod.node).chain(self.nodes.keys().copied()).collect();
        for (uuid, series) in &self.cards {
            for host in series.iter().map(|series| host(series)).filter(|host| !host.is_empty()) {
                let node = nodes.get(host).or(nodes_of_hosts.get(host));
                node.into_iter()
                    .for_each(|node| _ = self.cards_of_nodes.entry(node).or_default().insert(uuid));
            }
        }
    }

    pub fn card(&self, uuid: &str) -> &[&'a Series] {
        self.cards.get(uuid).map_or(&[], Vec::as_slice)
    }

    pub fn cards_of(&self, node: &str) -> impl Iterator<Item = &'a str> {
        self.cards_of_nodes.get(node).into_iter().flatten().copied()
    }

    /// The devices that a pod was seen on, those of most samples first.
    pub fn devices_of(&self, pod: &Pod<'a>) -> Vec<Device<'a>> {
        let mut counts: BTreeMap<Device<'a>, usize> = BTreeMap::new();
        for series in [&self.on_cards, &self.on_shares]
            .into_iter()
            .filter_map(|all| all.get(&pod.name))
            .flatten()
        {
            let device = match series.label(SHARE_UUID) {
                "" => Device {
                    uuid: series.label(UUID),
                    instance: series.label("GPU_I_ID"),
                    slices: mig_slices(series.label("GPU_I_PROFILE")),
                },
                uuid => Device::card(uuid),
            };
            *counts.entry(device).or_default() += series.count_in(&pod.life);
        }
        let mut devices: Vec<_> = counts
            .into_iter()
            .filter(|(device, count)| *count > 0 && !device.uuid.is_empty())
            .collect();
        devices.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        devices.into_iter().map(|(device, _)| device).collect()
    }

    /// Whether the operator knows the pod, or one scrape shows it on a device with another.
    pub fn is_sharing(&self, pod: PodName<'a>) -> bool {
        let has_company = |own: &&Series| {
            let times: BTreeSet<i64> = own.times().collect();
            let mut others = self.card(own.label(UUID)).iter().filter(|other| {
                other.name() == own.name()
                    && other.label("GPU_I_ID") == own.label("GPU_I_ID")
                    && other.pod() != pod
                    && self.on_cards.contains_key(&other.pod())
            });
            others.any(|other| other.times().filter(|time| times.contains(time)).count() > 1)
        };
        self.on_shares.contains_key(&pod)
            || self.on_cards.get(&pod).is_some_and(|series| series.iter().any(has_company))
    }

    /// What the devices say of their model, else what their node does.
    pub fn model(&self, devices: &[Device<'a>], node: &str) -> Option<&'a str> {
        let of_card = |uuid: &str| self.card(uuid).first().map(|series| series.label(MODEL));
        let models = (devices.iter().filter_map(|device| of_card(device.uuid)))
            .chain(self.nodes.get(node).map(|node| node.product))
            .chain(self.cards_of(node).filter_map(of_card));
        models.chain(self.only_model).find(|model| !model.is_empty())
    }

    pub fn sku(&self, model: Option<&str>) -> String {
        let site = &self.settings.site;
        model.and_then(|model| site.skus.of(model)).unwrap_or_else(|| site.sku.clone())
    }

    /// What the scheduler divides by, else what the book or the card says.
    pub fn memory_mib(&self, devices: &[Device<'a>], node: &str, sku: &str) -> Option<i128> {
        let of_card = |uuid| {
            let [used, free, reserved] = [CARD_MEMORY_USED, CARD_MEMORY_FREE, CARD_MEMORY_RESERVED]
                .map(|name| merged(self.card(uuid), name));
            let total = |(time, free): (&i64, &i128)| {
                Some((free + used.get(time)? + reserved.get(time).unwrap_or(&0)) / ONE)
            };
            free.iter().filter_map(total).max()
        };
        let mut uuids = devices.iter().map(|device| device.uuid).chain(self.cards_of(node));
        (self.nodes.get(node).and_then(|node| node.memory_mib))
            .or_else(|| self.settings.memory.get(&*fold(sku)).map(|bytes| i128::from(*bytes) / MIB))
            .or_else(|| uuids.find_map(of_card))
    }

    /// By lower-case SKU. Either exporter may miss a node, so the one that saw more is believed.
    pub fn capacity(&self, hour: &Range<i64>) -> BTreeMap<String, Decimal> {
        let mut counts: BTreeMap<String, [i128; 2]> = BTreeMap::new();
        let mut add = |model, exporter: usize, cards| {
            counts.entry(fold(&self.sku(model)).into_owned()).or_default()[exporter] += cards;
        };
        for series in self.cards.values() {
            if series.iter().any(|series| series.count_in(hour) > 0) {
                add(Some(series[0].label(MODEL)), 0, 1);
            }
        }
        for (name, node) in &self.nodes {
            let model = self.model(&[], name);
            if let Some(cards) = node.cards.filter(|_| model.is_some() || self.cards.is_empty()) {
                add(model, 1, cards);
            }
        }
        let most =
            |(sku, [a, b]): (String, [i128; 2])| Some((sku, Decimal::from_scaled(a.max(b) * ONE)?));
        counts.into_iter().filter_map(most).collect()
    }
}

impl<'a> Node<'a> {
    fn new(series: &[&'a Series], hour: &Range<i64>) -> Self {
        let labels = content(series, NODE_LABELS, hour);
        let number =
            |name| labels.get(name)?.parse::<u32>().ok().filter(|n| *n > 0).map(i128::from);
        let product = labels.get(NODE_PRODUCT).copied().unwrap_or_default();
        let replicas = number(NODE_REPLICAS).unwrap_or(1);
        let whole = series.iter().filter(|series| series.label("resource") == "nvidia_com_gpu");
        let offered = merged(whole, NODE_CAPACITY).into_values().max();
        let cards = number(NODE_COUNT).or(offered.map(|offered| offered / ONE / replicas));
        // Where each slice passes for a GPU, these counts are of slices.
        let counts = mig_slices(product).is_none() && series.iter().any(|at| at.count_in(hour) > 0);
        Self {
            product,
            replicas,
            memory_mib: number(NODE_MEMORY),
            cards: cards.filter(|cards| counts && *cards > 0),
        }
    }
}
