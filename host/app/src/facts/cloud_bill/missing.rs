//! Finds the cloud accounts whose bill has not come, so that their cost is not left out in silence.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_base::error::Result;
use chargebook_format::calendar::Period;
use chargebook_format::facts::Delivery;
use chargebook_format::record::{Blocker, BlockerKind};
use chargebook_format::words::grouped;
use chargebook_store::Db;

use super::{SOURCE_PREFIX, exact, stored, stored_bills, tally};

/// The deliveries that are a month's own bill. Stray rows of another month's bill do not count.
fn bill_of(deliveries: &[Delivery], period: Period) -> impl Iterator<Item = &Delivery> {
    deliveries.iter().filter(move |delivery| delivery.period == period && !delivery.is_stray())
}

/// A blocker for each source that had a bill for the last closed period, and has none for the open
/// `period`.
pub fn blockers(db: &mut Db<'_>, period: Period, log_size: u64) -> Result<Vec<Blocker>> {
    let last_closed = db.closings(log_size)?.first_open().and_then(Period::previous);
    let Some(last_closed) = last_closed.filter(|closed| *closed < period) else {
        return Ok(Vec::new());
    };
    let sources: BTreeMap<String, Vec<Delivery>> = stored_bills(db, log_size)?
        .iter()
        .map(|(source, facts)| (source.clone(), stored::deliveries(source, facts)))
        .collect();
    // An account's bill may come under another `--source` each month.
    let under_new_names: BTreeSet<(&String, &String)> = sources
        .values()
        .filter(|deliveries| bill_of(deliveries, last_closed).next().is_none())
        .flat_map(|deliveries| bill_of(deliveries, period))
        .filter_map(|delivery| Some((&delivery.costs.first()?.pool, &delivery.accounts)))
        .flat_map(|(pool, accounts)| accounts.iter().map(move |account| (pool, account)))
        .collect();
    let mut blockers = Vec::new();
    for (source, deliveries) in &sources {
        let costs = || bill_of(deliveries, last_closed).flat_map(|delivery| &delivery.costs);
        let Some(pool) = costs().next().map(|cost| &cost.pool) else { continue };
        let accounts = |month| bill_of(deliveries, month).flat_map(|delivery| &delivery.accounts);
        let billed: BTreeSet<&String> = accounts(period).collect();
        let own_name = source.strip_prefix(&format!("{SOURCE_PREFIX}{pool}:"));
        // Costs stored with no delivery know their source's name, which may be no account's.
        let is_billed = |account: &String| {
            billed.contains(account)
                || under_new_names.contains(&(pool, account))
                || (!billed.is_empty() && Some(account.as_str()) == own_name)
        };
        let Some(account) = accounts(last_closed).find(|account| !is_billed(account)) else {
            continue;
        };
        let amount = exact(tally(costs()))?;
        let of_account = if Some(account.as_str()) == own_name {
            String::new()
        } else {
            format!(" of account `{account}`")
        };
        let message = format!(
            "{source} has no bill{of_account} for {period}, and gave {} for {last_closed}",
            grouped(&amount.to_string())
        );
        let remedy = format!(
            "import it: chargebook import focus FILE --pool {pool}; if the account has closed, accept no_cost"
        );
        blockers.push(Blocker::new(BlockerKind::NoCost, message, remedy).about(source, amount));
    }
    Ok(blockers)
}
