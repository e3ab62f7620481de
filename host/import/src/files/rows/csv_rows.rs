//! Visits the rows of data in delimited text, and passes over those that are none.

use chargebook_base::error::Problem;
use chargebook_format::words::{count, excerpt};

use super::block::Block;
use super::row::{Row, WrittenCell};
use super::schema::{Column, Schema, Totals};
use crate::files::cells::mapped::mapped_cells;
use crate::files::cells::notation::Notation;
use crate::files::cells::total_labels;
use crate::files::report::Report;
use crate::files::rows::csv::header::Header;
use crate::files::rows::csv::reader::{CsvCells, CsvReader};

/// Puts a row's cells, and those that the book maps, under their fields.
#[inline(always)]
pub fn fill<'a>(row: &mut Row<'a>, header: &'a Header, cells: &CsvCells<'a>, mapped: &'a [String]) {
    let mut columns = &header.columns[..];
    if cells.is_trimmed() {
        cells.scatter(&header.fields_by_place, &mut row.cells);
        columns = &header.other_columns;
    }
    for (column, place) in columns {
        match place.checked_sub(header.headings.len()) {
            None => row.set(column, cells.get(*place)),
            Some(place) => row.set(column, &mapped[place]),
        }
    }
}

/// A quick test, which nearly all rows of data fail.
#[inline]
fn may_be_no_data(header: &Header, line: u64, first_cell: &str) -> bool {
    matches!(
        first_cell.as_bytes(),
        [] | [b'`' | b'T' | b'S' | b'G', ..]
            | [b't', b'o', ..]
            | [b's', b'u', ..]
            | [b'g', b'r' | b'e', ..]
    ) || line == header.line + 1
        || header.headings.first().is_some_and(|heading| heading == first_cell)
}

/// Whether a row is blank, the header again, a code fence, our own units or a total.
fn is_no_data(
    block: &Block,
    header: &Header,
    line: u64,
    cells: &CsvCells<'_>,
    report: &mut Report,
) -> bool {
    let Some(first) = cells.iter().find(|cell| !cell.is_empty()) else { return true };
    if !checks_totals(block) && is_incomplete_total(block, header, first, cells) {
        report.warn(format!("{}:{line}: the row `{first}` is ignored", block.origin.file));
        return true;
    }
    let is_unit = |cell: &str| {
        matches!(cell, "" | "-")
            || cell.eq_ignore_ascii_case("kwh")
            || block.origin.dialect.is_currency(cell)
    };
    let is_heading = |(place, heading): (usize, &String)| cells.get(place) == heading;
    let has_columns = header.headings.len() > 1;
    (has_columns && header.headings.iter().enumerate().all(is_heading))
        || (first == "```" && cells.count() == 1)
        || (line == header.line + 1 && has_columns && cells.iter().all(is_unit))
}

/// Counts the lines of a row with no quotes, whose line ends all come last.
#[inline]
fn lines_at_end(mut bytes: &[u8], newline: u8) -> u64 {
    let mut lines = 0;
    while let [before @ .., end @ (b'\r' | b'\n')] = bytes {
        lines += u64::from(*end == newline);
        bytes = before;
    }
    lines
}

/// Whether a row is a total that lacks what a row of data needs. `first` is its first filled cell.
fn is_incomplete_total(block: &Block, header: &Header, first: &str, cells: &CsvCells<'_>) -> bool {
    if !total_labels::is_total(first) {
        return false;
    }
    let required = block.origin.schema.map_or(0, |schema| schema.required);
    let is_required = |column: &Column| matches!(column, Column::Field(field) if *field < required);
    let lacks_required = header.columns.iter().any(|(column, place)| {
        is_required(column) && *place < header.headings.len() && cells.get(*place).is_empty()
    });
    let is_sum = |cell: &str| {
        !cell.contains([':', '/']) && !cell.get(1..).is_some_and(|rest| rest.contains('-'))
    };
    let lacks_key = block.origin.schema.is_none() && cells.iter().any(str::is_empty);
    (lacks_required || lacks_key) && cells.iter().filter(|cell| *cell != first).all(is_sum)
}

/// Visits each row of data, with its line, its cells and the cells that the book maps.
pub fn each_line(
    block: &Block,
    header: &Header,
    notation: &Notation<'_>,
    report: &mut Report,
    mut visit: impl FnMut(u64, &CsvCells<'_>, &[String], &mut Report),
) {
    let file = &block.origin.file;
    let mapping = &block.origin.dialect.mapping;
    let width = header.headings.len();
    // A workbook's rows end with their last value, and its cells cannot slip sideways.
    let is_workbook = header.saved.is_workbook();
    let has_quotes = memchr::memchr(b'"', &block.bytes).is_some();
    let mut reader = CsvReader::new(&block.bytes, header.delimiter);
    let mut line = block.first_line;
    let mut counted_bytes = 0;
    while !report.is_full()
        && let Some((start, cells)) = &reader.next()
    {
        let passed = &block.bytes[counted_bytes..*start];
        counted_bytes = *start;
        line +=
            if has_quotes { header.lines(passed) } else { lines_at_end(passed, header.newline) };
        let read = cells.as_ref().map_err(Problem::clone).and_then(|cells| {
            if may_be_no_data(header, line, cells.get(0))
                && is_no_data(block, header, line, cells, report)
            {
                return Ok(());
            }
            let has_more = (width..cells.count()).any(|extra| !cells.get(extra).is_empty());
            if is_workbook && has_more {
                report.warn(format!("{file}: cells to the right of the last heading are ignored"));
                if (0..width).all(|place| cells.get(place).is_empty()) {
                    return Ok(());
                }
            } else if !is_workbook
                && (has_more || (cells.count() < width && !is_short_total(block, cells)))
            {
                return Err(wrong_width(cells.count(), width));
            }
            if !mapping.changes_rows() {
                visit(line, cells, &[], report);
            } else if let Some(texts) =
                mapped_cells(|source| cells.get(header.sources[source]), notation)?
            {
                visit(line, cells, &texts, report);
            }
            Ok(())
        });
        notation.end_row(line, |_| None);
        if let Err(problem) = read {
            report.refuse(problem.in_file(file).on_line(line));
        }
    }
}

fn wrong_width(cells: usize, headings: usize) -> Problem {
    Problem::new(
        format!("the row has {}, and the header has {headings}", count(cells, "cell")),
        "give every column a cell, and quote a cell that holds the delimiter",
    )
}

fn checks_totals(block: &Block) -> bool {
    block.origin.schema.is_some_and(|schema| schema.totals == Totals::Checked)
}

/// A total that is typed by hand often ends with its amount.
fn is_short_total(block: &Block, cells: &CsvCells<'_>) -> bool {
    checks_totals(block)
        && cells.iter().find(|cell| !cell.is_empty()).is_some_and(total_labels::is_total)
}

/// A streamed file's total that has every required cell would be billed beside its parts.
#[inline]
fn whole_total(row: &Row<'_>, schema: &Schema, fields: &[usize]) -> Option<Problem> {
    let field = *fields.iter().find(|field| total_labels::names_total(row.cells[**field]))?;
    let cause = format!(
        "`{}` marks a total, which would be billed as well as the rows that it adds up",
        excerpt(row.cells[field], 60)
    );
    let remedy = "delete the row, or leave it out with `skip` under [[files]] in book.toml";
    Some(Problem::new(cause, remedy).on_line(row.line).of_field(schema.fields[field]))
}

pub fn each_row(
    block: &Block,
    header: &Header,
    schema: &Schema,
    notation: &Notation<'_>,
    report: &mut Report,
    mut visit: impl FnMut(&Row<'_>, &mut Report),
) {
    each_line(block, header, notation, report, |line, cells, mapped, report| {
        let mut row = Row { line, ..Row::default() };
        fill(&mut row, header, cells, mapped);
        match schema.totals {
            Totals::Checked => {
                row.written.extend(cells.iter().enumerate().map(|(place, text)| WrittenCell {
                    heading: header.headings.get(place).map_or("", String::as_str),
                    text,
                    is_unexplained: header.unexplained.get(place).copied().unwrap_or(true),
                }));
            }
            Totals::Streamed(fields) => {
                if let Some(problem) = whole_total(&row, schema, fields) {
                    return report.refuse(problem.in_file(&block.origin.file));
                }
            }
        }
        visit(&row, report);
    });
}
