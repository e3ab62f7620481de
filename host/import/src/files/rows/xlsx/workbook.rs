//! Opens an xlsx workbook within limits, and chooses the sheet that is to be read.

use std::io::{self, Cursor, Read};

use calamine::{Reader, SheetType, SheetVisible, Xlsx};
use chargebook_base::error::Problem;
use chargebook_format::words::list;
use chargebook_sdk::abi::fold;

use super::worksheet::{Allowance, Workbook, Worksheet, broken, convert};
use crate::files::bytes::meter::{Bytes, FileMeter};
use crate::files::bytes::unpack::{most_unpacked, unreadable};
use crate::files::cells::clues::FileForm;
use crate::files::rows::origin::{Origin, Saved};
use crate::files::settings::dialect::DecimalMark;

const MAX_FILE_BYTES: u64 = 256 << 20;
/// Sheets are streamed, and the other parts are held in memory.
const MAX_SHEETS_BYTES: u64 = 1 << 30;
const MAX_OTHER_BYTES: u64 = 128 << 20;
const MAX_SHEETS: usize = 256;

pub fn open(
    reader: Bytes<'_>,
    meter: &FileMeter,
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
    let form = if sheet.has_ambiguous_number { FileForm::Typed } else { FileForm::Sheet };
    let has_decimal_commas = match origin.dialect.decimal_mark {
        Some(mark) => mark == DecimalMark::Comma,
        None => sheet.has_decimal_commas,
    };
    // From here on a text cannot be told from a number, and a number's point sets off decimals.
    if let Some((line, text)) =
        sheet.ambiguous_text.filter(|_| form == FileForm::Typed && has_decimal_commas)
    {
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
    let mut for_sheets = Allowance::new(limit_bytes);
    let mut for_others = Allowance::new(limit_bytes.min(MAX_OTHER_BYTES));
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(broken)?;
        let name = part.name_raw().rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or_default();
        let allowance = if name.starts_with(b"sheet") { &mut for_sheets } else { &mut for_others };
        let left = allowance.left_bytes();
        let size = match part.size() {
            size if size > left => size,
            _ => io::copy(&mut part.take(left + 1), &mut io::sink()).map_err(broken)?,
        };
        allowance.take(size)?;
    }
    Ok(())
}

/// The names of the sheets that the book names, or else of all visible ones.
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

/// The one sheet that has this kind of file's header. A table takes the sheet of its name.
fn choose(bytes: &[u8], origin: &Origin, limit_bytes: u64) -> Result<Worksheet, Problem> {
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(broken)?;
    let mut sheets = Vec::new();
    let mut allowance = Allowance::new(limit_bytes);
    let mut names = candidates(&workbook, origin)?;
    if let Some(namesake) =
        names.iter().position(|name| Some(&*fold(name)) == origin.table.as_deref())
    {
        names = vec![names.swap_remove(namesake)];
    }
    for name in names {
        sheets.extend(convert(&mut workbook, name, origin, &mut allowance)?);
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
