//! `run`, `statement` and `explain`.

use chargebook_engine::calendar::Period;
use chargebook_engine::report::Statement;

use super::Ending;
use super::args::{Amend, Explain};
use super::print::{Lines, Summary};
use super::session::{Missing, Session};
use crate::app::Question;
use crate::book::Book;
use crate::error::Result;

pub fn ending(statement: &Statement) -> Ending {
    if statement.blockers.is_empty() { Ending::Done } else { Ending::Blocked }
}

pub fn draft(session: &Session<'_>, period: Period, amend: &Amend) -> Result<Statement> {
    let book = Book::open(&session.options.book)?;
    let statement = session.app(Missing::Create, |app| app.run(&book, period, amend.manner()))?;
    session.print(&Summary(&statement)).map(|()| statement)
}

pub fn run(session: &Session<'_>, period: Period, amend: &Amend) -> Result<Ending> {
    draft(session, period, amend).map(|statement| ending(&statement))
}

pub fn statement(
    session: &Session<'_>,
    period: Period,
    cost_center: Option<&str>,
) -> Result<Ending> {
    let statement = session.app(Missing::Refuse, |app| app.statement(period, cost_center))?;
    session.print(&statement).map(|()| ending(&statement))
}

pub fn explain(session: &Session<'_>, explain: &Explain) -> Result<()> {
    let (period, limit) =
        (explain.month.period, if explain.all { usize::MAX } else { explain.limit });
    match explain
        .line
        .as_deref()
        .map(Question::Line)
        .or(explain.record.as_deref().map(Question::Record))
    {
        Some(question) => session
            .print(&session.app(Missing::Refuse, |app| app.explain(period, question, limit))?),
        None => {
            session.print(&Lines(&session.app(Missing::Refuse, |app| app.statement(period, None))?))
        }
    }
}
