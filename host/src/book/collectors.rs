//! The keys `prometheus` and `slurm`: what a site's cluster software cannot say for itself.

use std::collections::BTreeMap;

use chargebook_engine::calendar::time_zone;
use chargebook_engine::rules::{Rules, name_fault};
use chargebook_engine::words::excerpt;
use chargebook_sdk::abi::fold;
use jiff::tz::TimeZone;

use super::document::{Checked, Node, Value};
use crate::collect::models::{ByWords, Skus};
use crate::collect::prometheus::names;
use crate::collect::share::Share;
use crate::import::cells::{self, label_name};

const DEFAULT_SKU: &str = "GPU";

pub struct Collectors {
    pub prometheus: Prometheus,
    pub slurm: Slurm,
}

/// What both keys have.
pub struct Site {
    /// The book's.
    pub zone: TimeZone,
    pub cluster: String,
    /// The label that names the cost center.
    pub cost_center: String,
    /// For a GPU whose model nothing tells.
    pub sku: String,
    /// Whether the book sets `sku` or has a price for it, so that it is no accident.
    pub is_sku_chosen: bool,
    pub skus: Skus,
    /// The share of a card that one of a resource or a type is. `None` if it is no GPU at all.
    pub shares: ByWords<Option<Share>>,
    /// Priority classes, or QOS and partitions.
    pub spot: Vec<String>,
}

pub struct Prometheus {
    pub site: Site,
    /// The label that tells clusters apart, where one server has several.
    pub cluster_label: Option<String>,
    pub ignore_namespaces: Vec<String>,
    /// The site's names for metrics and labels, by their usual ones.
    pub names: BTreeMap<String, String>,
    /// Bytes on one device, by lower-case SKU.
    pub memory: BTreeMap<String, u64>,
    /// Whether energy that went unread would change a bill.
    pub bills_energy: bool,
}

pub struct Slurm {
    pub site: Site,
    /// Of the times that sacct prints.
    pub zone: TimeZone,
    /// The SKU of GPUs with no type.
    pub partitions: BTreeMap<String, String>,
    pub shards_per_gpu: PerGpu,
    pub mps_per_gpu: PerGpu,
}

/// By lower-case SKU, with `*` for any.
#[derive(Default)]
pub struct PerGpu(BTreeMap<String, u16>);

impl PerGpu {
    pub fn of(&self, sku: &str) -> Option<u16> {
        self.0.get(&*fold(sku)).or(self.0.get("*")).copied()
    }
}

/// One of the two tables, which may be absent.
#[derive(Clone, Copy)]
struct Table<'a>(Option<&'a Node>);

impl<'a> Table<'a> {
    fn new(root: &'a Node, key: &str, own_keys: &[&str]) -> Checked<Self> {
        let keys =
            [&["cluster", "cost_center", "sku", "skus", "shares", "spot"], own_keys].concat();
        root.get(key).map(|node| node.with_keys(&keys)).transpose().map(Self)
    }

    fn get<T>(self, key: &str, read: impl FnOnce(&Node) -> Checked<T>) -> Checked<Option<T>> {
        self.0.map_or(Ok(None), |node| node.optional(key, read))
    }

    fn texts(self, key: &str, default: &[&str]) -> Checked<Vec<String>> {
        let default = || default.iter().map(|text| (*text).to_owned()).collect();
        Ok(self.get(key, Node::texts)?.unwrap_or_else(default))
    }
}

impl Collectors {
    pub fn read(root: &Node, rules: &Rules) -> Checked<Self> {
        let declared: Vec<String> = rules.skus.iter().map(|sku| sku.name.clone()).collect();
        let steps = root.get("step").map_or(&[][..], Node::items);
        let mut priced = Vec::new();
        steps.iter().for_each(|step| add_priced_skus(step, &mut priced));
        let zone = time_zone(&rules.timezone).unwrap_or(TimeZone::UTC);
        let site = |table: Table<'_>, cost_center: &str, spot: &[&str]| {
            let label = table.get("cost_center", Node::text)?;
            let mapped = table.get("skus", |node| map(node, name))?.unwrap_or_default();
            let shares = table.get("shares", |node| map(node, share))?.unwrap_or_default();
            let sku = table.get("sku", name)?;
            let prices_default = priced.iter().any(|sku| sku.eq_ignore_ascii_case(DEFAULT_SKU));
            Ok(Site {
                zone: zone.clone(),
                cluster: table.get("cluster", name)?.unwrap_or_default(),
                cost_center: label_name(label.as_deref().unwrap_or(cost_center)),
                is_sku_chosen: sku.is_some() || prices_default,
                sku: sku.unwrap_or_else(|| DEFAULT_SKU.to_owned()),
                skus: Skus::new(ByWords::new(mapped), &declared, &priced),
                shares: ByWords::new(shares),
                spot: table.texts("spot", spot)?,
            })
        };

        let table =
            Table::new(root, "prometheus", &["cluster_label", "ignore_namespaces", "names"])?;
        let renamed = |node: &Node| map(node.with_keys(names::ALL)?, identifier);
        let memory = rules.skus.iter();
        let prometheus = Prometheus {
            site: site(table, "queue", &["train", "build-preemptible"])?,
            cluster_label: table.get("cluster_label", identifier)?,
            ignore_namespaces: table.texts("ignore_namespaces", &[])?,
            names: table.get("names", renamed)?.unwrap_or_default(),
            memory: memory
                .filter_map(|sku| Some((fold(&sku.name).into_owned(), sku.memory_bytes?)))
                .collect(),
            bills_energy: steps.iter().any(bills_energy),
        };

        let keys = ["timezone", "partitions", "shards_per_gpu", "mps_per_gpu"];
        let table = Table::new(root, "slurm", &keys)?;
        let own_zone = table.get("timezone", super::rules::zone)?;
        let slurm = Slurm {
            site: site(table, "account", &[])?,
            zone: own_zone.and_then(|name| time_zone(&name)).unwrap_or_else(|| zone.clone()),
            partitions: table.get("partitions", |node| map(node, name))?.unwrap_or_default(),
            shards_per_gpu: table.get("shards_per_gpu", per_gpu)?.unwrap_or_default(),
            mps_per_gpu: table.get("mps_per_gpu", per_gpu)?.unwrap_or_default(),
        };
        Ok(Self { prometheus, slurm })
    }
}

fn add_priced_skus(node: &Node, skus: &mut Vec<String>) {
    for child in node.children() {
        if child.key == "sku" {
            skus.extend(name(child).ok().filter(|sku| !sku.contains(['*', '?', '['])));
        }
        add_priced_skus(child, skus);
    }
}

/// An `energy` step that skips records with no reading has chosen to bill only what was read.
fn bills_energy(step: &Node) -> bool {
    let says = |node: Option<&Node>, text: &str| {
        node.is_some_and(|node| node.text().is_ok_and(|own| own == text))
    };
    if says(step.get("policy"), "energy") {
        return !says(step.get("params").and_then(|params| params.get("missing")), "skip");
    }
    mentions_energy(step)
}

/// As a driver, or in a formula.
fn mentions_energy(node: &Node) -> bool {
    node.key == "energy_kwh"
        || matches!(&node.value, Value::Text(text) if text.contains("energy_kwh"))
        || node.children().iter().any(mentions_energy)
}

fn share(node: &Node) -> Checked<Option<Share>> {
    let (above, below) = cells::fraction(node.text()?.trim()).map_err(|_| {
        node.mistake("it is not a share of a card, from 0 to 1", "write it as \"0.25\" or \"1/7\"")
    })?;
    Ok(Share::new(above, below))
}

fn map<T>(node: &Node, read: fn(&Node) -> Checked<T>) -> Checked<BTreeMap<String, T>> {
    node.entries()?.iter().map(|entry| Ok((entry.key.clone(), read(entry)?))).collect()
}

fn name(node: &Node) -> Checked<String> {
    let name = node.text()?;
    name_fault(&name)
        .map_or(Ok(name), |cause| Err(node.mistake(format!("it {cause}"), "correct it")))
}

/// These go into queries as they are.
fn identifier(node: &Node) -> Checked<String> {
    let name = name(node)?;
    if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_:".contains(&byte)) {
        return Ok(name);
    }
    Err(node.mistake(
        format!("`{}` is no name of a metric or label", excerpt(&name, 60)),
        "write it as Prometheus shows it, in letters, digits and underscores",
    ))
}

fn per_gpu(node: &Node) -> Checked<PerGpu> {
    let number = |node: &Node| {
        node.text()?.parse().ok().filter(|number| *number > 0).ok_or_else(|| {
            node.mistake("it is not a whole number from 1 to 65535", "give how many make one GPU")
        })
    };
    let by_sku = match node.value {
        Value::Table(_) => map(node, number)?,
        _ => BTreeMap::from([("*".to_owned(), number(node)?)]),
    };
    Ok(PerGpu(by_sku.into_iter().map(|(sku, number)| (fold(&sku).into_owned(), number)).collect()))
}
