//! Rows of JSON: objects one after another, or in an array. Numbers are read as typed.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use chargebook_engine::words::excerpt;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::blocks::{Block, MAX_ROW_BYTES, too_long};
use super::cells::{Cell, Fault, fault};
use super::columns::{Column, Schema, Totals, own_name};
use super::notation::Notation;
use super::origin::Origin;
use super::row::{Row, WrittenCell};
use super::{Report, text};
use crate::error::Problem;

fn is_remark(bytes: &[u8]) -> bool {
    bytes.starts_with(b"//") || bytes.starts_with(b"```")
}

/// Whether a file is JSON, which a title such as `[Draft]` is not.
pub fn starts(bytes: &[u8]) -> bool {
    let mut rest = bytes.trim_ascii_start();
    while is_remark(rest) {
        rest = rest[memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())..].trim_ascii_start();
    }
    match rest {
        [b'[', rest @ ..] => {
            matches!(rest.trim_ascii_start().first(), None | Some(b'{' | b']' | b'['))
        }
        _ => rest.starts_with(b"{"),
    }
}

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
                _ if is_remark(&bytes[at..]) => match memchr::memchr2(b'\n', b'\r', &bytes[at..]) {
                    Some(length) => length,
                    None => break,
                },
                _ if bytes[at..].starts_with("\u{feff}".as_bytes()) => 3,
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
            .map(|Text(text)| match text::tidy(&text) {
                Cow::Owned(tidy) => tidy.into(),
                Cow::Borrowed(_) => text,
            })
            .map_err(|_| fault(json, "is not valid text", "mend its escapes")),
        json => Ok(json.into()),
    }
}

type Cells<'a> = Vec<(Column, Cow<'a, str>)>;

/// What each member is and holds, or the key that is wrong and why. `None` for a row to leave out.
fn cells<'a>(
    members: &Members<'a>,
    (origin, schema, targets): (&Origin, &Schema, &[Column]),
    notation: &Notation<'_>,
    mut ignore: impl FnMut(&str),
) -> Result<Option<Cells<'a>>, Problem> {
    let (mut cells, mapping) = (Vec::with_capacity(members.0.len()), &origin.dialect.mapping);
    let of_key = |key: &str, fault: Fault| {
        Problem::new(fault.cause, fault.remedy).of_field(excerpt(key, 60))
    };
    if mapping.changes_rows() {
        let mut sources = vec![Cow::Borrowed(""); mapping.sources.len()];
        for (Text(key), value) in &members.0 {
            if let Some(source) = mapping.place(key) {
                sources[source] = scalar(value).map_err(|fault| of_key(key, fault))?;
            }
        }
        let Some(texts) = mapping.apply(|source| sources[source].trim(), notation)? else {
            return Ok(None);
        };
        cells.extend(targets.iter().cloned().zip(texts.into_iter().map(Cow::Owned)));
    }
    for (Text(key), value) in &members.0 {
        let mut add = || -> Cell<()> {
            let group: fn(String) -> Column = match &**key {
                "labels" | "Labels" if schema.open => Column::Label,
                "measures" | "Measures" if schema.open => Column::Measure,
                "label" | "measure" if schema.open => {
                    return Err(fault(key, "is no field", format!("did you mean `{key}s`?")));
                }
                _ => {
                    let lacks = |field| {
                        members.0.iter().all(|(key, _)| origin.field(&key.0) != Some(field))
                    };
                    match origin.column(schema, targets, key, lacks)? {
                        Some(Column::Ignored) => ignore(key),
                        Some(column) => cells.push((column, scalar(value)?)),
                        None => {}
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
        add().map_err(|fault| of_key(key, fault))?;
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
        None => Ok(Some(cells)),
    }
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
    objects: &Objects,
    schema: &Schema,
    notation: &Notation<'_>,
    report: &mut Report,
    mut visit: impl FnMut(&Row<'_>, &mut Report),
) {
    let (origin, file) = (&*block.origin, &block.origin.file);
    let targets = origin.targets(schema).unwrap_or_default();
    for (range, line) in objects {
        let read = row_text(&block.bytes[range.clone()]).and_then(|text| {
            let ignore = |key: &str| report.warn(schema.ignoring(file, &excerpt(key, 60)));
            let members = members(&text)?;
            if let Some(cells) = cells(&members, (origin, schema, &targets), notation, ignore)? {
                let kept = members.0.iter().filter(|_| schema.totals == Totals::Checked);
                let written: Vec<_> =
                    kept.map(|(key, value)| (key, scalar(value).unwrap_or_default())).collect();
                let mut row = Row { line: *line, ..Row::default() };
                cells.iter().for_each(|(column, text)| row.set(column, text.trim()));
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
