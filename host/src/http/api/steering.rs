//! Budgets, anomalies, the change between months, and disputes.

use chargebook_engine::calendar::Period;
use chargebook_engine::report::{Activity, Budgets, Variance};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Id, Nothing, Paging, Why};
use crate::app::disputes::{Dispute, Upholding};
use crate::app::outlook::{Anomalies, PeriodRow, Totals};
use crate::app::{Reason, View};
use crate::auth::Access;
use crate::error::Result;
use crate::http::answer::Page;
use crate::http::body::Json;
use crate::http::route::{Call, Route};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            "GET /periods",
            Access::BILLS,
            list_periods,
            "The months that have been run, the newest first",
        ),
        Route::new(
            "GET /periods/{period}/activity",
            Access::BILLS,
            activity,
            "Spend by day, and use by hour",
        ),
        Route::new(
            "GET /periods/{period}/budgets",
            Access::BILLS,
            budgets,
            "Budgets, spend so far, and projections",
        ),
        Route::new(
            "GET /periods/{period}/anomalies",
            Access::BILLS,
            anomalies,
            "Days that stand out, and idle GPUs",
        ),
        Route::new(
            "GET /periods/{period}/variance",
            Access::BILLS,
            variance,
            "Why each bill differs in another month",
        ),
        Route::new("POST /disputes", Access::CONTEST, contest, "Contest a line"),
        Route::new("GET /disputes", Access::BILLS, list_disputes, "The disputes, the newest first"),
        Route::new(
            "POST /disputes/{id}/reject",
            Access::APPROVE,
            reject_dispute,
            "Let the line stand",
        ),
        Route::new(
            "POST /disputes/{id}/settle",
            Access::APPROVE,
            settle_dispute,
            "Close a dispute with no credit",
        ),
        Route::new(
            "POST /disputes/{id}/uphold",
            Access::APPROVE,
            uphold_dispute,
            "Credit the team, with a manual entry",
        ),
    ]
}

fn list_periods(call: &Call<'_>, paging: Paging, (): ()) -> Result<Page<PeriodRow>> {
    let number: fn(&PeriodRow) -> u64 = |row| row.period.first_day().days().unsigned_abs().into();
    let fetch = |before, limit| {
        Ok(call
            .app
            .periods()?
            .into_iter()
            .filter(|row| number(row) < before)
            .take(limit as usize)
            .collect())
    };
    paging.page::<PeriodRow>(u64::MAX, fetch, number)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Watched {
    period: Period,
    /// Only this cost center and all below it.
    cost_center: Option<String>,
}

impl Watched {
    fn totals(&self, call: &Call<'_>) -> Result<Totals> {
        call.app.totals(self.period, View::Closed, self.cost_center.as_deref())
    }
}

fn activity(call: &Call<'_>, watched: Watched, (): ()) -> Result<Activity> {
    watched.totals(call)?.activity()
}

fn budgets(call: &Call<'_>, watched: Watched, (): ()) -> Result<Budgets> {
    watched.totals(call)?.budgets(&call.app.active_book()?)
}

fn anomalies(call: &Call<'_>, watched: Watched, (): ()) -> Result<Anomalies> {
    watched.totals(call)?.anomalies()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Months {
    period: Period,
    to: Period,
    cost_center: Option<String>,
}

fn variance(
    call: &Call<'_>,
    Months { period, to, cost_center }: Months,
    (): (),
) -> Result<Variance> {
    call.app.variance(period, to, cost_center.as_deref())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewDispute {
    period: Period,
    /// The line's id, or its start.
    line: String,
    reason: Reason,
}

fn contest(call: &Call<'_>, _: Nothing, Json(new): Json<NewDispute>) -> Result<Dispute> {
    call.app.contest(new.period, &new.line, &new.reason)
}

fn list_disputes(call: &Call<'_>, paging: Paging, (): ()) -> Result<Page<Dispute>> {
    paging.page(u64::MAX, |before, limit| call.app.disputes(before, limit), |dispute| dispute.id)
}

fn reject_dispute(
    call: &Call<'_>,
    Id { id }: Id,
    Json(Why { reason }): Json<Why>,
) -> Result<Dispute> {
    call.app.reject_dispute(id, &reason)
}

fn settle_dispute(
    call: &Call<'_>,
    Id { id }: Id,
    Json(Why { reason }): Json<Why>,
) -> Result<Dispute> {
    call.app.settle_dispute(id, &reason)
}

fn uphold_dispute(
    call: &Call<'_>,
    Id { id }: Id,
    Json(upholding): Json<Upholding>,
) -> Result<Dispute> {
    call.app.uphold_dispute(id, &upholding)
}
