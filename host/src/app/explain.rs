//! `explain`: from a line down to usage, or from a record up to lines.

use chargebook_engine::calendar::Period;
use chargebook_engine::ledger::Line;
use chargebook_engine::report::{LineExplanation, LineTracer, RecordExplanation, RecordTracer};
use chargebook_engine::run::{Plan, Run, Witness};
use chargebook_engine::words::{excerpt, list};
use serde::Serialize;

use super::App;
use super::stored::nothing_stored;
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub enum Question<'a> {
    /// A line's id, or enough of its start to tell it from the others.
    Line(&'a str),
    Record(&'a str),
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Explanation {
    Line(Box<LineExplanation>),
    Record(Box<RecordExplanation>),
}

impl App<'_> {
    /// `limit` is how many evaluations and records to list.
    pub fn explain(
        &self,
        period: Period,
        question: Question<'_>,
        limit: usize,
    ) -> Result<Explanation> {
        let stored =
            self.read(|db| db.draft(period)?.map_or_else(|| Err(nothing_stored(db, period)?), Ok))?;
        let opened = self.open(stored)?;
        answer(&opened.plan()?, &opened.run, question, limit, |witness| {
            self.walk(&opened, Some(witness))
        })
    }
}

/// `walk` goes through the run again for a witness.
pub(super) fn answer(
    plan: &Plan<'_>,
    run: &Run,
    question: Question<'_>,
    limit: usize,
    walk: impl FnOnce(&mut dyn Witness) -> Result<()>,
) -> Result<Explanation> {
    match question {
        Question::Line(id) => {
            let mut tracer = LineTracer::new(plan, run, find_line(run, id)?, limit);
            walk(&mut tracer)?;
            Ok(Explanation::Line(Box::new(tracer.finish())))
        }
        Question::Record(id) => {
            let mut tracer = RecordTracer::new(id.trim(), limit);
            walk(&mut tracer)?;
            let remedy = "check the id and the month; a record that was voided, or loaded after the last run, is not in it";
            let missing = || {
                Error::new(format!("{} has no record `{}`", run.period(), excerpt(id, 100)), remedy)
            };
            Ok(Explanation::Record(Box::new(tracer.finish().ok_or_else(missing)?)))
        }
    }
}

fn find_line<'a>(run: &'a Run, id: &str) -> Result<&'a Line> {
    let (period, start) = (run.period(), id.trim().to_lowercase());
    let found: Vec<&Line> =
        run.movements.lines.iter().filter(|line| line.id(period).starts_with(&start)).collect();
    match found[..] {
        [line] => Ok(line),
        [] => Err(Error::new(
            format!("{period} has no line `{}`", excerpt(id, 40)),
            format!("`chargebook statement {period}` lists the lines and their ids"),
        )),
        _ => Err(Error::new(
            format!(
                "several lines start with `{start}`: {}",
                list(found.iter().map(|line| line.id(period)))
            ),
            "give more of the id",
        )),
    }
}
