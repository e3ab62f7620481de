//! One line, down to its rule, its evaluations and its usage.

use askama::Template;
use chargebook_app::audit::trace::{self, Trace, corrected_period};
use chargebook_app::billing::disputes::{Contest, UpholdDispute};
use chargebook_app::operation::Operation;
use chargebook_app::stored::view::View;
use chargebook_base::error::{Kind, Result};
use chargebook_format::calendar::Period;
use chargebook_format::ledger::LineKind;
use chargebook_report::Figure;
use chargebook_report::{LineExplanation, TermRow};
use chargebook_store::{Dispute, DisputeState};

use super::charts::{Bars, Point};
use super::shown::Shown;
use super::visit::Visit;
use super::{pager, show};

/// How many evaluations and records are listed at first.
const FIRST_ROWS: usize = 20;
/// How many evaluations and records are listed when the reader asks for more.
const MAX_ROWS: usize = 500;

#[derive(Template)]
#[template(path = "console/line.html")]
struct LinePage<'a> {
    visit: &'a Visit<'a>,
    period: Period,
    /// The month whose statement has the line. For a correction, that is later than `period`.
    posted: Period,
    trace: &'a Trace,
    explanation: &'a LineExplanation,
    disputes: &'a [Dispute],
    chart: Option<Bars>,
    more: Option<String>,
}

impl LinePage<'_> {
    fn params(&self) -> Option<String> {
        let params = self
            .explanation
            .step
            .as_ref()
            .map(|step| &step.params)
            .filter(|params| !params.is_null())?;
        serde_json::to_string_pretty(params).ok()
    }

    fn has_amounts(&self) -> bool {
        self.explanation.records.iter().any(|row| row.amount.is_some())
    }

    fn is_credit(&self) -> bool {
        self.explanation.line.kind() == LineKind::Credit
    }

    /// A reader who may not see what was shared gets a share's terms in money instead.
    fn shows_weights(&self) -> bool {
        self.explanation.share.as_ref().is_some_and(|share| share.shared.is_some())
    }

    fn rate_of(&self, term: &TermRow) -> Option<Figure> {
        term.rate.or(term.price)
    }

    fn amount_of(&self, term: &TermRow) -> Option<Figure> {
        term.amount.or(term.cost)
    }

    fn sum(&self) -> Figure {
        match &self.explanation.share {
            Some(share) if !self.shows_weights() => share.exact,
            _ => self.explanation.exact,
        }
    }

    fn is_contested(&self) -> bool {
        self.disputes
            .iter()
            .any(|dispute| dispute.state == DisputeState::Open && dispute.period == self.posted)
    }

    fn on_day(&self, day: impl ToString) -> String {
        self.visit.with("day", day) + "#day"
    }

    fn evaluations_file(&self) -> String {
        let corrected = if self.posted == self.period { "" } else { "&corrected=true" };
        format!(
            "{}/files/evaluations.csv?line={}{corrected}",
            self.visit.month(self.period),
            self.explanation.line.id
        )
    }
}

/// A dispute knows a correction only by the month that it was posted in.
fn to_corrected(visit: &Visit<'_>, posted: Period, id: &str) -> Option<Shown> {
    let corrects = corrected_period(&visit.viewer, posted, id).ok()??;
    Some(Shown::Redirect(format!("{}/lines/{id}?posted={posted}", visit.month(corrects))))
}

/// The line by day, where each bar is a link to its day.
fn chart(visit: &Visit<'_>, trace: &Trace) -> Option<Bars> {
    let mut points = Vec::new();
    for (index, day) in trace.days.iter().enumerate() {
        let number = index + 1;
        let class = if number == trace.day.number() as usize { "solid" } else { "pale" };
        points.push(Point {
            class,
            link: Some(visit.with("day", number)),
            ..Point::of_day(index, day)
        });
    }
    let legend = [("solid", "The day shown below"), ("pale", "Other days")];
    (!points.is_empty()).then(|| Bars::new("The line by day", points, &legend))
}

pub fn page(visit: &Visit<'_>) -> Result<Shown> {
    let period: Period = visit.sent.required("period")?;
    let id: String = visit.sent.required("line")?;
    let posted = visit.sent.optional("posted")?.unwrap_or(period);
    let day = visit.sent.optional("day")?;
    let wants_more = visit.sent.is_ticked("more");
    let limit = if wants_more { MAX_ROWS } else { FIRST_ROWS };
    let is_correction = posted != period;
    let trace_in = |view| trace::trace(&visit.viewer, period, view, &id, day, limit);
    let trace = &match trace_in(View::of(is_correction)) {
        // The correction removed the line, so only the close has it.
        Err(error) if error.kind == Kind::Missing && is_correction => trace_in(View::Closed),
        Err(error) if error.kind == Kind::Missing => {
            return to_corrected(visit, period, &id).ok_or(error);
        }
        found => found,
    }?;
    let line = &trace.explanation.line;
    let title = format!("{}: {}, {}", line.cost_center, line.step, show::month(period));
    let page = LinePage {
        visit,
        period,
        posted,
        trace,
        explanation: &trace.explanation,
        disputes: &trace.disputes,
        chart: chart(visit, trace),
        more: (!wants_more).then(|| visit.with("more", "true")),
    };
    Shown::page("Team", title, &page)
}
