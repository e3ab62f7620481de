//! Finds the header of delimited text and its delimiter, below any title.

use std::ops::Range;

use chargebook_base::error::Problem;
use chargebook_sdk::Decimal;

use super::reader::CsvReader;
use crate::files::rows::origin::{Origin, Saved};
use crate::files::rows::schema::Schema;

/// How far down a header is looked for.
const HEADER_ROWS: usize = 30;

/// The row that was taken for the header.
pub struct HeaderRow {
    pub delimiter: u8,
    /// The byte that is counted for line numbers.
    pub newline: u8,
    pub line: u64,
    /// The bytes that the row takes up.
    pub place: Range<usize>,
    pub headings: Vec<String>,
    pub titles: Vec<Title>,
}

/// A row above the header that is not blank.
pub struct Title {
    pub line: u64,
    pub cells: Vec<String>,
}

struct Candidate {
    delimiter: u8,
    place: Range<usize>,
    cells: Vec<String>,
}

impl Candidate {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn has_number(&self) -> bool {
        self.cells
            .iter()
            .any(|cell| Decimal::parse_rounded(&cell.replace([',', '%', '$', '€'], "")).is_ok())
    }
}

/// The delimiter that Excel's `sep=;` line names, and where that line ends.
pub fn stated_delimiter(bytes: &[u8]) -> Option<(u8, usize)> {
    let quote = usize::from(bytes.starts_with(b"\""));
    let (word, rest) = bytes[quote..].split_at_checked(4)?;
    let delimiter = rest.first().filter(|byte| byte.is_ascii() && !b"\"\r\n".contains(byte))?;
    word.eq_ignore_ascii_case(b"sep=")
        .then_some((*delimiter, memchr::memchr2(b'\r', b'\n', bytes)?))
}

/// A row, and how much it looks like a header.
#[derive(Clone, Copy)]
struct ScoredRow {
    index: usize,
    score: usize,
}

/// The first row that names the most fields.
fn by_fields(origin: &Origin, schema: &Schema, rows: &[Candidate]) -> Option<ScoredRow> {
    let is_known =
        |cell: &&String| origin.field(cell).is_some() || origin.dialect.mapping.reads(cell);
    let mut best: Option<ScoredRow> = None;
    for (index, row) in rows.iter().enumerate() {
        let score = row.cells.iter().filter(is_known).count();
        if best.is_none_or(|best| score > best.score) {
            best = Some(ScoredRow { index, score });
        }
        if score >= schema.required {
            break;
        }
    }
    best
}

/// A table names its own columns, so its header is the widest row above the first that has a
/// number.
fn by_shape(bytes: &[u8], rows: &[Candidate], saved: Saved) -> Option<ScoredRow> {
    let mut best: Option<ScoredRow> = None;
    for (index, row) in rows.iter().enumerate() {
        if row.has_number() && best.is_some() {
            break;
        }
        let next = rows.get(index + 1);
        let is_like_next =
            next.is_none_or(|next| saved.is_workbook() || next.cells.len() == row.cells.len());
        // `Prices, January` above a blank line has as many cells as a table of two columns.
        let is_sentence = next.is_some_and(|next| {
            bytes[row.place.clone()].windows(2).any(|pair| pair == b", ")
                && !bytes[next.place.clone()].windows(2).any(|pair| pair == b", ")
                && !next.has_number()
        });
        let is_comment =
            row.cells.first().is_some_and(|cell| cell.starts_with("# ") || cell.starts_with("```"));
        let is_title = is_sentence || is_comment || (!is_like_next && best.is_some());
        let score = if is_title { 0 } else { row.filled() };
        if best.is_none_or(|best| score > best.score) {
            best = Some(ScoredRow { index, score });
        }
    }
    best
}

/// The best header so far, of any delimiter.
struct Choice {
    score: usize,
    row: Candidate,
    rows_above: Vec<Candidate>,
}

/// A row that could not be split into cells.
struct BrokenRow {
    start: usize,
    problem: Problem,
}

/// The first rows that are not blank. A broken row above them all is kept in `first_broken`.
fn first_rows(
    origin: &Origin,
    mut reader: CsvReader<'_>,
    delimiter: u8,
    first_broken: &mut Option<BrokenRow>,
) -> Vec<Candidate> {
    let mut rows = Vec::new();
    for _ in 0..HEADER_ROWS {
        let Some((start, cells)) = reader.next() else { break };
        match cells.map(|cells| cells.iter().map(str::to_owned).collect::<Vec<_>>()) {
            Ok(cells) if cells.iter().all(String::is_empty) => {}
            Ok(cells) => rows.push(Candidate { delimiter, place: start..reader.at, cells }),
            Err(problem) if rows.is_empty() && first_broken.is_none() => {
                *first_broken = Some(BrokenRow { start, problem });
            }
            Err(_) => {}
        }
        // A clean file's first row is all that needs reading.
        if let (Some(schema), Some(row)) = (origin.schema, rows.last())
            && row.cells.iter().filter_map(|cell| origin.field(cell)).count() >= schema.required
        {
            break;
        }
    }
    rows
}

pub fn count_lines(bytes: &[u8], newline: u8) -> u64 {
    memchr::memchr_iter(newline, bytes).count() as u64
}

/// `bytes` are the start of a file, and are not empty.
pub fn search(origin: &Origin, bytes: &[u8], saved: Saved) -> Result<HeaderRow, Problem> {
    let has_only_returns = !bytes[..bytes.len() - 1].contains(&b'\n') && bytes.contains(&b'\r');
    let newline = if saved.is_workbook() || has_only_returns { b'\r' } else { b'\n' };
    let line_at = |offset: usize| 1 + count_lines(&bytes[..offset], newline);
    let (delimiters, start) = match stated_delimiter(bytes) {
        _ if saved.is_workbook() => (vec![b','], 0),
        Some((delimiter, end)) => (vec![delimiter], end),
        None => (b",;\t|".to_vec(), 0),
    };
    let mut best: Option<Choice> = None;
    let mut first_broken = None;
    for delimiter in delimiters {
        let mut reader = CsvReader::new(bytes, delimiter);
        reader.at = start;
        let mut rows = first_rows(origin, reader, delimiter, &mut first_broken);
        let found = match origin.schema {
            Some(schema) => by_fields(origin, schema, &rows),
            None => by_shape(bytes, &rows, saved),
        };
        let Some(ScoredRow { index, score }) = found else { continue };
        let row = rows.swap_remove(index);
        rows.truncate(index);
        let is_better = |best: &Choice| {
            score > best.score || (score == best.score && row.place.start < best.row.place.start)
        };
        if best.as_ref().is_none_or(is_better) {
            best = Some(Choice { score, row, rows_above: rows });
        }
        if origin.schema.is_some_and(|schema| score >= schema.required) {
            break;
        }
    }
    let Choice { row, rows_above, .. } = match (best, first_broken) {
        (Some(best), broken) if broken.is_none() || best.score > 1 => best,
        (_, Some(broken)) => return Err(broken.problem.on_line(line_at(broken.start))),
        _ => {
            let remedy = "start it with a row that names its columns";
            return Err(Problem::new("it has no header", remedy));
        }
    };
    let mut headings = row.cells;
    while headings.last().is_some_and(String::is_empty) {
        headings.pop();
    }
    let title = |row: Candidate| Title { line: line_at(row.place.start), cells: row.cells };
    Ok(HeaderRow {
        delimiter: row.delimiter,
        newline,
        line: line_at(row.place.start),
        place: row.place,
        headings,
        titles: rows_above.into_iter().map(title).collect(),
    })
}
