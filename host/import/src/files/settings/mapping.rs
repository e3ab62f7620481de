//! A foreign file's columns and units, turned into ours as the book says.

use chargebook_sdk::Decimal;
use glob::Pattern;

use crate::files::bytes::text::{squeezed, tidy};

/// A glob on a cell or a heading, in any letter case.
#[derive(Clone, Debug)]
pub struct Glob {
    /// In lower case.
    text: String,
    pattern: Option<Pattern>,
}

impl Glob {
    /// Text that is no glob still matches itself.
    pub fn new(text: &str) -> Self {
        let text = tidy(text.trim()).to_lowercase();
        let pattern = Pattern::new(&text).ok();
        Self { text, pattern }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn matches(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        self.text == text || self.pattern.as_ref().is_some_and(|pattern| pattern.matches(&text))
    }
}

#[derive(Clone, Default)]
pub struct Mapping {
    /// The headings that are read. A source is named elsewhere by its place in this list.
    pub sources: Vec<String>,
    /// A column that is counted from another column comes after that column.
    pub columns: Vec<MappedColumn>,
    /// A row is left out if any source's cell matches the glob beside it.
    pub skip: Vec<(usize, Glob)>,
    pub ignore: Vec<Glob>,
}

#[derive(Clone, Default)]
pub struct MappedColumn {
    pub target: String,
    /// The sources whose cells are joined with spaces.
    pub sources: Vec<usize>,
    /// The text for an empty cell.
    pub value: String,
    /// The text beside the first glob that matches replaces the cell.
    pub values: Vec<(Glob, String)>,
    pub unit: ColumnUnit,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub enum ColumnUnit {
    #[default]
    Ours,
    /// A table's column that is never read as numbers or dates.
    Text,
    Scale {
        times: Decimal,
        over: Decimal,
    },
    /// The suffix of a Kubernetes quantity.
    Size(String),
    Time {
        nanoseconds: i128,
        since: Since,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Since {
    Instant(i64),
    /// The place of an earlier column.
    Column(usize),
}

/// A number in a form that no decimal mark can change.
pub fn exact(number: Decimal) -> String {
    format!("{number}e0")
}

impl Mapping {
    /// The place of a heading among the sources, to which it is added if it is new.
    pub fn source(&mut self, heading: &str) -> usize {
        self.place(heading).unwrap_or_else(|| {
            self.sources.push(heading.to_owned());
            self.sources.len() - 1
        })
    }

    pub fn place(&self, heading: &str) -> Option<usize> {
        self.sources
            .iter()
            .position(|source| source == heading || squeezed(source) == squeezed(heading))
    }

    pub fn reads(&self, heading: &str) -> bool {
        self.place(heading).is_some()
    }

    pub fn is_only_source(&self, column: usize, heading: &str) -> bool {
        self.place(heading).is_some_and(|source| self.columns[column].sources == [source])
    }

    pub fn ignores(&self, heading: &str) -> bool {
        self.ignore.iter().any(|glob| glob.matches(heading))
    }

    /// Whether a column is ignored by more than a `*` that takes every column.
    pub fn ignores_by_name(&self, heading: &str) -> bool {
        self.ignore.iter().any(|glob| glob.text != "*" && glob.matches(heading))
    }

    pub fn changes_rows(&self) -> bool {
        !self.columns.is_empty() || !self.skip.is_empty()
    }
}
