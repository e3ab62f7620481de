//! Finds a file that a glob was likely meant for, and misses by a slip. The period would be billed
//! without that file.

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

/// Refuses a glob that narrowly misses a file, unless the book reads that file anyway.
fn check(folder: &Path, inputs: &Inputs) -> Result<()> {
    let read: BTreeSet<&str> = file_names(inputs).collect();
    let unread = |pattern| {
        let names = near_misses(folder, pattern).map(|path| InputFile::new(folder, &path).name);
        names.filter(|name| !read.contains(name.as_str()))
    };
    let refusal = |cause: String| {
        let remedy =
            "correct the pattern or the file's name; if the file is not to be billed, move it away";
        Err(Error::new(cause, remedy))
    };
    for pattern in &inputs.unmatched {
        if let Some(name) = unread(pattern).next() {
            return refusal(format!(
                "no file matches `{pattern}` under [inputs], so {name} would not be billed"
            ));
        }
    }
    // Files that are read have notes and archives beside them, and the workbooks that they came from.
    let stems: BTreeSet<&str> = read.iter().copied().map(stem).collect();
    let is_aside = |name: &str| {
        let lower_case = name.to_lowercase();
        [".txt", ".zip", ".json"].iter().any(|extension| lower_case.ends_with(extension))
            || stems.contains(stem(name))
    };
    for pattern in &inputs.matched {
        if let Some(name) = unread(pattern).find(|name| !is_aside(name)) {
            return refusal(format!(
                "`{pattern}` under [inputs] does not match {name}, so that would not be billed"
            ));
        }
    }
    Ok(())
}

/// A name without the extensions of files of facts, so `jan` for `jan.csv.gz`.
fn stem(name: &str) -> &str {
    name.rsplit_once('.').filter(|_| is_file_name(name)).map_or(name, |(rest, _)| stem(rest))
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
