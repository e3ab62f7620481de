//! Rows of delimited text.

use chargebook_engine::words::{count, excerpt, list};
use csv_core::{ReadRecordResult, ReaderBuilder};

use super::Report;
use super::blocks::{Block, MAX_ROW_BYTES, too_long};
use super::columns::{Column, Schema};
use super::row::Row;
use crate::error::Problem;

const MAX_COLUMNS: usize = 2048;
/// How far down a header is looked for, below a title.
const HEADER_ROWS: usize = 30;

pub struct Header {
    delimiter: u8,
    /// The byte that is counted for line numbers.
    newline: u8,
    pub headings: Vec<String>,
    /// Each column that is read, and its place, with labels and measures in the order of names.
    columns: Vec<(Column, usize)>,
}

/// One row's cells, unquoted.
pub struct Cells<'a> {
    text: &'a str,
    ends: &'a [usize],
}

impl<'a> Cells<'a> {
    #[inline]
    pub fn get(&self, column: usize) -> &'a str {
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before]);
        let cell = self.text.get(start..self.ends[column]).unwrap_or_default();
        let bare = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_graphic);
        if bare(cell.as_bytes().first()) && bare(cell.as_bytes().last()) {
            cell
        } else {
            cell.trim()
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &'a str> {
        (0..self.ends.len()).map(|column| self.get(column))
    }
}

struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
    parser: csv_core::Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl<'a> Reader<'a> {
    fn new(bytes: &'a [u8], delimiter: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(delimiter).build();
        Self {
            bytes,
            at: 0,
            parser,
            text: vec![0; bytes.len().min(MAX_ROW_BYTES) + 1],
            ends: vec![0; MAX_COLUMNS],
        }
    }

    /// Where the next row starts, and its cells. Nothing can be read after a broken row.
    #[inline]
    fn next(&mut self) -> Option<(usize, Result<Cells<'_>, Problem>)> {
        let start = self.at
            + self.bytes[self.at..].iter().position(|byte| !matches!(byte, b'\r' | b'\n'))?;
        let (result, read, written, cells) =
            self.parser.read_record(&self.bytes[self.at..], &mut self.text, &mut self.ends);
        self.at =
            if result == ReadRecordResult::Record { self.at + read } else { self.bytes.len() };
        let cells = match result {
            ReadRecordResult::Record => match str::from_utf8(&self.text[..written]) {
                Ok(text) => Ok(Cells { text, ends: &self.ends[..cells] }),
                Err(_) => Err(Problem::new("the row is not UTF-8 text", "save the file as UTF-8")),
            },
            ReadRecordResult::OutputFull => Err(too_long()),
            ReadRecordResult::OutputEndsFull => {
                Err(Problem::new("the row has more than 2,048 cells", "remove columns"))
            }
            _ => Err(Problem::new(
                "a quote that opens in this row is never closed",
                "close it, and double any quote within a cell",
            )),
        };
        Some((start, cells))
    }
}

impl Header {
    /// The header, and where the rows after it start. It is the first row that names the most of
    /// the schema's fields under any delimiter; with no schema, the first with the most cells.
    pub fn find(
        file: &str,
        schema: Option<&Schema>,
        bytes: &[u8],
        report: &mut Report,
    ) -> Result<(Self, usize), Problem> {
        let newline = if bytes[..bytes.len() - 1].contains(&b'\n') || !bytes.contains(&b'\r') {
            b'\n'
        } else {
            b'\r'
        };
        let mut header =
            Self { delimiter: b',', newline, headings: Vec::new(), columns: Vec::new() };
        let (mut best, mut place) = (None, 0..0);
        for delimiter in *b",;\t|" {
            let mut reader = Reader::new(bytes, delimiter);
            for _ in 0..if schema.is_some() { HEADER_ROWS } else { 1 } {
                let Some((start, cells)) = reader.next() else { break };
                let headings: Vec<String> = match cells {
                    Ok(cells) => cells.iter().map(str::to_owned).collect(),
                    Err(problem) if best.is_none() && delimiter == b',' => {
                        return Err(problem.on_line(1 + header.lines(&bytes[..start])));
                    }
                    Err(_) => continue,
                };
                let score = Some(
                    headings
                        .iter()
                        .filter(|heading| {
                            schema.is_none_or(|schema| schema.field(heading).is_some())
                        })
                        .count(),
                );
                if score > best {
                    (best, place, header.delimiter, header.headings) =
                        (score, start..reader.at, delimiter, headings);
                }
                if schema.is_some_and(|schema| score >= Some(schema.required)) {
                    break;
                }
            }
        }
        let line = 1 + header.lines(&bytes[..place.start]);
        let mut above = bytes[..place.start]
            .split(|byte| *byte == newline)
            .filter(|row| row.iter().any(u8::is_ascii_alphanumeric));
        if let Some(first) = above.next() {
            let first = excerpt(String::from_utf8_lossy(first).trim(), 40);
            report.warn(format!(
                "{file}: the header is on line {line}, so what is above it is ignored (`{first}`)"
            ));
        }
        if let Some(schema) = schema {
            header.columns = header
                .name_columns(file, schema, report)
                .map_err(|problem| problem.on_line(line))?;
        }
        Ok((header, place.end))
    }

    fn name_columns(
        &self,
        file: &str,
        schema: &Schema,
        report: &mut Report,
    ) -> Result<Vec<(Column, usize)>, Problem> {
        let present: Vec<usize> =
            self.headings.iter().filter_map(|heading| schema.field(heading)).collect();
        let mut columns = Vec::new();
        for (place, heading) in
            self.headings.iter().enumerate().filter(|(_, heading)| !heading.is_empty())
        {
            match schema
                .column(heading, |field| !present.contains(&field))
                .map_err(|fault| Problem::new(fault.cause, fault.remedy))?
            {
                Column::Ignored => report.warn(schema.ignoring(file, &excerpt(heading, 60))),
                column => columns.push((column, place)),
            }
        }
        columns.sort();
        if let Some([_, (_, place)]) = columns.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(Problem::new(
                format!("two columns are `{}`", self.headings[*place]),
                "remove one",
            ));
        }
        let missing: Vec<&str> = (0..schema.required)
            .filter(|field| !present.contains(field))
            .map(|field| schema.fields[field])
            .collect();
        if !missing.is_empty() {
            let remedy = format!(
                "{} starts with a row that names at least {}",
                schema.kind,
                list(&schema.fields[..schema.required])
            );
            return Err(Problem::new(format!("the header lacks {}", list(missing)), remedy));
        }
        Ok(columns)
    }

    pub fn lines(&self, bytes: &[u8]) -> u64 {
        memchr::memchr_iter(self.newline, bytes).count() as u64
    }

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

    /// Visits each row that is not blank, with its line. It has a cell for every heading.
    pub fn each_line(
        &self,
        block: &Block,
        file: &str,
        report: &mut Report,
        mut visit: impl FnMut(u64, &Cells<'_>, &mut Report),
    ) {
        let mut reader = Reader::new(&block.bytes, self.delimiter);
        let (mut line, mut counted) = (block.first_line, 0);
        let named = self
            .headings
            .iter()
            .rposition(|heading| !heading.is_empty())
            .map_or(0, |last| last + 1);
        while let Some((start, cells)) = reader.next().filter(|_| !report.is_full()) {
            line += self.lines(&block.bytes[std::mem::replace(&mut counted, start)..start]);
            match cells {
                Ok(cells) if cells.iter().all(str::is_empty) => {}
                Ok(cells)
                    if cells.ends.len() >= named
                        && (named..cells.ends.len()).all(|extra| cells.get(extra).is_empty()) =>
                {
                    visit(line, &cells, report);
                }
                Ok(cells) => {
                    let cause = format!(
                        "the row has {}, and the header has {named}",
                        count(cells.ends.len(), "cell")
                    );
                    let remedy =
                        "give every column a cell, and quote a cell that holds the delimiter";
                    report.refuse(Problem::new(cause, remedy).in_file(file).on_line(line));
                }
                Err(problem) => report.refuse(problem.in_file(file).on_line(line)),
            }
        }
    }
}

pub fn each_row(
    block: &Block,
    header: &Header,
    file: &str,
    report: &mut Report,
    mut visit: impl FnMut(&Row<'_>, &mut Report),
) {
    header.each_line(block, file, report, |line, cells, report| {
        let mut row = Row { line, ..Row::default() };
        header.columns.iter().for_each(|(column, place)| row.set(column, cells.get(*place)));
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
        fn a_block_ends_where_the_parser_ends_a_row(text in "[a,\"\n]{0,30}") {
            let header = Header { delimiter: b',', newline: b'\n', headings: Vec::new(), columns: Vec::new() };
            let (mut reader, mut end) = (Reader::new(text.as_bytes(), b','), 0);
            while let Some((_, Ok(_))) = reader.next() {
                end = reader.at;
            }
            let blank_lines = text[end..].len() - text[end..].trim_start_matches('\n').len();
            prop_assert_eq!(header.whole_rows(text.as_bytes()), end + blank_lines);
        }
    }
}
