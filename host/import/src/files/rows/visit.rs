//! Visits the rows of a block by field, whether the file is delimited text or JSON.

use super::block::{Block, BlockRows};
use super::row::Row;
use super::{csv_rows, json_rows};
use crate::files::cells::notation::Notation;
use crate::files::report::Report;

/// Visits each row of a file that has a schema.
pub fn each_row(
    block: &Block,
    notation: &Notation<'_>,
    report: &mut Report,
    mut visit: impl FnMut(&Row<'_>, &mut Report),
) {
    let Some(schema) = block.origin.schema else { return };
    let visit = |row: &Row<'_>, report: &mut Report| {
        visit(row, report);
        notation.end_row(row.line, |text| row.field_with(text, schema));
    };
    match &block.rows {
        BlockRows::Csv(header) => {
            csv_rows::each_row(block, header, schema, notation, report, visit)
        }
        BlockRows::Json(objects) => {
            json_rows::each_row(block, objects, schema, notation, report, visit)
        }
    }
}
