//! The file that rows come from: its kind, its dialect, and so what its headings mean.

use std::sync::Arc;

use chargebook_base::error::Problem;
use chargebook_format::words::{excerpt, suggest};

use super::schema::{Column, Schema};
use crate::files::cells::clues::FileForm;
use crate::files::cells::{CellResult, fault};
use crate::files::settings::dialect::Dialect;

/// How a file was saved, which decides how its text is checked and split.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Saved {
    #[default]
    Text,
    /// What could not be decoded has become U+FFFD.
    Transcoded,
    /// A sheet as CSV, with a carriage return after each row and nowhere else.
    Workbook(FileForm),
}

impl Saved {
    pub fn is_workbook(self) -> bool {
        matches!(self, Self::Workbook(_))
    }
}

pub struct Origin {
    pub file: String,
    /// `None` for a table, which has columns of its own.
    pub schema: Option<&'static Schema>,
    /// A table's name.
    pub table: Option<String>,
    pub dialect: Arc<Dialect>,
    /// The most text that the file may hold, once unpacked.
    pub limit_bytes: u64,
}

impl Origin {
    pub fn new(file: &str, schema: Option<&'static Schema>, dialect: Arc<Dialect>) -> Self {
        Self { file: file.to_owned(), schema, table: None, dialect, limit_bytes: u64::MAX }
    }

    /// `Amount (USD)` is `Amount`, in a book of that currency.
    fn bare<'h>(&self, heading: &'h str) -> &'h str {
        match heading.trim_end_matches([')', ']']).rsplit_once(['(', '[', ' ', '_']) {
            Some((name, sign)) if sign.len() < 5 && self.dialect.is_currency(sign) => {
                name.trim_end()
            }
            _ => heading,
        }
    }

    /// The field that a heading names, unless the book has that column ignored.
    pub fn field(&self, heading: &str) -> Option<usize> {
        let schema = self.schema.filter(|_| !self.dialect.mapping.ignores(heading))?;
        schema.field(heading).or_else(|| schema.field(self.bare(heading)))
    }

    /// Whether a column is not read, and the book has not said by name that it does not matter.
    pub fn is_unexplained(&self, heading: &str) -> bool {
        let mapping = &self.dialect.mapping;
        self.field(heading).is_none()
            && !mapping.reads(heading)
            && !mapping.ignores_by_name(heading)
    }

    /// What each of the book's mapped columns gives.
    pub fn targets(&self, schema: &Schema) -> Result<Vec<Column>, Problem> {
        let target = |name: &str| match schema.column(name, |_| false) {
            Ok(Column::Ignored) | Err(_) => Err(Problem::new(
                format!(
                    "book.toml maps a column to `{}`, which is not part of {}",
                    excerpt(name, 60),
                    schema.kind
                ),
                suggest(name, schema.fields.iter().copied(), "correct it under [[files]]"),
            )),
            Ok(column) => Ok(column),
        };
        self.dialect.mapping.columns.iter().map(|mapped| target(&mapped.target)).collect()
    }

    /// `None` for a column that the book's mapping accounts for.
    pub fn column(
        &self,
        schema: &Schema,
        targets: &[Column],
        heading: &str,
        lacks: impl Fn(usize) -> bool,
    ) -> CellResult<Option<Column>> {
        let mapping = &self.dialect.mapping;
        if mapping.ignores(heading) {
            return Ok(None);
        }
        let column = match self.field(heading) {
            Some(field) => Ok(Column::Field(field)),
            None => schema
                .column(heading, |field| !targets.contains(&Column::Field(field)) && lacks(field)),
        };
        let taken_by = |(place, target): (usize, &Column)| {
            matches!(target, Column::Field(_)) && mapping.is_only_source(place, heading)
        };
        match column {
            Ok(column) if targets.contains(&column) => Ok(None),
            // As in `period = "date"`: the book has said what the column is for.
            Ok(Column::Field(field))
                if schema.stood_in_for(field).is_some()
                    && targets.iter().enumerate().any(taken_by) =>
            {
                Ok(None)
            }
            Ok(Column::Field(field)) if targets.iter().enumerate().any(taken_by) => Err(fault(
                heading,
                "is mapped to another field, and is also the name of one",
                format!(
                    "under [[files]], add it to `ignore`, or map `{}` to it as well",
                    schema.fields[field]
                ),
            )),
            Ok(Column::Ignored) | Err(_) if mapping.reads(heading) => Ok(None),
            column => column.map(Some),
        }
    }
}
