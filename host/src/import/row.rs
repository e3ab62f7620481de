//! One row of any file, by field.

use super::Report;
use super::cells::{Cell, Fault};
use super::columns::{Column, MAX_FIELDS, Schema};
use super::numbers::is_missing;
use crate::error::Problem;

/// Cells are trimmed, and a missing one is empty.
#[derive(Default)]
pub struct Row<'a> {
    pub line: u64,
    pub cells: [&'a str; MAX_FIELDS],
    /// In the order of their names. None is empty.
    pub labels: Vec<(&'a str, &'a str)>,
    pub measures: Vec<(&'a str, &'a str)>,
    /// Every cell as the file has it, read or not, in the kinds of file whose totals are checked.
    pub written: Vec<WrittenCell<'a>>,
}

pub struct WrittenCell<'a> {
    /// Empty for a column that has none.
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
pub struct Checker<'a, 'r> {
    pub row: &'a Row<'a>,
    schema: &'a Schema,
    file: &'a str,
    report: &'r mut Report,
    pub is_sound: bool,
}

impl<'a, 'r> Checker<'a, 'r> {
    #[inline(always)]
    pub fn new(
        row: &'a Row<'a>,
        schema: &'a Schema,
        file: &'a str,
        report: &'r mut Report,
    ) -> Self {
        let mut checker = Self { row, schema, file, report, is_sound: true };
        for (field, _) in
            row.cells[..schema.required].iter().enumerate().filter(|it| it.1.is_empty())
        {
            if schema.stand_ins_for(field).iter().any(|stand_in| checker.has(*stand_in)) {
                continue;
            }
            checker.refuse(
                field,
                Fault { cause: "it is empty".to_owned(), remedy: "every row needs one".to_owned() },
            );
        }
        checker
    }

    /// `None` if the cell is empty or wrong.
    #[inline(always)]
    pub fn cell<T>(&mut self, field: usize, read: impl FnOnce(&'a str) -> Cell<T>) -> Option<T> {
        let text = Some(self.row.cells[field]).filter(|text| !text.is_empty())?;
        read(text).map_err(|fault| self.refuse(field, fault)).ok()
    }

    /// As `cell`, for a measurement, which may say in words that it was not taken.
    #[inline(always)]
    pub fn reading<T>(&mut self, field: usize, read: impl FnOnce(&'a str) -> Cell<T>) -> Option<T> {
        self.cell(field, |text| if is_missing(text) { Ok(None) } else { read(text).map(Some) })
            .flatten()
    }

    #[inline]
    pub fn has(&self, field: usize) -> bool {
        !self.row.cells[field].is_empty()
    }

    #[cold]
    pub fn refuse(&mut self, field: usize, fault: Fault) {
        self.refuse_named(self.schema.fields[field], fault);
    }

    #[cold]
    pub fn refuse_named(&mut self, field: &str, fault: Fault) {
        self.is_sound = false;
        self.report.refuse(
            Problem::new(fault.cause, fault.remedy)
                .in_file(self.file)
                .on_line(self.row.line)
                .of_field(field),
        );
    }
}
