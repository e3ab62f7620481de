//! One line, down to its rule, its evaluations and its usage.

use askama::Template;
use chargebook_engine::calendar::Period;
use chargebook_engine::report::{LineExplanation, TermRow};
use chargebook_engine::run::CREDIT_RULE;

use super::charts::{Bars, Point};
use super::frame::Shown;
use super::show;
use super::visit::Visit;
use crate::app::View;
use crate::app::disputes::{Dispute, Verdict};
use crate::app::trace::Trace;
use crate::auth::Access;
use crate::error::{Kind, Result};

/// How many evaluations and records are listed at first, and at most.
const FEW: usize = 20;
const MOST: usize = 500;

#[derive(Template)]
#[template(path = "console/line.html")]
struct Line<'a> {
    v: &'a Visit<'a>,
    period: Period,
    /// The month whose statement has it: a later one, if it was reached as a correction.
    posted: Period,
    t: &'a Trace,
    e: &'a LineExplanation,
    disputes: &'a [Dispute],
    chart: Option<Bars>,
    more: Option<String>,
}

impl Line<'_> {
    fn params(&self) -> Option<String> {
        let params = self.e.step.as_ref().map(|step| &step.params).filter(|it| !it.is_null())?;
        serde_json::to_string_pretty(params).ok()
    }

    fn has_amounts(&self) -> bool {
        self.e.records.iter().any(|row| row.amount.is_some())
    }

    fn is_credit(&self) -> bool {
        self.e.line.rule == CREDIT_RULE
    }

    /// A reader who may not see what was shared gets a share's terms in money instead.
    fn shows_weights(&self) -> bool {
        self.e.share.as_ref().is_some_and(|share| share.shared.is_some())
    }

    fn rate_of<'t>(&self, term: &'t TermRow) -> &'t str {
        term.rate.as_deref().or(term.price.as_deref()).unwrap_or_default()
    }

    fn amount_of<'t>(&self, term: &'t TermRow) -> &'t str {
        term.amount.as_deref().or(term.cost.as_deref()).unwrap_or_default()
    }

    fn sum(&self) -> &str {
        match &self.e.share {
            Some(share) if !self.shows_weights() => &share.exact,
            _ => &self.e.exact,
        }
    }

    fn is_contested(&self) -> bool {
        self.disputes.iter().any(|it| it.state == Verdict::Open && it.period == self.posted)
    }

    fn on_day(&self, day: impl ToString) -> String {
        self.v.with("day", day) + "#day"
    }

    fn evaluations_file(&self) -> String {
        let corrected = if self.posted == self.period { "" } else { "&corrected=true" };
        format!(
            "{}/files/evaluations.csv?line={}{corrected}",
            self.v.month(self.period),
            self.e.line.id
        )
    }
}

/// A dispute knows a correction only by the month that it was posted in.
fn to_corrected(v: &Visit<'_>, posted: Period, id: &str) -> Option<Shown> {
    let lines = v.app.visible_lines(posted).ok()?;
    let corrects = lines.into_iter().find(|line| line.id == id)?.corrects?;
    Some(Shown::Redirect(format!("{}/lines/{id}?posted={posted}", v.month(corrects))))
}

pub fn page(v: &Visit<'_>) -> Result<Shown> {
    let (period, id): (Period, String) = (v.sent.required("period")?, v.sent.required("line")?);
    let (posted, day) = (v.sent.optional("posted")?.unwrap_or(period), v.sent.optional("day")?);
    let limit = if v.sent.text("more").is_some() { MOST } else { FEW };
    let trace = |view| v.app.trace((period, view), &id, day, limit);
    let t = &match trace(View::of(posted != period)) {
        // The correction removed it.
        Err(error) if error.kind == Kind::Missing && posted != period => trace(View::Closed),
        Err(error) if error.kind == Kind::Missing => {
            return to_corrected(v, period, &id).ok_or(error);
        }
        found => found,
    }?;
    let point = |(place, day)| {
        let (point, is_chosen) =
            (Point::of_day((place, day)), place + 1 == t.day.number() as usize);
        let class = if is_chosen { "solid" } else { "pale" };
        Point { class, link: Some(v.with("day", place + 1)), ..point }
    };
    let points: Vec<_> = t.days.iter().enumerate().map(point).collect();
    let legend = [("solid", "The day shown below"), ("pale", "Other days")];
    let chart = (!points.is_empty()).then(|| Bars::new("The line by day", points, &legend));
    let e = &t.explanation;
    let more = (limit == FEW).then(|| v.with("more", true));
    let title = format!("{}: {}, {}", e.line.cost_center, e.line.step, show::month(period));
    Shown::page(
        "Team",
        title,
        &Line { v, period, posted, t, e, disputes: &t.disputes, chart, more },
    )
}
