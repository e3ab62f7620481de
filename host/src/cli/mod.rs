//! The command line: parse, call one use case, print.

mod args;
mod billing;
mod facts;
mod policy;
mod print;
mod session;
mod starting;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use self::args::{Cli, Command};
use self::session::Session;
use self::terminal::Terminal;
use crate::error::Result;

/// How a command ended, if it was not refused.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Done,
    Blocked,
}

pub fn main() -> ExitCode {
    let (Cli { options, command }, terminal) = (Cli::parse(), Terminal::default());
    match dispatch(&Session { options, terminal: &terminal }, command) {
        Ok(Ending::Done) => ExitCode::SUCCESS,
        Ok(Ending::Blocked) => ExitCode::from(3),
        Err(error) => {
            terminal.report(&error);
            ExitCode::FAILURE
        }
    }
}

fn dispatch(session: &Session<'_>, command: Command) -> Result<Ending> {
    match command {
        Command::Demo { dir } => return starting::demo(session, dir),
        Command::Run { month, amend } => return billing::run(session, month.period, &amend),
        Command::Statement { month, cost_center } => {
            return billing::statement(session, month.period, cost_center.as_deref());
        }
        Command::Init { dir } => starting::init(session, dir),
        Command::Explain(explain) => billing::explain(session, &explain),
        Command::Ingest(ingest) => facts::ingest(session, &ingest),
        Command::Void(void) => facts::void(session, &void),
        Command::Policy(command) => policy::dispatch(session, command),
        Command::CompileModule { frugal } => crate::modules::compiler::as_child(frugal),
    }
    .map(|()| Ending::Done)
}
