//! Which steps' charges a commitment or a tier replaces.

use chargebook_format::RuleFault;
use chargebook_format::words::suggest;
use chargebook_sandbox::read::LIST_PRICE;
use chargebook_sdk::abi::{Stage, fold};

use super::pool::{Pool, PriceList};
use super::step::Step;

/// Each list is added up for every slice of its pool.
const MAX_LISTS: usize = 64;

/// The first `commit-discount` and `tiers`, which replace all that usage was charged, in any unit.
const OUTDATED_MODULES: [&str; 2] = [
    "07504c451c9eb84594d593e2ab9bb8d6805d830e40ca562d095531a386847b7c",
    "158a2d7560d3a62316ea34a9e27c6b55779364bc8f03733d6b883b86c2e241c4",
];

impl Step {
    pub fn is_outdated(&self) -> bool {
        self.stage == Stage::Adjust
            && OUTDATED_MODULES.contains(&self.spec.module.to_string().as_str())
    }
}

impl PriceList {
    /// Whether the step's charges are part of the list price.
    pub fn counts(&self, step: usize) -> bool {
        self.sources.contains(&step) || self.modifiers.contains(&step)
    }
}

/// Gives the pool its distinct price lists, and each step that needs a list the place of that list.
pub(super) fn assign(pool: &mut Pool, steps: &mut [Step]) -> Result<(), RuleFault> {
    let where_holds = |test: fn(&Step) -> bool| -> Vec<usize> {
        pool.steps.iter().copied().filter(|index| test(&steps[*index])).collect()
    };
    let usual = PriceList {
        sources: where_holds(|step| step.base),
        modifiers: where_holds(|step| !step.base && step.policy.manifest().name == "time-of-use"),
    };
    for (place, index) in pool.steps.iter().copied().enumerate() {
        let step = &steps[index];
        let list = if !step.spec.replaces.is_empty() {
            named_list(step, &pool.steps[..place], steps)?
        } else if step.reads(LIST_PRICE) || step.is_outdated() {
            usual.clone()
        } else {
            continue;
        };
        let known = pool.price_lists.iter().position(|known| *known == list);
        if known.is_none() {
            if pool.price_lists.len() == MAX_LISTS {
                let cause =
                    format!("pool `{}` has more than {MAX_LISTS} different lists", pool.name);
                return Err(step.fault("replaces", cause, "give more of its steps the same list"));
            }
            pool.price_lists.push(list);
        }
        steps[index].price_list = Some(known.unwrap_or(pool.price_lists.len().saturating_sub(1)));
    }
    Ok(())
}

/// The list that a step's `replaces` names, among the `earlier` steps of its pool.
fn named_list(step: &Step, earlier: &[usize], steps: &[Step]) -> Result<PriceList, RuleFault> {
    if !step.reads(LIST_PRICE) {
        let cause = format!("this module of `{}` replaces no list price", step.spec.policy);
        let remedy =
            if step.is_outdated() { "run `chargebook policy upgrade`" } else { "remove it" };
        return Err(step.fault("replaces", cause, remedy));
    }
    let names = || earlier.iter().map(|index| steps[*index].spec.name.as_str());
    let find = |key: &String| {
        let found = earlier.iter().copied().find(|index| fold(&steps[*index].spec.name) == *key);
        found.ok_or_else(|| {
            let cause =
                format!("no step `{key}` charges pool `{}` before this one", step.spec.pool);
            step.fault(
                "replaces",
                cause,
                suggest(key, names(), "name an earlier step of that pool"),
            )
        })
    };
    let sources = step.spec.replaces.iter().map(find).collect::<Result<_, _>>()?;
    Ok(PriceList { sources, modifiers: Vec::new() })
}
