//! One cost center and all below it: its statement, its trend, its budget and its efficiency.

use askama::Template;
use chargebook_engine::calendar::Period;
use chargebook_engine::report::{LineRow, Status, VarianceRow};
use chargebook_sdk::abi::fold;

use super::charts::{self, Bars, Point};
use super::frame::Shown;
use super::month::{Standing, not_run};
use super::show::{self, Pager};
use super::visit::{Visit, if_any};
use crate::app::View;
use crate::error::Result;

const TREND_MONTHS: usize = 6;

#[derive(Template)]
#[template(path = "console/team.html")]
struct Team<'a> {
    v: &'a Visit<'a>,
    period: Period,
    /// `None` for all teams together.
    name: Option<&'a str>,
    s: &'a Standing,
    pool: Option<&'a str>,
    lines: &'a [&'a LineRow],
    pager: Pager,
    trend: Bars,
    variance: Option<VarianceRow>,
}

impl Team<'_> {
    fn file(&self, file: &str) -> String {
        let name = show::encoded(self.name.unwrap_or_default());
        format!("{}/files/{file}?name={name}", self.v.month(self.period))
    }

    /// A correction is explained by the line that it corrects.
    fn link(&self, line: &LineRow) -> String {
        let posted = line.corrects.map(|_| format!("?posted={}", self.period)).unwrap_or_default();
        format!("{}/lines/{}{posted}", self.v.month(line.corrects.unwrap_or(self.period)), line.id)
    }

    fn is_showback(&self) -> bool {
        self.name.and(self.s.statement.cost_centers.first()).is_some_and(|top| top.showback)
    }

    /// Those that the reader is limited to, if there is a choice.
    fn own(&self) -> &[String] {
        self.v.app.within.filter(|tops| tops.len() > 1).unwrap_or_default()
    }
}

fn trend(v: &Visit<'_>, s: &Standing, name: Option<&str>) -> Result<Bars> {
    let (now, mut points) = (&s.statement, Vec::new());
    for row in v.app.periods()?.iter().filter(|row| row.period <= now.period).take(TREND_MONTHS) {
        let statement = if_any(v.app.statement(row.period, View::Closed, name))?;
        points.extend(statement.filter(|it| it.currency == now.currency).map(|it| Point {
            label: show::short_month(row.period),
            name: show::month(row.period),
            amount: it.total,
            class: if row.status == Status::Draft { "pale" } else { "solid" },
            link: Some(v.team(row.period, name.unwrap_or_default())),
        }));
    }
    points.reverse();
    Ok(Bars::new("The bill by month", points, &[("solid", "Closed"), ("pale", "Draft")]))
}

pub fn page(v: &Visit<'_>) -> Result<Shown> {
    let period: Period = v.sent.required("period")?;
    if let Some(shown) = not_run(v, "Team", period)? {
        return Ok(shown);
    }
    let s = &Standing::read(v, period, v.sent.text("name"))?;
    let name = s.top.as_deref();
    let pool = v.sent.text("pool");
    let is_shown =
        |line: &&LineRow| pool.is_none() || pool.map(fold) == line.pool.as_deref().map(fold);
    let all: Vec<_> = s.statement.lines.iter().filter(is_shown).collect();
    let (lines, pager) = show::page(v, "lines", &all)?;
    let variance = period.previous().map(|before| if_any(v.app.variance(before, period, name)));
    let (variance, trend) =
        (variance.transpose()?.flatten().map(|it| it.total), trend(v, s, name)?);
    let title = format!("{}, {}", name.unwrap_or("All teams"), show::month(period));
    Shown::page("Team", title, &Team { v, period, name, s, pool, lines, pager, trend, variance })
}
