//! Rows of delimited text.

use chargebook_engine::words::{count, excerpt};
use csv_core::{ReadRecordResult, ReaderBuilder};

use super::blocks::{Block, MAX_ROW_BYTES, too_long};
use super::columns::{Column, Schema, Totals};
use super::header::Header;
use super::notation::Notation;
use super::row::{Row, WrittenCell};
use super::unpack::Saved;
use super::{Report, labels, plain_rows, text};
use crate::error::Problem;

pub const MAX_COLUMNS: usize = 2048;

/// One row's cells, unquoted.
pub struct Cells<'a> {
    text: &'a str,
    ends: &'a [usize],
    /// How many bytes lie between one cell and the next.
    gap: usize,
    is_trimmed: bool,
}

/// After a space, as in `a, "b"`, the parser leaves a cell its quotes.
#[cold]
fn trimmed(cell: &str) -> &str {
    let quoted =
        cell.strip_prefix(' ').and_then(|cell| cell.trim().strip_prefix('"')?.strip_suffix('"'));
    quoted.filter(|cell| !cell.contains('"')).unwrap_or(cell).trim()
}

impl<'a> Cells<'a> {
    #[inline(always)]
    pub fn get(&self, column: usize) -> &'a str {
        let Some(end) = self.ends.get(column) else { return "" };
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before] + self.gap);
        let cell = self.text.get(start..*end).unwrap_or_default();
        match cell.as_bytes() {
            _ if self.is_trimmed => cell,
            [] | [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => cell,
            _ => trimmed(cell),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &'a str> {
        (0..self.ends.len()).map(|column| self.get(column))
    }
}

pub struct Reader<'a> {
    bytes: &'a [u8],
    /// The same bytes, if they are UTF-8.
    whole: Option<&'a str>,
    delimiter: u8,
    pub at: usize,
    parser: csv_core::Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
    /// The last row that was not plain ASCII, made tidy.
    tidied: String,
    /// Whether any of the bytes is a quote.
    has_quotes: bool,
}

/// Writes a row's cells tidily, and moves their ends to match. The file is known to be UTF-8.
#[cold]
fn tidy(bytes: &[u8], ends: &mut [usize], out: &mut String) {
    let mut start = 0;
    out.clear();
    for end in ends {
        let cell = &bytes[std::mem::replace(&mut start, *end)..*end];
        out.push_str(&text::tidy(&String::from_utf8_lossy(cell)));
        *end = out.len();
    }
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8], delimiter: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(delimiter).build();
        Self {
            bytes,
            whole: str::from_utf8(bytes).ok(),
            delimiter,
            at: 0,
            parser,
            text: vec![0; bytes.len().min(MAX_ROW_BYTES) + 1],
            ends: vec![0; MAX_COLUMNS],
            tidied: String::new(),
            has_quotes: memchr::memchr(b'"', bytes).is_some(),
        }
    }

    /// Where the next row starts, and its cells. Nothing can be read after a broken row.
    #[inline(always)]
    pub fn next(&mut self) -> Option<(usize, Result<Cells<'_>, Problem>)> {
        let start = self.at
            + self.bytes[self.at..].iter().position(|byte| !matches!(byte, b'\r' | b'\n'))?;
        if let Some(whole) = self.whole
            && let Some(row) =
                plain_rows::split(&self.bytes[start..], self.delimiter, &mut self.ends)
            && let Some(text) =
                whole.get(start..start + row.length).filter(|it| it.len() < MAX_ROW_BYTES)
        {
            self.at = start + row.length + 1;
            let ends = &self.ends[..row.cells];
            return Some((start, Ok(Cells { text, ends, gap: 1, is_trimmed: !row.has_spaces })));
        }
        Some((start, self.parse()))
    }

    #[inline(never)]
    fn parse(&mut self) -> Result<Cells<'_>, Problem> {
        let (result, read, written, cells) =
            self.parser.read_record(&self.bytes[self.at..], &mut self.text, &mut self.ends);
        self.at =
            if result == ReadRecordResult::Record { self.at + read } else { self.bytes.len() };
        match result {
            ReadRecordResult::Record => {
                let (bytes, ends) = (&self.text[..written], &mut self.ends[..cells]);
                // Only a row with quotes is longer than its cells, delimiters and line end.
                let has_return =
                    read > written + cells + 1 && memchr::memchr(b'\r', bytes).is_some();
                match str::from_utf8(bytes) {
                    Ok(text) if text.is_ascii() && !has_return => {
                        Ok(Cells { text, ends, gap: 0, is_trimmed: false })
                    }
                    _ => {
                        tidy(bytes, ends, &mut self.tidied);
                        Ok(Cells { text: &self.tidied, ends, gap: 0, is_trimmed: false })
                    }
                }
            }
            ReadRecordResult::OutputFull => Err(too_long()),
            ReadRecordResult::OutputEndsFull => {
                Err(Problem::new("the row has more than 2,048 cells", "remove columns"))
            }
            _ => Err(Problem::new(
                "a quote that opens in this row is never closed",
                "close it, and double any quote within a cell",
            )),
        }
    }
}

impl Header {
    /// The length of the whole rows that `bytes` starts with. A line end within quotes ends none.
    pub fn whole_rows(&self, bytes: &[u8]) -> usize {
        let last_end = |from: usize, to: usize| {
            memchr::memrchr2(b'\n', b'\r', &bytes[from..to]).map(|at| from + at + 1)
        };
        let (mut length, mut outside_from, mut inside) = (0, 0, false);
        for quote in memchr::memchr_iter(b'"', bytes) {
            if inside {
                (inside, outside_from) = (false, quote + 1);
            } else if quote == outside_from
                || [self.delimiter, b'\n', b'\r'].contains(&bytes[quote - 1])
            {
                (inside, length) = (true, last_end(outside_from, quote).unwrap_or(length));
            }
        }
        last_end(outside_from, bytes.len()).filter(|_| !inside).unwrap_or(length)
    }

    #[inline(always)]
    pub fn fill<'a>(&'a self, row: &mut Row<'a>, cells: &Cells<'a>, mapped: &'a [String]) {
        let mut columns = &self.columns[..];
        if cells.is_trimmed {
            let mut start = 0;
            for (end, field) in cells.ends.iter().zip(&self.fields) {
                if let Some(cell) = row.cells.get_mut(*field) {
                    *cell = cells.text.get(start..*end).unwrap_or_default();
                }
                start = end + cells.gap;
            }
            columns = &self.others;
        }
        for (column, place) in columns {
            match place.checked_sub(self.headings.len()) {
                None => row.set(column, cells.get(*place)),
                Some(place) => row.set(column, &mapped[place]),
            }
        }
    }

    /// A quick test, which nearly all rows of data fail.
    #[inline]
    fn may_be_no_data(&self, line: u64, first_cell: &str) -> bool {
        matches!(
            first_cell.as_bytes(),
            [] | [b'`' | b'T' | b'S' | b'G', ..]
                | [b't', b'o', ..]
                | [b's', b'u', ..]
                | [b'g', b'r' | b'e', ..]
        ) || line == self.line + 1
            || self.headings.first().is_some_and(|heading| heading == first_cell)
    }

    /// Whether a row is blank, the header again, a code fence, our own units or a total.
    fn is_no_data(&self, block: &Block, line: u64, cells: &Cells<'_>, report: &mut Report) -> bool {
        let Some(first) = cells.iter().find(|cell| !cell.is_empty()) else { return true };
        if !checks_totals(block) && self.is_total(block, first, cells) {
            report.warn(format!("{}:{line}: the row `{first}` is ignored", block.origin.file));
            return true;
        }
        let is_unit = |cell: &str| {
            matches!(cell, "" | "-")
                || cell.eq_ignore_ascii_case("kwh")
                || block.origin.dialect.is_currency(cell)
        };
        let is_heading = |(place, heading): (usize, &String)| cells.get(place) == heading;
        (self.headings.len() > 1 && self.headings.iter().enumerate().all(is_heading))
            || (first == "```" && cells.ends.len() == 1)
            || (line == self.line + 1 && self.headings.len() > 1 && cells.iter().all(is_unit))
    }

    /// The lines of a row with no quotes, whose line ends all come last.
    #[inline]
    fn lines_at_end(&self, mut bytes: &[u8]) -> u64 {
        let mut lines = 0;
        while let [before @ .., end @ (b'\r' | b'\n')] = bytes {
            (bytes, lines) = (before, lines + u64::from(*end == self.newline));
        }
        lines
    }

    /// Whether a row is the sum of the others, which could not be read as one of them.
    fn is_total(&self, block: &Block, first: &str, cells: &Cells<'_>) -> bool {
        if !labels::is_total(first) {
            return false;
        }
        let required = block.origin.schema.map_or(0, |schema| schema.required);
        let is_required =
            |column: &Column| matches!(column, Column::Field(field) if *field < required);
        let lacks_required = self.columns.iter().any(|(column, place)| {
            is_required(column) && *place < self.headings.len() && cells.get(*place).is_empty()
        });
        let is_sum = |cell: &str| {
            !cell.contains([':', '/']) && !cell.get(1..).is_some_and(|rest| rest.contains('-'))
        };
        let lacks_key = block.origin.schema.is_none() && cells.iter().any(str::is_empty);
        (lacks_required || lacks_key) && cells.iter().filter(|cell| *cell != first).all(is_sum)
    }

    /// Visits each row of data, with its line, its cells and those that the book maps.
    pub fn each_line(
        &self,
        block: &Block,
        notation: &Notation<'_>,
        report: &mut Report,
        mut visit: impl FnMut(u64, &Cells<'_>, &[String], &mut Report),
    ) {
        let (file, mapping) = (&block.origin.file, &block.origin.dialect.mapping);
        let mut reader = Reader::new(&block.bytes, self.delimiter);
        let (mut line, mut counted, named) = (block.first_line, 0, self.headings.len());
        // A workbook's rows end with their last value, and its cells cannot slip sideways.
        let is_workbook = matches!(self.saved, Saved::Workbook(_));
        let has_quotes = reader.has_quotes;
        while let Some((start, cells)) = reader.next().filter(|_| !report.is_full()) {
            let passed = &block.bytes[std::mem::replace(&mut counted, start)..start];
            line += if has_quotes { self.lines(passed) } else { self.lines_at_end(passed) };
            let read = cells.and_then(|cells| {
                if self.may_be_no_data(line, cells.get(0))
                    && self.is_no_data(block, line, &cells, report)
                {
                    return Ok(());
                }
                let has_more = (named..cells.ends.len()).any(|extra| !cells.get(extra).is_empty());
                if is_workbook && has_more {
                    report.warn(format!(
                        "{file}: cells to the right of the last heading are ignored"
                    ));
                    if (0..named).all(|place| cells.get(place).is_empty()) {
                        return Ok(());
                    }
                } else if !is_workbook
                    && (has_more || (cells.ends.len() < named && !is_short_total(block, &cells)))
                {
                    return Err(Problem::new(
                        format!(
                            "the row has {}, and the header has {named}",
                            count(cells.ends.len(), "cell")
                        ),
                        "give every column a cell, and quote a cell that holds the delimiter",
                    ));
                }
                if !mapping.changes_rows() {
                    visit(line, &cells, &[], report);
                } else if let Some(texts) =
                    mapping.apply(|source| cells.get(self.sources[source]), notation)?
                {
                    visit(line, &cells, &texts, report);
                }
                Ok(())
            });
            notation.end_row(line, |_| None);
            if let Err(problem) = read {
                report.refuse(problem.in_file(file).on_line(line));
            }
        }
    }
}

fn checks_totals(block: &Block) -> bool {
    block.origin.schema.is_some_and(|schema| schema.totals == Totals::Checked)
}

/// A total that is typed by hand often ends with its amount.
fn is_short_total(block: &Block, cells: &Cells<'_>) -> bool {
    checks_totals(block) && cells.iter().find(|cell| !cell.is_empty()).is_some_and(labels::is_total)
}

/// A streamed file's total that has every required cell would be billed beside its parts.
#[inline]
fn whole_total(row: &Row<'_>, schema: &Schema, fields: &[usize]) -> Option<Problem> {
    let field = *fields.iter().find(|field| labels::names_total(row.cells[**field]))?;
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
    header.each_line(block, notation, report, |line, cells, mapped, report| {
        let mut row = Row { line, ..Row::default() };
        header.fill(&mut row, cells, mapped);
        match schema.totals {
            Totals::Checked => {
                row.written.extend(cells.iter().enumerate().map(|(place, text)| WrittenCell {
                    heading: header.headings.get(place).map_or("", String::as_str),
                    text,
                    is_unexplained: header.unexplained.get(place).is_none_or(|it| *it),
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 3000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_plain_row_is_read_as_the_parser_reads_it(text in "([a!\t ,#-]{0,90}(\"[a,\n]{0,3}\"|é|¬)?(\r|\n|\r\n)){0,6}", is_tab: bool) {
            let rows = |whole| {
                let (mut reader, mut rows) = (Reader { whole, ..Reader::new(text.as_bytes(), if is_tab { b'\t' } else { b',' }) }, Vec::new());
                while let Some((start, cells)) = reader.next() {
                    rows.push((start, cells.map(|cells| cells.iter().map(str::to_owned).collect::<Vec<_>>())));
                }
                rows
            };
            prop_assert_eq!(rows(Some(&text)), rows(None));
        }

        #[test]
        fn a_block_ends_where_the_parser_ends_a_row(text in "[a,\"\n]{0,30}") {
            let header = Header { delimiter: b',', ..Header::default() };
            let (mut reader, mut end) = (Reader::new(text.as_bytes(), b','), 0);
            while let Some((_, Ok(_))) = reader.next() {
                end = reader.at;
            }
            let blank_lines = text[end..].len() - text[end..].trim_start_matches('\n').len();
            prop_assert_eq!(header.whole_rows(text.as_bytes()), end + blank_lines);
        }
    }
}
