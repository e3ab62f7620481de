//! One sheet of a workbook as CSV, whose lines have the numbers of its rows.

use std::io::{self, BufWriter, Cursor, Read, Seek, Write};

use calamine::{DataRef, Xlsx, XlsxError};
use chargebook_base::error::Problem;
use chargebook_format::words::excerpt;
use chargebook_sdk::Decimal;
use tempfile::SpooledTempFile;

use crate::files::bytes::temporary::temporary_file_error;
use crate::files::cells::clues::FileForm;
use crate::files::cells::numbers;
use crate::files::cells::serials::{self, Epoch};
use crate::files::rows::csv::header::Header;
use crate::files::rows::csv::reader::MAX_COLUMNS;
use crate::files::rows::origin::{Origin, Saved};

const MAX_ROWS: u32 = 1 << 20;

pub type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub fn broken(cause: impl std::fmt::Display) -> Problem {
    Problem::new(
        format!(
            "it is a zip file, and no xlsx workbook that can be read: {}",
            excerpt(&cause.to_string(), 100)
        ),
        "save it as xlsx or CSV; if it is an archive, unzip it",
    )
}

fn too_large(limit_bytes: u64) -> Problem {
    Problem::new(
        format!("the workbook unpacks to more than its limit of {} MiB", limit_bytes >> 20),
        "save the sheet as CSV",
    )
}

fn temporary_file_problem(error: io::Error) -> Problem {
    let error = temporary_file_error(error);
    let remedy = error.problems.first().map(|problem| problem.remedy.clone());
    Problem::new(error.to_string(), remedy.unwrap_or_default())
}

/// How much text the sheets of one workbook may still be converted to.
pub struct Allowance {
    limit_bytes: u64,
    left_bytes: u64,
}

impl Allowance {
    pub fn new(limit_bytes: u64) -> Self {
        Self { limit_bytes, left_bytes: limit_bytes }
    }

    pub fn left_bytes(&self) -> u64 {
        self.left_bytes
    }

    pub fn take(&mut self, bytes: u64) -> Result<(), Problem> {
        let left = self.left_bytes.checked_sub(bytes);
        self.left_bytes = left.ok_or_else(|| too_large(self.limit_bytes))?;
        Ok(())
    }
}

pub struct Worksheet {
    pub name: String,
    pub csv: SpooledTempFile,
    /// The line of its header, if it has one for this kind of file.
    pub header_line: Option<u64>,
    /// The line and text of the first cell that is like `1.234`, and is stored as text.
    pub ambiguous_text: Option<(u32, String)>,
    /// Whether some cell that is like `1.234` is stored as a number.
    pub has_ambiguous_number: bool,
    /// Whether some text is like `0,5`.
    pub has_decimal_commas: bool,
    /// The line of the first formula that has no result.
    pub uncalculated: Option<u32>,
}

/// `None` for an empty sheet. Cells are streamed, so one far from the rest costs only its commas.
pub fn convert(
    workbook: &mut Workbook<'_>,
    name: String,
    origin: &Origin,
    allowance: &mut Allowance,
) -> Result<Option<Worksheet>, Problem> {
    let epoch = if workbook.has_1904_epoch() { Epoch::Of1904 } else { Epoch::Of1900 };
    let mut out = BufWriter::new(SpooledTempFile::new(1 << 20));
    let mut last = None;
    let mut ambiguous_text = None;
    let mut has_ambiguous_number = false;
    let mut uncalculated = None;
    let mut has_decimal_commas = false;
    let too_far = || {
        let cause = format!("sheet `{name}` has a cell past 2,048 columns or 1,048,576 rows");
        Problem::new(cause, "remove it")
    };
    let unread = |error| match error {
        XlsxError::RowNumberOverflow | XlsxError::ColumnNumberOverflow => too_far(),
        error => broken(error),
    };
    let mut cells = workbook.worksheet_cells_reader(&name).map_err(unread)?;
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(unread)? {
        let (row, column) = cell.pos;
        let line = row.saturating_add(1);
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            uncalculated.get_or_insert(line);
        }
        let text = shown(&cell.value, epoch);
        if text.is_empty() {
            continue;
        }
        if row >= MAX_ROWS || column as usize >= MAX_COLUMNS {
            return Err(too_far().on_line(line.into()));
        }
        if last >= Some((row, column)) {
            return Err(broken("its cells are out of order"));
        }
        has_decimal_commas |= numbers::has_decimal_comma(&text);
        if numbers::has_ambiguous_point(&text) {
            if matches!(cell.value, DataRef::Float(_)) {
                has_ambiguous_number = true;
            } else if ambiguous_text.is_none() {
                ambiguous_text = Some((line, text.clone()));
            }
        }
        let (last_row, last_column) = last.replace((row, column)).unwrap_or_default();
        let commas = if row == last_row { column - last_column } else { column };
        let field = [
            &"\r".repeat((row - last_row) as usize),
            &",".repeat(commas as usize),
            "\"",
            &text.replace('"', "\"\"").replace("\r\n", "\n").replace('\r', "\n"),
            "\"",
        ]
        .concat();
        allowance.take(field.len() as u64)?;
        out.write_all(field.as_bytes()).map_err(temporary_file_problem)?;
    }
    let mut csv = out.into_inner().map_err(|error| temporary_file_problem(error.into_error()))?;
    let header_line = header_line(&mut csv, origin).map_err(temporary_file_problem)?;
    Ok(last.map(|_| Worksheet {
        name,
        csv,
        header_line,
        ambiguous_text,
        has_ambiguous_number,
        has_decimal_commas,
        uncalculated,
    }))
}

/// The line of a header that fits this kind of file. The sheet is left at its start.
fn header_line(csv: &mut SpooledTempFile, origin: &Origin) -> io::Result<Option<u64>> {
    let mut head = Vec::new();
    csv.rewind()?;
    csv.take(1 << 20).read_to_end(&mut head)?;
    csv.rewind()?;
    head.push(b'\n');
    Ok(match Header::search(origin, &head, Saved::Workbook(FileForm::Typed)) {
        Ok((header, _)) if header.fits(origin) => Some(header.line),
        _ => None,
    })
}

fn shown(value: &DataRef<'_>, epoch: Epoch) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => digits(*number),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(time) => {
            let days = time.as_f64().to_string();
            let show = |days| {
                if time.is_duration() {
                    serials::show_duration(days)
                } else {
                    serials::show_time(days, epoch)
                }
            };
            Decimal::parse_rounded(&days).ok().and_then(show).unwrap_or(days)
        }
    }
}

/// A spreadsheet shows 15 digits, since a formula leaves noise past them.
fn digits(number: f64) -> String {
    match number.to_string() {
        shortest if shortest.len() <= 15 || !shortest.contains('.') => shortest,
        _ => format!("{number:.14e}").parse().unwrap_or(number).to_string(),
    }
}
