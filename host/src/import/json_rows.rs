//! Rows of JSON: objects one after another, or in an array. Numbers are read as typed.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use chargebook_engine::words::excerpt;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::Report;
use super::blocks::{MAX_ROW_BYTES, too_long};
use super::cells::{Cell, fault};
use super::columns::{Column, Schema, own_name};
use super::row::Row;
use crate::error::Problem;

/// Finds where each object starts and ends, without reading it.
#[derive(Default)]
pub struct Splitter {
    in_array: bool,
}

type Objects = Vec<(Range<usize>, u64)>;

impl Splitter {
    /// The whole objects at the start of `bytes`, and how far they reach. `line` moves there too.
    pub fn split(
        &mut self,
        bytes: &[u8],
        line: &mut u64,
        is_last: bool,
    ) -> Result<(usize, Objects), Problem> {
        let (mut at, mut objects) = (0, Vec::new());
        while let Some(byte) = bytes.get(at) {
            let length = match byte {
                b'[' | b']' if self.in_array == (*byte == b']') => {
                    self.in_array = *byte == b'[';
                    1
                }
                b' ' | b'\t' | b'\r' | b'\n' | b',' => 1,
                _ => match self.length(&bytes[at..]).or(is_last.then_some(bytes.len() - at)) {
                    Some(length) => {
                        objects.push((at..at + length, *line));
                        length
                    }
                    None => break,
                },
            };
            *line += bytes[at..at + length].iter().filter(|byte| **byte == b'\n').count() as u64;
            at += length;
        }
        if is_last && self.in_array {
            return Err(Problem::new(
                "the array has no closing `]`, so the file may be cut short",
                "export it again",
            ));
        }
        Ok((at, objects))
    }

    /// A broken object ends with its line, so that the rows after it are still checked.
    fn length(&self, bytes: &[u8]) -> Option<usize> {
        if bytes[0] != b'{' {
            return memchr::memchr(b'\n', bytes);
        }
        let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
        for (at, byte) in bytes.iter().enumerate() {
            match byte {
                b'\n' if in_string || (!self.in_array && bytes.get(at + 1) == Some(&b'{')) => {
                    return Some(at);
                }
                _ if escaped => escaped = false,
                b'\\' if in_string => escaped = true,
                b'"' => in_string = !in_string,
                b'{' if !in_string => depth += 1,
                b'}' if !in_string && depth == 1 => return Some(at + 1),
                b'}' if !in_string => depth -= 1,
                _ => {}
            }
        }
        None
    }
}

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

fn scalar(value: &RawValue) -> Cell<Cow<'_, str>> {
    match value.get() {
        "null" => Ok("".into()),
        json if json.starts_with(['{', '[']) => {
            Err(fault(json, "is not text or a number", "give one value"))
        }
        json if json.starts_with('"') => serde_json::from_str::<Text<'_>>(json)
            .map(|text| text.0)
            .map_err(|_| fault(json, "is not valid text", "mend its escapes")),
        json => Ok(json.into()),
    }
}

/// What each member is and holds, or the key that is wrong and why.
fn cells<'a>(
    members: &Members<'a>,
    schema: &Schema,
    mut ignore: impl FnMut(&str),
) -> Result<Vec<(Column, Cow<'a, str>)>, Problem> {
    let mut cells = Vec::with_capacity(members.0.len());
    for (Text(key), value) in &members.0 {
        let mut add = || -> Cell<()> {
            let group: fn(String) -> Column = match &**key {
                "labels" if schema.open => Column::Label,
                "measures" if schema.open => Column::Measure,
                "label" | "measure" if schema.open => {
                    return Err(fault(key, "is no field", format!("did you mean `{key}s`?")));
                }
                _ => {
                    let lacks =
                        |field| members.0.iter().all(|(key, _)| key.0 != schema.fields[field]);
                    match schema.column(key, lacks)? {
                        Column::Ignored => ignore(key),
                        column => cells.push((column, scalar(value)?)),
                    }
                    return Ok(());
                }
            };
            let inner: Option<Members<'_>> = serde_json::from_str(value.get()).map_err(|_| {
                fault(value.get(), "is not an object", "write it as {\"name\": \"value\"}")
            })?;
            for (name, value) in inner.into_iter().flat_map(|inner| inner.0) {
                cells.push((group(own_name(&name.0)?), scalar(value)?));
            }
            Ok(())
        };
        add()
            .map_err(|fault| Problem::new(fault.cause, fault.remedy).of_field(excerpt(key, 60)))?;
    }
    cells.sort_by(|a, b| a.0.cmp(&b.0));
    let twice =
        cells.array_windows().find(|[a, b]| a.0 == b.0).map(|[(column, _), _]| match column {
            Column::Field(field) => schema.fields[*field],
            Column::Label(name) | Column::Measure(name) => name,
            Column::Ignored => "",
        });
    match twice {
        Some(name) => Err(Problem::new("it is given twice", "remove one").of_field(name)),
        None => Ok(cells),
    }
}

fn members(bytes: &[u8]) -> Result<Members<'_>, Problem> {
    if bytes.len() > MAX_ROW_BYTES {
        return Err(too_long());
    }
    serde_json::from_slice(bytes).map_err(|error| {
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
        Problem::new(
            format!("the row is not a JSON object: {}", excerpt(cause, 100)),
            "write each record as {\"id\": ...} in UTF-8",
        )
    })
}

pub fn each_row(
    bytes: &[u8],
    objects: &Objects,
    schema: &Schema,
    file: &str,
    report: &mut Report,
    mut visit: impl FnMut(&Row<'_>, &mut Report),
) {
    for (range, line) in objects {
        let ignore = |key: &str| report.warn(schema.ignoring(file, &excerpt(key, 60)));
        match members(&bytes[range.clone()]).and_then(|members| cells(&members, schema, ignore)) {
            Ok(cells) => {
                let mut row = Row { line: *line, ..Row::default() };
                cells.iter().for_each(|(column, text)| row.set(column, text.trim()));
                visit(&row, report);
            }
            Err(problem) => report.refuse(problem.in_file(file).on_line(*line)),
        }
        if report.is_full() {
            return;
        }
    }
}
