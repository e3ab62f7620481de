//! `policy` and its commands.

use super::args::PolicyCommand;
use super::session::Session;
use crate::authoring::build::build;
use crate::authoring::inspect::{Description, Module, admit};
use crate::error::{Error, Result};
use crate::modules::standard;

pub fn dispatch(session: &Session<'_>, command: PolicyCommand) -> Result<()> {
    let describe = |name: &str| Ok(Description::of(&admit(name, &session.options.book)?));
    match command {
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
            let path =
                output.unwrap_or_else(|| dir.join(format!("{}.wasm", built.manifest().name)));
            std::fs::write(&path, built.bytes()).map_err(Error::io("write", &path))?;
            session.print(&Module::of(&built, &path.to_string_lossy()))
        }
    }
}
