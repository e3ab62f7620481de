//! The month of a whole tenant: its pools, its teams, its days, and its close.

use std::collections::BTreeMap;

use askama::Template;
use chargebook_engine::calendar::Period;
use chargebook_engine::report::{
    Activity, Anomaly, BudgetRow, CostCenterRow, Difference, Statement, Status,
};
use chargebook_engine::run::BlockerKind;

use super::charts::{self, Bars, Heat};
use super::frame::Shown;
use super::show::{self, Pager};
use super::visit::{Visit, if_any};
use crate::app::View;
use crate::auth::Access;
use crate::error::Result;

/// What the Month and the Team pages both show, all of it from stored totals.
pub struct Standing {
    pub statement: Statement,
    /// The cost center that it is narrowed to.
    pub top: Option<String>,
    pub activity: Activity,
    pub change: Option<Difference>,
    pub teams: Vec<TeamRow>,
    pub team_pager: Pager,
    pub has_budgets: bool,
    pub anomalies: Vec<Anomaly>,
    pub anomaly_count: usize,
    pub anomaly_pager: Pager,
    pub spend: Bars,
    /// That of the cost center that was asked for.
    pub budget: Option<BudgetRow>,
}

pub struct TeamRow {
    pub center: CostCenterRow,
    pub is_parent: bool,
    pub change: Option<Difference>,
    pub budget: Option<BudgetRow>,
}

impl Standing {
    pub fn read(v: &Visit<'_>, period: Period, name: Option<&str>) -> Result<Self> {
        let statement = v.app.statement(period, View::Closed, name)?;
        let is_narrowed = name.is_some() || v.app.within.is_some();
        let top = statement.cost_centers.first().filter(|_| is_narrowed).map(|it| it.name.clone());
        let name = name.or(top.as_deref());
        let totals = v.app.totals(period, View::Closed, name)?;
        let before = period.previous().map(|it| if_any(v.app.statement(it, View::Closed, name)));
        let before = before.transpose()?.flatten().filter(|it| it.currency == statement.currency);
        let paid = before.iter().flat_map(|before| &before.cost_centers);
        let paid: BTreeMap<_, _> = paid.map(|it| (&it.name, it.rolled_up.as_str())).collect();
        let budgets = totals.budgets(&v.app.active_book()?)?.cost_centers;
        let budgets = budgets.iter().filter(|row| row.budget.is_some());
        let budgets: BTreeMap<_, _> = budgets.map(|row| (&row.name, row)).collect();
        let budget = |center: &CostCenterRow| budgets.get(&center.name).map(|it| (*it).clone());
        let row = |center: &CostCenterRow| TeamRow {
            is_parent: statement
                .cost_centers
                .iter()
                .any(|it| it.parent.as_ref() == Some(&center.name)),
            change: before.as_ref().and_then(|_| {
                Difference::between(paid.get(&center.name).unwrap_or(&"0"), &center.rolled_up)
            }),
            budget: budget(center),
            center: center.clone(),
        };
        let (teams, team_pager) = show::page(v, "teams", &statement.cost_centers)?;
        let (activity, all) = (totals.activity()?, totals.anomalies()?.anomalies);
        let (anomalies, anomaly_pager) = show::page(v, "anomalies", &all)?;
        Ok(Self {
            change: before.as_ref().and_then(|it| Difference::between(&it.total, &statement.total)),
            teams: teams.iter().map(row).collect(),
            team_pager,
            has_budgets: !budgets.is_empty(),
            budget: name.and(statement.cost_centers.first()).and_then(budget),
            spend: Bars::of_spend(&activity.days, &all),
            anomalies: anomalies.to_vec(),
            anomaly_count: all.len(),
            anomaly_pager,
            activity,
            statement,
            top,
        })
    }

    pub fn is_draft(&self) -> bool {
        self.statement.status == Status::Draft
    }

    pub fn month_before(&self) -> String {
        self.statement.period.previous().map(show::short_month).unwrap_or_default()
    }
}

#[derive(Template)]
#[template(path = "console/month.html")]
struct Month<'a> {
    v: &'a Visit<'a>,
    period: Period,
    s: &'a Standing,
    heat: Option<(&'a str, Heat)>,
    /// The kinds of its blockers, each once.
    kinds: Vec<BlockerKind>,
    is_restated: bool,
    /// Whether closing it would be the first close, and pass over an earlier month.
    skips_drafts: bool,
}

impl Month<'_> {
    fn can_close(&self) -> bool {
        self.kinds.iter().all(|kind| kind.is_acceptable())
    }
}

#[derive(Template)]
#[template(path = "console/not_run.html")]
struct NotRun<'a> {
    v: &'a Visit<'a>,
    period: Option<Period>,
}

pub fn latest(v: &Visit<'_>) -> Result<Shown> {
    match v.app.periods()?.first() {
        Some(row) => Ok(Shown::Redirect(v.month(row.period))),
        None => Shown::page("Month", "No month yet", &NotRun { v, period: None }),
    }
}

/// The page to show in place of a month's, if it has not been run.
pub fn not_run(v: &Visit<'_>, tab: &'static str, period: Period) -> Result<Option<Shown>> {
    let is_run = v.app.periods()?.iter().any(|row| row.period == period);
    let page = || Shown::page(tab, show::month(period), &NotRun { v, period: Some(period) });
    (!is_run).then(page).transpose()
}

pub fn page(v: &Visit<'_>) -> Result<Shown> {
    let period = v.sent.required("period")?;
    if v.app.within.is_some() {
        return Ok(Shown::Redirect(v.month(period) + "/team"));
    } else if let Some(shown) = not_run(v, "Month", period)? {
        return Ok(shown);
    }
    let s = &Standing::read(v, period, None)?;
    let (skus, asked) = (&s.activity.skus, v.sent.text("sku"));
    let sku = skus.iter().find(|it| Some(it.sku.as_str()) == asked).or(skus.first());
    let mut kinds: Vec<_> = s.statement.blockers.iter().map(|blocker| blocker.kind).collect();
    kinds.dedup();
    let is_restated = !s.is_draft()
        && v.app.statement(period, View::Corrected, None)?.digest != s.statement.digest;
    let heat = sku.map(|sku| (sku.sku.as_str(), Heat::new(sku)));
    let skips_drafts = !v.app.periods_skipped_by_closing(period)?.is_empty();
    let month = Month { v, period, s, heat, kinds, is_restated, skips_drafts };
    Shown::page("Month", show::month(period), &month)
}
