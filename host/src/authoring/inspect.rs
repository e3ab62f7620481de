//! Looks at a module without running it.

use std::path::Path;

use chargebook_engine::blob::Hash;
use chargebook_engine::sandbox::{Admitted, limits};
use chargebook_engine::words::suggest;
use chargebook_sdk::abi::Manifest;
use serde::Serialize;

use super::source::Source;
use crate::error::{Error, Problem, Result};
use crate::files::read_at_most;
use crate::modules::standard;

#[derive(Serialize)]
pub struct Description {
    pub hash: Hash,
    #[serde(flatten)]
    pub manifest: Manifest,
}

/// A module that was admitted.
#[derive(Serialize, schemars::JsonSchema)]
pub struct Module {
    pub path: String,
    pub name: String,
    pub version: String,
    pub stage: &'static str,
    pub hash: Hash,
    pub source: Option<String>,
    pub compiler: Option<String>,
}

/// `name` is a standard policy, or a file here or in `book`.
pub fn admit(name: &str, book: &Path) -> Result<Admitted> {
    let path = Some(Path::new(name).to_owned())
        .filter(|path| path.exists())
        .unwrap_or_else(|| book.join(name));
    let admitted = match standard::module(name) {
        Some(bytes) => Admitted::new(bytes),
        None if path.is_file() || name.ends_with(".wasm") => Admitted::new(
            &read_at_most(&path, limits::MODULE_BYTES).map_err(Error::io("read", &path))?,
        ),
        None => {
            return Err(Error::new(
                format!("there is no standard policy `{name}`"),
                suggest(name, standard::names(), "name a .wasm file"),
            ));
        }
    };
    Ok(admitted.map_err(|refusal| {
        Problem::new(format!("it is refused: {refusal}"), refusal.remedy).in_file(name)
    })?)
}

impl Description {
    pub fn of(module: &Admitted) -> Self {
        Self { hash: module.hash(), manifest: module.manifest().clone() }
    }
}

impl Module {
    pub fn of(module: &Admitted, path: &str) -> Self {
        let Manifest { name, version, stage, build, .. } = module.manifest().clone();
        Self {
            path: path.to_owned(),
            name,
            version,
            stage: stage.name(),
            hash: module.hash(),
            compiler: build.as_ref().map(|build| build.compiler.clone()),
            source: build.map(|build| build.source),
        }
    }

    pub fn check_source(&self, folder: &Path) -> Result<()> {
        let digest = Source::read(folder)?.digest.to_string();
        if self.source.as_ref() == Some(&digest) {
            return Ok(());
        }
        let cause = format!(
            "it was not built from the source in {}, whose digest is {digest}",
            folder.display()
        );
        Err(Problem::new(cause, "build it again, or look for the revision that it was built from")
            .in_file(&self.path)
            .into())
    }
}
