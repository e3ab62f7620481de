//! A foreign file's columns and units, turned into ours as the book says.

use chargebook_engine::facts::INSTANTS;
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::mul_div;
use glob::Pattern;

use super::cells::{self, Cell, fault};
use super::columns::squeezed;
use super::dates;
use super::notation::Notation;
use super::numbers::Kind;
use crate::error::Problem;

/// A glob on a cell or a heading, in any letter case.
#[derive(Clone, Debug)]
pub struct Glob(String, Option<Pattern>);

impl Glob {
    /// Text that is no glob still matches itself.
    pub fn new(text: &str) -> Self {
        let text = super::text::tidy(text.trim()).to_lowercase();
        let pattern = Pattern::new(&text).ok();
        Self(text, pattern)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        self.0 == text || self.1.as_ref().is_some_and(|pattern| pattern.matches(&text))
    }
}

#[derive(Clone, Default)]
pub struct Mapping {
    /// The headings that are read, which the rest names by their places here.
    pub sources: Vec<String>,
    /// A column that is counted from another comes after it.
    pub columns: Vec<Mapped>,
    /// A row is left out if any of these matches.
    pub skip: Vec<(usize, Glob)>,
    pub ignore: Vec<Glob>,
}

#[derive(Clone, Default)]
pub struct Mapped {
    pub target: String,
    /// Joined with spaces.
    pub sources: Vec<usize>,
    /// For an empty cell.
    pub value: String,
    /// The first that matches replaces the cell.
    pub values: Vec<(Glob, String)>,
    pub unit: Unit,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub enum Unit {
    #[default]
    Ours,
    /// A table's column that is never read as numbers or dates.
    Text,
    /// Times the first, over the second.
    Scale(Decimal, Decimal),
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

    /// Whether it is ignored by more than a `*` that takes every column.
    pub fn ignores_by_name(&self, heading: &str) -> bool {
        self.ignore.iter().any(|glob| glob.0 != "*" && glob.matches(heading))
    }

    pub fn changes_rows(&self) -> bool {
        !self.columns.is_empty() || !self.skip.is_empty()
    }

    /// The text of each mapped column, or `None` for a row to leave out. `cell` gives a source's.
    pub fn apply<'c>(
        &self,
        cell: impl Fn(usize) -> &'c str,
        notation: &Notation<'_>,
    ) -> Result<Option<Vec<String>>, Problem> {
        if self.skip.iter().any(|(source, glob)| glob.matches(cell(*source))) {
            return Ok(None);
        }
        let mut texts: Vec<String> = Vec::with_capacity(self.columns.len());
        for mapped in &self.columns {
            let parts: Vec<&str> = mapped.sources.iter().map(|source| cell(*source)).collect();
            let text = mapped.text(parts.join(" ").trim(), &texts, notation);
            texts.push(text.map_err(|fault| {
                Problem::new(fault.cause, fault.remedy).of_field(&mapped.target)
            })?);
        }
        Ok(Some(texts))
    }
}

impl Mapped {
    fn text(&self, cell: &str, earlier: &[String], notation: &Notation<'_>) -> Cell<String> {
        if cell.is_empty() && !self.value.is_empty() {
            return Ok(self.value.clone());
        }
        if let Some((_, value)) = self.values.iter().find(|(glob, _)| glob.matches(cell)) {
            return Ok(value.clone());
        }
        let number = |kind| notation.number(cell, kind, cells::decimal);
        let too_large = || fault(cell, "is too large", "check the column's unit under [[files]]");
        match &self.unit {
            _ if cell.is_empty() => Ok(String::new()),
            Unit::Ours | Unit::Text => Ok(cell.to_owned()),
            Unit::Scale(..) if cell.ends_with('%') => Err(fault(
                cell,
                "has its own unit, and the book scales this column",
                "remove one of the two",
            )),
            Unit::Scale(times, over) => {
                number(Kind::Any)?.checked_mul_div(*times, *over).map(exact).ok_or_else(too_large)
            }
            Unit::Size(suffix) => Ok(exact(number(Kind::Count)?) + suffix),
            Unit::Time { nanoseconds, since } => {
                let since = match since {
                    Since::Instant(instant) => *instant,
                    Since::Column(place) => notation.instant(&earlier[*place])?,
                };
                // A count of nanoseconds is past what a `Decimal` holds.
                let length = match (dates::duration(cell), cell.parse::<i64>()) {
                    (Some(length), _) => Some(length.into()),
                    (_, Ok(whole)) => mul_div(whole.into(), *nanoseconds, 1000),
                    _ => mul_div(
                        number(Kind::Count)?.scaled(),
                        *nanoseconds,
                        1000 * Decimal::ONE.scaled(),
                    ),
                };
                let instant =
                    length.and_then(|length| i64::try_from(length).ok()?.checked_add(since));
                let instant = instant.filter(|instant| INSTANTS.contains(instant));
                let time =
                    instant.and_then(|instant| jiff::Timestamp::from_microsecond(instant).ok());
                time.map(|time| time.to_string()).ok_or_else(|| {
                    fault(
                        cell,
                        "gives a time outside the years 1970 to 2999",
                        "check the column's `unit` and `since` under [[files]]",
                    )
                })
            }
        }
    }
}
