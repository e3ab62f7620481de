//! Budgets and anomalies as events, each of which is announced once.

use chargebook_base::clock::moment;
use chargebook_base::error::Result;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::Period;
use chargebook_report::AnomalyKind;
use chargebook_sdk::abi::fold;
use serde_json::{Value, json};

use crate::context::WholeTenant;
use crate::insight::outlook::Totals;
use crate::stored::view::View;

/// Stores the period's budget and anomaly events, to be sent. An event that is stored already is
/// skipped.
pub fn raise_alerts(tenant: &WholeTenant<'_>, period: Period) -> Result<()> {
    let viewer = tenant.as_viewer();
    let totals = Totals::read(&viewer, period, View::Closed, None)?;
    let budgets = totals.budgets(&viewer)?;
    let mut events = Vec::new();
    // `which` tells an event from the others of its type, team and month.
    let mut raise = |kind: &str, team: &str, which: &str, message: &str, details: Value| {
        let id = Hash::of(
            json!([tenant.name(), period, kind, fold(team), which]).to_string().as_bytes(),
        );
        let data = json!({
            "tenant": tenant.name(), "period": period, "cost_center": team, "currency": budgets.currency,
            "message": message, "details": details,
        });
        events.push((id, json!({ "type": kind, "timestamp": moment(), "data": data })));
    };
    for row in budgets.cost_centers.iter().filter(|row| row.is_own) {
        let spent = row.spent.grouped();
        let projected = row.projected.grouped();
        let budget = row.budget.unwrap_or(row.spent).grouped();
        let name = &row.name;
        let currency = &budgets.currency;
        for threshold in &row.reached {
            let message = format!(
                "{name} has spent {spent} {currency} in {period}, which reaches {threshold} of its budget of {budget}"
            );
            raise(
                "budget.threshold",
                name,
                &threshold.to_string(),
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
    tenant.write(|db| {
        for (id, body) in &events {
            db.add_alert(*id, &body.to_string())?;
        }
        Ok(())
    })
}
