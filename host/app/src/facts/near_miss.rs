//! Finds the file that a glob was likely meant for, when it matches none.
//!
//! Such a glob may only mean that no file has come yet. But if one is there that it misses by a
//! slip, the period would be billed without that file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use chargebook_base::error::{Error, Result};
use chargebook_book::Book;
use chargebook_format::words::nearest;
use chargebook_import::files::{InputFile, Inputs};
use glob::{MatchOptions, Pattern};

use super::ingest::{file_names, is_file_name};

/// Opens a book whose files are to be billed.
pub fn open_book(folder: &Path) -> Result<Book> {
    let book = Book::open(folder)?;
    check(folder, &book.inputs()?)?;
    Ok(book)
}

/// Refuses a glob that matches no file, if it narrowly misses one that the book does not read.
fn check(folder: &Path, inputs: &Inputs) -> Result<()> {
    if inputs.unmatched.is_empty() {
        return Ok(());
    }
    let read: BTreeSet<&str> = file_names(inputs).collect();
    for pattern in &inputs.unmatched {
        let mut names = near_misses(folder, pattern).map(|path| InputFile::new(folder, &path).name);
        if let Some(name) = names.find(|name| !read.contains(name.as_str())) {
            return Err(Error::new(
                format!(
                    "no file matches `{pattern}` under [inputs], so {name} would not be billed"
                ),
                "correct the pattern or the file's name; if the file is not to be billed, move it away",
            ));
        }
    }
    Ok(())
}

/// The files of facts that match but for letter case, their extension, or a slip in a folder's name.
fn near_misses(folder: &Path, pattern: &str) -> impl Iterator<Item = PathBuf> {
    let mut base = folder.to_owned();
    let mut rest = pattern;
    while let Some((name, after)) = rest.split_once('/')
        && !name.is_empty()
        && !name.contains(['*', '?', '['])
    {
        base = nearest_folder(&base, name);
        rest = after;
    }
    let relaxed = match rest.rsplit_once('.') {
        Some((stem, _)) if is_file_name(rest) => format!("{stem}.*"),
        _ => rest.to_owned(),
    };
    let full = Path::new(&Pattern::escape(&base.to_string_lossy())).join(relaxed);
    let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
    let paths = glob::glob_with(&full.to_string_lossy(), options).into_iter().flatten().flatten();
    paths.filter(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        is_file_name(&name) && !name.starts_with(['.', '~']) && path.is_file()
    })
}

/// The folder of that name in `parent`, or else the one that the name is likely a slip for.
fn nearest_folder(parent: &Path, name: &str) -> PathBuf {
    if parent.join(name).exists() {
        return parent.join(name);
    }
    let entries = parent.read_dir().into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.path().is_dir());
    let names: Vec<String> =
        folders.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    // Last year's folder is no slip for this year's.
    let digits = |text: &str| String::from_iter(text.chars().filter(char::is_ascii_digit));
    let candidates = names.iter().map(String::as_str).filter(|other| digits(other) == digits(name));
    parent.join(nearest(name, candidates).unwrap_or(name))
}
