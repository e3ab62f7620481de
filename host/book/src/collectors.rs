//! The keys `prometheus` and `slurm`: what a site's cluster software cannot say for itself.

use std::collections::BTreeMap;

use chargebook_format::calendar::time_zone;
use chargebook_format::rules::{Rules, name_fault};
use chargebook_format::words::excerpt;
use chargebook_import::collect::models::{ByWords, Skus};
use chargebook_import::collect::prometheus::names;
use chargebook_import::collect::settings::{PerGpu, Prometheus, Site, Slurm};
use chargebook_import::collect::share::Share;
use chargebook_import::files::cells::{self, label_name};
use chargebook_import::files::memory_by_sku;
use chargebook_sdk::abi::fold;
use jiff::tz::TimeZone;

use crate::document::{Checked, Node, Value};
use crate::rules;

const DEFAULT_SKU: &str = "GPU";

pub struct Collectors {
    pub prometheus: Prometheus,
    pub slurm: Slurm,
}

/// `[prometheus]` or `[slurm]`, which may be absent.
#[derive(Clone, Copy)]
struct CollectorTable<'a>(Option<&'a Node>);

impl<'a> CollectorTable<'a> {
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
        let steps = root.items_of("step");
        let mut priced = Vec::new();
        for step in steps {
            add_priced_skus(step, &mut priced);
        }
        let zone = time_zone(&rules.timezone).unwrap_or(TimeZone::UTC);
        let site = |table: CollectorTable<'_>, cost_center: &str, spot: &[&str]| {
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

        let table = CollectorTable::new(
            root,
            "prometheus",
            &["cluster_label", "ignore_namespaces", "names"],
        )?;
        let renamed = |node: &Node| map(node.with_keys(names::ALL)?, identifier);

        let prometheus = Prometheus {
            site: site(table, "queue", &["train", "build-preemptible"])?,
            cluster_label: table.get("cluster_label", identifier)?,
            ignore_namespaces: table.texts("ignore_namespaces", &[])?,
            names: table.get("names", renamed)?.unwrap_or_default(),
            memory: memory_by_sku(rules),
            bills_energy: steps.iter().any(bills_energy),
        };

        let keys = ["timezone", "partitions", "shards_per_gpu", "mps_per_gpu"];
        let table = CollectorTable::new(root, "slurm", &keys)?;
        let own_zone = table.get("timezone", rules::zone)?;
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

/// Whether energy is named as a driver, or in a formula.
fn mentions_energy(node: &Node) -> bool {
    node.key == "energy_kwh"
        || matches!(&node.value, Value::Text(text) if text.contains("energy_kwh"))
        || node.children().iter().any(mentions_energy)
}

fn share(node: &Node) -> Checked<Option<Share>> {
    let fraction = cells::fraction(node.text()?.trim()).map_err(|_| {
        node.mistake("it is not a share of a card, from 0 to 1", "write it as \"0.25\" or \"1/7\"")
    })?;
    Ok(Share::new(fraction.numerator, fraction.denominator))
}

fn map<T>(node: &Node, read: fn(&Node) -> Checked<T>) -> Checked<BTreeMap<String, T>> {
    node.entries()?.iter().map(|entry| Ok((entry.key.clone(), read(entry)?))).collect()
}

fn name(node: &Node) -> Checked<String> {
    let name = node.text()?;
    name_fault(&name)
        .map_or(Ok(name), |cause| Err(node.mistake(format!("it {cause}"), "correct it")))
}

/// The name of a metric or a label, which goes into queries as it is.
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
