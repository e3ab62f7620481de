//! A month at a glance, for the whole tenant or one team. All of it comes from stored totals.

use std::sync::Arc;

use chargebook_base::clock::now;
use chargebook_base::error::{Kind, Result};
use chargebook_format::calendar::{HOUR, Instant, Period};
use chargebook_format::record::Run;
use chargebook_report::{
    Activity, Anomaly, MonthBills, ShowbackSplit, Statement, TeamTable, WindowBudget,
};

use super::outlook::{PeriodRow, Totals};
use crate::audit::erp_journal::showback_split;
use crate::billing::outdated::{Outdated, RunBasis};
use crate::context::Viewer;
use crate::stored::period::StoredPeriod;
use crate::stored::view::View;

pub struct MonthView {
    /// Without the blockers that have been cleared since it was computed.
    pub statement: Statement,
    /// The cost center that the view is narrowed to.
    pub top: Option<String>,
    pub activity: Activity,
    pub teams: TeamTable,
    /// The budgets of the month's quarter and year.
    pub windows: Vec<WindowBudget>,
    pub anomalies: Vec<Anomaly>,
    /// The end of the last hour that counts as spent.
    pub spent_through: Option<String>,
    /// The periods in which the month's restatements were posted, each once.
    pub restated_in: Vec<Period>,
    /// `None` if the view is narrowed, or the ERP journal charges every bill.
    pub showback: Option<ShowbackSplit>,
    pub outdated: Outdated,
    /// While it is held, nothing that reads the month has to decode its run again.
    pub run: Arc<Run>,
}

/// The month to start on: the newest that has begun in any time zone, or else the earliest.
/// `periods` has the newest first.
pub fn home_period(periods: &[PeriodRow]) -> Option<Period> {
    let current = Period::at(Instant::from_micros(now() + 14 * HOUR), "UTC");
    let begun = periods.iter().find(|row| Some(row.period) <= current);
    begun.or(periods.last()).map(|row| row.period)
}

/// A month's own lines, as corrected. `None` if it has not been run, or did not have that cost center.
pub fn corrected_if_any(
    viewer: &Viewer<'_>,
    period: Period,
    cost_center: Option<&str>,
) -> Result<Option<Statement>> {
    let stored = StoredPeriod::open(viewer, period, View::Corrected);
    match stored.and_then(|stored| stored.statement_with(&[], cost_center)) {
        Err(error) if matches!(error.kind, Kind::Missing | Kind::Invalid) => Ok(None),
        statement => statement.map(Some),
    }
}

impl MonthView {
    pub fn read(viewer: &Viewer<'_>, period: Period, cost_center: Option<&str>) -> Result<Self> {
        let totals = Totals::read(viewer, period, View::Closed, cost_center)?;
        let stored = &totals.stored;
        let corrections = stored.corrections()?;
        let mut statement = stored.statement_with(&corrections, cost_center)?;
        let is_narrowed = cost_center.is_some() || viewer.limit().is_some();
        let top = statement.cost_centers.first().filter(|_| is_narrowed).map(|it| it.name.clone());
        let outdated = Outdated::find(viewer, &RunBasis::of(stored))?;
        statement.blockers.retain(|blocker| !outdated.cleared.contains(blocker));

        let restatements = stored.closings.of(period).filter(|it| !it.is_close());
        let mut restated_in: Vec<_> = restatements.map(|it| it.closing.posted_in).collect();
        restated_in.dedup();

        let as_corrected =
            |period| corrected_if_any(viewer, period, cost_center.or(top.as_deref()));
        let own = (!corrections.is_empty()).then(|| stored.statement_with(&[], cost_center));
        let own = own.transpose()?;
        let own = own.as_ref().unwrap_or(&statement);
        let corrected = if restated_in.is_empty() { None } else { as_corrected(period)? };
        let before = period.previous().map(as_corrected).transpose()?.flatten();
        let budgets = totals.budgets(viewer)?;
        let teams = TeamTable::new(MonthBills {
            bill: &statement,
            own,
            corrected: corrected.as_ref().unwrap_or(own),
            before: before.as_ref().filter(|before| before.currency == statement.currency),
            budgets: &budgets.cost_centers,
        });
        let showback = match is_narrowed {
            true => None,
            false => showback_split(viewer.whole_tenant()?, stored, &corrections)?,
        };
        Ok(Self {
            activity: totals.activity()?,
            anomalies: totals.anomalies()?.anomalies,
            windows: totals.window_budgets(viewer)?,
            spent_through: budgets.through,
            statement,
            top,
            teams,
            restated_in,
            showback,
            run: Arc::clone(&stored.run),
            outdated,
        })
    }
}
