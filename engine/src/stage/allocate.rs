//! The allocate stage's call: from drivers to a weight for each target.

use std::collections::BTreeMap;

use super::context::preamble;
use super::drivers::Values;
use super::response::{Inputs, Outcome};
use crate::Result;
use crate::program::Step;
use crate::run::{Input, Job, Output, Place, Seen};
use crate::sandbox::Fault;

#[derive(Clone, Debug)]
pub(crate) struct Target {
    /// The lower-case name, or `pool:NAME`.
    pub key: String,
    /// `None` for a pool.
    pub center: Option<u32>,
    /// Scaled by 10^12.
    pub weight: u128,
}

pub(crate) struct Weights {
    /// In the order of their keys, which settles ties.
    pub targets: Vec<Target>,
    /// A rule that could not weigh, and why.
    pub obstacle: Option<(String, String)>,
}

/// `centers` are the cost centers that may get a share.
pub(crate) fn weigh(
    job: &Job<'_>,
    step: &Step,
    centers: &[u32],
    drivers: &BTreeMap<&str, Values>,
) -> Result<Result<(Output, Weights), Fault>> {
    let (plan, tree) = (job.plan, &job.plan.program.tree);
    let named = drivers.values().flat_map(Values::keys).chain(&step.pool_targets);
    let pools = named
        .filter(|key| step.scope.is_none() && key.starts_with("pool:"))
        .map(|key| (key.as_str(), None));
    let keyed: BTreeMap<&str, Option<u32>> =
        centers.iter().map(|center| (tree.key(*center), Some(*center))).chain(pools).collect();
    let targets: Vec<Target> = keyed
        .into_iter()
        .map(|(key, center)| Target { key: key.to_owned(), center, weight: 0 })
        .collect();

    let mut out = preamble(plan, step, |name| Ok(drivers.get(name).cloned().unwrap_or_default()))?;
    out.column("target.count", [targets.len() as i32]);
    for name in step.reads.iter().map(|read| read.name.as_str()) {
        match name {
            "call.pool" => out.texts(name, [&plan.program.pools[step.pool].key]),
            "target.name" => out.texts(name, targets.iter().map(|target| &target.key)),
            "target.lineage" => out.texts(
                name,
                targets.iter().map(|target| match target.center {
                    Some(center) => {
                        let hour = plan.last_hour_in_scope(step, center);
                        tree.lineage_text(center, hour.unwrap_or(plan.last_hour()))
                    }
                    None => target.key.clone(),
                }),
            ),
            _ => {}
        }
    }
    let place = Place { day: 0, step: step.index, part: 0 };
    let inputs = Inputs { main: targets.len(), ..Inputs::default() };
    job.call(
        place,
        &out.finish(),
        inputs,
        &|target| format!("`{}`", targets[target].key),
        |response, _| {
            job.show(place, response, |verdict| {
                let target = &targets[verdict.input];
                let payer = target.center.map_or(target.key.as_str(), |center| tree.name(center));
                Seen { payer, sku: "", dimensions: "", input: Input::Target }
            });
            let mut weights = Weights { targets: targets.clone(), obstacle: None };
            response.each_verdict(|verdict| {
                let charges = response.charges(&verdict).map(|charge| charge.amount.unsigned_abs());
                weights.targets[verdict.input].weight += charges.sum::<u128>();
                if verdict.outcome == Outcome::Unrated && weights.obstacle.is_none() {
                    weights.obstacle = Some((
                        step.rules[verdict.rule].name.clone(),
                        response.reason(&verdict).to_owned(),
                    ));
                }
            });
            let most = chargebook_sdk::Decimal::MAX.scaled().unsigned_abs();
            match weights.targets.iter().find(|target| target.weight > most) {
                Some(target) => {
                    Err(Fault(format!("gave `{}` a weight past 10^15, an overflow", target.key)))
                }
                None => Ok(weights),
            }
        },
    )
}
