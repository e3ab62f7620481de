//! `run` and `statement`.

use chargebook_engine::calendar::Period;
use chargebook_engine::report::Statement;

use super::Ending;
use super::args::Amend;
use super::print::Summary;
use super::session::{Missing, Session};
use crate::app::View;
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
    view: View,
    cost_center: Option<&str>,
) -> Result<Ending> {
    let statement = session.app(Missing::Refuse, |app| app.statement(period, view, cost_center))?;
    session.print(&statement).map(|()| ending(&statement))
}
