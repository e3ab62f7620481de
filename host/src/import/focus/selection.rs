//! Which rows of a bill are taken, and which of their costs.

use std::collections::BTreeMap;
use std::str::FromStr;

use chargebook_engine::words::{excerpt, suggest};
use serde_json::Value;

use super::{BILLING_START, CHARGE_START, COSTS, SCHEMA};
use crate::error::Problem;
use crate::import::cells::{Cell, fault};
use crate::import::columns::squeezed;
use crate::import::header::Header;
use crate::import::mapping::Glob;

#[derive(Clone, Copy, Debug)]
pub struct CostColumn(pub(super) usize);

impl CostColumn {
    pub fn name(self) -> &'static str {
        SCHEMA.fields[self.0]
    }
}

/// `billed` or `BilledCost`.
impl FromStr for CostColumn {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let field = SCHEMA.field(text).or_else(|| SCHEMA.field(&format!("{text}cost")));
        field
            .filter(|field| COSTS.contains(field))
            .map(Self)
            .ok_or("use billed, effective, list or contracted")
    }
}

/// `COLUMN=GLOB` or `COLUMN!=GLOB`, where a column may be `Tags.KEY`.
#[derive(Clone, Debug)]
pub struct Filter {
    pub typed: String,
    column: String,
    tag: Option<String>,
    excludes: bool,
    glob: Glob,
}

impl FromStr for Filter {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, glob) = text.split_once('=').ok_or("write it as COLUMN=GLOB or COLUMN!=GLOB")?;
        let (name, excludes) = name.strip_suffix('!').map_or((name, false), |name| (name, true));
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

pub(super) fn not_null(text: &str) -> &str {
    if text.eq_ignore_ascii_case("null") { "" } else { text }
}

impl Filter {
    fn matches(&self, cell: &str) -> Cell<bool> {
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
    /// A row must match some filter for each column that has any, and no excluding one.
    pub(super) fn takes<'c>(
        &self,
        places: &[usize],
        cell: impl Fn(usize) -> &'c str,
    ) -> Cell<bool> {
        let mut columns: BTreeMap<_, bool> = BTreeMap::new();
        for (filter, place) in self.filters.iter().zip(places) {
            match filter.matches(cell(*place))? {
                true if filter.excludes => return Ok(false),
                _ if filter.excludes => {}
                matches => *columns.entry((place, &filter.tag)).or_default() |= matches,
            }
        }
        Ok(columns.into_values().all(|matches| matches))
    }

    /// The place of each filter's column, and the field that gives a row's month.
    pub(super) fn columns(&self, header: &Header) -> Result<(Vec<usize>, usize), Problem> {
        let lacks = |name: &str, otherwise| {
            let remedy = suggest(name, header.headings.iter().map(String::as_str), otherwise);
            Problem::new(format!("the header lacks `{}`", excerpt(name, 60)), remedy)
                .on_line(header.line)
        };
        let start = [BILLING_START, CHARGE_START].into_iter().find(|field| header.has(*field));
        let start =
            start.ok_or_else(|| lacks(SCHEMA.fields[BILLING_START], "export the bill as FOCUS"))?;
        if !header.has(self.cost.0) {
            return Err(lacks(self.cost.name(), "choose another cost with --cost"));
        }
        let place = |filter: &Filter| {
            let place = header
                .headings
                .iter()
                .position(|heading| squeezed(heading) == squeezed(&filter.column));
            place.ok_or_else(|| lacks(&filter.column, "filter on one of the bill's columns"))
        };
        Ok((self.filters.iter().map(place).collect::<Result<_, _>>()?, start))
    }
}
