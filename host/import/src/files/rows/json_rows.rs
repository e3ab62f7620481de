//! Reads JSON objects as rows. Numbers are read as typed.

use std::borrow::Cow;
use std::fmt;

use chargebook_base::error::Problem;
use chargebook_format::words::excerpt;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::block::Block;
use super::json_split::JsonObject;
use super::origin::Origin;
use super::row::{MAX_ROW_BYTES, Row, WrittenCell, too_long};
use super::schema::{Column, Schema, Totals, own_name};
use crate::files::bytes::text;
use crate::files::cells::mapped::mapped_cells;
use crate::files::cells::notation::Notation;
use crate::files::cells::{CellFault, CellResult, fault};
use crate::files::report::Report;

#[derive(serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members in order, repeated keys included.
struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        struct Object;
        impl<'de> Visitor<'de> for Object {
            type Value = Members<'de>;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose())
                    .collect::<Result<_, _>>()
                    .map(Members)
            }
        }
        source.deserialize_map(Object)
    }
}

fn scalar(value: &RawValue) -> CellResult<Cow<'_, str>> {
    match value.get() {
        "null" => Ok("".into()),
        json if json.starts_with(['{', '[']) => {
            Err(fault(json, "is not text or a number", "give one value"))
        }
        json if json.starts_with('"') => serde_json::from_str::<Text<'_>>(json)
            .map(|Text(text)| match text::tidy(&text) {
                Cow::Owned(tidy) => tidy.into(),
                Cow::Borrowed(_) => text,
            })
            .map_err(|_| fault(json, "is not valid text", "mend its escapes")),
        json => Ok(json.into()),
    }
}

type JsonCells<'a> = Vec<(Column, Cow<'a, str>)>;

/// What the keys of one file's objects mean.
struct Keys<'k> {
    origin: &'k Origin,
    schema: &'k Schema,
    /// What each of the book's mapped columns gives.
    targets: Vec<Column>,
}

fn of_key(key: &str, fault: CellFault) -> Problem {
    Problem::from(fault).of_field(excerpt(key, 60))
}

impl Keys<'_> {
    /// Each member's column and text. `None` for a row to leave out.
    fn cells<'a>(
        &self,
        members: &Members<'a>,
        notation: &Notation<'_>,
        report: &mut Report,
    ) -> Result<Option<JsonCells<'a>>, Problem> {
        let mapping = &self.origin.dialect.mapping;
        let mut cells = Vec::with_capacity(members.0.len());
        if mapping.changes_rows() {
            let mut sources = vec![Cow::Borrowed(""); mapping.sources.len()];
            for (Text(key), value) in &members.0 {
                if let Some(source) = mapping.place(key) {
                    sources[source] = scalar(value).map_err(|fault| of_key(key, fault))?;
                }
            }
            let Some(texts) = mapped_cells(|source| sources[source].trim(), notation)? else {
                return Ok(None);
            };
            cells.extend(self.targets.iter().cloned().zip(texts.into_iter().map(Cow::Owned)));
        }
        for (Text(key), value) in &members.0 {
            self.add_member(key, value, members, &mut cells, report)
                .map_err(|fault| of_key(key, fault))?;
        }
        cells.sort_by(|(left, _), (right, _)| left.cmp(right));
        let repeated = cells.array_windows().find(|[(left, _), (right, _)]| left == right);
        let Some([(column, _), _]) = repeated else { return Ok(Some(cells)) };
        let name = match column {
            Column::Field(field) => self.schema.fields[*field],
            Column::Label(name) | Column::Measure(name) => name,
            Column::Ignored => "",
        };
        Err(Problem::new("it is given twice", "remove one").of_field(name))
    }

    fn add_member<'a>(
        &self,
        key: &str,
        value: &'a RawValue,
        members: &Members<'a>,
        cells: &mut JsonCells<'a>,
        report: &mut Report,
    ) -> CellResult<()> {
        let Self { origin, schema, targets } = self;
        if schema.has_labels {
            match key {
                "labels" | "Labels" => return add_group(value, Column::Label, cells),
                "measures" | "Measures" => return add_group(value, Column::Measure, cells),
                "label" | "measure" => {
                    return Err(fault(key, "is no field", format!("did you mean `{key}s`?")));
                }
                _ => {}
            }
        }
        let lacks = |field| members.0.iter().all(|(Text(key), _)| origin.field(key) != Some(field));
        match origin.column(schema, targets, key, lacks)? {
            Some(Column::Ignored) => {
                report.warn(schema.ignored_warning(&origin.file, &excerpt(key, 60)))
            }
            Some(column) => cells.push((column, scalar(value)?)),
            None => {}
        }
        Ok(())
    }
}

/// Adds each member of an object of labels or of measures.
fn add_group<'a>(
    group: &'a RawValue,
    column: fn(String) -> Column,
    cells: &mut JsonCells<'a>,
) -> CellResult<()> {
    let members: Option<Members<'_>> = serde_json::from_str(group.get())
        .map_err(|_| fault(group.get(), "is not an object", "write it as {\"name\": \"value\"}"))?;
    for (Text(name), value) in members.into_iter().flat_map(|members| members.0) {
        cells.push((column(own_name(&name)?), scalar(value)?));
    }
    Ok(())
}

/// The file is known to be UTF-8.
fn row_text(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    if bytes.len() > MAX_ROW_BYTES {
        return Err(too_long());
    }
    Ok(String::from_utf8_lossy(bytes))
}

fn members(text: &str) -> Result<Members<'_>, Problem> {
    serde_json::from_str(text).map_err(|error| {
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
        Problem::new(
            format!("the row is not a JSON object: {}", excerpt(cause, 100)),
            "write each record as {\"id\": ...} in UTF-8",
        )
    })
}

pub fn each_row(
    block: &Block,
    objects: &[JsonObject],
    schema: &Schema,
    notation: &Notation<'_>,
    report: &mut Report,
    mut visit: impl FnMut(&Row<'_>, &mut Report),
) {
    let origin = &*block.origin;
    let file = &block.origin.file;
    let keys = Keys { origin, schema, targets: origin.targets(schema).unwrap_or_default() };
    for JsonObject { place, line } in objects {
        let read = row_text(&block.bytes[place.clone()]).and_then(|text| {
            let members = members(&text)?;
            if let Some(cells) = keys.cells(&members, notation, report)? {
                let kept = members.0.iter().filter(|_| schema.totals == Totals::Checked);
                let written: Vec<_> =
                    kept.map(|(key, value)| (key, scalar(value).unwrap_or_default())).collect();
                let mut row = Row { line: *line, ..Row::default() };
                for (column, text) in &cells {
                    row.set(column, text.trim());
                }
                row.written.extend(written.iter().map(|(Text(heading), text)| WrittenCell {
                    heading,
                    text: text.trim(),
                    is_unexplained: origin.is_unexplained(heading),
                }));
                visit(&row, report);
            }
            Ok(())
        });
        notation.end_row(*line, |_| None);
        if let Err(problem) = read {
            report.refuse(problem.in_file(file).on_line(*line));
        }
        if report.is_full() {
            return;
        }
    }
}
