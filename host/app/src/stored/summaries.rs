//! Keeps a run's summary for queries, made at its close or else by its first query.

use chargebook_base::error::Result;
use chargebook_engine::run::{CostIndex, DayCosts};
use chargebook_format::blob::{Blob, Hash};
use chargebook_format::codec::Document;
use chargebook_report::costs::{BilledMonth, MonthCosts, MonthSummary};
use chargebook_store::Db;

use super::period::StoredPeriod;
use super::rules::tree_of;
use crate::context::WholeTenant;

/// A larger month is left for its first query to summarise, so that its close takes no more memory.
const MOST_LINES_AT_CLOSE: usize = 200_000;
const MOST_PLAIN_BYTES_AT_CLOSE: usize = 128 << 20;

/// `None` if the run has none that can be read.
pub(crate) fn summary(tenant: &WholeTenant<'_>, run: Hash) -> Result<Option<MonthSummary>> {
    let stored = tenant.read(|db| db.cost_summary(run))?;
    Ok(stored.and_then(|blob| MonthSummary::decode(&blob.unpack().ok()?).ok()))
}

/// A summary only saves time. So a store that cannot take it, as when it is read-only, is no error.
pub(crate) fn keep_summary(tenant: &WholeTenant<'_>, run: Hash, costs: &MonthCosts<'_>) {
    if let Some(Ok(packed)) = costs.summary().map(|summary| Blob::pack(&summary.encode())) {
        let _ = tenant.stage_if_free(|db| db.set_cost_summary(run, &packed));
    }
}

/// An index of costs, and the blobs of its days.
pub(crate) fn read_costs(db: &mut Db<'_>, index: Hash) -> Result<(CostIndex, Vec<Blob>)> {
    let index: CostIndex = db.document(index)?;
    let days = index.days.iter().map(|day| db.blob(*day)).collect::<Result<_>>()?;
    Ok((index, days))
}

pub(crate) fn summarise_close(tenant: &WholeTenant<'_>, closed: &StoredPeriod<'_>) -> Result<()> {
    let StoredPeriod { rules, run, .. } = closed;
    let is_small = run.movements.lines.len() <= MOST_LINES_AT_CLOSE;
    let Some(index) = closed.inputs.costs.filter(|_| is_small) else { return Ok(()) };
    let (index, days) = tenant.read(|db| read_costs(db, index))?;
    if days.iter().filter_map(Blob::stated_size).sum::<usize>() > MOST_PLAIN_BYTES_AT_CLOSE {
        return Ok(());
    }
    let tree = tree_of(rules)?;
    let month = BilledMonth {
        rules,
        run,
        corrections: &[],
        index: &index,
        tops: None,
        latest_tree: &tree,
        todays_tree: &tree,
    };
    let costs = MonthCosts::new(&month, days.iter().map(|blob| DayCosts::decode(&blob.unpack()?)))?;
    keep_summary(tenant, closed.stored.run, &costs);
    Ok(())
}
