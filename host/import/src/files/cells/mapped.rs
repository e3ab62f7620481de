//! Works out the cells that a book's mapping makes from a row of a foreign file.

use chargebook_base::error::Problem;
use chargebook_format::facts::INSTANTS;
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::mul_div;
use jiff::Timestamp;

use super::date_syntax;
use super::notation::Notation;
use super::numbers::NumberKind;
use super::plain::{self, CellResult, fault};
use crate::files::settings::mapping::{ColumnUnit, MappedColumn, Since, exact};

/// The text of each mapped column, or `None` for a row to leave out. `cell` gives a source's text.
pub fn mapped_cells<'c>(
    cell: impl Fn(usize) -> &'c str,
    notation: &Notation<'_>,
) -> Result<Option<Vec<String>>, Problem> {
    let mapping = &notation.dialect.mapping;
    if mapping.skip.iter().any(|(source, glob)| glob.matches(cell(*source))) {
        return Ok(None);
    }
    let mut texts: Vec<String> = Vec::with_capacity(mapping.columns.len());
    for column in &mapping.columns {
        let parts: Vec<&str> = column.sources.iter().map(|source| cell(*source)).collect();
        let text = convert(column, parts.join(" ").trim(), &texts, notation);
        texts.push(text.map_err(|fault| Problem::from(fault).of_field(&column.target))?);
    }
    Ok(Some(texts))
}

/// `earlier` has the texts of the mapped columns before this one.
fn convert(
    column: &MappedColumn,
    cell: &str,
    earlier: &[String],
    notation: &Notation<'_>,
) -> CellResult<String> {
    if cell.is_empty() && !column.value.is_empty() {
        return Ok(column.value.clone());
    }
    if let Some((_, value)) = column.values.iter().find(|(glob, _)| glob.matches(cell)) {
        return Ok(value.clone());
    }
    let number = |kind| notation.number(cell, kind, plain::decimal);
    let too_large = || fault(cell, "is too large", "check the column's unit under [[files]]");
    match &column.unit {
        _ if cell.is_empty() => Ok(String::new()),
        ColumnUnit::Ours | ColumnUnit::Text => Ok(cell.to_owned()),
        ColumnUnit::Scale { .. } if cell.ends_with('%') => Err(fault(
            cell,
            "has its own unit, and the book scales this column",
            "remove one of the two",
        )),
        ColumnUnit::Scale { times, over } => {
            number(NumberKind::Any)?.checked_mul_div(*times, *over).map(exact).ok_or_else(too_large)
        }
        ColumnUnit::Size(suffix) => Ok(exact(number(NumberKind::Count)?) + suffix),
        ColumnUnit::Time { nanoseconds, since } => {
            let since = match since {
                Since::Instant(instant) => *instant,
                Since::Column(place) => notation.instant(&earlier[*place])?,
            };
            time_after(since, cell, *nanoseconds, notation)
        }
    }
}

/// The time that lies a cell's length after the instant `since`.
fn time_after(
    since: i64,
    cell: &str,
    unit_nanoseconds: i128,
    notation: &Notation<'_>,
) -> CellResult<String> {
    // A count of nanoseconds is past what a `Decimal` holds, so a whole number is read apart.
    let length = match (date_syntax::duration(cell), cell.parse::<i64>()) {
        (Some(length), _) => Some(length.into()),
        (_, Ok(whole)) => mul_div(whole.into(), unit_nanoseconds, 1000),
        _ => {
            let units = notation.number(cell, NumberKind::Count, plain::decimal)?;
            mul_div(units.scaled(), unit_nanoseconds, 1000 * Decimal::ONE.scaled())
        }
    };
    let instant = length.and_then(|length| i64::try_from(length).ok()?.checked_add(since));
    let instant = instant.filter(|instant| INSTANTS.contains(instant));
    match instant.and_then(|instant| Timestamp::from_microsecond(instant).ok()) {
        Some(time) => Ok(time.to_string()),
        None => Err(fault(
            cell,
            "gives a time outside the years 1970 to 2999",
            "check the column's `unit` and `since` under [[files]]",
        )),
    }
}
