//! `compare`, `budgets`, `anomalies` and `dispute`.

use std::path::PathBuf;

use chargebook_engine::calendar::Period;

use super::Ending;
use super::args::{Month, Only, period};
use super::session::{Missing, Session};
use crate::app::disputes::Upholding;
use crate::app::{Load, Manner, Reason, View};
use crate::book::Book;
use crate::error::Result;
use crate::print::Printable;

#[derive(clap::Args)]
pub struct Compare {
    #[command(flatten)]
    pub month: Month,
    /// Another book.toml, to run the period under. The facts are still this book's
    #[arg(long, value_name = "FILE", required_unless_present = "to", conflicts_with_all = ["to", "cost_center"])]
    pub with: Option<PathBuf>,
    /// Another month, to split each team's change into quantity, price and shared cost
    #[arg(long, value_name = "PERIOD", value_parser = period)]
    pub to: Option<Period>,
    #[command(flatten)]
    pub only: Only,
}

#[derive(clap::Args)]
pub struct Watched {
    #[command(flatten)]
    pub month: Month,
    #[command(flatten)]
    pub only: Only,
}

#[derive(clap::Subcommand)]
pub enum DisputeCommand {
    /// Contest a line
    Open {
        #[command(flatten)]
        month: Month,
        /// The line's id, or its start
        #[arg(long, value_name = "ID")]
        line: String,
        /// What is wrong with it
        #[arg(long, value_name = "TEXT")]
        reason: Reason,
    },
    /// List the disputes
    List,
    /// Let the line stand
    Reject {
        id: u64,
        /// Why, for the log and the team
        #[arg(long, value_name = "TEXT")]
        reason: Reason,
    },
    /// Close it with no credit, as when the line has been corrected in another way
    Settle {
        id: u64,
        /// Why, for the log and the team
        #[arg(long, value_name = "TEXT")]
        reason: Reason,
    },
    /// Credit the team, with a manual entry
    Uphold {
        id: u64,
        #[command(flatten)]
        upholding: Upholding,
    },
}

pub fn compare(
    session: &Session<'_>,
    Compare { month, with, to, only }: &Compare,
) -> Result<Ending> {
    let load = || Book::open(&session.options.book);
    let Some(with) = with else {
        let periods = [month.period, to.unwrap_or(month.period)];
        let variance = session.app(Missing::Create, |app| {
            // A month that has never been run would otherwise have nothing to compare.
            let known = app.periods()?;
            for period in
                periods.into_iter().filter(|period| known.iter().all(|it| it.period != *period))
            {
                app.run(Load::Book(&load()?, Manner::default()), period)?;
            }
            app.variance(periods[0], periods[1], only.cost_center.as_deref())
        })?;
        return session.print(&variance).map(|()| Ending::Done);
    };
    let book = load()?;
    let other = Book::open_file(&session.input_path(with), &book)?;
    let comparison = session.app(Missing::Create, |app| {
        app.what_if(Load::Book(&book, Manner::default()), month.period, &other)
    })?;
    session.print(&comparison).map(|()| Ending::of(comparison.is_blocked()))
}

pub fn budgets(session: &Session<'_>, Watched { month, only }: &Watched) -> Result<()> {
    session.show(|app| {
        let book =
            if session.has_book() { Book::open(&session.options.book) } else { app.active_book() }?;
        app.totals(month.period, View::Closed, only.cost_center.as_deref())?.budgets(&book)
    })
}

pub fn anomalies(session: &Session<'_>, Watched { month, only }: &Watched) -> Result<()> {
    session.show(|app| {
        app.totals(month.period, View::Closed, only.cost_center.as_deref())?.anomalies()
    })
}

pub fn dispute(session: &Session<'_>, command: DisputeCommand) -> Result<()> {
    match command {
        DisputeCommand::Open { month, line, reason } => {
            session.show(|app| app.contest(month.period, &line, &reason))
        }
        DisputeCommand::List => session.show(|app| app.disputes(u64::MAX, u64::MAX)),
        DisputeCommand::Reject { id, reason } => {
            session.show(|app| app.reject_dispute(id, &reason))
        }
        DisputeCommand::Settle { id, reason } => {
            session.show(|app| app.settle_dispute(id, &reason))
        }
        DisputeCommand::Uphold { id, upholding } => {
            session.show(|app| app.uphold_dispute(id, &upholding))
        }
    }
}
