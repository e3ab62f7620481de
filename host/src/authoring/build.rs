//! Builds a policy's crate into a module. The same source and toolchain give the same bytes.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use chargebook_engine::codec::Canonical;
use chargebook_engine::sandbox::{Admitted, Sandbox};
use chargebook_sdk::abi::{Build, MANIFEST_SECTION, Manifest};

use super::source::{Source, command, tool};
use crate::error::{Error, Result};

const TARGET: &str = "wasm32-unknown-unknown";
const PROFILE: [&str; 8] = [
    "opt-level=3",
    "lto=true",
    "codegen-units=1",
    "panic=\"abort\"",
    "strip=true",
    "debug=false",
    "incremental=false",
    // Without this an integer would wrap in silence.
    "overflow-checks=true",
];

/// Where a crate's module is written, unless another place is asked for.
pub fn usual_path(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.wasm"))
}

/// The crate's module as last written, or a new build if its source has changed since.
pub fn up_to_date(folder: &Path, sandbox: &Sandbox) -> Result<Admitted> {
    let source = Source::read(folder)?;
    let written = std::fs::read(usual_path(folder, &source.name))
        .ok()
        .and_then(|bytes| Admitted::new(&bytes).ok());
    let is_current = |module: &Admitted| {
        module
            .manifest()
            .build
            .as_ref()
            .is_some_and(|build| build.source == source.digest.to_string())
    };
    written.filter(is_current).map_or_else(|| build(folder, sandbox), Ok)
}

pub fn build(folder: &Path, sandbox: &Sandbox) -> Result<Admitted> {
    let source = Source::read(folder)?;
    if !Path::new(&tool(folder, "rustc", &["--print", "target-libdir", "--target", TARGET])?)
        .exists()
    {
        return Err(Error::new(
            format!("this Rust toolchain lacks the {TARGET} target"),
            format!(
                "run `rustup target add {TARGET}`; with conda-forge's Rust, install rust-std-{TARGET}"
            ),
        ));
    }
    let refused =
        |cause: String| Error::new(format!("the policy {cause}"), "mend it, and build again");
    let described =
        sandbox.describe(&compile(&source, true)?)?.map_err(|fault| refused(fault.0))?;
    let mut manifest: Manifest = serde_json::from_slice(&described)
        .map_err(|error| refused(format!("gave no manifest: {error}")))?;
    let mut module = compile(&source, false)?;
    // The first build writes Cargo.lock if there was none, and the digest covers it.
    let digest = Source::read(folder)?.digest;
    manifest.build = Some(Build {
        source: digest.to_string(),
        compiler: tool(folder, "rustc", &["--version"])?,
    });

    // A custom section is a zero byte and a sized payload, which starts with a sized name.
    let mut payload = Vec::new();
    MANIFEST_SECTION.to_owned().put(&mut payload);
    payload.extend(serde_json::to_vec(&manifest).map_err(|error| refused(error.to_string()))?);
    module.push(0);
    payload.len().put(&mut module);
    module.extend(payload);
    Admitted::new(&module).map_err(|refusal| refused(format!("is refused: {refusal}")))
}

/// Folders of this machine, and the names that panic messages show in their place.
fn remapped(source: &Source) -> Vec<String> {
    let home = std::env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(etcetera::home_dir().ok()?.join(".cargo")));
    let registries = home
        .and_then(|home| home.join("registry").join("src").read_dir().ok())
        .into_iter()
        .flatten()
        .flatten();
    let mut folders: Vec<(PathBuf, &str)> =
        registries.map(|entry| (entry.path(), "crates")).collect();
    folders.sort();
    folders.insert(0, (source.workspace.clone(), ""));
    folders
        .iter()
        .map(|(folder, name)| format!("--remap-path-prefix={}={name}", folder.display()))
        .collect()
}

fn compile(source: &Source, describing: bool) -> Result<Vec<u8>> {
    // This makes the registry's folder, which has to be known to be remapped.
    tool(&source.folder, "cargo", &["tree", "--quiet", "--target", TARGET])?;
    let mut flags = remapped(source);
    flags.push("-Clink-arg=-zstack-size=262144".to_owned());
    let mut cargo = command("cargo");
    cargo.args([
        "rustc",
        "--quiet",
        "--lib",
        "--release",
        "--target",
        TARGET,
        "--crate-type",
        "cdylib",
    ]);
    cargo.args(["--message-format", "json-render-diagnostics"]);
    PROFILE
        .iter()
        .for_each(|setting| _ = cargo.arg("--config").arg(format!("profile.release.{setting}")));
    cargo.args(describing.then_some(["--", "--cfg", "chargebook_describe"]).into_iter().flatten());
    let output = cargo
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .current_dir(&source.folder)
        .stderr(Stdio::inherit())
        .output();
    let output = output.map_err(Error::io("run cargo in", &source.folder))?;
    let messages = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<serde_json::Value>()
        .flatten();
    let files =
        messages.flat_map(|message| message["filenames"].as_array().cloned().unwrap_or_default());
    let module = files
        .filter_map(|file| file.as_str().filter(|file| file.ends_with(".wasm")).map(PathBuf::from))
        .last();
    match module.filter(|_| output.status.success()) {
        Some(path) => std::fs::read(&path).map_err(Error::io("read", &path)),
        None => {
            Err(Error::new("the policy does not compile", "mend what the compiler reports above"))
        }
    }
}
