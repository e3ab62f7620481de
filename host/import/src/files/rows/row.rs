//! One row of any file, by field.

use std::fmt::Display;

use chargebook_base::error::Problem;

use super::schema::{Column, MAX_FIELDS, Schema};
use crate::files::cells::numbers::is_missing;
use crate::files::cells::{CellFault, CellResult, fault};
use crate::files::report::Report;

pub const MAX_ROW_BYTES: usize = 1 << 20;

pub fn too_long() -> Problem {
    Problem::new("the row is longer than 1 MiB", "look for a quote or bracket that is never closed")
}

/// Cells are trimmed, and a missing one is empty.
#[derive(Default)]
pub struct Row<'a> {
    pub line: u64,
    pub cells: [&'a str; MAX_FIELDS],
    /// Names and values, in the order of the names. No value is empty.
    pub labels: Vec<(&'a str, &'a str)>,
    pub measures: Vec<(&'a str, &'a str)>,
    /// Every cell as the file has it, read or not, in the kinds of file whose totals are checked.
    pub written: Vec<WrittenCell<'a>>,
}

pub struct WrittenCell<'a> {
    /// Empty for a column that has no heading.
    pub heading: &'a str,
    pub text: &'a str,
    /// Whether its column is neither read nor ignored by name.
    pub is_unexplained: bool,
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub fn set(&mut self, column: &'a Column, text: &'a str) {
        match column {
            Column::Field(field) => self.cells[*field] = text,
            Column::Label(name) if !text.is_empty() => self.labels.push((name, text)),
            Column::Measure(name) if !text.is_empty() => self.measures.push((name, text)),
            _ => {}
        }
    }

    /// The name of the first field that holds that text.
    pub fn field_with(&self, text: &str, schema: &Schema) -> Option<String> {
        let field = schema.fields.iter().zip(self.cells).find(|(_, cell)| cell.starts_with(text));
        let measure = || {
            self.measures
                .iter()
                .find(|(_, cell)| *cell == text)
                .map(|(name, _)| format!("measure.{name}"))
        };
        field.map(|(name, _)| (*name).to_owned()).or_else(measure)
    }
}

/// Reads a row's cells, and reports each that is wrong.
pub struct RowChecker<'a, 'r> {
    pub row: &'a Row<'a>,
    schema: &'a Schema,
    file: &'a str,
    report: &'r mut Report,
}

impl<'a, 'r> RowChecker<'a, 'r> {
    #[inline(always)]
    pub fn new(
        row: &'a Row<'a>,
        schema: &'a Schema,
        file: &'a str,
        report: &'r mut Report,
    ) -> Self {
        let mut checker = Self { row, schema, file, report };
        for (field, cell) in row.cells[..schema.required].iter().enumerate() {
            if !cell.is_empty()
                || schema.stand_ins_for(field).iter().any(|stand_in| checker.has(*stand_in))
            {
                continue;
            }
            checker.refuse(
                field,
                CellFault {
                    cause: "it is empty".to_owned(),
                    remedy: "every row needs one".to_owned(),
                },
            );
        }
        checker
    }

    /// `None` if the cell is empty or wrong.
    #[inline(always)]
    pub fn cell<T>(
        &mut self,
        field: usize,
        read: impl FnOnce(&'a str) -> CellResult<T>,
    ) -> Option<T> {
        let text = Some(self.row.cells[field]).filter(|text| !text.is_empty())?;
        read(text).map_err(|fault| self.refuse(field, fault)).ok()
    }

    /// As `cell`, for a measurement, which may say in words that it was not taken.
    #[inline(always)]
    pub fn measurement<T>(
        &mut self,
        field: usize,
        read: impl FnOnce(&'a str) -> CellResult<T>,
    ) -> Option<T> {
        self.cell(field, |text| if is_missing(text) { Ok(None) } else { read(text).map(Some) })
            .flatten()
    }

    #[inline]
    pub fn has(&self, field: usize) -> bool {
        !self.row.cells[field].is_empty()
    }

    /// The text of a field's cell.
    #[inline]
    pub fn text(&self, field: usize) -> &'a str {
        self.row.cells[field]
    }

    /// Refuses a field's cell, with a `cause` that is worded to follow the cell's text.
    #[cold]
    pub fn refuse_cell(&mut self, field: usize, cause: impl Display, remedy: impl Into<String>) {
        self.refuse(field, fault(self.text(field), cause, remedy));
    }

    #[cold]
    pub fn refuse(&mut self, field: usize, fault: CellFault) {
        self.refuse_named(self.schema.fields[field], fault);
    }

    #[cold]
    pub fn refuse_named(&mut self, field: &str, fault: CellFault) {
        self.report
            .refuse(Problem::from(fault).in_file(self.file).on_line(self.row.line).of_field(field));
    }
}
