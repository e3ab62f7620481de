//! `gc`: drops the results that no close, latest draft or running job needs. Facts always stay.
//! With a bucket, it also moves the detail of closed months there.

use std::collections::BTreeSet;

use chargebook_base::error::Result;
use chargebook_engine::run::{CostIndex, DayTotals};
use chargebook_format::blob::Hash;
use chargebook_format::record::Run;
use chargebook_store::{Db, Job, NOW, StoredClosing, StoredDay, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bucket::{Moved, move_out};
use crate::access::Access;
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, JobOperation, Operation, UseCase};
use crate::stored::inputs::RunInputs;
use crate::stored::jobs::start_job;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Freed {
    pub blobs: u64,
    pub bytes: u64,
    /// What went to the bucket, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved: Option<Moved>,
}

/// Drops the days and summaries that nothing can use. Returns the results that are still needed.
fn drop_unused_days(db: &mut Db<'_>) -> Result<BTreeSet<Hash>> {
    let mut needed = BTreeSet::new();
    let mut reusable = BTreeSet::new();
    let leased = db.leased_periods()?;
    let mut runs: Vec<_> = db.closings(NOW)?.all.iter().map(StoredClosing::stored_run).collect();
    for period in db.draft_periods()? {
        if let Some(draft) = db.draft(period)? {
            runs.push(draft);
        }
    }
    for stored in runs {
        // The next draft reuses a run's days, and the console traces a line with them.
        let inputs: RunInputs = db.document(stored.inputs)?;
        reusable.extend(inputs.day_keys);
        let run: Run = db.document(stored.run)?;
        needed.extend(run.responses());
        needed.extend([stored.run, stored.inputs, inputs.overview]);
        if let Some(costs) = inputs.costs {
            needed.extend(db.document::<CostIndex>(costs)?.days.into_iter().chain([costs]));
        }
    }
    for run in db.summarised_runs()?.into_iter().filter(|run| !needed.contains(run)) {
        db.drop_cost_summary(run)?;
    }
    for StoredDay { key, period, totals } in db.days()? {
        if reusable.contains(&key) || leased.contains(&period) {
            let day: DayTotals = db.document(totals)?;
            needed.extend(day.calls.iter().map(|call| call.response));
            needed.extend([totals, day.costs]);
        } else {
            db.drop_day(key)?;
        }
    }
    Ok(needed)
}

/// A bucket that is away is only warned of, since the blobs then stay in the database.
fn tend_bucket(tenant: &WholeTenant<'_>) -> Result<Option<Moved>> {
    let tended =
        move_out(tenant).and_then(|moved| tenant.store().delete_stray_objects().map(|()| moved));
    tenant.progress().proceed()?;
    if let Err(error) = &tended {
        let cause = error.clone().for_tenant();
        tenant.progress().warn(&format!(
            "the bucket was not brought up to date, and nothing is lost: {cause}; `chargebook bucket fill` says why"
        ));
    }
    Ok(tended.ok())
}

fn gc(tenant: &WholeTenant<'_>) -> Result<Freed> {
    // No run can store anything while this transaction lasts.
    let mut freed = tenant.write(|db| {
        let needed = drop_unused_days(db)?;
        let mut freed = Freed::default();
        // A busy day stores responses before it ends, and until then no row names them.
        if !db.leased_periods()?.is_empty() {
            tenant
                .progress()
                .warn("a run is under way, or was killed within the hour, so no blob was dropped");
            return Ok(freed);
        }
        for blob in db.blob_sizes()? {
            if blob.is_result && !needed.contains(&blob.hash) {
                db.drop_result(blob.hash)?;
                freed.blobs += 1;
                freed.bytes += blob.bytes;
            }
        }
        Ok(freed)
    })?;
    if tenant.store().bucket.is_some() {
        freed.moved = tend_bucket(tenant)?;
    }
    if (freed.blobs > 0 || freed.moved.is_some_and(|moved| moved.blobs > 0))
        && let Err(error) = tenant.store().shrink()
    {
        tenant.progress().warn(&format!(
            "the space is free for reuse, but the file was not made smaller: {error}"
        ));
    }
    Ok(freed)
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gc {}

impl Operation for Gc {
    const ENDPOINT: Endpoint = Endpoint {
        id: "gc",
        route: "POST /gc",
        access: Access::ADMIN,
        body: Body::None,
        summary: "Drop what only superseded drafts needed",
    };
}

impl UseCase for Gc {
    type Reply = Freed;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Freed> {
        gc(viewer.whole_tenant()?)
    }
}

impl JobOperation for Gc {
    fn start(self, tenant: &WholeTenant<'_>) -> Result<Job> {
        start_job(tenant, Task::Gc)
    }
}
