//! Reads a table for policies, which take its cells as text: so a column of numbers or of dates is
//! rewritten as a clean file would have it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use chargebook_engine::facts::Table;
use chargebook_sdk::Decimal;
use jiff::civil::Time;

use super::Report;
use super::blocks::{Block, Blocks, Rows};
use super::cells::Cell;
use super::columns::own_name;
use super::dialect::Dialect;
use super::doubts::read_file;
use super::header::Header;
use super::mapping::Unit;
use super::notation::{Form, Notation};
use super::numbers::Kind;
use super::origin::Origin;
use crate::error::{Problem, Result};

const MAX_CELLS: usize = 8_000_000;

/// `Cost Centre` is `cost_center`, as a policy names it.
fn heading(text: &str) -> Cell<String> {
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

#[derive(Default)]
struct Part {
    header: Vec<String>,
    /// Whether each column is to stay as it is.
    is_text: Vec<bool>,
    rows: Vec<(u64, Vec<String>)>,
    form: Option<Form>,
}

fn too_large() -> Problem {
    Problem::new("a table may hold 8 million cells, and this has more", "remove rows or columns")
}

fn read_block(
    block: &Block,
    notation: &Notation<'_>,
    report: &mut Report,
) -> Result<Part, Problem> {
    let (Rows::Csv(header), dialect) = (&block.rows, &block.origin.dialect) else {
        return Ok(Part::default());
    };
    let columns = columns(header, dialect).ok_or_else(|| {
        Problem::new("a heading is empty or repeated", "give each column its own name")
            .on_line(header.line)
    })?;
    let mapped = |place: usize| place.checked_sub(header.headings.len());
    let (mut rows, mut is_full) = (Vec::new(), false);
    header.each_line(block, notation, report, |line, cells, texts, _| {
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
            .is_some_and(|mapped| mapped.unit != Unit::Ours || mapped.sources.is_empty())
    };
    let is_text = columns.iter().map(is_text).collect();
    let header = columns.into_iter().map(|(name, _)| name).collect();
    if is_full {
        Err(too_large())
    } else {
        Ok(Part { header, is_text, rows, form: Some(block.form()) })
    }
}

pub fn read(origin: Origin, bytes: &[u8], report: &mut Report) -> Result<Table> {
    let (file, dialect, mut all) = (origin.file.clone(), origin.dialect.clone(), Part::default());
    read_file(Blocks::new(origin, Box::new(bytes)), report, read_block, |part| {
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
        all.rewrite(&dialect, form)
            .into_iter()
            .for_each(|problem| report.refuse(problem.in_file(&file)));
    }
    Ok(Table { header: all.header, rows: all.rows.into_iter().map(|(_, cells)| cells).collect() })
}

/// A cell's clean form, or `None` if it is not of this sort.
type Rewrite = for<'t> fn(&Notation<'_>, &'t str) -> Cell<Option<Cow<'t, str>>>;

fn number<'t>(notation: &Notation<'_>, text: &'t str) -> Cell<Option<Cow<'t, str>>> {
    Ok(notation.plain(text, Kind::Any).ok().filter(|plain| Decimal::parse_rounded(plain).is_ok()))
}

fn date<'t>(notation: &Notation<'_>, text: &'t str) -> Cell<Option<Cow<'t, str>>> {
    // Codes and versions, such as 46023 and 1.2.10, are not dates here.
    let is_code = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
        && (text.matches('.').count() < 2
            || text.rsplit('.').next().is_some_and(|year| year.len() < 4));
    if is_code {
        return Ok(None);
    }
    let is_clean = text.get(..10).is_some_and(|day| day.parse::<chargebook_sdk::Date>().is_ok());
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

impl Part {
    fn cells(&self, column: usize) -> impl Iterator<Item = (u64, &str)> {
        self.rows
            .iter()
            .map(move |(line, cells)| (*line, cells[column].as_str()))
            .filter(|(_, cell)| !cell.is_empty())
    }

    /// Rewrites each column whose cells are all numbers, or all dates.
    fn rewrite(&mut self, dialect: &Dialect, form: Form) -> Vec<Problem> {
        let trial = Notation::new(dialect, form, None);
        let sort = |column: usize| {
            let is_all = |rewrite: &Rewrite| {
                self.cells(column).all(|(_, cell)| {
                    super::numbers::is_missing(cell) || rewrite(&trial, cell) != Ok(None)
                })
            };
            [number as Rewrite, date].into_iter().find(is_all).map(|rewrite| (column, rewrite))
        };
        let sorts: Vec<(usize, Rewrite)> = (0..self.header.len())
            .filter(|column| !self.is_text[*column])
            .filter_map(sort)
            .collect();
        let (survey, mut problems) = (Notation::new(dialect, form, None), Vec::new());
        for (column, rewrite) in &sorts {
            for (line, cell) in self.cells(*column) {
                let problem = rewrite(&survey, cell)
                    .err()
                    .map(|fault| Problem::new(fault.cause, fault.remedy));
                problems.extend(
                    problem.map(|problem| problem.on_line(line).of_field(&self.header[*column])),
                );
                survey.end_row(line, |_| Some(self.header[*column].clone()));
            }
        }
        let notation = match survey.into_clues().verdict(dialect, form) {
            Ok(answers) => Notation::new(dialect, form, Some(answers)),
            Err(open) => return [problems, open].concat(),
        };
        for (_, cells) in &mut self.rows {
            for (column, rewrite) in &sorts {
                if let Ok(Some(Cow::Owned(clean))) = rewrite(&notation, &cells[*column]) {
                    cells[*column] = clean;
                }
            }
        }
        problems
    }
}
