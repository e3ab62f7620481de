//! Costs and drivers that the rules cannot take in.

use std::collections::BTreeMap;

use chargebook_format::record::{Blocker, BlockerKind};
use chargebook_format::rules::Exchange;
use chargebook_format::scaled::Amount;
use chargebook_format::words::about;

use crate::plan::Plan;

/// A blocker for each pool's costs in each currency with no rate. Such costs are left out of the pool.
pub(super) fn foreign_costs(plan: &Plan<'_>) -> Vec<Blocker> {
    let own = &plan.program.rules.currency;
    let mut sums: BTreeMap<(&str, &str), Amount> = BTreeMap::new();
    for cost in plan
        .facts
        .costs
        .iter()
        .filter(|cost| !cost.is_in(own) && !plan.facts.conversions.contains_key(&cost.currency))
    {
        sums.entry((&cost.pool, &cost.currency)).or_default().add(cost.amount.into());
    }
    let blocker = |((pool, currency), sum): ((&str, &str), Amount)| {
        let message = format!(
            "pool `{}` has costs of {} {currency}, and there is no exchange rate to {}",
            plan.program.pool_name(pool),
            about(sum.shown()),
            own.code
        );
        let days = match plan.program.rules.exchange {
            Exchange::Closing => "one of the last 8 days of",
            Exchange::Average => "some day of",
        };
        let remedy = format!(
            "under [inputs], name `exchange_rates` with a rate for {days} {}, or with a locked rate for all of it",
            plan.calendar.period
        );
        Blocker::new(BlockerKind::NoRate, message, remedy)
            .about(format!("{pool} in {currency}"), sum.shown())
    };
    sums.into_iter().map(blocker).collect()
}

/// A blocker for each name that has drivers and is no cost center.
pub(super) fn unknown_targets<'a>(plan: &'a Plan<'_>) -> impl Iterator<Item = Blocker> + 'a {
    plan.stated.unknown_targets.iter().map(|(name, sum)| {
        let message = format!("drivers are given for `{name}`, which the rules do not declare");
        let remedy =
            "declare it with an `until`, or as an alias; a closed period then takes --reprice";
        Blocker::new(BlockerKind::Unassigned, message, remedy)
            .about(format!("drivers of {name}"), sum.shown())
    })
}
