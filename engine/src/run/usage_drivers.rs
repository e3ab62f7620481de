//! The drivers that allocation sees: those stated, those measured, and a window's earlier ones.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_format::facts::{USAGE_DRIVERS, is_usage_driver};
use chargebook_format::scaled::{Amount, Quantity};
use chargebook_format::{Error, Result};
use chargebook_sdk::abi::Stage;

use super::books::Books;
use super::day_pricing::narrows_charges;
use super::priced::PricedPeriod;
use super::survey::Measured;
use crate::plan::{DriverValues, Plan};
use crate::program::Step;

/// By driver.
type Measures = BTreeMap<String, DriverValues>;

pub(super) struct Drivers<'a> {
    plan: &'a Plan<'a>,
    /// For no filter, and for the filter of each allocate step.
    measured: BTreeMap<Option<usize>, Measures>,
}

impl<'a> Drivers<'a> {
    /// `books` holds the price and adjust lines.
    pub fn measure(plan: &'a Plan<'a>, priced: &PricedPeriod, books: &Books<'_>) -> Result<Self> {
        let steps = plan.program.steps.iter().filter(|step| step.stage == Stage::Allocate);
        let filters: BTreeSet<Option<usize>> =
            steps.map(|step| step.filter).chain([None]).collect();
        let measured =
            filters.into_iter().map(|filter| Ok((filter, measure(plan, priced, books, filter)?)));
        Ok(Self { plan, measured: measured.collect::<Result<_>>()? })
    }

    /// The drivers that have a value.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        let measured = self.measured[&None].iter().filter(|(_, values)| !values.is_empty());
        self.plan.stated.drivers.keys().chain(measured.map(|(name, _)| name))
    }

    fn filter_key(&self, filter: Option<usize>) -> &str {
        filter.map_or("", |filter| &self.plan.program.filters[filter].key)
    }

    /// A driver as a step sees it: narrowed by its `match` and `for`, and summed over its window.
    pub fn for_step(&self, step: &Step, name: &str) -> Result<DriverValues> {
        let plan = self.plan;
        let is_measured = is_usage_driver(name, plan.engine);
        let now = if is_measured {
            self.measured[&step.filter].get(name)
        } else {
            plan.stated.drivers.get(name)
        };
        if step.spec.window.is_none() {
            return Ok(plan.visible_values(step, now));
        }
        let tree = &plan.program.tree;
        let key = self.filter_key(step.filter.filter(|_| is_measured));
        let mut periods = vec![now];
        let needs_charges =
            name == "charges" && !key.is_empty() && plan.engine.requires_measured_charges();
        let is_a_measure = is_measured && !USAGE_DRIVERS.contains(&name);
        let is_complete = |drivers: &&Measures| {
            let has_usage = USAGE_DRIVERS.iter().any(|driver| drivers.contains_key(*driver));
            drivers.contains_key(name) || !(is_a_measure || (needs_charges && has_usage))
        };
        for carry in plan.earlier(step) {
            let drivers = carry.drivers.get(key).filter(is_complete).ok_or_else(|| {
                Error::refused(
                    format!("step `{}` needs the driver `{name}` of the usage that it selects in {}, which closed without it", step.spec.name, carry.period),
                    format!("measure it with: chargebook restate {} --reprice --reason TEXT", carry.period),
                )
            })?;
            periods.push(drivers.get(name));
        }
        let mut sums: BTreeMap<&str, Quantity> = BTreeMap::new();
        for (target, value) in periods.into_iter().flatten().flatten() {
            let target = tree.find(target).map_or(target.as_str(), |center| tree.key(center));
            sums.entry(target).or_default().add((*value).into());
        }
        Ok(plan.visible_values(step, Some(&values(name, sums)?)))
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

/// A target whose sum is zero has no value.
fn values(driver: &str, sums: BTreeMap<&str, Quantity>) -> Result<DriverValues> {
    let mut values = DriverValues::new();
    for (target, sum) in sums.into_iter().filter(|(_, sum)| !sum.is_zero()) {
        values.insert(target.to_owned(), sum.decimal(|| format!("driver `{driver}`"))?);
    }
    Ok(values)
}

/// What one cost center used and was charged.
#[derive(Default)]
struct TeamUsage {
    used: Measured,
    charges: Amount,
}

impl TeamUsage {
    /// In the order of `USAGE_DRIVERS`.
    fn drivers(&self) -> [Quantity; USAGE_DRIVERS.len()] {
        [self.used.gpu_hours, self.used.energy_kwh, self.used.tasks, self.charges.as_quantity()]
    }
}

fn measure(
    plan: &Plan<'_>,
    priced: &PricedPeriod,
    books: &Books<'_>,
    filter: Option<usize>,
) -> Result<Measures> {
    let kinds = &priced.kinds;
    let mut teams: BTreeMap<u32, TeamUsage> = BTreeMap::new();
    for (kind, used) in priced.groups.iter().zip(&priced.measured) {
        if kinds.passes(kind, filter) {
            teams.entry(kind.center).or_default().used.add(used);
        }
    }
    if filter.is_none() {
        let currency = &plan.program.rules.currency;
        for (center, charged) in books.pools.values().flat_map(|pool| &pool.charged) {
            teams.entry(*center).or_default().charges.add(currency.exact(charged.priced));
        }
    } else if narrows_charges(plan) {
        // A line may hold usage from both sides of a filter, so this is the exact sum instead.
        for cell in priced.cells.values().flat_map(|cells| &cells.all) {
            let kind = kinds.get(cell.kind);
            if kinds.passes(kind, filter) {
                teams.entry(kind.center).or_default().charges.add(cell.total);
            }
        }
    }
    let tree = &plan.program.tree;
    let mut measures = Measures::new();
    for (index, driver) in USAGE_DRIVERS.into_iter().enumerate() {
        let sums = teams.iter().map(|(center, team)| (tree.key(*center), team.drivers()[index]));
        let values = values(driver, sums.collect())?;
        // A later period must be able to tell charges of zero from charges that were not measured.
        let is_needed_later = driver == "charges"
            && filter.is_some()
            && !measures.is_empty()
            && narrows_charges(plan)
            && plan.engine.requires_measured_charges();
        if !values.is_empty() || is_needed_later {
            measures.insert(driver.to_owned(), values);
        }
    }
    // A measure is listed even with no value, so that a later period can tell that it was measured.
    for (driver, by_group) in &priced.measures {
        let mut sums: BTreeMap<&str, Quantity> = BTreeMap::new();
        for (kind, sum) in
            priced.groups.iter().zip(by_group).filter(|(kind, _)| kinds.passes(kind, filter))
        {
            sums.entry(tree.key(kind.center)).or_default().add(*sum);
        }
        measures.insert(driver.clone(), values(driver, sums)?);
    }
    Ok(measures)
}
