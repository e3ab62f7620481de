//! Reads `columns`, `skip` and `ignore` of an entry under `[[files]]`.

use chargebook_format::words::excerpt;
use chargebook_import::files::cells;
use chargebook_import::files::mapping::{ColumnUnit, Glob, MappedColumn, Mapping, Since, exact};
use chargebook_import::files::text::squeezed;
use chargebook_sdk::Decimal;
use jiff::tz::TimeZone;

use crate::document::{Checked, Node, Value};

const KEYS: [&str; 6] = ["column", "value", "values", "scale", "unit", "since"];
/// The fields that hold numbers, as `squeezed` gives them.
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
/// Each unit of time, in nanoseconds.
const TIMES: [(&str, i128); 7] = [
    ("ns", 1),
    ("us", 1000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("min", 60 * SECOND),
    ("h", 3600 * SECOND),
    ("d", 86_400 * SECOND),
];

/// `zone` is the time zone of the entry's files.
pub fn read(entry: &Node, zone: &TimeZone) -> Checked<Mapping> {
    let mut mapping = Mapping::default();

    let mut columns: Vec<(String, &Node)> = Vec::new();
    for node in entry.entries_of("columns")? {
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
    for node in entry.entries_of("skip")? {
        let source = mapping.source(&node.key);
        mapping.skip.extend(node.texts()?.iter().map(|glob| (source, Glob::new(glob))));
    }
    let ignored = entry.optional("ignore", Node::texts)?.unwrap_or_default();
    mapping.ignore = ignored.iter().map(|glob| Glob::new(glob)).collect();
    Ok(mapping)
}

fn column(
    target: String,
    node: &Node,
    mapping: &mut Mapping,
    zone: &TimeZone,
) -> Checked<MappedColumn> {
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
    // The book's own numbers are plain, however the file writes numbers.
    let is_number = NUMBERS.contains(&squeezed(&target).as_str()) || target.starts_with("measure.");
    let constant = |node: &Node| {
        let text = node.text()?;
        Ok(text.parse().ok().filter(|_| is_number && text.contains('.')).map_or(text, exact))
    };
    let values = node.entries_of("values")?;
    Ok(MappedColumn {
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

fn unit(node: &Node, mapping: &mut Mapping, zone: &TimeZone) -> Checked<ColumnUnit> {
    let name = node.optional("unit", Node::text)?;
    let time = TIMES.iter().find(|(known, _)| Some(*known) == name.as_deref());
    if let Some(since) = node.get("since").filter(|_| time.is_none()) {
        return Err(since.mistake("it needs a `unit` of time", "give ns, us, ms, s, min, h or d"));
    }
    if let Some(factor) = node.get("scale") {
        return match name {
            Some(_) => {
                Err(factor
                    .mistake("a column has a `unit` or a `scale`, and not both", "remove one"))
            }
            None => scale(factor),
        };
    }
    if let Some(&(_, nanoseconds)) = time {
        let since = node.optional("since", |node| since(node, mapping, zone))?;
        return Ok(ColumnUnit::Time { nanoseconds, since: since.unwrap_or(Since::Instant(0)) });
    }
    match name.as_deref() {
        None => Ok(ColumnUnit::Ours),
        Some("text") => Ok(ColumnUnit::Text),
        Some(size) if is_size(size) => Ok(ColumnUnit::Size(size.to_owned())),
        Some(other) => Err(node.get("unit").unwrap_or(node).mistake(
            format!("`{}` is no unit", excerpt(other, 40)),
            "use ns, us, ms, s, min, h or d for a time, one such as Mi or Gi for memory, or a `scale` for other numbers",
        )),
    }
}

/// Whether a unit is one of memory, where `MiB` is `Mi`.
fn is_size(unit: &str) -> bool {
    let binary = unit.strip_suffix('B').filter(|prefix| prefix.ends_with('i'));
    SIZES.contains(&binary.unwrap_or(unit))
}

fn scale(node: &Node) -> Checked<ColumnUnit> {
    let text = node.text()?;
    let (times, over) = text.split_once('/').unwrap_or((&text, "1"));
    match [times, over]
        .map(|part| part.trim().parse::<Decimal>().ok().filter(|part| !part.is_zero()))
    {
        [Some(times), Some(over)] => Ok(ColumnUnit::Scale { times, over }),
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
        mapping.columns.push(MappedColumn { target: text, sources, ..MappedColumn::default() });
        mapping.columns.len() - 1
    })))
}
