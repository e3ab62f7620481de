//! The header of delimited text, and what each of its columns is.

use std::ops::Range;

use chargebook_base::error::Problem;
use chargebook_format::words::{excerpt, list, suggest};

use super::header_search::{self, HeaderRow, Title, count_lines, stated_delimiter};
use super::reader::CsvReader;
use crate::files::cells::clues::FileForm;
use crate::files::report::Report;
use crate::files::rows::origin::{Origin, Saved};
use crate::files::rows::schema::{Column, Schema};

pub struct Header {
    pub delimiter: u8,
    /// The byte that is counted for line numbers.
    pub newline: u8,
    pub saved: Saved,
    pub line: u64,
    /// The headings, up to the last that is not empty.
    pub headings: Vec<String>,
    /// Each column that is read, and its place, with labels and measures in the order of names.
    /// The book's mapped columns have the places after the file's own.
    pub columns: Vec<(Column, usize)>,
    /// `columns` again, for a quick pass: the field at each place, or a number past all fields.
    pub fields_by_place: Vec<usize>,
    /// The columns that the quick pass leaves: labels, measures and mapped columns.
    pub other_columns: Vec<(Column, usize)>,
    /// The place of each column that the book's mapping reads.
    pub sources: Vec<usize>,
    /// By place, whether a column is neither read nor ignored by name.
    pub unexplained: Vec<bool>,

    pub titles: Vec<Title>,
}

impl Header {
    /// The header with no column named yet, and the bytes that it takes up.
    pub fn search(
        origin: &Origin,
        bytes: &[u8],
        saved: Saved,
    ) -> Result<(Self, Range<usize>), Problem> {
        let HeaderRow { delimiter, newline, line, place, headings, titles } =
            header_search::search(origin, bytes, saved)?;
        let header = Self {
            delimiter,
            newline,
            saved,
            line,
            headings,
            titles,
            columns: Vec::new(),
            fields_by_place: Vec::new(),
            other_columns: Vec::new(),
            sources: Vec::new(),
            unexplained: Vec::new(),
        };
        Ok((header, place))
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
        let line = header.line;
        let on_its_line = |problem: Problem| problem.on_line(line);
        header.sources = header.find_sources(origin).map_err(on_its_line)?;
        if let Some(schema) = origin.schema {
            header.columns = header.name_columns(origin, schema, report).map_err(on_its_line)?;
        }
        header.check_titles(origin, &bytes[place.end..])?;
        header.unexplained =
            header.headings.iter().map(|heading| origin.is_unexplained(heading)).collect();
        header.fields_by_place = vec![usize::MAX; header.headings.len()];
        for (column, place) in &header.columns {
            match (column, header.fields_by_place.get_mut(*place)) {
                (Column::Field(field), Some(own)) => *own = *field,
                _ => header.other_columns.push((column.clone(), *place)),
            }
        }
        Ok((header, place.end))
    }

    /// Refuses a row of data above the header, where sorting a sheet leaves some. Such a row has
    /// numbers and words in the same columns as the first row of `below`.
    fn check_titles(&self, origin: &Origin, below: &[u8]) -> Result<(), Problem> {
        let Some(schema) = origin.schema.filter(|_| !self.titles.is_empty()) else { return Ok(()) };
        let mut reader = CsvReader::new(below, self.delimiter);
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

    /// Whether the header has all that this kind of file needs.
    pub fn fits(&self, origin: &Origin) -> bool {
        let has_fields = |schema: &Schema| {
            self.missing_fields(origin, schema, &origin.targets(schema).unwrap_or_default())
                .is_empty()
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

    /// The required fields that neither a column nor the mapping gives.
    fn missing_fields(
        &self,
        origin: &Origin,
        schema: &Schema,
        targets: &[Column],
    ) -> Vec<&'static str> {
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
        let targets = origin.targets(schema)?;
        let mut columns = Vec::new();
        for (place, heading) in
            self.headings.iter().enumerate().filter(|(_, heading)| !heading.is_empty())
        {
            match origin.column(schema, &targets, heading, |field| !present.contains(&field)) {
                Ok(Some(Column::Ignored)) | Err(_) if schema.is_foreign => {}
                Ok(Some(Column::Ignored)) => {
                    report.warn(schema.ignored_warning(&origin.file, &excerpt(heading, 60)))
                }
                Ok(column) => columns.extend(column.map(|column| (column, place))),
                Err(fault) => return Err(fault.into()),
            }
        }
        let missing = self.missing_fields(origin, schema, &targets);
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

    pub fn form(&self) -> FileForm {
        match (self.saved, self.delimiter) {
            (Saved::Workbook(form), _) => form,
            (_, b',') => FileForm::Commas,
            (_, b';') => FileForm::Semicolons,
            _ => FileForm::OtherText,
        }
    }

    pub fn lines(&self, bytes: &[u8]) -> u64 {
        count_lines(bytes, self.newline)
    }
}
