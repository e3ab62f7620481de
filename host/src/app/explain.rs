//! `explain`: from a line down to usage, or from a record up to lines.

use std::collections::BTreeSet;

use chargebook_engine::calendar::Period;
use chargebook_engine::ledger::{Line, Movements};
use chargebook_engine::report::{
    CorrectionRow, LineExplanation, LineTracer, RecordExplanation, RecordTracer, Statement, Status,
    Subtree,
};
use chargebook_engine::run::Run;
use chargebook_engine::words::{excerpt, list};
use serde::Serialize;

use super::{App, Audit, View};
use crate::error::{Error, Kind, Result};
use crate::store::NOW;

#[derive(Clone, Copy, Debug)]
pub enum Question<'a> {
    /// A line's id, or enough of its start to tell it from the others.
    Line(&'a str),
    Record(&'a str),
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(untagged)]
pub enum Explanation {
    Line(Box<LineExplanation>),
    Record(Box<RecordExplanation>),
}

fn starting_with<'a>(
    movements: &'a Movements,
    period: Period,
    start: &str,
    within: &Subtree<'_>,
) -> Vec<&'a Line> {
    let start = start.trim().to_lowercase();
    let lines = movements.lines.iter().filter(|line| within.holds_name(&line.cost_center));
    lines.filter(|line| line.id(period).starts_with(&start)).collect()
}

impl App<'_> {
    /// `limit` is how many evaluations and records to list.
    pub fn explain(
        &self,
        period: Period,
        view: View,
        question: Question<'_>,
        limit: usize,
    ) -> Result<Explanation> {
        let audit = self.audit(period, view)?;
        match question {
            Question::Line(id)
                if starting_with(&audit.trail.run.movements, period, id, &audit.visible())
                    .is_empty() =>
            {
                self.explain_correction(period, id, &audit.visible(), limit)?
                    .map_or_else(|| audit.explain(question, limit), Ok)
            }
            _ => audit.explain(question, limit),
        }
    }

    /// A correction is explained by the line that it corrects.
    fn explain_correction(
        &self,
        period: Period,
        id: &str,
        within: &Subtree<'_>,
        limit: usize,
    ) -> Result<Option<Explanation>> {
        let (closings, mut found) = (self.read(|db| db.closings(NOW))?, Vec::new());
        for stored in closings.posted_in(period) {
            let posted: Movements = self.read(|db| db.document(stored.closing.posted))?;
            found.extend(
                starting_with(&posted, stored.closing.period, id, within)
                    .into_iter()
                    .map(|line| (stored, line.id(stored.closing.period), line.amount)),
            );
        }
        let ids: BTreeSet<&String> = found.iter().map(|(_, id, _)| id).collect();
        let (Some((last, id, _)), 1) = (found.last(), ids.len()) else { return Ok(None) };
        let corrects = last.closing.period;
        for stored in
            closings.of(corrects).rev().filter(|stored| stored.leaf.index <= last.leaf.index)
        {
            let run: Run = self.read(|db| db.document(stored.closing.run))?;
            if let Some(line) = run.movements.lines.iter().find(|line| line.id(corrects) == *id) {
                let audit = self.open(stored.stored_run())?;
                let amount = audit
                    .trail
                    .program
                    .rules
                    .currency
                    .format(found.iter().map(|(.., amount)| *amount).sum());
                let reasons = found.iter().map(|(stored, ..)| stored.leaf.reason.clone());
                let reasons = if within.is_whole() { reasons.collect() } else { Vec::new() };
                let correction = Some(CorrectionRow { corrects, amount, reasons });
                return Ok(Some(Explanation::Line(Box::new(LineExplanation {
                    correction,
                    ..audit.explain_line(line, limit)?
                }))));
            }
        }
        Ok(None)
    }
}

impl Audit<'_> {
    pub fn explain(&self, question: Question<'_>, limit: usize) -> Result<Explanation> {
        let period = self.trail.run.period();
        match question {
            Question::Line(id) => {
                match starting_with(&self.trail.run.movements, period, id, &self.visible())[..] {
                    [line] => Ok(Explanation::Line(Box::new(self.explain_line(line, limit)?))),
                    [] => Err(Kind::Missing.because(
                        format!("{period} has no line `{}`", excerpt(id, 40)),
                        "`explain` with no --line lists the lines and their ids",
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
        let plan = self.trail.plan()?;
        let mut tracer = LineTracer::new(&plan, &self.trail.run, line, self.visible(), limit);
        self.walk(Some(&mut tracer))?;
        Ok(tracer.finish())
    }

    /// The run's own lines.
    pub fn statement(&self, view: View) -> Result<Statement> {
        let status = if view == View::Closed { Status::Closed } else { Status::Corrected };
        Ok(Statement::new(&self.trail.program.rules, &self.trail.run, status, &[], None)?)
    }
}
