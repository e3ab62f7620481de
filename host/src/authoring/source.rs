//! A policy's source, as Cargo sees it, and the digest that ties a module to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use cargo_metadata::{DependencyKind, MetadataCommand, Package};
use chargebook_base::error::{Error, Problem, Result};
use chargebook_format::blob::Hash;

const TOOLCHAIN: &str = "CHARGEBOOK_TOOLCHAIN";

pub struct Source {
    pub name: String,
    pub folder: PathBuf,
    pub workspace: PathBuf,
    /// The digest of the files that the module is built from, in its crate and in those it names by path.
    pub digest: Hash,
}

/// The folder that `CHARGEBOOK_TOOLCHAIN` names, if it is set. It must have both tools, or `PATH`
/// would supply another compiler.
fn toolchain() -> Result<Option<PathBuf>> {
    let named = std::env::var_os(TOOLCHAIN).filter(|named| !named.is_empty());
    let Some(named) = named.map(PathBuf::from) else { return Ok(None) };
    // The tools run in the policy's folder, where a relative path would lead elsewhere.
    let folder = std::path::absolute(&named).map_err(Error::io("find", &named))?;
    if !folder.is_dir() {
        return Err(bad_toolchain(&named, "is no folder"));
    }
    for program in ["cargo", "rustc"] {
        if !folder.join(program).with_extension(std::env::consts::EXE_EXTENSION).is_file() {
            return Err(bad_toolchain(&named, &format!("has no `{program}`")));
        }
    }
    Ok(Some(folder))
}

fn bad_toolchain(folder: &Path, cause: &str) -> Error {
    let remedy = "name the folder that holds `cargo` and `rustc`, or unset it to use those on PATH";
    Problem::new(format!("`{}` {cause}", folder.display()), remedy).of_field(TOOLCHAIN).into()
}

/// One of Rust's tools, from `CHARGEBOOK_TOOLCHAIN` if that is set.
pub fn command(program: &str) -> Result<Command> {
    let Some(toolchain) = toolchain()? else { return Ok(Command::new(program)) };
    let usual = std::env::var_os("PATH").unwrap_or_default();
    let folders = [toolchain.clone()].into_iter().chain(std::env::split_paths(&usual));
    let path = std::env::join_paths(folders)
        .map_err(|_| bad_toolchain(&toolchain, "has a character that PATH cannot hold"))?;
    let mut command = Command::new(toolchain.join(program));
    command.env("PATH", path).env_remove("RUSTC");
    Ok(command)
}

/// Runs one of Rust's tools in `folder`, and returns what it printed.
pub fn tool(folder: &Path, program: &str, arguments: &[&str]) -> Result<String> {
    let output = command(program)?.args(arguments).current_dir(folder).output();
    let output = output.map_err(|error| {
        Error::new(
            format!("cannot run {program}: {error}"),
            "install Rust, as https://rustup.rs describes",
        )
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        return Err(Error::new(format!("{program} failed: {said}"), "mend that, and try again"));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The crate in `folder`, and the root of its workspace.
fn package(folder: &Path) -> Result<(Package, PathBuf)> {
    let missing = || {
        Problem::new(
            "it is not a policy's crate",
            "name the folder that holds the policy's Cargo.toml",
        )
        .in_file(folder.display().to_string())
    };
    let manifest = folder.join("Cargo.toml").canonicalize().map_err(|_| missing())?;
    // `MetadataCommand::exec` would look for Cargo without regard to `CHARGEBOOK_TOOLCHAIN`.
    let json = tool(folder, "cargo", &["metadata", "--no-deps", "--format-version", "1"])?;
    let metadata = MetadataCommand::parse(json).map_err(|_| missing())?;
    let own = metadata
        .packages
        .into_iter()
        .find(|package| package.manifest_path.canonicalize().is_ok_and(|path| path == manifest));
    Ok((own.ok_or_else(missing)?, metadata.workspace_root.into()))
}

impl Source {
    pub fn read(folder: &Path) -> Result<Self> {
        let (own, workspace) = package(folder)?;
        let folder = folder.canonicalize().map_err(Error::io("read", folder))?;
        let name = own.name.to_string();
        let mut files = BTreeMap::new();
        let mut pending = vec![own];
        while let Some(Package { name, manifest_path, dependencies, .. }) = pending.pop() {
            let root = manifest_path.as_std_path().parent().unwrap_or(&folder);
            for part in ["Cargo.toml", "Cargo.lock", "build.rs", "src"] {
                add_files(&root.join(part), format!("{name}/{part}"), &mut files)?;
            }
            for dependency in dependencies {
                if dependency.kind != DependencyKind::Development
                    && let Some(path) = dependency.path
                {
                    let (next, _) = package(path.as_std_path())?;
                    if !files.contains_key(&format!("{}/Cargo.toml", next.name)) {
                        pending.push(next);
                    }
                }
            }
        }
        let listing: String =
            files.iter().map(|(name, hash)| format!("{hash}  {name}\n")).collect();
        Ok(Self { name, folder, workspace, digest: Hash::of(listing.as_bytes()) })
    }
}

fn add_files(path: &Path, name: String, files: &mut BTreeMap<String, Hash>) -> Result<()> {
    if path.is_file() {
        files.insert(name, Hash::of(&std::fs::read(path).map_err(Error::io("read", path))?));
    } else if path.is_dir() {
        for entry in path.read_dir().map_err(Error::io("read", path))? {
            let entry = entry.map_err(Error::io("read", path))?.file_name();
            if !entry.to_string_lossy().starts_with('.') {
                add_files(
                    &path.join(&entry),
                    format!("{name}/{}", entry.to_string_lossy()),
                    files,
                )?;
            }
        }
    }
    Ok(())
}
