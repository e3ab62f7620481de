//! The files that a book's `[inputs]` name.

use std::collections::BTreeMap;
use std::path::Path;

use chargebook_format::rules::name_fault;
use chargebook_import::files::{InputFile, Inputs};
use chargebook_sdk::abi::fold;

use crate::document::{Checked, Node};

const MAX_FILES: usize = 200_000;

pub fn find(folder: &Path, node: Option<&Node>) -> Checked<Inputs> {
    let Some(node) = node else { return Ok(Inputs::default()) };
    node.with_keys(&[
        "usage",
        "costs",
        "drivers",
        "capacity",
        "assets",
        "exchange_rates",
        "credits",
        "tables",
    ])?;
    let mut matched = Vec::new();
    let mut unmatched = Vec::new();
    let mut files_of = |key: &str| -> Checked<Vec<InputFile>> {
        let mut files = BTreeMap::new();
        for pattern in node.items_of(key) {
            let found = expand(folder, pattern)?;
            if found.is_empty() {
                unmatched.push(pattern.text()?);
            } else if is_glob(&pattern.text()?) {
                matched.push(pattern.text()?);
            }
            files.extend(found.into_iter().map(|file| (file.name.clone(), file)));
        }
        Ok(files.into_values().collect())
    };
    let tables = tables(folder, node)?;
    Ok(Inputs {
        usage: files_of("usage")?,
        costs: files_of("costs")?,
        drivers: files_of("drivers")?,
        capacity: files_of("capacity")?,
        assets: files_of("assets")?,
        exchange_rates: files_of("exchange_rates")?,
        credits: files_of("credits")?,
        tables,
        matched,
        unmatched,
    })
}

/// The tables under `[inputs]`, by their keys.
pub fn tables(folder: &Path, node: &Node) -> Checked<BTreeMap<String, InputFile>> {
    let mut tables = BTreeMap::new();
    for table in node.entries_of("tables")? {
        if name_fault(&table.key).is_some()
            || tables.insert(fold(&table.key).into_owned(), existing(folder, table)?).is_some()
        {
            return Err(table.mistake("this name is taken, or is not a name", "choose another"));
        }
    }
    Ok(tables)
}

fn existing(folder: &Path, node: &Node) -> Checked<InputFile> {
    let name = node.text()?;
    let path = folder.join(&name);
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

fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

fn expand(folder: &Path, node: &Node) -> Checked<Vec<InputFile>> {
    let pattern = node.text()?;
    if !is_glob(&pattern) {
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
        let is_stray =
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['.', '~']));
        if !is_stray && !path.is_dir() {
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
