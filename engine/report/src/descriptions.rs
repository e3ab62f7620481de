//! The descriptions of costs, in the few words that a statement or a journal has room for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use chargebook_format::facts::{Cost, CostAccount};
use chargebook_format::ledger::Posting;
use chargebook_format::words::excerpt;
use chargebook_sdk::abi::fold;

use crate::{PoolDescription, Statement};

const MAX_DESCRIPTIONS: usize = 5;
const MAX_CHARACTERS: usize = 200;

/// The descriptions of the largest costs, each once. `None` if no cost has one.
fn describe<'a>(costs: impl IntoIterator<Item = &'a &'a Cost>) -> Option<String> {
    let mut costs = Vec::from_iter(costs.into_iter().filter(|cost| !cost.description.is_empty()));
    costs.sort_by_key(|cost| Reverse(cost.amount.abs()));
    let mut seen = BTreeSet::new();
    costs.retain(|cost| seen.insert((&cost.description, cost.is_estimate())));
    let shown = costs.iter().take(MAX_DESCRIPTIONS).map(|cost| {
        let mark = if cost.is_estimate() { " (estimate)" } else { "" };
        excerpt(&cost.description, MAX_CHARACTERS) + mark
    });
    let left_out = costs.len().saturating_sub(MAX_DESCRIPTIONS);
    let more = (left_out > 0).then(|| format!("and {left_out} more"));
    (!costs.is_empty()).then(|| Vec::from_iter(shown.chain(more)).join("; "))
}

fn grouped<'a, K: Ord>(costs: &'a [Cost], key: fn(&'a Cost) -> K) -> BTreeMap<K, Vec<&'a Cost>> {
    let mut groups: BTreeMap<K, Vec<&Cost>> = BTreeMap::new();
    for cost in costs {
        groups.entry(key(cost)).or_default().push(cost);
    }
    groups
}

/// For each posting of a period's costs, the descriptions of the rows that it sums.
pub(crate) struct PostingDescriptions<'a>(BTreeMap<(&'a str, &'a CostAccount), Vec<&'a Cost>>);

impl<'a> PostingDescriptions<'a> {
    pub fn new(costs: &'a [Cost]) -> Self {
        Self(grouped(costs, |cost| (cost.pool.as_str(), &cost.credit_account)))
    }

    pub fn of(&self, posting: &Posting) -> Option<String> {
        describe(self.0.get(&posting.cost()?)?)
    }
}

impl Statement {
    /// Adds the descriptions of the period's `costs`. A narrowed statement gets the public ones of
    /// the pools that it has lines of.
    #[must_use]
    pub fn with_descriptions(mut self, costs: &[Cost]) -> Self {
        let charged = self.is_narrowed.then(|| self.lines.charged_pools());
        let row = |(pool, costs): (&str, Vec<&Cost>)| {
            let public = describe(costs.iter().filter(|cost| cost.is_public));
            let description = match &charged {
                Some(charged) => public.clone().filter(|_| charged.contains(pool)),
                None => describe(&costs),
            };
            Some(PoolDescription { pool: pool.to_owned(), description: description?, public })
        };
        let pools = grouped(costs, |cost| cost.pool.as_str());
        self.costs = pools.into_iter().filter_map(row).collect();
        self
    }

    /// By the pool's name in any case.
    pub fn description_of(&self, pool: &str) -> Option<&PoolDescription> {
        let key = fold(pool);
        let place = self.costs.binary_search_by(|row| row.pool.as_str().cmp(&key)).ok()?;
        self.costs.get(place)
    }
}
