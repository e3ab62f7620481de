//! Which dialect each file is written in.

use std::collections::BTreeSet;
use std::sync::Arc;

use glob::{MatchOptions, Pattern};

use super::dialect::Dialect;
use crate::files::bytes::text::tidy;

#[derive(Clone)]
pub struct Dialects {
    general: Arc<Dialect>,
    files: Vec<(Pattern, Arc<Dialect>)>,
}

impl Dialects {
    pub fn new(general: Dialect, files: Vec<(Pattern, Arc<Dialect>)>) -> Self {
        Self { general: Arc::new(general), files }
    }

    /// The first entry that matches a file. A glob with no `/` matches a name in any folder.
    fn entry(&self, file: &str) -> Option<usize> {
        let file = tidy(file);
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let names = [&file, file.rsplit(['/', '\\']).next().unwrap_or_default()];
        self.files.iter().position(|(pattern, _)| {
            names
                .iter()
                .any(|name| pattern.as_str() == *name || pattern.matches_with(name, options))
        })
    }

    /// The dialect of the first entry that matches a source's name, or else the general one.
    pub(super) fn of(&self, file: &str) -> &Arc<Dialect> {
        self.entry(file).map_or(&self.general, |entry| &self.files[entry].1)
    }

    /// The paths whose entries apply to none of `files`.
    pub fn unused(&self, files: &[&str]) -> impl Iterator<Item = &str> {
        let used: BTreeSet<usize> = files.iter().filter_map(|file| self.entry(file)).collect();
        (0..self.files.len())
            .filter(move |entry| !used.contains(entry))
            .map(|entry| self.files[entry].0.as_str())
    }
}
