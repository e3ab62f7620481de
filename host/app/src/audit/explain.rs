//! `explain`: from a line down to usage, or from a record up to lines.

use chargebook_base::error::{Error, Kind, Result};
use chargebook_format::calendar::Period;
use chargebook_format::ledger::{Line, Movements};
use chargebook_format::money::Money;
use chargebook_format::record::Run;
use chargebook_format::words::{excerpt, list};
use chargebook_report::{
    CorrectionRow, Figure, LineExplanation, LineTracer, RecordExplanation, RecordTracer, Statement,
    Status, Subtree,
};
use chargebook_store::{NOW, StoredClosing};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::context::Viewer;
use crate::operation::{Body, Endpoint, Operation, RowCount, UseCase};
use crate::stored::audit::Audit;
use crate::stored::period::StoredPeriod;
use crate::stored::view::View;

#[derive(Clone, Copy, Debug)]
pub enum Question<'a> {
    /// A line's id, or enough of its start to tell it from the others.
    Line(&'a str),
    Record(&'a str),
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Explanation {
    Line(Box<LineExplanation>),
    Record(Box<RecordExplanation>),
}

fn starting_with<'a>(
    movements: &'a Movements,
    period: Period,
    start: &str,
    visible: &Subtree<'_>,
) -> Vec<&'a Line> {
    let start = start.trim().to_lowercase();
    let lines = movements.lines.iter().filter(|line| visible.holds_name(&line.cost_center));
    lines.filter(|line| line.id(period).starts_with(&start)).collect()
}

/// A line that a restatement posted.
struct PostedLine<'a> {
    restatement: &'a StoredClosing,
    id: String,
    amount: Money,
}

/// A correction is explained by the line that it corrects.
fn explain_correction(
    viewer: &Viewer<'_>,
    period: Period,
    id: &str,
    visible: &Subtree<'_>,
    limit: usize,
) -> Result<Option<Explanation>> {
    let tenant = viewer.unfiltered();
    let closings = tenant.read(|db| db.closings(NOW))?;
    let mut found = Vec::new();
    for stored in closings.posted_in(period) {
        let posted: Movements = tenant.read(|db| db.document(stored.closing.posted))?;
        for line in starting_with(&posted, stored.closing.period, id, visible) {
            let id = line.id(stored.closing.period);
            found.push(PostedLine { restatement: stored, id, amount: line.amount });
        }
    }
    let Some(last) = found.last() else { return Ok(None) };
    if found.iter().any(|posted| posted.id != last.id) {
        return Ok(None);
    }
    let corrects = last.restatement.closing.period;
    let last_leaf = last.restatement.leaf.index;
    for stored in closings.of(corrects).rev().filter(|stored| stored.leaf.index <= last_leaf) {
        let run: Run = tenant.read(|db| db.document(stored.closing.run))?;
        if let Some(line) = run.movements.lines.iter().find(|line| line.id(corrects) == last.id) {
            let audit = Audit::of_store(viewer, stored.stored_run())?;
            let total = found.iter().map(|posted| posted.amount).sum();
            let amount = Figure::money(total, &audit.recorded.program.rules.currency);
            let reasons = found.iter().map(|posted| posted.restatement.leaf.reason.clone());
            let reasons = if visible.is_whole() { reasons.collect() } else { Vec::new() };
            let correction = Some(CorrectionRow { corrects, amount, reasons });
            return Ok(Some(Explanation::Line(Box::new(LineExplanation {
                correction,
                ..audit.explain_line(line, limit)?
            }))));
        }
    }
    Ok(None)
}

impl Audit<'_> {
    pub fn explain(&self, question: Question<'_>, limit: usize) -> Result<Explanation> {
        let period = self.recorded.run.period();
        match question {
            Question::Line(id) => {
                match starting_with(&self.recorded.run.movements, period, id, &self.visible())[..] {
                    [line] => Ok(Explanation::Line(Box::new(self.explain_line(line, limit)?))),
                    [] => Err(Kind::Missing.because(
                        format!("{period} has no line `{}`", excerpt(id, 40)),
                        "the period's statement lists the lines and their ids",
                    )),
                    ref lines => Err(Error::new(
                        format!(
                            "several lines start with `{id}`: {}",
                            list(lines.iter().map(|line| line.id(period)))
                        ),
                        "give more of the id",
                    )),
                }
            }
            Question::Record(id) => {
                let mut tracer = RecordTracer::new(id.trim(), self.visible(), limit);
                self.walk(Some(&mut tracer))?;
                let remedy = "check the id and the month; a record that was voided, or loaded after this run, is not in it";
                let missing = || {
                    Kind::Missing
                        .because(format!("{period} has no record `{}`", excerpt(id, 100)), remedy)
                };
                Ok(Explanation::Record(Box::new(tracer.finish().ok_or_else(missing)?)))
            }
        }
    }

    fn explain_line(&self, line: &Line, limit: usize) -> Result<LineExplanation> {
        let plan = self.recorded.plan()?;
        let mut tracer = LineTracer::new(&plan, &self.recorded.run, line, self.visible(), limit);
        self.walk(Some(&mut tracer))?;
        Ok(tracer.finish())
    }

    /// The run's own lines.
    pub fn statement(&self, view: View) -> Result<Statement> {
        let status = if view == View::Closed { Status::Closed } else { Status::Corrected };
        Ok(Statement::new(&self.recorded.program.rules, &self.recorded.run, status, &[], None)?)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Explain {
    pub period: Period,
    /// A line's id, or its start.
    pub line: Option<String>,
    /// A usage record's id.
    pub record: Option<String>,
    /// How many records and evaluations to list. The default is 10.
    pub limit: Option<RowCount>,
    #[serde(default)]
    pub corrected: bool,
}

impl Operation for Explain {
    const ENDPOINT: Endpoint = Endpoint {
        id: "explain",
        route: "GET /periods/{period}/explain",
        access: Access::BILLS,
        body: Body::None,
        summary: "From a line down, or from a record up",
    };
}

impl UseCase for Explain {
    type Reply = Explanation;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Explanation> {
        let question = self.question()?;
        let limit = self.limit.map_or(10, |RowCount(limit)| limit);
        let audit = StoredPeriod::open(viewer, self.period, View::of(self.corrected))?.audit()?;
        let visible = audit.visible();
        if let Question::Line(id) = question
            && starting_with(&audit.recorded.run.movements, self.period, id, &visible).is_empty()
            && let Some(correction) = explain_correction(viewer, self.period, id, &visible, limit)?
        {
            return Ok(correction);
        }
        audit.explain(question, limit)
    }
}

impl Explain {
    pub fn question(&self) -> Result<Question<'_>> {
        match (&self.line, &self.record) {
            (Some(line), None) => Ok(Question::Line(line)),
            (None, Some(record)) => Ok(Question::Record(record)),
            _ => {
                Err(Kind::Malformed.because("it takes a `line` or a `record`", "give one of them"))
            }
        }
    }
}
