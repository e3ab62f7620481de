//! Splits delimited text into rows, and rows into cells.

use chargebook_base::error::Problem;
use csv_core::{ReadRecordResult, ReaderBuilder};

use super::ascii;
use crate::files::bytes::text;
use crate::files::rows::row::{MAX_ROW_BYTES, too_long};

pub const MAX_COLUMNS: usize = 2048;

/// One row's cells, unquoted.
pub struct CsvCells<'a> {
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

impl<'a> CsvCells<'a> {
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

    #[inline]
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// Whether no cell has a space to trim.
    #[inline]
    pub fn is_trimmed(&self) -> bool {
        self.is_trimmed
    }

    /// Copies each cell, untrimmed, to the slot that `targets` names for it, if there is that slot.
    #[inline(always)]
    pub fn scatter(&self, targets: &[usize], slots: &mut [&'a str]) {
        let mut start = 0;
        for (end, target) in self.ends.iter().zip(targets) {
            if let Some(slot) = slots.get_mut(*target) {
                *slot = self.text.get(start..*end).unwrap_or_default();
            }
            start = end + self.gap;
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &'a str> {
        (0..self.ends.len()).map(|column| self.get(column))
    }
}

pub struct CsvReader<'a> {
    bytes: &'a [u8],
    /// `bytes` as text, if they are UTF-8.
    whole: Option<&'a str>,
    delimiter: u8,
    /// Where the next row is looked for.
    pub at: usize,
    parser: csv_core::Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
    /// The last row that was not plain ASCII, made tidy.
    tidied: String,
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

impl<'a> CsvReader<'a> {
    pub fn new(bytes: &'a [u8], delimiter: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(delimiter).build();
        Self {
            bytes,
            whole: str::from_utf8(bytes).ok(),
            delimiter,
            at: 0,
            parser,
            text: Vec::new(),
            ends: vec![0; MAX_COLUMNS],
            tidied: String::new(),
        }
    }

    /// Where the next row starts, and its cells. Nothing can be read after a broken row.
    #[inline(always)]
    pub fn next(&mut self) -> Option<(usize, Result<CsvCells<'_>, Problem>)> {
        let start = self.at
            + self.bytes[self.at..].iter().position(|byte| !matches!(byte, b'\r' | b'\n'))?;
        if let Some(whole) = self.whole
            && let Some(row) = ascii::split(&self.bytes[start..], self.delimiter, &mut self.ends)
            && let Some(text) =
                whole.get(start..start + row.length).filter(|text| text.len() < MAX_ROW_BYTES)
        {
            self.at = start + row.length + 1;
            let ends = &self.ends[..row.cells];
            return Some((start, Ok(CsvCells { text, ends, gap: 1, is_trimmed: !row.has_spaces })));
        }
        Some((start, self.parse()))
    }

    #[inline(never)]
    fn parse(&mut self) -> Result<CsvCells<'_>, Problem> {
        if self.text.is_empty() {
            self.text = vec![0; (self.bytes.len() - self.at).min(MAX_ROW_BYTES) + 1];
        }
        let (result, read, written, cells) =
            self.parser.read_record(&self.bytes[self.at..], &mut self.text, &mut self.ends);
        self.at =
            if result == ReadRecordResult::Record { self.at + read } else { self.bytes.len() };
        match result {
            ReadRecordResult::Record => {
                let bytes = &self.text[..written];
                let ends = &mut self.ends[..cells];
                // Only a row with quotes is longer than its cells, delimiters and line end.
                let has_return =
                    read > written + cells + 1 && memchr::memchr(b'\r', bytes).is_some();
                match str::from_utf8(bytes) {
                    Ok(text) if text.is_ascii() && !has_return => {
                        Ok(CsvCells { text, ends, gap: 0, is_trimmed: false })
                    }
                    _ => {
                        tidy(bytes, ends, &mut self.tidied);
                        Ok(CsvCells { text: &self.tidied, ends, gap: 0, is_trimmed: false })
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

/// The length of the whole rows that `bytes` starts with. A line end within quotes ends no row.
pub fn whole_rows(bytes: &[u8], delimiter: u8) -> usize {
    let last_end = |from: usize, to: usize| {
        memchr::memrchr2(b'\n', b'\r', &bytes[from..to]).map(|at| from + at + 1)
    };
    let mut length = 0;
    let mut unquoted_from = 0;
    let mut is_quoted = false;
    for quote in memchr::memchr_iter(b'"', bytes) {
        if is_quoted {
            is_quoted = false;
            unquoted_from = quote + 1;
        } else if quote == unquoted_from || [delimiter, b'\n', b'\r'].contains(&bytes[quote - 1]) {
            is_quoted = true;
            length = last_end(unquoted_from, quote).unwrap_or(length);
        }
    }
    last_end(unquoted_from, bytes.len()).filter(|_| !is_quoted).unwrap_or(length)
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
                let delimiter = if is_tab { b'\t' } else { b',' };
                let mut reader = CsvReader { whole, ..CsvReader::new(text.as_bytes(), delimiter) };
                let mut rows = Vec::new();
                while let Some((start, cells)) = reader.next() {
                    rows.push((start, cells.map(|cells| cells.iter().map(str::to_owned).collect::<Vec<_>>())));
                }
                rows
            };
            prop_assert_eq!(rows(Some(&text)), rows(None));
        }

        #[test]
        fn a_block_ends_where_the_parser_ends_a_row(text in "[a,\"\n]{0,30}") {
            let mut reader = CsvReader::new(text.as_bytes(), b',');
            let mut end = 0;
            while let Some((_, Ok(_))) = reader.next() {
                end = reader.at;
            }
            let blank_lines = text[end..].len() - text[end..].trim_start_matches('\n').len();
            prop_assert_eq!(whole_rows(text.as_bytes(), b','), end + blank_lines);
        }
    }
}
