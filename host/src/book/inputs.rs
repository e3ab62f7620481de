//! The files that a book's `[inputs]` name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chargebook_engine::rules::name_fault;
use chargebook_sdk::abi::fold;

use super::document::{Checked, Node};

const MAX_FILES: usize = 200_000;

/// A file, and its name as a source: its path from the book, with `/` between the parts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputFile {
    pub name: String,
    pub path: PathBuf,
}

impl InputFile {
    /// A file outside the book goes by its full path.
    pub fn new(folder: &Path, path: &Path) -> Self {
        // The file's own name is kept, since a link's target may change from load to load.
        let real = |path: &Path| {
            Some(
                std::path::absolute(path)
                    .ok()?
                    .parent()?
                    .canonicalize()
                    .ok()?
                    .join(path.file_name()?),
            )
        };
        let plain = path
            .strip_prefix(folder)
            .ok()
            .filter(|inside| inside.components().all(|part| part.as_os_str() != ".."));
        let full = real(path).unwrap_or_else(|| path.to_owned());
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
    /// By lower-case name.
    pub tables: BTreeMap<String, InputFile>,
    /// Globs that match no file, which may only mean that none has come yet.
    pub unmatched: Vec<String>,
}

impl Inputs {
    pub fn find(folder: &Path, node: Option<&Node>) -> Checked<Self> {
        let Some(node) = node else { return Ok(Self::default()) };
        node.with_keys(&["usage", "costs", "drivers", "capacity", "tables"])?;
        let mut unmatched = Vec::new();
        let [usage, costs, drivers, capacity] =
            ["usage", "costs", "drivers", "capacity"].map(|key| {
                let mut files = BTreeMap::new();
                for pattern in node.get(key).map_or(&[][..], Node::items) {
                    let found = expand(folder, pattern)?;
                    unmatched.extend(found.is_empty().then(|| pattern.text().unwrap_or_default()));
                    files.extend(found.into_iter().map(|file| (file.name.clone(), file)));
                }
                Ok(files.into_values().collect())
            });
        let mut tables = BTreeMap::new();
        for table in node.get("tables").map_or(Ok(&[][..]), Node::entries)? {
            if name_fault(&table.key).is_some()
                || tables.insert(fold(&table.key).into_owned(), existing(folder, table)?).is_some()
            {
                return Err(table.mistake("this name is taken, or is not a name", "choose another"));
            }
        }
        Ok(Self {
            usage: usage?,
            costs: costs?,
            drivers: drivers?,
            capacity: capacity?,
            tables,
            unmatched,
        })
    }
}

fn existing(folder: &Path, node: &Node) -> Checked<InputFile> {
    let (name, path) = (node.text()?, folder.join(node.text()?));
    match path.metadata() {
        Ok(metadata) if metadata.is_file() => Ok(InputFile::new(folder, &path)),
        Ok(_) => Err(node.mistake(
            format!("`{name}` is not a file"),
            format!("for a folder's files write \"{}/*\"", name.trim_end_matches('/')),
        )),
        Err(error) => Err(node.mistake(
            format!("cannot read `{name}`: {error}"),
            "create the file, or correct its path from the book's folder",
        )),
    }
}

fn expand(folder: &Path, node: &Node) -> Checked<Vec<InputFile>> {
    let pattern = node.text()?;
    if !pattern.contains(['*', '?', '[']) {
        return Ok(vec![existing(folder, node)?]);
    }
    let full = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(&pattern);
    let paths = glob::glob(&full.to_string_lossy()).map_err(|error| {
        node.mistake(
            format!("`{pattern}` is not a glob: {}", error.msg),
            "use `*`, `?`, `[a-z]` and `**/`",
        )
    })?;
    let mut files = Vec::new();
    for path in paths {
        let path = path
            .map_err(|error| node.mistake(error.to_string(), "check the folder's permissions"))?;
        // Editors and spreadsheets leave hidden files and lock files beside the real ones.
        let litter =
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['.', '~']));
        if !litter && !path.is_dir() {
            files.push(InputFile::new(folder, &path));
        }
        if files.len() > MAX_FILES {
            return Err(node.mistake(
                "it matches more than 200,000 files",
                "move files that have been loaded out of its way",
            ));
        }
    }
    Ok(files)
}
