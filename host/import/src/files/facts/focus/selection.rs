//! Which rows of a bill are taken, and which of their costs.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde_json::Value;

use super::schema::{COSTS, SCHEMA, not_null};
use crate::files::bytes::text::squeezed;
use crate::files::cells::{CellResult, fault};
use crate::files::settings::mapping::Glob;

#[derive(Clone, Copy, Debug)]
pub struct CostColumn {
    pub(super) field: usize,
}

impl CostColumn {
    pub fn name(self) -> &'static str {
        SCHEMA.fields[self.field]
    }
}

/// `billed` or `BilledCost`.
impl FromStr for CostColumn {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let field = SCHEMA.field(text).or_else(|| SCHEMA.field(&format!("{text}cost")));
        field
            .filter(|field| COSTS.contains(field))
            .map(|field| Self { field })
            .ok_or("use billed, effective, list or contracted")
    }
}

/// `COLUMN=GLOB` or `COLUMN!=GLOB`, where a column may be `Tags.KEY`.
#[derive(Clone, Debug)]
pub struct Filter {
    pub typed: String,
    pub(super) column: String,
    tag: Option<String>,
    excludes: bool,
    glob: Glob,
}

impl FromStr for Filter {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, glob) = text.split_once('=').ok_or("write it as COLUMN=GLOB or COLUMN!=GLOB")?;
        let excludes = name.ends_with('!');
        let name = name.strip_suffix('!').unwrap_or(name);
        let (column, tag) = match name.split_once('.') {
            Some((column, tag)) if ["tags", "tag"].contains(&squeezed(column).as_str()) => {
                ("Tags", Some(tag.trim().to_lowercase()))
            }
            _ => (name.trim(), None),
        };
        Ok(Self {
            typed: text.to_owned(),
            column: column.to_owned(),
            tag,
            excludes,
            glob: Glob::new(not_null(glob.trim())),
        })
    }
}

impl Filter {
    fn matches(&self, cell: &str) -> CellResult<bool> {
        let cell = not_null(cell);
        let Some(tag) = self.tag.as_ref().filter(|_| !cell.is_empty()) else {
            return Ok(self.has(cell));
        };
        let tags: BTreeMap<String, Value> = serde_json::from_str(cell)
            .map_err(|_| fault(cell, "is not a JSON object", "export the bill again as FOCUS"))?;
        Ok(match tags.iter().find(|(key, _)| key.to_lowercase() == *tag).map(|(_, value)| value) {
            None | Some(Value::Null) => self.has(""),
            Some(Value::String(value)) => self.has(value),
            Some(value) => self.has(&value.to_string()),
        })
    }

    /// As in a book, `*` asks for a value, and so does not match where there is none.
    fn has(&self, value: &str) -> bool {
        if value.is_empty() { self.glob.is_empty() } else { self.glob.matches(value) }
    }
}

/// What to take from a bill.
#[derive(Clone, Debug)]
pub struct Selection {
    pub cost: CostColumn,
    pub filters: Vec<Filter>,
}

impl Selection {
    /// A row must match some filter for each column that has any, and no excluding filter.
    /// `places` has the place of each filter's column.
    pub(super) fn takes<'c>(
        &self,
        places: &[usize],
        cell: impl Fn(usize) -> &'c str,
    ) -> CellResult<bool> {
        let mut columns: BTreeMap<_, bool> = BTreeMap::new();
        for (filter, place) in self.filters.iter().zip(places) {
            let matches = filter.matches(cell(*place))?;
            if !filter.excludes {
                *columns.entry((place, &filter.tag)).or_default() |= matches;
            } else if matches {
                return Ok(false);
            }
        }
        Ok(columns.into_values().all(|matches| matches))
    }
}
