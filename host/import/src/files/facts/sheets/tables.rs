//! Reads a table for policies, which take its cells as text: so a column of numbers or of dates is
//! rewritten as a clean file would have it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use chargebook_base::error::{Problem, Result};
use chargebook_format::facts::Table;
use chargebook_sdk::{Date, Decimal};
use jiff::civil::Time;

use crate::files::cells::CellResult;
use crate::files::cells::clues::FileForm;
use crate::files::cells::notation::Notation;
use crate::files::cells::numbers::{NumberKind, is_missing};
use crate::files::report::Report;
use crate::files::rows::ambiguity::read_file;
use crate::files::rows::block::{Block, BlockRows};
use crate::files::rows::block_reader::BlockReader;
use crate::files::rows::csv::header::Header;
use crate::files::rows::csv_rows::each_line;
use crate::files::rows::origin::Origin;
use crate::files::rows::schema::own_name;
use crate::files::settings::dialect::Dialect;
use crate::files::settings::mapping::ColumnUnit;

const MAX_CELLS: usize = 8_000_000;

/// `Cost Centre` is `cost_center`, as a policy names it.
fn heading(text: &str) -> CellResult<String> {
    let name = own_name(text)?.replace("centre", "center").replace("isation", "ization");
    Ok(name.split([' ', '-']).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_"))
}

/// The name and place of each column that is kept, with the book's mapped ones last.
fn columns(header: &Header, dialect: &Dialect) -> Option<Vec<(String, usize)>> {
    let mapping = &dialect.mapping;
    let mapped: Vec<String> =
        mapping.columns.iter().map(|mapped| heading(&mapped.target).ok()).collect::<Option<_>>()?;
    let is_replaced =
        |text: &str| (0..mapped.len()).any(|column| mapping.is_only_source(column, text));
    let mut columns = Vec::new();
    for (place, text) in header.headings.iter().enumerate().skip_while(|(_, text)| text.is_empty())
    {
        if !mapping.ignores(text) && !is_replaced(text) {
            columns.extend(
                Some((heading(text).ok()?, place)).filter(|(name, _)| !mapped.contains(name)),
            );
        }
    }
    columns.extend(mapped.into_iter().zip(header.headings.len()..));
    let names: BTreeSet<&String> = columns.iter().map(|(name, _)| name).collect();
    (names.len() == columns.len()).then_some(columns)
}

/// The rows of one block, or of all blocks so far.
#[derive(Default)]
struct TablePart {
    header: Vec<String>,
    /// Whether each column is to stay as it is.
    is_text: Vec<bool>,
    rows: Vec<(u64, Vec<String>)>,
    form: Option<FileForm>,
}

fn too_large() -> Problem {
    Problem::new("a table may hold 8 million cells, and this has more", "remove rows or columns")
}

fn read_block(
    block: &Block,
    notation: &Notation<'_>,
    report: &mut Report,
) -> Result<TablePart, Problem> {
    let BlockRows::Csv(header) = &block.rows else { return Ok(TablePart::default()) };
    let dialect = &block.origin.dialect;
    let columns = columns(header, dialect).ok_or_else(|| {
        Problem::new("a heading is empty or repeated", "give each column its own name")
            .on_line(header.line)
    })?;
    let mapped = |place: usize| place.checked_sub(header.headings.len());
    let mut rows = Vec::new();
    let mut is_full = false;
    each_line(block, header, notation, report, |line, cells, texts, _| {
        is_full |= rows.len() * columns.len() > MAX_CELLS;
        let cell = |(_, place): &(String, usize)| match mapped(*place) {
            Some(column) => texts[column]
                .strip_suffix("e0")
                .filter(|number| number.parse::<Decimal>().is_ok())
                .unwrap_or(&texts[column])
                .to_owned(),
            None => cells.get(*place).to_owned(),
        };
        rows.extend((!is_full).then(|| (line, columns.iter().map(cell).collect())));
    });
    let is_text = |(_, place): &(String, usize)| {
        mapped(*place)
            .map(|column| &dialect.mapping.columns[column])
            .is_some_and(|mapped| mapped.unit != ColumnUnit::Ours || mapped.sources.is_empty())
    };
    let is_text = columns.iter().map(is_text).collect();
    let header = columns.into_iter().map(|(name, _)| name).collect();
    if is_full {
        Err(too_large())
    } else {
        Ok(TablePart { header, is_text, rows, form: Some(block.form()) })
    }
}

/// A table whose rows have their lines.
pub struct NumberedTable {
    pub header: Vec<String>,
    pub rows: Vec<(u64, Vec<String>)>,
}

pub fn read(origin: Origin, bytes: &[u8], report: &mut Report) -> Result<Table> {
    let NumberedTable { header, rows } = read_numbered(origin, bytes, report)?;
    Ok(Table { header, rows: rows.into_iter().map(|(_, cells)| cells).collect() })
}

pub fn read_numbered(origin: Origin, bytes: &[u8], report: &mut Report) -> Result<NumberedTable> {
    let file = origin.file.clone();
    let dialect = origin.dialect.clone();
    let mut all = TablePart::default();
    read_file(BlockReader::new(origin, Box::new(bytes)), report, read_block, |part| {
        let mut part = part.map_err(|problem| problem.in_file(&file))?;
        part.rows.append(&mut all.rows);
        all = part;
        if all.rows.len() * all.header.len() > MAX_CELLS {
            Err(too_large().in_file(&file).into())
        } else {
            Ok(())
        }
    })?;
    all.rows.sort_by_key(|(line, _)| *line);
    if let Some(form) = all.form {
        for problem in all.rewrite(&dialect, form) {
            report.refuse(problem.in_file(&file));
        }
    }
    Ok(NumberedTable { header: all.header, rows: all.rows })
}

/// A cell's clean form, or `None` if the cell is not of the kind that this rewrites.
type Rewrite = for<'t> fn(&Notation<'_>, &'t str) -> CellResult<Option<Cow<'t, str>>>;

fn number<'t>(notation: &Notation<'_>, text: &'t str) -> CellResult<Option<Cow<'t, str>>> {
    Ok(notation
        .plain(text, NumberKind::Any)
        .ok()
        .filter(|plain| Decimal::parse_rounded(plain).is_ok()))
}

fn date<'t>(notation: &Notation<'_>, text: &'t str) -> CellResult<Option<Cow<'t, str>>> {
    // Codes and versions, such as 46023 and 1.2.10, are not dates here.
    let is_code = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
        && (text.matches('.').count() < 2
            || text.rsplit('.').next().is_some_and(|year| year.len() < 4));
    if is_code {
        return Ok(None);
    }
    let is_clean = text.get(..10).is_some_and(|day| day.parse::<Date>().is_ok());
    Ok(notation.moment(text)?.map(|moment| match moment.clock {
        _ if is_clean => text.into(),
        clock if moment.offset.is_some() => {
            format!("{clock}{}", moment.offset.map(|offset| offset.to_string()).unwrap_or_default())
                .into()
        }
        clock if clock.time() == Time::midnight() => clock.date().to_string().into(),
        clock => clock.to_string().into(),
    }))
}

impl TablePart {
    fn cells(&self, column: usize) -> impl Iterator<Item = (u64, &str)> {
        self.rows
            .iter()
            .map(move |(line, cells)| (*line, cells[column].as_str()))
            .filter(|(_, cell)| !cell.is_empty())
    }

    /// Rewrites each column whose cells are all numbers, or all dates.
    fn rewrite(&mut self, dialect: &Dialect, form: FileForm) -> Vec<Problem> {
        let trial = Notation::guessing(dialect, form);
        let rewrite_of = |column: usize| {
            let is_all = |rewrite: &Rewrite| {
                self.cells(column)
                    .all(|(_, cell)| is_missing(cell) || rewrite(&trial, cell) != Ok(None))
            };
            [number as Rewrite, date].into_iter().find(is_all).map(|rewrite| (column, rewrite))
        };
        let rewrites: Vec<(usize, Rewrite)> = (0..self.header.len())
            .filter(|column| !self.is_text[*column])
            .filter_map(rewrite_of)
            .collect();
        let survey = Notation::guessing(dialect, form);
        let mut problems = Vec::new();
        for (column, rewrite) in &rewrites {
            for (line, cell) in self.cells(*column) {
                if let Err(fault) = rewrite(&survey, cell) {
                    problems
                        .push(Problem::from(fault).on_line(line).of_field(&self.header[*column]));
                }
                survey.end_row(line, |_| Some(self.header[*column].clone()));
            }
        }
        let notation = match survey.into_clues().verdict(dialect, form) {
            Ok(answers) => Notation::new(dialect, form, answers),
            Err(open) => return [problems, open].concat(),
        };
        for (_, cells) in &mut self.rows {
            for (column, rewrite) in &rewrites {
                if let Ok(Some(Cow::Owned(clean))) = rewrite(&notation, &cells[*column]) {
                    cells[*column] = clean;
                }
            }
        }
        problems
    }
}
