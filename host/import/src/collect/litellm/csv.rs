//! A spend log as CSV: the dashboard's export, or a copy of the table.

use chargebook_base::error::Problem;
use csv_core::ReadRecordResult;

use super::entry::{Entry, Field, REQUIRED};
use super::lines::Lines;
use super::requests::Requests;

const MAX_COLUMNS: usize = 2048;
const EXPORT_AGAIN: &str = "export it again as CSV in UTF-8, with commas and a header";

/// Reads a row at a time, and holds the cells of the last.
struct RowReader {
    parser: csv_core::Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
    cells: usize,
}

impl RowReader {
    fn new() -> Self {
        let parser = csv_core::Reader::new();
        Self { parser, text: Vec::new(), ends: vec![0; MAX_COLUMNS], cells: 0 }
    }

    /// The line on which the row starts. `None` at the end.
    fn read_row(&mut self, lines: &mut Lines<'_>) -> Result<Option<u64>, Problem> {
        if lines.skip_space()?.is_none() {
            return Ok(None);
        }
        let line = lines.line();
        let mut is_quoted = false;
        let mut row = lines.take_through(|byte| {
            is_quoted ^= byte == b'"';
            byte == b'\n' && !is_quoted
        })?;
        row.push(b'\n');
        self.text.resize(row.len(), 0);
        let (result, read, _, cells) =
            self.parser.read_record(&row, &mut self.text, &mut self.ends);
        self.cells = cells;
        let cause = match result {
            ReadRecordResult::Record if row[read..].trim_ascii().is_empty() => {
                return Ok(Some(line));
            }
            ReadRecordResult::Record => "the row has a stray quote or carriage return",
            ReadRecordResult::OutputEndsFull => "the row has more than 2,048 cells",
            _ => "a quote that opens in this row is never closed",
        };
        Err(Problem::new(cause, EXPORT_AGAIN).on_line(line))
    }

    /// `None` if the cell is not UTF-8.
    fn cell(&self, column: usize) -> Option<&str> {
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before]);
        str::from_utf8(self.text.get(start..self.ends[column])?).ok()
    }
}

struct Header {
    cells: usize,
    /// The fields that are read, each with its column.
    fields: Vec<(Field, usize)>,
}

impl Header {
    fn of(row: &RowReader) -> Result<Self, Problem> {
        let mut fields: Vec<(Field, usize)> = Vec::new();
        for column in 0..row.cells {
            let heading = row.cell(column).unwrap_or_default();
            let Some(field) = Field::named(heading.trim()) else { continue };
            if fields.iter().any(|(known, _)| *known == field) {
                return Err(field.problem("two columns give it", "remove one"));
            }
            fields.push((field, column));
        }
        let is_absent = |field: &Field| fields.iter().all(|(known, _)| known != field);
        if let Some(field) = REQUIRED.into_iter().find(is_absent) {
            let remedy = "export the dashboard's Logs page, or the table LiteLLM_SpendLogs, as CSV with commas and a header";
            return Err(field.problem("the header has no such column", remedy));
        }
        Ok(Self { cells: row.cells, fields })
    }

    fn entry(&self, row: &RowReader) -> Result<Entry, Problem> {
        if row.cells != self.cells {
            let cause = format!("the header has {} cells, and the row {}", self.cells, row.cells);
            return Err(Problem::new(cause, EXPORT_AGAIN));
        }
        let mut entry = Entry::default();
        for (field, column) in &self.fields {
            let cell = row.cell(*column);
            let cell = cell.ok_or_else(|| field.problem("it is not UTF-8", EXPORT_AGAIN))?;
            entry.set(*field, unescaped(cell));
        }
        Ok(entry)
    }
}

/// The dashboard puts an apostrophe before text that a spreadsheet would take for a formula.
fn unescaped(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@'])).unwrap_or(cell)
}

/// An error is a problem after which nothing more can be read.
pub fn read(lines: &mut Lines<'_>, requests: &mut Requests<'_>) -> Result<(), Problem> {
    let mut row = RowReader::new();
    let Some(line) = row.read_row(lines)? else { return Ok(()) };
    let header = Header::of(&row).map_err(|problem| problem.on_line(line))?;
    while requests.wants_more()
        && let Some(line) = row.read_row(lines)?
    {
        requests.take(line, header.entry(&row));
    }
    Ok(())
}
