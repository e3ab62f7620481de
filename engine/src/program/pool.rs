//! A pool of costs, with the steps that recover it.

use chargebook_sdk::abi::fold;

use super::step::Step;

pub struct Pool {
    /// As the first of the pool's steps spells it.
    pub name: String,
    pub key: String,
    /// The steps' places in the book, in the order in which they run.
    pub steps: Vec<usize>,
    pub price_lists: Vec<PriceList>,
}

/// The steps whose charges make a list price, by their places in the book.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PriceList {
    /// Usage has a list price only if one of these steps selects it.
    pub sources: Vec<usize>,
    /// These steps only raise or lower a list price.
    pub modifiers: Vec<usize>,
}

/// A pool for each of the sorted `keys`. Each step is given the place of its pool.
pub(super) fn group_into_pools(keys: &[&str], steps: &mut [Step]) -> Vec<Pool> {
    let empty = |key: &&str| Pool {
        name: String::new(),
        key: (*key).to_owned(),
        steps: Vec::new(),
        price_lists: Vec::new(),
    };
    let mut pools: Vec<Pool> = keys.iter().map(empty).collect();
    for step in steps.iter_mut() {
        step.pool = keys.partition_point(|key| **key < *fold(&step.spec.pool));
        let pool = &mut pools[step.pool];
        if pool.steps.is_empty() {
            pool.name = step.spec.pool.clone();
        }
        pool.steps.push(step.index);
    }
    for pool in &mut pools {
        pool.steps.sort_by_key(|index| steps[*index].stage);
    }
    pools
}
