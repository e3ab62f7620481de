//! What a book says about its files: how each is written, and the names that its rules know.

pub mod dialect;
mod dialects;
pub mod labels;
pub mod mapping;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chargebook_format::blob::Hash;
use chargebook_format::facts::AUCTION_POLICY;
use chargebook_format::rules::{Rules, Step};
use chargebook_sdk::abi::fold;

use self::dialect::Dialect;
use self::labels::PersonalLabels;

pub use self::dialects::Dialects;

/// What files are read with.
pub struct Settings {
    dialects: Dialects,
    /// Bytes on one device, by lower-case SKU.
    pub(super) memory: BTreeMap<String, u64>,
    /// The pools that steps name, in lower case.
    pub(super) pools: BTreeSet<String>,
    pub(super) auctions: Vec<Auction>,
    pub labels: PersonalLabels,
}

/// Which bids an `auction` step takes.
pub(crate) struct Auction {
    /// Its `for`.
    pub scope: String,
    /// In lower case.
    pub sku: String,
}

impl Auction {
    fn of(step: &Step, sku: &str) -> Self {
        let sku = fold(sku.trim()).into_owned();
        Self { scope: step.scope.clone().unwrap_or_default(), sku }
    }
}

/// Bytes on one device, by lower-case SKU.
pub fn memory_by_sku(rules: &Rules) -> BTreeMap<String, u64> {
    let skus = rules.skus.iter();
    skus.filter_map(|sku| Some((fold(&sku.name).into_owned(), sku.memory_bytes?))).collect()
}

impl Settings {
    /// The settings for clean files, to which nothing under a book's `[[files]]` applies.
    pub fn of(rules: &Rules) -> Self {
        let general = Dialect::new(&rules.timezone, &rules.currency.code);
        Self {
            auctions: Vec::new(),
            dialects: Dialects::new(general, Vec::new()),
            memory: memory_by_sku(rules),
            pools: rules.steps.iter().map(|step| fold(&step.pool).into_owned()).collect(),
            labels: PersonalLabels::default(),
        }
    }

    /// Each step comes with its parameter `sku`, which a book's rules do not have until they are resolved.
    #[must_use]
    pub fn with_auctions<'a>(self, steps: impl Iterator<Item = (&'a Step, String)>) -> Self {
        let auctions = steps.filter(|(step, _)| step.policy == AUCTION_POLICY);
        Self { auctions: auctions.map(|(step, sku)| Auction::of(step, &sku)).collect(), ..self }
    }

    #[must_use]
    pub fn with_dialects(self, dialects: Dialects) -> Self {
        Self { dialects, ..self }
    }

    #[must_use]
    pub fn with_labels(self, labels: PersonalLabels) -> Self {
        Self { labels, ..self }
    }

    pub(super) fn dialect_of(&self, file: &str) -> Arc<Dialect> {
        Arc::clone(self.dialects.of(file))
    }

    /// Changes when a file's content does, or any setting that could change what it is read as.
    pub fn fingerprint(&self, file: &str, content: Hash) -> Hash {
        Hash::of(format!("{content} {}", self.dialects.of(file).signature).as_bytes())
    }

    /// As `fingerprint`, and it also changes when `[labels]` does.
    pub fn usage_fingerprint(&self, file: &str, content: Hash) -> Hash {
        self.labels.mark(self.fingerprint(file, content))
    }
}
