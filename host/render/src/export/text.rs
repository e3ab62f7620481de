//! Keeps users' text as text, in files that a terminal may show and a spreadsheet may open.

use std::fmt::Display;
use std::io;

use chargebook_format::blob::Hash;

/// With a mark in place of each character that steers a terminal, reorders text or is not XML.
pub fn tidy(text: &str) -> String {
    let steers = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    text.replace(['\t', '\r', '\n'], " ").replace(steers, "\u{fffd}")
}

pub fn looks_like_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@'])
}

/// A CSV field that a spreadsheet will not run.
pub fn field(text: &str) -> String {
    format!("{}{}", if looks_like_formula(text) { "'" } else { "" }, tidy(text))
}

/// As `name=value`, with spaces between.
pub fn labels(labels: impl IntoIterator<Item = (impl Display, impl Display)>) -> String {
    labels.into_iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

/// A name as part of an id, or of a file's name on any system. Different names stay apart.
pub fn slug(name: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let stem: String = name.chars().map(|c| if is_safe(c) { c } else { '_' }).take(100).collect();
    if stem == name { stem } else { format!("{stem}.{}", Hash::of(name.as_bytes()).short()) }
}

/// Keeps the kind of a failed write, by which a reader that stopped early is told.
pub fn csv_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

pub const DRAFT_NOTICE: &str =
    "The period is still open. These amounts are not posted, and may change.";
