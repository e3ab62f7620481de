//! Finds the header of delimited text, below any title, and what each of its columns is.

use std::ops::Range;

use chargebook_engine::words::{excerpt, list, suggest};
use chargebook_sdk::Decimal;

use super::Report;
use super::columns::{Column, Schema};
use super::csv_rows::Reader;
use super::notation::Form;
use super::origin::Origin;
use super::unpack::Saved;
use crate::error::Problem;

/// How far down a header is looked for.
const HEADER_ROWS: usize = 30;

#[derive(Default)]
pub struct Header {
    pub delimiter: u8,
    /// The byte that is counted for line numbers.
    pub newline: u8,
    pub saved: Saved,
    pub line: u64,
    /// Up to the last that is not empty.
    pub headings: Vec<String>,
    /// Each column that is read, and its place, with labels and measures in the order of names.
    /// The book's mapped columns have the places after the file's own.
    pub columns: Vec<(Column, usize)>,
    /// The same for a quick pass: by place, a field or a number past all fields; and the rest.
    pub fields: Vec<usize>,
    pub others: Vec<(Column, usize)>,
    /// The place of each column that the book's mapping reads.
    pub sources: Vec<usize>,
    /// By place, whether a column is neither read nor ignored by name.
    pub unexplained: Vec<bool>,
    /// The rows above it that are not blank.
    pub titles: Vec<Title>,
}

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
fn stated_delimiter(bytes: &[u8]) -> Option<(u8, usize)> {
    let quote = usize::from(bytes.starts_with(b"\""));
    let (word, rest) = bytes[quote..].split_at_checked(4)?;
    let delimiter = rest.first().filter(|byte| byte.is_ascii() && !b"\"\r\n".contains(byte))?;
    word.eq_ignore_ascii_case(b"sep=")
        .then_some((*delimiter, memchr::memchr2(b'\r', b'\n', bytes)?))
}

/// The first row that names the most fields, and how many.
fn by_fields(origin: &Origin, schema: &Schema, rows: &[Candidate]) -> Option<(usize, usize)> {
    let is_known =
        |cell: &&String| origin.field(cell).is_some() || origin.dialect.mapping.reads(cell);
    let mut best = None;
    for (place, row) in rows.iter().enumerate() {
        let score = row.cells.iter().filter(is_known).count();
        if best.is_none_or(|(_, best)| score > best) {
            best = Some((place, score));
        }
        if score >= schema.required {
            break;
        }
    }
    best
}

/// A table's headings are its own, so it is the widest row above the first that has a number.
fn by_shape(bytes: &[u8], rows: &[Candidate], is_workbook: bool) -> Option<(usize, usize)> {
    let mut best = None;
    for (place, row) in rows.iter().enumerate() {
        if row.has_number() && best.is_some() {
            break;
        }
        let next = rows.get(place + 1);
        let is_like_next =
            next.is_none_or(|next| is_workbook || next.cells.len() == row.cells.len());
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
        if best.is_none_or(|(_, best)| score > best) {
            best = Some((place, score));
        }
    }
    best
}

impl Header {
    /// The header under any delimiter, and the bytes that it takes up.
    pub fn search(
        origin: &Origin,
        bytes: &[u8],
        saved: Saved,
    ) -> Result<(Self, Range<usize>), Problem> {
        let is_workbook = matches!(saved, Saved::Workbook(_));
        let has_only_returns = !bytes[..bytes.len() - 1].contains(&b'\n') && bytes.contains(&b'\r');
        let newline = if is_workbook || has_only_returns { b'\r' } else { b'\n' };
        let header = Self { newline, saved, ..Self::default() };
        let (delimiters, start) = match stated_delimiter(bytes) {
            _ if is_workbook => (vec![b','], 0),
            Some((delimiter, end)) => (vec![delimiter], end),
            None => (b",;\t|".to_vec(), 0),
        };
        let (mut best, mut first_problem) = (None::<(usize, Candidate)>, None);
        let mut above = Vec::new();
        for delimiter in delimiters {
            let (mut reader, mut rows) = (Reader::new(bytes, delimiter), Vec::new());
            reader.at = start;
            for _ in 0..HEADER_ROWS {
                let Some((start, cells)) = reader.next() else { break };
                match cells.map(|cells| cells.iter().map(str::to_owned).collect::<Vec<_>>()) {
                    Ok(cells) if cells.iter().all(String::is_empty) => {}
                    Ok(cells) => rows.push(Candidate { delimiter, place: start..reader.at, cells }),
                    Err(problem) if rows.is_empty() => {
                        _ = first_problem.get_or_insert((start, problem))
                    }
                    Err(_) => {}
                }
                // A clean file's first row is all that needs reading.
                let known = |row: &Candidate| {
                    row.cells.iter().filter_map(|cell| origin.field(cell)).count()
                };
                if origin
                    .schema
                    .zip(rows.last())
                    .is_some_and(|(schema, row)| known(row) >= schema.required)
                {
                    break;
                }
            }
            let found = match origin.schema {
                Some(schema) => by_fields(origin, schema, &rows),
                None => by_shape(bytes, &rows, is_workbook),
            };
            let Some((place, score)) = found else { continue };
            let row = rows.swap_remove(place);
            rows.truncate(place);
            let is_better = |(best, other): &(usize, Candidate)| {
                (score, other.place.start) > (*best, row.place.start)
            };
            if best.as_ref().is_none_or(is_better) {
                best = Some((score, row));
                above = rows;
            }
            if origin.schema.is_some_and(|schema| score >= schema.required) {
                break;
            }
        }
        let mut row = match (best, first_problem) {
            (Some((score, row)), problem) if problem.is_none() || score > 1 => row,
            (_, Some((start, problem))) => {
                return Err(problem.on_line(1 + header.lines(&bytes[..start])));
            }
            _ => {
                return Err(Problem::new(
                    "it has no header",
                    "start it with a row that names its columns",
                ));
            }
        };
        row.cells.truncate(
            row.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1),
        );
        let line_of = |row: &Candidate| 1 + header.lines(&bytes[..row.place.start]);
        let line = line_of(&row);
        let titles =
            above.into_iter().map(|row| Title { line: line_of(&row), cells: row.cells }).collect();
        let header = Self { delimiter: row.delimiter, line, headings: row.cells, titles, ..header };
        Ok((header, row.place))
    }

    /// The header with its columns named, and where the rows after it start.
    pub fn find(
        origin: &Origin,
        bytes: &[u8],
        saved: Saved,
        report: &mut Report,
    ) -> Result<(Self, usize), Problem> {
        let (mut header, place) = Self::search(origin, bytes, saved)?;
        let mut above = bytes[..place.start].split(|byte| *byte == header.newline).filter(|row| {
            let is_markup =
                row.starts_with(b"```") || stated_delimiter(&[row, &b"\n"[..]].concat()).is_some();
            !is_markup && row.iter().any(u8::is_ascii_alphanumeric)
        });
        if let Some(first) = above.next() {
            let first = excerpt(String::from_utf8_lossy(first).trim().trim_matches('"'), 40);
            report.warn(format!(
                "{}: the header is on line {}, so what is above it is ignored (`{first}`)",
                origin.file, header.line
            ));
        }
        let on_its_line = |line| move |problem: Problem| problem.on_line(line);
        header.sources = header.find_sources(origin).map_err(on_its_line(header.line))?;
        if let Some(schema) = origin.schema {
            header.columns =
                header.name_columns(origin, schema, report).map_err(on_its_line(header.line))?;
        }
        header.check_titles(origin, &bytes[place.end..])?;
        header.unexplained =
            header.headings.iter().map(|heading| origin.is_unexplained(heading)).collect();
        header.fields = vec![usize::MAX; header.headings.len()];
        for (column, place) in &header.columns {
            match (column, header.fields.get_mut(*place)) {
                (Column::Field(field), Some(own)) => *own = *field,
                _ => header.others.push((column.clone(), *place)),
            }
        }
        Ok((header, place.end))
    }

    /// Refuses a row of data above the header, where sorting a sheet leaves some. Such a row has
    /// numbers and words in the same columns as the first row of `below`.
    fn check_titles(&self, origin: &Origin, below: &[u8]) -> Result<(), Problem> {
        let Some(schema) = origin.schema.filter(|_| !self.titles.is_empty()) else { return Ok(()) };
        let mut reader = Reader::new(below, self.delimiter);
        let Some((_, Ok(first))) = reader.next() else { return Ok(()) };
        let is_needed = |(column, place): &&(Column, usize)| {
            let Column::Field(field) = column else { return false };
            *place < self.headings.len()
                && schema.stood_in_for(*field).unwrap_or(*field) < schema.required
        };
        let places = self.columns.iter().filter(is_needed).map(|(_, place)| *place);
        let places: Vec<usize> = places
            .chain(self.sources.iter().copied())
            .filter(|place| !first.get(*place).is_empty())
            .collect();
        let is_figure = |cell: &str| {
            cell.chars().find(|letter| letter.is_alphanumeric()).map(|first| first.is_numeric())
        };
        let is_data = |title: &&Title| {
            let cell = |place: usize| title.cells.get(place).map_or("", String::as_str);
            // Two cells may be a caption and its value, as in `Account,4400`.
            places.len() > 2
                && places.iter().any(|place| is_figure(cell(*place)) == Some(true))
                && places
                    .iter()
                    .all(|place| is_figure(cell(*place)) == is_figure(first.get(*place)))
        };
        match self.titles.iter().find(is_data) {
            Some(title) => Err(Problem::new(
                format!("this row of data is above the header, which is on line {}", self.line),
                "move the header to the top, or delete the row",
            )
            .on_line(title.line)),
            None => Ok(()),
        }
    }

    pub fn has(&self, field: usize) -> bool {
        self.columns.iter().any(|(column, _)| *column == Column::Field(field))
    }

    /// Whether it has all that this kind of file needs.
    pub fn fits(&self, origin: &Origin) -> bool {
        let has_fields = |schema: &Schema| {
            self.lacks(origin, schema, &origin.targets(schema).unwrap_or_default()).is_empty()
        };
        self.find_sources(origin).is_ok()
            && origin.schema.map_or(self.headings.len() > 1, has_fields)
    }

    fn find_sources(&self, origin: &Origin) -> Result<Vec<usize>, Problem> {
        let mapping = &origin.dialect.mapping;
        let find = |(source, name): (usize, &String)| {
            let mut places = (0..self.headings.len())
                .filter(|place| mapping.place(&self.headings[*place]) == Some(source));
            match (places.next(), places.next()) {
                (Some(place), None) => Ok(place),
                (Some(_), Some(_)) => {
                    Err(Problem::new(format!("two columns are `{name}`"), "remove one"))
                }
                (None, _) => Err(Problem::new(
                    format!("the header lacks `{name}`, which book.toml names under [[files]]"),
                    suggest(
                        name,
                        self.headings.iter().map(String::as_str),
                        "correct the file or the book",
                    ),
                )),
            }
        };
        mapping.sources.iter().enumerate().map(find).collect()
    }

    fn lacks(&self, origin: &Origin, schema: &Schema, targets: &[Column]) -> Vec<&'static str> {
        let has = |field: usize| {
            targets.contains(&Column::Field(field))
                || self.headings.iter().any(|heading| origin.field(heading) == Some(field))
        };
        (0..schema.required)
            .filter(|field| {
                let stand_ins = schema.stand_ins_for(*field);
                !has(*field) && (stand_ins.is_empty() || !stand_ins.iter().all(|other| has(*other)))
            })
            .map(|field| schema.fields[field])
            .collect()
    }

    fn name_columns(
        &self,
        origin: &Origin,
        schema: &Schema,
        report: &mut Report,
    ) -> Result<Vec<(Column, usize)>, Problem> {
        let present: Vec<usize> =
            self.headings.iter().filter_map(|heading| origin.field(heading)).collect();
        let (targets, mut columns) = (origin.targets(schema)?, Vec::new());
        for (place, heading) in
            self.headings.iter().enumerate().filter(|(_, heading)| !heading.is_empty())
        {
            match origin.column(schema, &targets, heading, |field| !present.contains(&field)) {
                Ok(Some(Column::Ignored)) | Err(_) if schema.is_foreign => {}
                Ok(Some(Column::Ignored)) => {
                    report.warn(schema.ignoring(&origin.file, &excerpt(heading, 60)))
                }
                Ok(column) => columns.extend(column.map(|column| (column, place))),
                Err(fault) => return Err(Problem::new(fault.cause, fault.remedy)),
            }
        }
        let missing = self.lacks(origin, schema, &targets);
        columns.extend(targets.into_iter().zip(self.headings.len()..));
        columns.sort();
        if let Some([_, (_, place)]) = columns.array_windows().find(|[a, b]| a.0 == b.0) {
            let mapped = origin.dialect.mapping.columns.iter().map(|mapped| &mapped.target);
            let name = self.headings.iter().chain(mapped).nth(*place).map_or("", String::as_str);
            return Err(Problem::new(format!("two columns are `{name}`"), "remove one"));
        }
        if !missing.is_empty() {
            let remedy = format!(
                "{} starts with a row that names at least {}; other names can be mapped under [[files]] in book.toml",
                schema.kind,
                list(&schema.fields[..schema.required])
            );
            return Err(Problem::new(format!("the header lacks {}", list(missing)), remedy));
        }
        Ok(columns)
    }

    pub fn form(&self) -> Form {
        match (self.saved, self.delimiter) {
            (Saved::Workbook(form), _) => form,
            (_, b',') => Form::Commas,
            (_, b';') => Form::Semicolons,
            _ => Form::OtherText,
        }
    }

    pub fn lines(&self, bytes: &[u8]) -> u64 {
        memchr::memchr_iter(self.newline, bytes).count() as u64
    }
}
