//! Usage that is written in a test case rather than a file, and is read by the same rules.

use std::collections::BTreeMap;

use chargebook_engine::facts::Usage;

use super::columns::Column;
use super::notation::{Form, Notation};
use super::record::{RecordReader, SCHEMA};
use super::row::{Checker, Row};
use super::{Report, Settings};
use crate::error::{Problem, Result};

/// Each record is its line, and its text by column.
pub fn usage(
    file: &str,
    records: &[(u64, BTreeMap<String, String>)],
    settings: &Settings,
) -> Result<Usage> {
    let notation = Notation::new(settings.reading.of(file), Form::Typed, None);
    let (mut usage, mut report, mut reader) =
        (Usage::default(), Report::default(), RecordReader::new(settings, &notation));
    for (line, fields) in records {
        let mut cells = BTreeMap::new();
        for (key, text) in fields {
            let problem = match SCHEMA.column(key, |_| true) {
                Ok(Column::Ignored) => Problem::new(
                    format!("usage has no field `{key}`"),
                    format!("for a label, write \"label.{key}\""),
                ),
                Err(fault) => Problem::new(fault.cause, fault.remedy),
                Ok(column) => {
                    cells.insert(column, text);
                    continue;
                }
            };
            return Err(problem.in_file(file).on_line(*line).into());
        }
        let mut row = Row { line: *line, ..Row::default() };
        cells.iter().for_each(|(column, text)| row.set(column, text.trim()));
        let mut checker = Checker::new(&row, &SCHEMA, file, &mut report);
        reader.read(&mut checker, |id, span| usage.begin(id, span));
        notation.end_row(*line, |text| row.field_with(text, &SCHEMA));
    }
    let open = notation.into_clues().verdict(settings.reading.of(file), Form::Typed).err();
    open.into_iter().flatten().for_each(|problem| report.refuse(problem.in_file(file)));
    report.check().map(|()| usage)
}
