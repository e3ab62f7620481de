//! `check`, `run` and `statement`.

use std::path::Path;

use chargebook_engine::calendar::Period;
use chargebook_engine::codec::Document;
use chargebook_engine::report::Statement;

use super::Ending;
use super::args::Amend;
use super::near_miss::open_book;
use super::session::{Missing, Session};
use crate::app::{self, App, Drafted, Load, View};
use crate::error::Result;
use crate::print::{Summary, shell_word};

pub fn ending(statement: &Statement) -> Ending {
    Ending::of(!statement.blockers.is_empty())
}

pub fn check(session: &Session<'_>) -> Result<()> {
    let book = open_book(&session.options.book)?;
    let pinned = (!session.location()?.is_missing())
        .then(|| session.app(Missing::Refuse, |app| app.pinned(&book)))
        .transpose()?;
    session.print(&app::check(
        &book,
        &pinned.unwrap_or_default(),
        &session.runtime(1)?,
        session.terminal,
    )?)
}

/// What a run may do about the facts that are stored.
#[derive(Default)]
pub struct Loading {
    pub amend: Amend,
    pub withdraw: bool,
}

pub fn draft(session: &Session<'_>, period: Period, loading: &Loading) -> Result<Drafted> {
    let book = open_book(&session.options.book)?;
    let manner = loading.amend.manner();
    let run = |app: &App<'_>| match loading.withdraw {
        true => app.run_withdrawing(Load::Book(&book, manner), period, manner.reason),
        false => app.run(Load::Book(&book, manner), period),
    };
    session.app_then(&session.tenant()?, Missing::Create, run, |drafted| {
        session.print(&Summary(&drafted.statement)).map(|()| drafted)
    })
}

pub fn run(
    session: &Session<'_>,
    period: Period,
    loading: &Loading,
    save_failed: Option<&Path>,
) -> Result<Ending> {
    let Drafted { statement, failure } = draft(session, period, loading)?;
    match (save_failed, failure) {
        (Some(path), Some(call)) => {
            super::exporting::save(path, &|out| out.write_all(&call.encode()))?;
            session.terminal.say(&format!(
                "Saved the failed call. Next: chargebook policy rerun {}",
                shell_word(&path.to_string_lossy())
            ));
        }
        (Some(_), None) => session.terminal.say("No call on usage failed, so none was saved."),
        (None, _) => {}
    }
    Ok(ending(&statement))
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
