//! Usage that is written in a test case rather than a file, and is read by the same rules.

use std::collections::BTreeMap;

use chargebook_base::error::{Problem, Result};
use chargebook_format::facts::Usage;

use super::record::RecordReader;
use super::schema::SCHEMA;
use crate::files::cells::clues::FileForm;
use crate::files::cells::notation::Notation;
use crate::files::report::Report;
use crate::files::rows::row::{Row, RowChecker};
use crate::files::rows::schema::Column;
use crate::files::settings::Settings;

/// Each record is its line, and its text by column.
pub fn usage(
    file: &str,
    records: &[(u64, BTreeMap<String, String>)],
    settings: &Settings,
) -> Result<Usage> {
    let dialect = settings.dialect_of(file);
    let notation = Notation::guessing(&dialect, FileForm::Typed);
    let mut usage = Usage::default();
    let mut report = Report::default();
    let mut reader = RecordReader::new(settings, &notation);
    for (line, fields) in records {
        let mut cells = BTreeMap::new();
        for (key, text) in fields {
            let problem = match SCHEMA.column(key, |_| true) {
                Ok(Column::Ignored) => Problem::new(
                    format!("usage has no field `{key}`"),
                    format!("for a label, write \"label.{key}\""),
                ),
                Err(fault) => fault.into(),
                Ok(column) => {
                    cells.insert(column, text);
                    continue;
                }
            };
            return Err(problem.in_file(file).on_line(*line).into());
        }
        let mut row = Row { line: *line, ..Row::default() };
        for (column, text) in &cells {
            row.set(column, text.trim());
        }
        let mut checker = RowChecker::new(&row, &SCHEMA, file, &mut report);
        let (id, span) = reader.id_and_span(&mut checker);
        reader.fill(&mut checker, usage.begin(id, span));
        notation.end_row(*line, |text| row.field_with(text, &SCHEMA));
    }
    if let Err(problems) = notation.into_clues().verdict(&dialect, FileForm::Typed) {
        report.refuse_all(problems.into_iter().map(|problem| problem.in_file(file)));
    }
    report.check()?;
    Ok(usage)
}
