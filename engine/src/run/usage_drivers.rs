//! The drivers that allocation sees: those stated, those measured, and a window's earlier ones.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_sdk::abi::Stage;

use super::Plan;
use super::books::Books;
use super::period::Priced;
use crate::facts::USAGE_DRIVERS;
use crate::money::decimal;
use crate::program::Step;
use crate::stage::drivers::{Values, visible};
use crate::{Error, Result};

/// By driver.
type Measures = BTreeMap<String, Values>;

pub(super) struct Drivers<'a> {
    plan: &'a Plan<'a>,
    /// For no filter, and for the filter of each allocate step.
    measured: BTreeMap<Option<usize>, Measures>,
}

impl<'a> Drivers<'a> {
    /// `books` holds the price and adjust lines.
    pub fn measure(plan: &'a Plan<'a>, priced: &Priced, books: &Books<'_>) -> Result<Self> {
        let steps = plan.program.steps.iter().filter(|step| step.stage == Stage::Allocate);
        let filters: BTreeSet<Option<usize>> =
            steps.map(|step| step.filter).chain([None]).collect();
        let measured =
            filters.into_iter().map(|filter| Ok((filter, measure(plan, priced, books, filter)?)));
        Ok(Self { plan, measured: measured.collect::<Result<_>>()? })
    }

    /// The drivers that have a value.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.plan.stated.drivers.keys().chain(self.measured[&None].keys())
    }

    fn filter_key(&self, filter: Option<usize>) -> &str {
        filter.map_or("", |filter| &self.plan.program.filters[filter].key)
    }

    /// A driver as a step sees it: narrowed by its `match` and `for`, and summed over its window.
    pub fn for_step(&self, step: &Step, name: &str) -> Result<Values> {
        let (plan, is_measured) = (self.plan, USAGE_DRIVERS.contains(&name));
        let now = if is_measured {
            self.measured[&step.filter].get(name)
        } else {
            plan.stated.drivers.get(name)
        };
        if step.spec.window.is_none() {
            return Ok(visible(plan, step, now));
        }
        let (tree, key) =
            (&plan.program.tree, self.filter_key(step.filter.filter(|_| is_measured)));
        let mut periods = vec![now];
        for carry in plan.earlier(step) {
            let drivers = carry.drivers.get(key).ok_or_else(|| {
                Error::refused(
                    format!("step `{}` needs the usage that its `match` selects in {}, which closed without it", step.spec.name, carry.period),
                    format!("measure it with: chargebook restate {} --reprice --reason TEXT", carry.period),
                )
            })?;
            periods.push(drivers.get(name));
        }
        let mut sums: BTreeMap<&str, i128> = BTreeMap::new();
        for (target, value) in periods.into_iter().flatten().flatten() {
            *sums
                .entry(tree.find(target).map_or(target, |center| tree.key(center)))
                .or_default() += value.scaled();
        }
        Ok(visible(plan, step, Some(&values(name, sums)?)))
    }

    /// What later periods of a window may ask for, by the filter's key.
    pub fn carried(&self) -> BTreeMap<String, Measures> {
        let steps = self
            .plan
            .program
            .steps
            .iter()
            .filter(|step| step.stage == Stage::Allocate && step.spec.window.is_some());
        let filtered = steps.map(|step| {
            (self.filter_key(step.filter).to_owned(), self.measured[&step.filter].clone())
        });
        let mut all = self.plan.stated.drivers.clone();
        all.extend(self.measured[&None].clone());
        filtered.chain([(String::new(), all)]).collect()
    }
}

fn values(driver: &str, sums: BTreeMap<&str, i128>) -> Result<Values> {
    let sums = sums.into_iter().filter(|(_, sum)| *sum != 0);
    sums.map(|(target, sum)| {
        Ok((target.to_owned(), decimal(sum, || format!("driver `{driver}`"))?))
    })
    .collect()
}

fn measure(
    plan: &Plan<'_>,
    priced: &Priced,
    books: &Books<'_>,
    filter: Option<usize>,
) -> Result<Measures> {
    let (tree, kinds) = (&plan.program.tree, &priced.kinds);
    let passes = |filters: u32| {
        filter.is_none_or(|filter| kinds.text(filters).as_bytes().get(filter) == Some(&b'1'))
    };
    let mut sums: BTreeMap<u32, [i128; USAGE_DRIVERS.len()]> = BTreeMap::new();
    for (kind, used) in
        kinds.all.iter().zip(&priced.measured).filter(|(kind, _)| passes(kind.filters))
    {
        let [gpu_hours, energy_kwh, tasks, _] = sums.entry(kind.center).or_default();
        *gpu_hours += used.gpu_hours;
        *energy_kwh += used.energy_kwh;
        *tasks += used.tasks;
    }
    let mut charge = |center: u32, amount: i128| sums.entry(center).or_default()[3] += amount;
    if filter.is_none() {
        let charged = books.pools.values().flat_map(|pool| &pool.charged);
        charged.for_each(|(center, (priced, _))| {
            charge(*center, plan.program.rules.currency.exact(*priced))
        });
    } else if super::day::narrows_charges(plan) {
        // A line may hold usage from both sides of a filter, so this is the exact sum instead.
        let cells = priced
            .cells
            .values()
            .flat_map(|cells| &cells.all)
            .map(|cell| (kinds.get(cell.kind), cell.total));
        cells
            .filter(|(kind, _)| passes(kind.filters))
            .for_each(|(kind, total)| charge(kind.center, total));
    }
    let mut measures = Measures::new();
    for (index, driver) in USAGE_DRIVERS.into_iter().enumerate() {
        let values = values(
            driver,
            sums.iter().map(|(center, sums)| (tree.key(*center), sums[index])).collect(),
        )?;
        measures.extend((!values.is_empty()).then(|| (driver.to_owned(), values)));
    }
    Ok(measures)
}
