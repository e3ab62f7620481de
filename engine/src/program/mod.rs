//! Rules that have been checked and joined to their modules. Only a [`Program`] can be run.

mod filter;
mod list_price;
mod read;
mod step;

use std::collections::{BTreeMap, BTreeSet};

use chargebook_sdk::abi::{Stage, fold};
use rayon::prelude::*;

pub(crate) use self::filter::{Filter, OWNER_FIELDS};
pub(crate) use self::list_price::PriceList;
pub(crate) use self::read::{BUCKET_UNIT, LIST_PRICE, Read, SliceColumn, What};
pub(crate) use self::step::ENTRY_STEP;
pub use self::step::Step;
use crate::blob::Hash;
use crate::calendar::Period;
use crate::codec::Document;
use crate::rules::{Rules, Term, Tree};
use crate::sandbox::{Policy, Sandbox};
use crate::words::grouped;
use crate::{EngineVersion, Error, Result, RuleFault};

pub(crate) struct Pool {
    /// As the first of its steps spells it.
    pub name: String,
    pub key: String,
    /// In the order in which they run.
    pub steps: Vec<usize>,
    pub price_lists: Vec<PriceList>,
}

pub(crate) struct Owner {
    pub filter: Filter,
    pub term: Term,
    pub center: u32,
}

pub struct Program {
    pub rules: Rules,
    pub hash: Hash,
    pub tree: Tree,
    /// In the book's order.
    pub steps: Vec<Step>,
    /// In the order of their keys.
    pub(crate) pools: Vec<Pool>,
    /// The steps' distinct `match`es.
    pub(crate) filters: Vec<Filter>,
    pub(crate) owners: Vec<Owner>,
    /// Bytes on one device, by lower-case SKU.
    pub memory: BTreeMap<String, u64>,
}

impl Program {
    /// The months in the longest window of a step that runs in the period. Earlier months are then
    /// facts of it, so a month before a true-up is not late when the one before it is restated.
    pub fn window_months(&self, period: Period, engine: EngineVersion) -> u32 {
        let months = |step: &Step| {
            let months = step.spec.window?.months();
            let waits = step.stage == Stage::Allocate && !step.allocates_in(period, engine);
            (!waits && step.term.hours_of(&period.hours()) > 0).then_some(months)
        };
        self.steps.iter().filter_map(months).max().unwrap_or(1)
    }

    pub fn new(rules: Rules, policies: &BTreeMap<Hash, Policy>, sandbox: &Sandbox) -> Result<Self> {
        check_sizes(&rules).map_err(|fault| Error::Rules(vec![fault]))?;
        let tree = Tree::new(&rules.cost_centers).map_err(Error::Rules)?;
        let mut faults = Vec::new();
        let mut owners = Vec::with_capacity(rules.owners.len());
        for index in 0..rules.owners.len() {
            match owner(&rules, index, &tree) {
                Ok(owner) => owners.push(owner),
                Err(fault) if faults.len() < 100 => faults.push(fault),
                Err(_) => break,
            }
        }
        let keys: BTreeSet<_> = rules.steps.iter().map(|step| fold(&step.pool)).collect();
        let keys: Vec<&str> = keys.iter().map(|key| &**key).collect();

        let set_up = |(index, spec): (usize, &crate::rules::Step)| {
            let missing = || {
                Error::Corrupt(format!("module {} of step `{}` is missing", spec.module, spec.name))
            };
            let policy = policies.get(&spec.module).ok_or_else(missing)?.clone();
            match Step::new(index, spec, policy, &tree) {
                Ok(mut step) => Ok(step.set_up(&tree, &keys)?.map(|()| step)),
                Err(fault) => Ok(Err(fault)),
            }
        };
        let steps: Vec<_> = sandbox
            .work(|| rules.steps.par_iter().enumerate().map(set_up).collect::<Result<_>>())?;
        let mut steps: Vec<Step> = steps
            .into_iter()
            .filter_map(|step| step.map_err(|fault| faults.push(fault)).ok())
            .collect();
        let mut names = BTreeSet::new();
        for step in steps.iter().filter(|step| !names.insert(fold(&step.spec.name))) {
            faults.push(step.fault(
                "name",
                "an earlier step has this name",
                "give each step its own",
            ));
        }
        let filters = filters(&mut steps, &mut faults);
        if !faults.is_empty() {
            return Err(Error::Rules(faults));
        }
        let mut pools = pools(&keys, &mut steps);
        for pool in &mut pools {
            list_price::assign(pool, &mut steps).map_err(|fault| Error::Rules(vec![fault]))?;
        }
        let memory = rules
            .skus
            .iter()
            .filter_map(|sku| Some((fold(&sku.name).into_owned(), sku.memory_bytes?)));
        let memory = memory.collect();
        Ok(Self { hash: rules.hash(), rules, tree, steps, pools, filters, owners, memory })
    }

    /// The tables that its steps read.
    pub fn tables(&self) -> BTreeSet<&str> {
        self.steps.iter().flat_map(Step::tables).collect()
    }

    pub(crate) fn pool(&self, key: &str) -> Option<&Pool> {
        self.pools
            .binary_search_by(|pool| pool.key.as_str().cmp(key))
            .ok()
            .map(|index| &self.pools[index])
    }

    /// A pool's name as the book spells it.
    pub(crate) fn pool_name<'a>(&'a self, key: &'a str) -> &'a str {
        self.pool(key).map_or(key, |pool| &pool.name)
    }

    pub fn pool_keys(&self) -> impl Iterator<Item = &str> {
        self.pools.iter().map(|pool| pool.key.as_str())
    }
}

fn check_sizes(rules: &Rules) -> Result<(), RuleFault> {
    let moves = rules.cost_centers.iter().map(|center| center.moves.len()).sum();
    for (key, what, found, limit) in [
        ("cost_centers", "cost centers", rules.cost_centers.len(), 100_000),
        ("cost_centers", "moves", moves, 100_000),
        ("owner", "owner rules", rules.owners.len(), 20_000),
        ("step", "steps", rules.steps.len(), 10_000),
        ("dimensions", "dimensions", rules.dimensions.len(), 16),
        ("currency", "decimals in its currency", rules.currency.digits as usize, 4),
    ] {
        if found > limit {
            let cause = format!("the book has more than {} {what}", grouped(&limit.to_string()));
            return Err(RuleFault::new(&[key], cause, "use fewer, or split the tenant"));
        }
    }
    Ok(())
}

fn owner(rules: &Rules, index: usize, tree: &Tree) -> Result<Owner, RuleFault> {
    let (owner, at) = (&rules.owners[index], index.to_string());
    if owner.term.from.zip(owner.term.until).is_some_and(|(from, until)| until <= from) {
        let remedy = "`until` is exclusive: make it later";
        return Err(RuleFault::new(&["owner", &at, "until"], "it is not after `from`", remedy));
    }
    Ok(Owner {
        filter: Filter::of_owner(&owner.conditions, &["owner", &at])?,
        term: owner.term,
        center: tree.declared(&owner.cost_center, &["owner", &at, "cost_center"])?,
    })
}

fn filters(steps: &mut [Step], faults: &mut Vec<RuleFault>) -> Vec<Filter> {
    let (mut filters, mut places) = (Vec::new(), BTreeMap::new());
    for step in steps.iter_mut().filter(|step| !step.spec.conditions.is_empty()) {
        match Filter::of_step(&step.spec.conditions, &["step", &step.index.to_string()]) {
            Ok(filter) => {
                step.filter = Some(*places.entry(filter.key.clone()).or_insert_with(|| {
                    filters.push(filter);
                    filters.len() - 1
                }));
            }
            Err(fault) => faults.push(fault),
        }
    }
    filters
}

fn pools(keys: &[&str], steps: &mut [Step]) -> Vec<Pool> {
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
    pools.iter_mut().for_each(|pool| pool.steps.sort_by_key(|index| steps[*index].stage));
    pools
}
