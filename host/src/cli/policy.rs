//! `policy` and its commands.

use std::path::{Path, PathBuf};

use chargebook_app::reason::Reason;
use chargebook_app::rules::modules::{Description, Module};
use chargebook_app::rules::proposals::Propose;
use chargebook_app::rules::upgrade::upgrade_policies;
use chargebook_app::rules::versions::GetRules;
use chargebook_base::error::{Error, Problem, Result};
use chargebook_base::files::read_at_most;
use chargebook_book::standard;
use chargebook_engine::call::SavedCall;
use chargebook_format::codec::Document;
use chargebook_format::words::count;
use chargebook_render::print::{Written, shell_word};
use chargebook_sdk::abi::Stage;
use clap::Subcommand;

use super::output::save;
use super::session::{Ending, IfMissing, Session};
use crate::authoring::build::{build, usual_path};
use crate::authoring::inspect::{admit, check_source};
use crate::authoring::scaffold::scaffold;
use crate::authoring::trial::test;

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Write a small working policy, with tests
    New {
        dir: PathBuf,
        /// price, adjust or allocate
        #[arg(long, value_parser = |name: &str| serde_json::from_value::<Stage>(name.into()).map_err(|_| "it is not price, adjust or allocate"))]
        stage: Stage,
    },
    /// Run table cases against a compiled module, in the real sandbox
    Test {
        /// A folder with cases.toml, or a cases file
        #[arg(value_name = "DIR")]
        path: PathBuf,
    },
    /// Run a call that `run --save-failed` kept, and find the input that makes it fail
    Rerun {
        file: PathBuf,
        /// Try this module in place of the one that failed
        #[arg(long, value_name = "FILE")]
        module: Option<String>,
    },
    /// Move the book to this release's standard modules
    Upgrade,
    /// List the standard policies
    List,
    /// Print a policy's stage, rules and parameters
    Show {
        /// A standard policy, or a .wasm file
        name: String,
    },
    /// Say whether a module may run
    Check {
        /// A standard policy, or a .wasm file
        #[arg(value_name = "FILE")]
        name: String,
        /// Also check that the module records this crate's source digest
        #[arg(long, value_name = "DIR")]
        source: Option<PathBuf>,
    },
    /// Compile a policy's crate to a module
    Build {
        dir: PathBuf,
        /// Where to write it [default: DIR/NAME.wasm]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

pub fn dispatch(session: &Session<'_>, command: PolicyCommand) -> Result<Ending> {
    let describe = |name: &str| Ok(Description::of(&admit(name, &session.options.book)?));
    match command {
        PolicyCommand::New { dir, stage } => new_policy(session, &dir, stage),
        PolicyCommand::Test { path } => run_cases(session, &path),
        PolicyCommand::Rerun { file, module } => rerun(session, &file, module.as_deref()),
        PolicyCommand::Upgrade => upgrade(session),
        PolicyCommand::List => {
            session.print(&standard::names().map(describe).collect::<Result<Vec<_>>>()?)
        }
        PolicyCommand::Show { name } => session.print(&describe(&name)?),
        PolicyCommand::Check { name, source } => check(session, &name, source.as_deref()),
        PolicyCommand::Build { dir, output } => build_module(session, &dir, output),
    }
}

fn build_module(session: &Session<'_>, dir: &Path, output: Option<PathBuf>) -> Result<Ending> {
    let dir = session.input_path(dir);
    let built = build(&dir, &session.runtime()?.sandbox)?;
    let path = output.unwrap_or_else(|| usual_path(&dir, &built.manifest().name));
    save(&path, &|out| out.write_all(built.bytes()))?;
    session.print(&Module::of(&built, &path.to_string_lossy()))
}

fn new_policy(session: &Session<'_>, dir: &Path, stage: Stage) -> Result<Ending> {
    let files = scaffold(dir, stage)?;
    let folder = dir.display().to_string();
    let steps = [
        ("Test it natively", "cargo test"),
        ("Test it in the sandbox", "chargebook policy test ."),
        ("Build it for a book", "chargebook policy build ."),
    ];
    let next = steps.map(|(what, how)| format!("{what}: cd {} && {how}", shell_word(&folder)));
    session.print(&Written { folder, files, next: next.into() })
}

fn run_cases(session: &Session<'_>, path: &Path) -> Result<Ending> {
    let trials = test(&session.input_path(path), &session.runtime()?)?;
    let ending = session.print(&trials)?;
    match trials.iter().filter(|trial| !trial.differences.is_empty()).count() {
        0 => Ok(ending),
        failed => Err(Error::new(
            format!("{failed} of {} failed", count(trials.len(), "case")),
            "mend the policy, or what the cases expect",
        )),
    }
}

fn rerun(session: &Session<'_>, file: &Path, module: Option<&str>) -> Result<Ending> {
    let bytes =
        read_at_most(&session.input_path(file), 1 << 30).map_err(Error::io("read", file))?;
    let mended = module.map(|module| admit(module, &session.options.book)).transpose()?;
    let call = SavedCall::decode(&bytes).map_err(|_| {
        Problem::new("it is not a saved call", "write one with `run PERIOD --save-failed FILE`")
            .in_file(file.display().to_string())
    })?;
    let rerun = call.rerun(mended.as_ref(), &session.runtime()?)?;
    let ending = session.print(&rerun)?;
    if rerun.fault.is_some() {
        return Err(Error::new(
            "the call still fails",
            "mend the policy, build it, and give it with --module",
        ));
    }
    Ok(ending)
}

/// In a service an upgrade changes the rules in force, so it is a proposal.
fn upgrade(session: &Session<'_>) -> Result<Ending> {
    if let Some(client) = session.client()? {
        let book = client.perform(&GetRules {})?.book;
        return session.print(&client.perform(&Propose {
            book,
            reason: Reason::fixed("policy upgrade"),
            upgrade: true,
            tables: Vec::new(),
        })?);
    }
    let book = session.open_book()?;
    session.print(
        &session
            .with_app(IfMissing::Create, |app| upgrade_policies(&app.whole_tenant()?, &book))?,
    )
}

fn check(session: &Session<'_>, name: &str, source: Option<&Path>) -> Result<Ending> {
    let admitted = admit(name, &session.options.book)?;
    let module = Module::of(&admitted, name);
    if let Some(folder) = source {
        check_source(&module, folder)?;
    }
    session.runtime()?.policy(&admitted)?;
    session.print(&module)
}
