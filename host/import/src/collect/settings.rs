//! What a site's cluster software cannot say for itself.

use std::collections::BTreeMap;

use chargebook_sdk::abi::fold;
use jiff::tz::TimeZone;

use super::models::{ByWords, Skus};
use super::share::Share;

/// The settings that `[prometheus]` and `[slurm]` both have.
pub struct Site {
    /// The book's time zone.
    pub zone: TimeZone,
    pub cluster: String,
    /// The label that names the cost center.
    pub cost_center: String,
    /// The SKU of a GPU whose model nothing tells.
    pub sku: String,
    /// Whether the book sets `sku` or has a price for it, so that it is no accident.
    pub is_sku_chosen: bool,
    pub skus: Skus,
    /// The share of a card that one of a resource or a type is. `None` if it is no GPU at all.
    pub shares: ByWords<Option<Share>>,
    /// What counts as spot: priority classes, or QOS and partitions.
    pub spot: Vec<String>,
}

pub struct Prometheus {
    pub site: Site,
    /// The label that tells clusters apart, where one server has several.
    pub cluster_label: Option<String>,
    pub ignore_namespaces: Vec<String>,
    /// The site's names for metrics and labels, by their usual names.
    pub names: BTreeMap<String, String>,
    /// Bytes on one device, by lower-case SKU.
    pub memory: BTreeMap<String, u64>,
    /// Whether energy that went unread would change a bill.
    pub bills_energy: bool,
}

pub struct Slurm {
    pub site: Site,
    /// The zone of the times that sacct prints.
    pub zone: TimeZone,
    /// The SKU of GPUs with no type.
    pub partitions: BTreeMap<String, String>,
    pub shards_per_gpu: PerGpu,
    pub mps_per_gpu: PerGpu,
}

/// How many parts make one GPU, by lower-case SKU, with `*` for any.
#[derive(Default)]
pub struct PerGpu(pub BTreeMap<String, u16>);

impl PerGpu {
    pub fn of(&self, sku: &str) -> Option<u16> {
        self.0.get(&*fold(sku)).or(self.0.get("*")).copied()
    }
}
