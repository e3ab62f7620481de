//! Reads `columns`, `skip` and `ignore` of an entry under `[[files]]`.

use chargebook_engine::words::excerpt;
use chargebook_sdk::Decimal;
use jiff::tz::TimeZone;

use super::document::{Checked, Node, Value};
use crate::import::mapping::{Glob, Mapped, Mapping, Since, Unit, exact};
use crate::import::{cells, squeezed};

const KEYS: [&str; 6] = ["column", "value", "values", "scale", "unit", "since"];
const NUMBERS: [&str; 12] = [
    "gpucount",
    "gpufraction",
    "utilization",
    "energykwh",
    "tasks",
    "failedtasks",
    "quantity",
    "amount",
    "debit",
    "credit",
    "value",
    "gpus",
];
const SIZES: [&str; 9] = ["B", "k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti"];
const SECOND: i128 = 1_000_000_000;
const TIMES: [(&str, i128); 7] = [
    ("ns", 1),
    ("us", 1000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("min", 60 * SECOND),
    ("h", 3600 * SECOND),
    ("d", 86_400 * SECOND),
];

/// `zone` is the file's.
pub fn read(entry: &Node, zone: &TimeZone) -> Checked<Mapping> {
    let mut mapping = Mapping::default();
    let entries = |key| entry.get(key).map_or(Ok(&[][..]), Node::entries);
    let mut columns: Vec<(String, &Node)> = Vec::new();
    for node in entries("columns")? {
        // TOML reads `label.team = ...` as a table.
        match (node.key.as_str(), &node.value) {
            ("label" | "measure", Value::Table(named)) => {
                columns.extend(
                    named.iter().map(|inner| (format!("{}.{}", node.key, inner.key), inner)),
                );
            }
            _ => columns.push((node.key.clone(), node)),
        }
    }
    // An end may be counted from the start.
    columns.sort_by_key(|(target, _)| squeezed(target) != "start");
    for (target, node) in columns {
        let mapped = column(target, node, &mut mapping, zone)?;
        mapping.columns.push(mapped);
    }
    for node in entries("skip")? {
        let source = mapping.source(&node.key);
        mapping.skip.extend(node.texts()?.iter().map(|glob| (source, Glob::new(glob))));
    }
    let ignored = entry.optional("ignore", Node::texts)?.unwrap_or_default();
    mapping.ignore = ignored.iter().map(|glob| Glob::new(glob)).collect();
    Ok(mapping)
}

fn column(target: String, node: &Node, mapping: &mut Mapping, zone: &TimeZone) -> Checked<Mapped> {
    let headings = match node.value {
        Value::Table(_) => {
            node.with_keys(&KEYS)?.optional("column", Node::texts)?.unwrap_or_default()
        }
        _ => node.texts()?,
    };
    if headings.is_empty() && node.get("value").is_none() {
        return Err(node.mistake(
            "it has no `column` and no `value`",
            "name the file's column, or give a value for every row",
        ));
    }
    // The book's own numbers are plain, however the file writes its.
    let is_number = NUMBERS.contains(&squeezed(&target).as_str()) || target.starts_with("measure.");
    let constant = |node: &Node| {
        let text = node.text()?;
        Ok(text.parse().ok().filter(|_| is_number && text.contains('.')).map_or(text, exact))
    };
    let values = node.get("values").map_or(Ok(&[][..]), Node::entries)?;
    Ok(Mapped {
        sources: headings.iter().map(|heading| mapping.source(heading)).collect(),
        value: node.optional("value", constant)?.unwrap_or_default(),
        values: values
            .iter()
            .map(|value| Ok((Glob::new(&value.key), constant(value)?)))
            .collect::<Checked<_>>()?,
        unit: unit(node, mapping, zone)?,
        target,
    })
}

fn unit(node: &Node, mapping: &mut Mapping, zone: &TimeZone) -> Checked<Unit> {
    let name = node.optional("unit", Node::text)?;
    let time = TIMES.iter().find(|(known, _)| Some(*known) == name.as_deref());
    if let Some(since) = node.get("since").filter(|_| time.is_none()) {
        return Err(since.mistake("it needs a `unit` of time", "give ns, us, ms, s, min, h or d"));
    }
    match (node.get("scale"), name.as_deref(), time) {
        (Some(scale), Some(_), _) => Err(scale.mistake("a column has a `unit` or a `scale`, and not both", "remove one")),
        (Some(factor), ..) => scale(factor),
        (None, None, _) => Ok(Unit::Ours),
        (None, _, Some(&(_, nanoseconds))) => {
            let since = node.optional("since", |node| since(node, mapping, zone))?;
            Ok(Unit::Time { nanoseconds, since: since.unwrap_or(Since::Instant(0)) })
        }
        (None, Some("text"), _) => Ok(Unit::Text),
        (None, Some(size), _) if SIZES.contains(&size.strip_suffix('B').filter(|size| size.ends_with('i')).unwrap_or(size)) => Ok(Unit::Size(size.to_owned())),
        (None, Some(other), _) => Err(node.get("unit").unwrap_or(node).mistake(
            format!("`{}` is no unit", excerpt(other, 40)),
            "use ns, us, ms, s, min, h or d for a time, one such as Mi or Gi for memory, or a `scale` for other numbers",
        )),
    }
}

fn scale(node: &Node) -> Checked<Unit> {
    let text = node.text()?;
    let (times, over) = text.split_once('/').unwrap_or((&text, "1"));
    match [times, over]
        .map(|part| part.trim().parse::<Decimal>().ok().filter(|part| !part.is_zero()))
    {
        [Some(times), Some(over)] => Ok(Unit::Scale(times, over)),
        _ => Err(node.mistake(
            format!("`{}` is not a factor", excerpt(&text, 40)),
            "write it as 0.001 or \"1/3600\"",
        )),
    }
}

fn since(node: &Node, mapping: &mut Mapping, zone: &TimeZone) -> Checked<Since> {
    let text = node.text()?;
    if text != "start" {
        return cells::instant(&text, zone)
            .map(Since::Instant)
            .map_err(|fault| node.mistake(fault.cause, fault.remedy));
    }
    let start = mapping.columns.iter().position(|mapped| squeezed(&mapped.target) == text);
    Ok(Since::Column(start.unwrap_or_else(|| {
        let sources = vec![mapping.source(&text)];
        mapping.columns.push(Mapped { target: text, sources, ..Mapped::default() });
        mapping.columns.len() - 1
    })))
}
