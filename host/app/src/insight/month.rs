//! A month at a glance, for the whole tenant or one team. All of it comes from stored totals.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_base::error::{Kind, Result};
use chargebook_format::calendar::Period;
use chargebook_report::{Activity, Anomaly, BudgetRow, CostCenterRow, Difference, Statement};

use super::outlook::Totals;
use crate::context::Viewer;
use crate::stored::period::StoredPeriod;
use crate::stored::view::View;

pub struct MonthView {
    pub statement: Statement,
    /// The cost center that the view is narrowed to.
    pub top: Option<String>,
    pub activity: Activity,
    /// The change in the total since the month before.
    pub change: Option<Difference>,
    /// In the order of the statement's cost centers.
    pub teams: Vec<TeamRow>,
    pub anomalies: Vec<Anomaly>,
}

#[derive(Clone)]
pub struct TeamRow {
    pub center: CostCenterRow,
    pub is_parent: bool,
    pub change: Option<Difference>,
    pub budget: Option<BudgetRow>,
}

/// `None` if the month has not been run, or did not have that cost center.
pub fn statement_if_any(
    viewer: &Viewer<'_>,
    period: Period,
    cost_center: Option<&str>,
) -> Result<Option<Statement>> {
    match StoredPeriod::open(viewer, period, View::Closed).and_then(|it| it.statement(cost_center))
    {
        Err(error) if matches!(error.kind, Kind::Missing | Kind::Invalid) => Ok(None),
        statement => statement.map(Some),
    }
}

impl MonthView {
    pub fn read(viewer: &Viewer<'_>, period: Period, cost_center: Option<&str>) -> Result<Self> {
        let totals = Totals::read(viewer, period, View::Closed, cost_center)?;
        let statement = totals.stored.statement(cost_center)?;
        let is_narrowed = cost_center.is_some() || viewer.limit().is_some();
        let top = statement.cost_centers.first().filter(|_| is_narrowed).map(|it| it.name.clone());

        let before = match period.previous() {
            Some(previous) => statement_if_any(viewer, previous, cost_center.or(top.as_deref()))?,
            None => None,
        };
        let before = before.filter(|before| before.currency == statement.currency);
        let centers_before = before.iter().flat_map(|before| &before.cost_centers);
        let paid_before: BTreeMap<_, _> =
            centers_before.map(|it| (&it.name, it.rolled_up)).collect();
        let budgets =
            totals.budgets(viewer)?.cost_centers.into_iter().filter(|it| it.budget.is_some());
        let mut budgets: BTreeMap<_, _> = budgets.map(|row| (row.name.clone(), row)).collect();
        let parents: BTreeSet<_> =
            statement.cost_centers.iter().filter_map(|it| it.parent.as_ref()).collect();
        let row = |center: &CostCenterRow| TeamRow {
            is_parent: parents.contains(&center.name),
            change: before.is_some().then(|| {
                let paid = paid_before.get(&center.name).copied().unwrap_or_default();
                Difference::between(paid, center.rolled_up)
            }),
            budget: budgets.remove(&center.name),
            center: center.clone(),
        };
        Ok(Self {
            teams: statement.cost_centers.iter().map(row).collect(),
            change: before.as_ref().map(|it| Difference::between(it.total, statement.total)),
            activity: totals.activity()?,
            anomalies: totals.anomalies()?.anomalies,
            statement,
            top,
        })
    }
}
