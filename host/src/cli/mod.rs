//! The command line: parse, call one use case, print.

mod args;
mod auditing;
mod billing;
mod closing;
mod cloud_bill;
mod collecting;
mod exporting;
mod facts;
mod near_miss;
mod policy;
mod remote;
mod reporting;
mod serving;
mod session;
mod slurm;
mod starting;
mod steering;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use self::args::{Cli, Command, Import};
use self::session::{Missing, Session};
use self::terminal::Terminal;
use crate::error::{Error, Result};
use crate::print;

/// How a command ended, if it was not refused.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Done,
    Blocked,
}

impl Ending {
    fn of(is_blocked: bool) -> Self {
        if is_blocked { Self::Blocked } else { Self::Done }
    }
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
    if session.options.server.is_some() && remote::takes(&command) {
        return remote::dispatch(session, command);
    }
    match command {
        Command::Compare(compare) => return steering::compare(session, &compare),
        Command::Budgets(watched) => steering::budgets(session, &watched),
        Command::Anomalies(watched) => steering::anomalies(session, &watched),
        Command::Dispute(command) => steering::dispute(session, command),
        Command::Serve(flags) => serving::serve(session, &flags),
        Command::Worker(flags) => serving::work(session, &flags),
        Command::Token(command) => serving::token(session, command),
        Command::Push(_) | Command::Rules(_) | Command::Job(_) => Err(Error::new(
            "this command is for a service",
            "give its URL with --server, and a token in CHARGEBOOK_TOKEN",
        )),
        Command::Demo { dir, serve: true, listen } => starting::serve_demo(session, dir, listen),
        Command::Demo { dir, .. } => return starting::demo(session, dir),
        Command::Run { month, amend, withdraw, save_failed } => {
            let loading = billing::Loading { amend, withdraw };
            return billing::run(session, month.period, &loading, save_failed.as_deref());
        }
        Command::Check => billing::check(session),
        Command::Statement { month, view, cost_center } => {
            return billing::statement(session, month.period, view.get(), cost_center.as_deref());
        }
        Command::Close(close) => return closing::close(session, &close),
        Command::Restate(restate) => return closing::restate(session, &restate),
        Command::Init { dir } => starting::init(session, dir),
        Command::Ingest(ingest) => facts::ingest(session, &ingest),
        Command::Collect(collect) => collecting::collect(session, collect),
        Command::Import(Import::Sacct(sacct)) => slurm::import(session, sacct),
        Command::Import(Import::Focus(focus)) => cloud_bill::import(session, focus),
        Command::Export(export) => exporting::export(session, export),
        Command::Report(report) => reporting::report(session, report),
        Command::Void(void) => facts::void(session, &void),
        Command::Recode(recode) => closing::recode(session, &recode),
        Command::Entry(entry) => closing::entry(session, entry),
        Command::Journal { month } => session.show(|app| app.journal(month.period)),
        Command::Balance { period } => session.show(|app| app.trial_balance(period)),
        Command::Log => session.show(|app| app.log(0, u64::MAX)),
        Command::Explain(explain) => auditing::explain(session, &explain),
        Command::Evaluations(evaluations) => auditing::evaluations(session, evaluations),
        Command::Bundle { month, output } => {
            auditing::bundle(session, month.period, &output, |file| {
                session.app(Missing::Refuse, |app| {
                    app.bundle(month.period, file, Error::io("write", &output))
                })
            })
        }
        Command::Replay(replay) => auditing::replay(session, &replay),
        Command::Key(key) => auditing::key(session, &key),
        Command::Checkpoint => session.show(|app| app.checkpoint().map(print::Signed::from)),
        Command::Proof { leaf, since } => {
            let since = since.map(|path| auditing::filed_checkpoint(session, &path)).transpose()?;
            session.show(|app| app.proof(leaf, since.as_ref()))
        }
        Command::Verify => session.show(|app| app.verify()),
        Command::Gc => session.show(|app| app.gc()),
        Command::Policy(command) => policy::dispatch(session, command),
        Command::CompileModule { frugal } => crate::modules::compiler::as_child(frugal),
    }
    .map(|()| Ending::Done)
}
