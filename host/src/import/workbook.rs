//! One sheet of an xlsx workbook as CSV, whose lines have the numbers of its rows.

use std::io::{self, BufWriter, Cursor, Read, Seek, Write};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use chargebook_engine::words::{excerpt, list};
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::fold;
use tempfile::SpooledTempFile;

use super::csv_rows::MAX_COLUMNS;
use super::dialect::Mark;
use super::header::Header;
use super::notation::Form;
use super::origin::Origin;
use super::unpack::{Bytes, Meter, Saved, most_unpacked, unreadable};
use super::{dates, numbers};
use crate::error::Problem;

const MAX_FILE_BYTES: u64 = 256 << 20;
/// Sheets are streamed, and the other parts are held in memory.
const MAX_SHEETS_BYTES: u64 = 1 << 30;
const MAX_OTHER_BYTES: u64 = 128 << 20;
const MAX_SHEETS: usize = 256;
const MAX_ROWS: u32 = 1 << 20;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

fn broken(cause: impl std::fmt::Display) -> Problem {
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

fn unspooled(error: io::Error) -> Problem {
    let error = super::spool::failed(error);
    let remedy = error.problems.first().map(|problem| problem.remedy.clone());
    Problem::new(error.to_string(), remedy.unwrap_or_default())
}

pub fn open(
    reader: Bytes<'_>,
    meter: &Meter,
    origin: &Origin,
) -> Result<(Bytes<'static>, Saved), Problem> {
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Problem::new(
            "the workbook is over the limit of 256 MiB",
            "save the sheet as CSV",
        ));
    }
    let limit_bytes = most_unpacked(meter.bytes()).min(MAX_SHEETS_BYTES);
    check_size(&bytes, limit_bytes)?;
    let sheet = choose(&bytes, origin, limit_bytes)?;
    let [as_text, as_number] = sheet.doubtful;
    let form = if as_number.is_some() { Form::Typed } else { Form::Sheet };
    let has_decimal_commas = match origin.dialect.decimal_mark {
        Some(mark) => mark == Mark::Comma,
        None => sheet.has_decimal_commas,
    };
    // From here on a text cannot be told from a number, and a number's point sets off decimals.
    if let Some((line, text)) = as_text.filter(|_| form == Form::Typed && has_decimal_commas) {
        let cause = format!(
            "`{text}` is ambiguous: it is stored as text, and its point may set off decimals or thousands"
        );
        let remedy =
            "store it as a number, or set decimal_mark = \".\" for this file under [[files]]";
        return Err(Problem::new(cause, remedy).on_line(line.into()));
    }
    Ok((Box::new(sheet.csv), Saved::Workbook(form)))
}

/// A zip file's word for its sizes is not enough, so they are counted.
fn check_size(bytes: &[u8], limit_bytes: u64) -> Result<(), Problem> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(broken)?;
    let limits = [limit_bytes.min(MAX_OTHER_BYTES), limit_bytes];
    let mut left = limits;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(broken)?;
        let name = part.name_raw().rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or_default();
        let kind = usize::from(name.starts_with(b"sheet"));
        let size = match part.size() {
            size if size > left[kind] => size,
            _ => io::copy(&mut part.take(left[kind] + 1), &mut io::sink()).map_err(broken)?,
        };
        left[kind] = left[kind].checked_sub(size).ok_or_else(|| too_large(limits[kind]))?;
    }
    Ok(())
}

struct Sheet {
    name: String,
    csv: SpooledTempFile,
    /// The line of its header, if it has one for this kind of file.
    header_line: Option<u64>,
    /// The first text that is like `1.234` and the first such number, with their lines.
    doubtful: [Option<(u32, String)>; 2],
    /// Whether some text is like `0,5`.
    has_decimal_commas: bool,
    /// The line of the first formula that has no result.
    uncalculated: Option<u32>,
}

fn candidates(workbook: &Workbook<'_>, origin: &Origin) -> Result<Vec<String>, Problem> {
    let all = workbook.sheets_metadata();
    if all.len() > MAX_SHEETS {
        return Err(Problem::new("it has more than 256 sheets", "save the sheet as CSV"));
    }
    let all = || all.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let named = |name: &String| {
        let found = all().find(|sheet| fold(sheet.name.trim()) == fold(name.trim()));
        found.map(|sheet| sheet.name.clone()).ok_or_else(|| {
            let names = list(all().map(|sheet| &sheet.name));
            Problem::new(format!("it has no sheet `{name}`"), format!("its sheets are {names}"))
        })
    };
    if origin.dialect.sheets.is_empty() {
        let visible = all().filter(|sheet| sheet.visible == SheetVisible::Visible);
        return Ok(visible.map(|sheet| sheet.name.clone()).collect());
    }
    origin.dialect.sheets.iter().map(named).collect()
}

/// The one sheet that has this kind of file's header. Of several, a table takes its namesake.
fn choose(bytes: &[u8], origin: &Origin, limit_bytes: u64) -> Result<Sheet, Problem> {
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(broken)?;
    let (mut sheets, mut left) = (Vec::new(), limit_bytes);
    let mut names = candidates(&workbook, origin)?;
    if let Some(namesake) =
        names.iter().position(|name| Some(&*fold(name)) == origin.table.as_deref())
    {
        names = vec![names.swap_remove(namesake)];
    }
    for name in names {
        sheets.extend(convert(&mut workbook, name, origin, &mut left, limit_bytes)?);
    }
    let fitting: Vec<usize> =
        (0..sheets.len()).filter(|place| sheets[*place].header_line.is_some()).collect();
    let sheet = match (fitting.as_slice(), sheets.len()) {
        ([place], _) => sheets.swap_remove(*place),
        ([], 1) => sheets.swap_remove(0),
        ([], 0) => {
            return Err(Problem::new(
                "the workbook has no rows",
                "check that it is the right file",
            ));
        }
        (fitting, _) => {
            let names = list(sheets.iter().map(|sheet| &sheet.name));
            let how_many = if fitting.is_empty() { "none has" } else { "more than one has" };
            return Err(Problem::new(
                format!("of the sheets {names}, {how_many} the header that is needed"),
                "name the one to read with `sheet` under [[files]] in book.toml",
            ));
        }
    };
    if let Some(line) = sheet.uncalculated {
        let remedy = "open the workbook in a spreadsheet, and save it again";
        return Err(Problem::new("a formula has no result", remedy).on_line(line.into()));
    }
    // Whether a merged value is each row's, or theirs together, only its author knows.
    let merged = workbook.merge_cells_by_sheet_name(&sheet.name).map_err(broken)?;
    let among_rows = merged
        .iter()
        .filter(|cells| cells.start.0 < cells.end.0)
        .map(|cells| u64::from(cells.start.0) + 1);
    match among_rows.filter(|line| sheet.header_line.is_some_and(|header| *line > header)).min() {
        Some(line) => Err(Problem::new(
            "a cell is merged over several rows",
            "unmerge it, and give each row its own value",
        )
        .on_line(line)),
        None => Ok(sheet),
    }
}

/// `None` for an empty sheet. Cells are streamed, so one far from the rest costs only its commas.
fn convert(
    workbook: &mut Workbook<'_>,
    name: String,
    origin: &Origin,
    left_bytes: &mut u64,
    limit_bytes: u64,
) -> Result<Option<Sheet>, Problem> {
    let is_1904 = workbook.has_1904_epoch();
    let mut out = BufWriter::new(SpooledTempFile::new(1 << 20));
    let (mut last, mut doubtful, mut uncalculated) = (None, [None, None], None);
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
        let ((row, column), line) = (cell.pos, cell.pos.0.saturating_add(1));
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            uncalculated.get_or_insert(line);
        }
        let text = shown(&cell.value, is_1904);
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
        if numbers::is_doubtful(&text) {
            doubtful[usize::from(matches!(cell.value, DataRef::Float(_)))]
                .get_or_insert_with(|| (line, text.clone()));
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
        *left_bytes =
            left_bytes.checked_sub(field.len() as u64).ok_or_else(|| too_large(limit_bytes))?;
        out.write_all(field.as_bytes()).map_err(unspooled)?;
    }
    let mut csv = out.into_inner().map_err(|error| unspooled(error.into_error()))?;
    let mut head = Vec::new();
    (csv.rewind().and_then(|()| (&mut csv).take(1 << 20).read_to_end(&mut head)))
        .and_then(|_| csv.rewind())
        .map_err(unspooled)?;
    head.push(b'\n');
    let header_line = Header::search(origin, &head, Saved::Workbook(Form::Typed))
        .ok()
        .filter(|found| found.0.fits(origin))
        .map(|found| found.0.line);
    Ok(last.map(|_| Sheet { name, csv, header_line, doubtful, has_decimal_commas, uncalculated }))
}

fn shown(value: &DataRef<'_>, is_1904: bool) -> String {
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
            let read = Decimal::parse_rounded(&days).ok();
            read.and_then(|days| dates::show_serial(days, time.is_duration(), is_1904))
                .unwrap_or(days)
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
