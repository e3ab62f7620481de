//! Budgets and anomalies as events, each of which is announced once.

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Period;
use chargebook_engine::report::AnomalyKind;
use chargebook_engine::words::grouped;
use chargebook_sdk::abi::fold;
use serde_json::{Value, json};

use super::{App, View};
use crate::error::Result;
use crate::files::moment;

impl App<'_> {
    /// Keeps those of the period's events that are new, to be sent.
    pub fn raise_alerts(&self, period: Period) -> Result<()> {
        let (totals, mut events) = (self.totals(period, View::Closed, None)?, Vec::new());
        let budgets = totals.budgets(&self.active_book()?)?;
        // `which` tells an event from the others of its type, team and month.
        let mut raise = |kind: &str, team: &str, which: &str, message: &str, details: Value| {
            let id = Hash::of(
                json!([self.tenant, period, kind, fold(team), which]).to_string().as_bytes(),
            );
            let data = json!({
                "tenant": self.tenant, "period": period, "cost_center": team, "currency": budgets.currency,
                "message": message, "details": details,
            });
            events.push((id, json!({ "type": kind, "timestamp": moment(), "data": data })));
        };
        for row in budgets.cost_centers.iter().filter(|row| row.is_own) {
            let [spent, projected, budget] =
                [&row.spent, &row.projected, row.budget.as_ref().unwrap_or(&row.spent)]
                    .map(|it| grouped(it));
            let (name, currency) = (&row.name, &budgets.currency);
            for threshold in &row.reached {
                let message = format!(
                    "{name} has spent {spent} {currency} in {period}, which reaches {threshold} of its budget of {budget}"
                );
                raise(
                    "budget.threshold",
                    name,
                    threshold,
                    &message,
                    json!({ "threshold": threshold, "budget": row }),
                );
            }
            if row.is_heading_over && !row.is_over {
                let message = format!(
                    "{name} is heading for {projected} {currency} in {period}, against a budget of {budget}"
                );
                raise("budget.projected", name, "", &message, json!({ "budget": row }));
            }
        }
        for anomaly in totals.anomalies()?.anomalies {
            let (kind, which) = match anomaly.kind {
                AnomalyKind::Spike => ("anomaly.spike", anomaly.date.as_ref()),
                AnomalyKind::Drop => ("anomaly.drop", anomaly.date.as_ref()),
                AnomalyKind::Idle => {
                    ("anomaly.idle", anomaly.workloads.first().map(|first| &first.name))
                }
            };
            raise(
                kind,
                &anomaly.cost_center,
                which.map_or("", String::as_str),
                &anomaly.message,
                json!(anomaly),
            );
        }
        self.write(|db| {
            events.iter().try_for_each(|(id, body)| db.add_alert(*id, &body.to_string()))
        })
    }
}
