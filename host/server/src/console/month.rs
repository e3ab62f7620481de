//! The month of a whole tenant: its pools, its teams, its days, and its close.

use std::sync::Arc;

use askama::Template;
use chargebook_app::audit::bundle::GetBundle;
use chargebook_app::audit::erp_journal::ExportJournal;
use chargebook_app::billing::close::{ClosePeriod, close_refusal, would_skip_periods};
use chargebook_app::billing::discard::DiscardDraft;
use chargebook_app::billing::estimates::GetEstimates;
use chargebook_app::billing::invoices::GetInvoices;
use chargebook_app::billing::restate::RestatePeriod;
use chargebook_app::billing::run::RunPeriod;
use chargebook_app::facts::void::Void;
use chargebook_app::insight::month::{MonthView, home_period};
use chargebook_app::operation::Operation;
use chargebook_base::error::{Problem, Result};
use chargebook_format::calendar::{Period, PeriodOrRange, PeriodRange};
use chargebook_format::record::{Blocker, BlockerKind, Run};
use chargebook_report::{
    Activity, Anomaly, EstimateRow, ShowbackSplit, Statement, Status, TeamAmounts, TeamRow,
    WindowBudget,
};

use super::charts::{self, Bars, Heat};
use super::pager::{self, Pager};
use super::range;
use super::show;
use super::shown::Shown;
use super::visit::Visit;

/// What the Month and the Team pages both show: a month's view, with its lists cut to a page.
pub struct MonthPanels {
    pub statement: Statement,
    /// The cost center that the view is narrowed to.
    pub top: Option<String>,
    pub activity: Activity,
    pub teams: Vec<TeamRow>,
    pub team_pager: Pager,
    pub has_more_teams: bool,
    pub total: TeamAmounts,
    pub showback: Option<ShowbackSplit>,
    /// Whether corrections of earlier months are posted in this one.
    pub has_corrections: bool,
    /// The months in which this one's corrections are posted.
    pub restated_in: Vec<Period>,
    /// Why the month is out of date, if it is.
    pub outdated: Vec<String>,
    /// Whether a budget counts only a part of its bill as spent so far.
    pub is_part_spent: bool,
    pub spent_through: Option<String>,
    pub has_budgets: bool,
    pub has_invoices: bool,
    pub anomalies: Vec<Anomaly>,
    pub anomaly_count: usize,
    pub anomaly_pager: Pager,
    pub spend: Bars,
    /// The row of `top`, if it has a budget.
    pub budgeted: Option<TeamRow>,
    /// The budgets of the month's quarter and year.
    pub windows: Vec<WindowBudget>,
    pub window_pager: Pager,
    /// The month's quarter and year, with the addresses of their pages.
    pub ranges: Vec<(PeriodRange, String)>,
    /// Held, so that the rest of the page does not decode it again.
    _run: Arc<Run>,
}

impl MonthPanels {
    pub fn read(visit: &Visit<'_>, period: Period, cost_center: Option<&str>) -> Result<Self> {
        let view = MonthView::read(&visit.viewer, period, cost_center)?;
        let all_teams = &view.teams.rows;
        let (teams, team_pager) = pager::slice(visit, "teams", all_teams)?;
        let top_row = view.top.as_ref().and(all_teams.first());
        let is_draft = view.statement.status == Status::Draft;
        let (anomalies, anomaly_pager) = pager::slice(visit, "anomalies", &view.anomalies)?;
        let (windows, window_pager) = pager::slice(visit, "windows", &view.windows)?;
        Ok(Self {
            windows: windows.to_vec(),
            window_pager,
            teams: teams.to_vec(),
            team_pager,
            // The page of invoices says why, if a draft's cannot be computed.
            has_invoices: !visit
                .app
                .perform(GetInvoices { period: PeriodOrRange::Period(period) })
                .is_ok_and(|list| list.invoices.is_empty()),
            ranges: range::links(visit, period, view.top.as_deref())?,
            has_more_teams: teams.len() < all_teams.len(),
            has_corrections: view.statement.lines.has_corrections(),
            has_budgets: all_teams.iter().any(|team| team.budget.is_some()),
            is_part_spent: is_draft && all_teams.iter().any(|team| team.beyond_spent().is_some()),
            budgeted: top_row.filter(|top| top.budget.is_some()).cloned(),
            spend: Bars::of_spend(&view.activity.days, &view.anomalies),
            anomalies: anomalies.to_vec(),
            anomaly_count: view.anomalies.len(),
            anomaly_pager,
            total: view.teams.total,
            showback: view.showback,
            restated_in: view.restated_in,
            outdated: view.outdated.causes,
            spent_through: view.spent_through,
            activity: view.activity,
            statement: view.statement,
            top: view.top,
            _run: view.run,
        })
    }

    pub fn is_draft(&self) -> bool {
        self.statement.status == Status::Draft
    }

    pub fn is_restated(&self) -> bool {
        !self.restated_in.is_empty()
    }

    pub fn is_outdated(&self) -> bool {
        !self.outdated.is_empty()
    }

    pub fn month_before(&self) -> String {
        self.statement.period.previous().map(show::short_month).unwrap_or_default()
    }
}

#[derive(Template)]
#[template(path = "console/month.html")]
struct MonthPage<'a> {
    visit: &'a Visit<'a>,
    period: Period,
    panels: &'a MonthPanels,
    heat: Option<(&'a str, Heat)>,
    /// The kinds of the month's blockers, each once.
    kinds: Vec<BlockerKind>,
    /// Why a close would be refused, whatever the draft says.
    refusal: Vec<Problem>,
    /// Whether closing the month would be the first close, and pass over an earlier month.
    skips_drafts: bool,
    /// Empty for a reader who may not see the ledger.
    estimates: &'a [EstimateRow],
    estimate_pager: Pager,
}

impl MonthPage<'_> {
    fn can_close(&self) -> bool {
        self.panels.is_draft()
            && self.refusal.is_empty()
            && !self.panels.is_outdated()
            && self.kinds.iter().all(|kind| kind.is_acceptable())
    }
}

#[derive(Template)]
#[template(path = "console/not_run.html")]
struct NotRunPage<'a> {
    visit: &'a Visit<'a>,
    period: Option<Period>,
}

/// Each kind once. Blockers come sorted by kind.
pub fn blocker_kinds(blockers: &[Blocker]) -> Vec<BlockerKind> {
    let mut kinds: Vec<_> = blockers.iter().map(|blocker| blocker.kind).collect();
    kinds.dedup();
    kinds
}

pub fn no_month_yet(visit: &Visit<'_>, tab: &'static str) -> Result<Shown> {
    Shown::page(tab, "No month yet", &NotRunPage { visit, period: None })
}

pub fn latest(visit: &Visit<'_>) -> Result<Shown> {
    match home_period(&visit.periods()?) {
        Some(period) => Ok(Shown::Redirect(visit.month(period))),
        None => no_month_yet(visit, "Month"),
    }
}

/// The page to show in place of a month's, if it has not been run.
pub fn not_run(visit: &Visit<'_>, tab: &'static str, period: Period) -> Result<Option<Shown>> {
    let is_run = visit.periods()?.iter().any(|row| row.period == period);
    let page =
        || Shown::page(tab, show::month(period), &NotRunPage { visit, period: Some(period) });
    (!is_run).then(page).transpose()
}

pub fn page(visit: &Visit<'_>) -> Result<Shown> {
    let period = match range::asked(visit)? {
        PeriodOrRange::Period(period) => period,
        PeriodOrRange::Range(range) => return range::page(visit, range),
    };
    if visit.viewer.limit().is_some() {
        return Ok(Shown::Redirect(visit.month(period) + "/team"));
    }
    if let Some(shown) = not_run(visit, "Month", period)? {
        return Ok(shown);
    }
    let panels = &MonthPanels::read(visit, period, None)?;
    let skus = &panels.activity.skus;
    let asked_sku = visit.sent.text("sku");
    let sku = skus.iter().find(|hours| Some(hours.sku.as_str()) == asked_sku).or(skus.first());
    let kinds = blocker_kinds(&panels.statement.blockers);
    let tenant = visit.viewer.whole_tenant()?;
    let refusal = if panels.is_draft() { close_refusal(tenant, period)? } else { None };
    let refusal = refusal.map(|error| error.problems).unwrap_or_default();
    let heat = sku.map(|sku| (sku.sku.as_str(), Heat::new(sku)));
    let skips_drafts = would_skip_periods(tenant, period)?;
    let open =
        visit.may(GetEstimates::ENDPOINT).then(|| visit.app.perform(GetEstimates { period }));
    let estimates = open.transpose()?.map(|open| open.estimates).unwrap_or_default();
    let (estimates, estimate_pager) = pager::slice(visit, "estimates", &estimates)?;
    let month = MonthPage {
        visit,
        period,
        panels,
        heat,
        kinds,
        refusal,
        skips_drafts,
        estimates,
        estimate_pager,
    };
    Shown::page("Month", show::month(period), &month)
}

pub fn discard(visit: &Visit<'_>) -> Result<Shown> {
    let period = visit.sent.required("period")?;
    visit.app.perform(DiscardDraft { period })?;
    Ok(visit.go(""))
}
