//! `policy` and its commands.

use std::path::PathBuf;

use chargebook_engine::codec::Document;
use chargebook_engine::run::SavedCall;
use chargebook_engine::words::count;
use chargebook_sdk::abi::Stage;
use clap::Subcommand;

use super::session::{Missing, Session};
use crate::authoring::build::{build, usual_path};
use crate::authoring::inspect::{Description, Module, admit};
use crate::authoring::scaffold::scaffold;
use crate::authoring::trial::test;
use crate::book::Book;
use crate::error::{Error, Problem, Result};
use crate::files::read_at_most;
use crate::modules::standard;
use crate::print::{Written, shell_word};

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

pub fn dispatch(session: &Session<'_>, command: PolicyCommand) -> Result<()> {
    let describe = |name: &str| Ok(Description::of(&admit(name, &session.options.book)?));
    match command {
        PolicyCommand::New { dir, stage } => {
            let (files, folder) = (scaffold(&dir, stage)?, dir.display().to_string());
            let next = [
                ("Test it natively", "cargo test"),
                ("Test it in the sandbox", "chargebook policy test ."),
                ("Build it for a book", "chargebook policy build ."),
            ];
            let next = next
                .iter()
                .map(|(what, how)| format!("{what}: cd {} && {how}", shell_word(&folder)))
                .collect();
            session.print(&Written { folder, files, next })
        }
        PolicyCommand::Test { path } => {
            let trials = test(&session.input_path(&path), &session.runtime(1)?)?;
            session.print(&trials)?;
            match trials.iter().filter(|trial| !trial.differences.is_empty()).count() {
                0 => Ok(()),
                failed => Err(Error::new(
                    format!("{failed} of {} failed", count(trials.len(), "case")),
                    "mend the policy, or what the cases expect",
                )),
            }
        }
        PolicyCommand::Rerun { file, module } => {
            let bytes = read_at_most(&session.input_path(&file), 1 << 30)
                .map_err(Error::io("read", &file))?;
            let unsound = |_| {
                Problem::new(
                    "it is not a saved call",
                    "write one with `run PERIOD --save-failed FILE`",
                )
                .in_file(file.display().to_string())
            };
            let mended = module.map(|module| admit(&module, &session.options.book)).transpose()?;
            let rerun = SavedCall::decode(&bytes)
                .map_err(unsound)?
                .rerun(mended.as_ref(), &session.runtime(1)?)?;
            session.print(&rerun)?;
            rerun.fault.map_or(Ok(()), |_| {
                Err(Error::new(
                    "the call still fails",
                    "mend the policy, build it, and give it with --module",
                ))
            })
        }
        PolicyCommand::Upgrade => {
            let book = Book::open(&session.options.book)?;
            session.print(&session.app(Missing::Create, |app| app.upgrade_policies(&book))?)
        }
        PolicyCommand::List => {
            session.print(&standard::names().map(describe).collect::<Result<Vec<_>>>()?)
        }
        PolicyCommand::Show { name } => session.print(&describe(&name)?),
        PolicyCommand::Check { name, source } => {
            let admitted = admit(&name, &session.options.book)?;
            let module = Module::of(&admitted, &name);
            source.iter().try_for_each(|folder| module.check_source(folder))?;
            session.runtime(1)?.policy(&admitted)?;
            session.print(&module)
        }
        PolicyCommand::Build { dir, output } => {
            let dir = session.input_path(&dir);
            let built = build(&dir, &session.runtime(1)?.sandbox)?;
            let path = output.unwrap_or_else(|| usual_path(&dir, &built.manifest().name));
            super::exporting::save(&path, &|out| out.write_all(built.bytes()))?;
            session.print(&Module::of(&built, &path.to_string_lossy()))
        }
    }
}
