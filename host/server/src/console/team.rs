//! One cost center and all below it: its statement, its trend, its budget and its efficiency.

use askama::Template;
use chargebook_app::advice::stored::{AdviceState, GetAdvice, StoredAdvice};
use chargebook_app::billing::line_notes::LineNotes;
use chargebook_app::billing::restate::RestatePeriod;
use chargebook_app::insight::credits::GetCredits;
use chargebook_app::insight::month::corrected_if_any;
use chargebook_app::insight::outlook::GetVariance;
use chargebook_app::operation::Operation;
use chargebook_base::error::{Kind, Result};
use chargebook_format::calendar::Period;
use chargebook_report::advice::Measured;
use chargebook_report::{BudgetRow, CreditRow, LineRow, LineTotals, Status, TeamRow, VarianceRow};

use super::charts::{self, Bars, Point};
use super::month::{MonthPanels, not_run};
use super::pager::{self, Pager};
use super::show;
use super::shown::Shown;
use super::visit::Visit;

const TREND_MONTHS: usize = 6;
const ADVICE_ROWS: usize = 5;

#[derive(Template)]
#[template(path = "console/team.html")]
struct TeamPage<'a> {
    visit: &'a Visit<'a>,
    period: Period,
    /// `None` for all teams together.
    name: Option<&'a str>,
    panels: &'a MonthPanels,
    pool: Option<&'a str>,
    lines: &'a [LineRow],
    notes: LineNotes,
    pager: Pager,
    has_more_lines: bool,
    /// Of the lines on all pages.
    totals: LineTotals,
    credits: &'a [CreditRow],
    credit_pager: Pager,
    trend: Bars,
    variance: Option<VarianceRow>,
    advice: Option<StoredAdvice>,
}

impl TeamPage<'_> {
    fn file(&self, file: &str) -> String {
        let name = show::encoded(self.name.unwrap_or_default());
        format!("{}/files/{file}?name={name}", self.visit.month(self.period))
    }

    /// A correction is explained by the line that it corrects.
    fn link(&self, line: &LineRow) -> String {
        let posted = line.corrects.map(|_| format!("?posted={}", self.period)).unwrap_or_default();
        format!(
            "{}/lines/{}{posted}",
            self.visit.month(line.corrects.unwrap_or(self.period)),
            line.id
        )
    }

    fn budget(&self) -> Option<(&TeamRow, &BudgetRow)> {
        let row = self.panels.budgeted.as_ref()?;
        Some((row, row.budget.as_ref()?))
    }

    /// The table of lines names the team only if there are several.
    fn columns_before_amount(&self) -> usize {
        if self.panels.statement.cost_centers.len() > 1 { 7 } else { 6 }
    }

    fn top_advice(&self) -> Vec<&Measured> {
        self.advice.iter().flat_map(|stored| &stored.report.advice).take(ADVICE_ROWS).collect()
    }

    fn ranking(&self) -> String {
        super::ranking::of_team(self.visit, self.period, self.name)
    }

    fn what_grew(&self) -> String {
        super::ranking::of_change(self.visit, self.period, self.name)
    }

    fn is_showback(&self) -> bool {
        self.name.and(self.panels.statement.cost_centers.first()).is_some_and(|top| top.showback)
    }

    /// The cost centers that the reader is limited to, if there is a choice.
    fn own(&self) -> &[String] {
        self.visit.viewer.limit().filter(|tops| tops.len() > 1).unwrap_or_default()
    }
}

fn trend(visit: &Visit<'_>, panels: &MonthPanels, name: Option<&str>) -> Result<Bars> {
    let shown = &panels.statement;
    let mut points = Vec::new();
    for row in visit.periods()?.iter().filter(|row| row.period <= shown.period).take(TREND_MONTHS) {
        let Some(statement) = corrected_if_any(&visit.viewer, row.period, name)? else { continue };
        if statement.currency == shown.currency {
            points.push(Point {
                label: show::short_month(row.period),
                name: show::month(row.period),
                amount: statement.total,
                class: if row.status == Status::Draft { "pale" } else { "solid" },
                link: Some(visit.team(row.period, name.unwrap_or_default())),
            });
        }
    }
    points.reverse();
    Ok(Bars::new("Each month as corrected", points, &[("solid", "Closed"), ("pale", "Draft")]))
}

/// The change since the month before, unless that month was not run, or did not have the team or the currency.
fn variance(visit: &Visit<'_>, period: Period, name: Option<&str>) -> Result<Option<VarianceRow>> {
    let Some(before) = period.previous() else { return Ok(None) };
    match visit.app.perform(GetVariance {
        period: before,
        to: period,
        cost_center: name.map(str::to_owned),
    }) {
        Err(error) if matches!(error.kind, Kind::Missing | Kind::Invalid) => Ok(None),
        variance => Ok(Some(variance?.total)),
    }
}

pub fn page(visit: &Visit<'_>) -> Result<Shown> {
    let period: Period = visit.sent.required("period")?;
    if let Some(shown) = not_run(visit, "Team", period)? {
        return Ok(shown);
    }
    let panels = &MonthPanels::read(visit, period, visit.sent.text("name"))?;
    let name = panels.top.as_deref();
    let pool = visit.sent.text("pool");
    let all = &panels.statement.lines;
    let all = pool.map_or_else(|| all.clone(), |pool| all.of_pool(pool));
    let (places, pager) = pager::within(visit, "lines", all.len())?;
    let lines = &Vec::from_iter(all.starting_at(places.start).take(places.len()));
    // The split follows the tree at each month's end, so it misses the change of a team that moved.
    let change = panels.total.change.as_ref().map(|change| change.amount);
    let variance = variance(visit, period, name)?.filter(|split| Some(split.change) == change);
    let trend = trend(visit, panels, name)?;
    let balances = visit.app.perform(GetCredits { period, cost_center: name.map(str::to_owned) });
    let credits = match balances {
        // A reprice may have dropped the team.
        Err(error) if matches!(error.kind, Kind::Missing | Kind::Invalid) => Vec::new(),
        balances => balances?.credits,
    };
    let (credits, credit_pager) = pager::slice(visit, "credits", &credits)?;
    let advice = match visit.app.perform(GetAdvice {
        period,
        kind: None,
        cost_center: name.map(str::to_owned),
    }) {
        Err(error) if matches!(error.kind, Kind::Missing | Kind::Invalid) => None,
        advice => Some(advice?),
    };
    let title = format!("{}, {}", name.unwrap_or("All teams"), show::month(period));
    Shown::page(
        "Team",
        title,
        &TeamPage {
            visit,
            period,
            name,
            panels,
            pool,
            lines,
            notes: LineNotes::read(&visit.viewer, period)?,
            pager,
            has_more_lines: lines.len() < all.len(),
            totals: all.totals(),
            credits,
            credit_pager,
            trend,
            variance,
            advice,
        },
    )
}
