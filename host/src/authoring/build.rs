//! Builds a policy's crate into a module. The same source and toolchain give the same bytes.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use cargo_metadata::Message;
use chargebook_base::error::{Error, Result};
use chargebook_format::codec::Canonical;
use chargebook_sandbox::{Admitted, Sandbox};
use chargebook_sdk::abi::{Build, MANIFEST_SECTION, Manifest};

use super::source::{Source, command, tool};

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
    let target_libraries =
        tool(folder, "rustc", &["--print", "target-libdir", "--target", TARGET])?;
    if !Path::new(&target_libraries).exists() {
        return Err(Error::new(
            format!("this Rust toolchain lacks the {TARGET} target"),
            format!(
                "run `rustup target add {TARGET}`; with conda-forge's Rust, install rust-std-{TARGET}"
            ),
        ));
    }
    let refused =
        |cause: String| Error::new(format!("the policy {cause}"), "mend it, and build again");
    let described = sandbox
        .describe(&compile(&source, Purpose::Describing)?)?
        .map_err(|fault| refused(fault.0))?;
    let mut manifest: Manifest = serde_json::from_slice(&described)
        .map_err(|error| refused(format!("gave no manifest: {error}")))?;
    let mut module = compile(&source, Purpose::Billing)?;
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// A module that only gives its own manifest.
    Describing,
    /// The module that a book uses.
    Billing,
}

fn compile(source: &Source, purpose: Purpose) -> Result<Vec<u8>> {
    // This makes the registry's folder, which has to be known to be remapped.
    tool(&source.folder, "cargo", &["tree", "--quiet", "--target", TARGET])?;
    let mut flags = remapped(source);
    flags.push("-Clink-arg=-zstack-size=262144".to_owned());
    let mut cargo = command("cargo")?;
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
    for setting in PROFILE {
        cargo.arg("--config").arg(format!("profile.release.{setting}"));
    }
    if purpose == Purpose::Describing {
        cargo.args(["--", "--cfg", "chargebook_describe"]);
    }
    let output = cargo
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .current_dir(&source.folder)
        .stderr(Stdio::inherit())
        .output();
    let output = output.map_err(Error::io("run cargo in", &source.folder))?;
    let mut module = None;
    for message in Message::parse_stream(&output.stdout[..]).flatten() {
        if let Message::CompilerArtifact(artifact) = message {
            let mut files = artifact.filenames.into_iter();
            module =
                files.rfind(|file| file.extension() == Some("wasm")).map(PathBuf::from).or(module);
        }
    }
    match module.filter(|_| output.status.success()) {
        Some(path) => std::fs::read(&path).map_err(Error::io("read", &path)),
        None => {
            Err(Error::new("the policy does not compile", "mend what the compiler reports above"))
        }
    }
}
