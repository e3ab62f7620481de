//! The files to be read, each with its name as a source.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// A file, and its name as a source: its path from the book, with `/` between the parts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputFile {
    pub name: String,
    pub path: PathBuf,
}

/// The path with the links among its folders resolved. The file's own name is kept, since a link's
/// target may change from load to load.
fn in_real_folder(path: &Path) -> Option<PathBuf> {
    let folder = std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?;
    Some(folder.join(path.file_name()?))
}

impl InputFile {
    /// A file outside the book goes by its full path.
    pub fn new(folder: &Path, path: &Path) -> Self {
        let plain = path
            .strip_prefix(folder)
            .ok()
            .filter(|inside| inside.components().all(|part| part.as_os_str() != ".."));
        let full = in_real_folder(path).unwrap_or_else(|| path.to_owned());
        let inside = plain
            .filter(|inside| inside.is_relative())
            .or_else(|| full.strip_prefix(folder.canonicalize().ok()?).ok());
        let name = match inside {
            Some(inside) => inside
                .iter()
                .map(|part| part.to_string_lossy())
                .filter(|part| part != ".")
                .collect::<Vec<_>>()
                .join("/"),
            None => full.to_string_lossy().into_owned(),
        };
        Self { name, path: path.to_owned() }
    }
}

#[derive(Debug, Default)]
pub struct Inputs {
    pub usage: Vec<InputFile>,
    pub costs: Vec<InputFile>,
    pub drivers: Vec<InputFile>,
    pub capacity: Vec<InputFile>,
    pub assets: Vec<InputFile>,
    pub exchange_rates: Vec<InputFile>,
    pub credits: Vec<InputFile>,
    /// By lower-case name.
    pub tables: BTreeMap<String, InputFile>,
    /// Globs that match some file.
    pub matched: Vec<String>,
    /// Globs that match no file, which may only mean that none has come yet.
    pub unmatched: Vec<String>,
}
