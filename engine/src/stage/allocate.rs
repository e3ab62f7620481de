//! The allocate stage's call: from drivers to a weight for each target.

use std::collections::BTreeMap;

use chargebook_format::Result;
use chargebook_format::party::Party;
use chargebook_format::record::CallId;
use chargebook_format::scaled::Weight;
use chargebook_sandbox::Fault;

use crate::call::{Caller, EvaluatedInput, Input, InputCounts, Outcome, Output, Request, Response};
use crate::plan::{DriverValues, Plan};
use crate::program::Step;

/// By the driver's name, its values as one step sees them.
pub type StepDrivers<'a> = BTreeMap<&'a str, DriverValues>;

/// Who may get a share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Recipient {
    CostCenter(u32),
    /// By its key.
    Pool(String),
}

#[derive(Clone, Debug)]
pub struct Target {
    /// As the policy sees it: the lower-case name, or `pool:NAME`.
    key: String,
    pub recipient: Recipient,
    pub weight: Weight,
}

/// A rule that could not weigh.
pub struct Obstacle {
    pub rule: String,
    pub reason: String,
}

pub struct Weights {
    /// In the order of their keys, which settles ties.
    pub targets: Vec<Target>,
    pub obstacle: Option<Obstacle>,
}

/// The keys of the pools that a step's drivers or parameters name as targets.
pub fn named_pools<'a>(
    step: &'a Step,
    drivers: &'a StepDrivers<'_>,
) -> impl Iterator<Item = &'a str> {
    let named = drivers.values().flat_map(DriverValues::keys).chain(&step.pool_targets);
    named.filter_map(|target| Party::parse(target).pool())
}

/// `centers` are the cost centers that may get a share.
pub fn weigh(
    caller: &Caller<'_>,
    step: &Step,
    centers: &[u32],
    drivers: &StepDrivers<'_>,
) -> Result<Result<(Output, Weights), Fault>> {
    let plan = caller.plan;
    let targets = targets(plan, step, centers, drivers);
    let request = Request {
        id: CallId { day: 0, step: step.index, part: 0 },
        bytes: &request(plan, step, &targets, drivers)?,
        inputs: InputCounts { main: targets.len(), ..InputCounts::default() },
        describe: &|target| format!("`{}`", targets[target].key),
    };
    caller.call(&request, |response, _| {
        caller.show(request.id, response, |verdict| {
            let payer = match &targets[verdict.input].recipient {
                Recipient::CostCenter(center) => Party::CostCenter(plan.program.tree.name(*center)),
                Recipient::Pool(pool) => Party::Pool(pool.as_str()),
            };
            EvaluatedInput { payer, sku: "", dimensions: "", input: Input::Target }
        });
        take_in(step, targets.clone(), response)
    })
}

/// A step with `for` shares a unit's own bill again, so that goes only to a pool that its parameters name.
fn targets(
    plan: &Plan<'_>,
    step: &Step,
    centers: &[u32],
    drivers: &StepDrivers<'_>,
) -> Vec<Target> {
    let mut by_key = BTreeMap::new();
    for center in centers {
        by_key.insert(plan.program.tree.key(*center).to_owned(), Recipient::CostCenter(*center));
    }
    if step.scope.is_none() || plan.engine.passes_bills_on() {
        for pool in named_pools(step, drivers) {
            by_key.insert(Party::Pool(pool).to_string(), Recipient::Pool(pool.to_owned()));
        }
    }
    let target = |(key, recipient)| Target { key, recipient, weight: Weight::ZERO };
    by_key.into_iter().map(target).collect()
}

fn request(
    plan: &Plan<'_>,
    step: &Step,
    targets: &[Target],
    drivers: &StepDrivers<'_>,
) -> Result<Vec<u8>> {
    let lineage = |target: &Target| match target.recipient {
        Recipient::CostCenter(center) => {
            let hour = plan.last_hour_in_scope(step, center).unwrap_or(plan.last_hour());
            plan.program.tree.lineage_text(center, hour)
        }
        Recipient::Pool(_) => target.key.clone(),
    };
    let mut out =
        plan.preamble_with(step, |name| drivers.get(name).cloned().unwrap_or_default())?;
    out.column("target.count", [targets.len() as i32]);
    for name in step.reads.iter().map(|read| read.name.as_str()) {
        match name {
            "call.pool" => out.texts(name, [&plan.program.pool_of(step).key]),
            "target.name" => out.texts(name, targets.iter().map(|target| &target.key)),
            "target.lineage" => out.texts(name, targets.iter().map(lineage)),
            _ => {}
        }
    }
    Ok(out.finish())
}

fn take_in(step: &Step, targets: Vec<Target>, response: &Response<'_>) -> Result<Weights, Fault> {
    let mut weights = Weights { targets, obstacle: None };
    response.each_verdict(|verdict| {
        for charge in response.charges(&verdict) {
            weights.targets[verdict.input].weight.add(charge.amount.as_weight());
        }
        if verdict.outcome == Outcome::Unrated && weights.obstacle.is_none() {
            weights.obstacle = Some(Obstacle {
                rule: step.rules[verdict.rule].name.clone(),
                reason: response.reason(&verdict).to_owned(),
            });
        }
    });
    match weights.targets.iter().find(|target| !target.weight.as_quantity().is_in_range()) {
        Some(target) => {
            Err(Fault(format!("gave `{}` a weight past 10^15, an overflow", target.key)))
        }
        None => Ok(weights),
    }
}
