//! Reads drivers files: the values, such as headcounts, by which costs are shared.

use std::collections::BTreeMap;

use chargebook_base::error::{Problem, Result};
use chargebook_format::EngineVersion;
use chargebook_format::calendar::Period;
use chargebook_format::facts::{DriverValue, is_usage_driver};
use chargebook_format::rules::Tree;
use chargebook_sdk::Date;

use super::totals::{self, RowReading, Scope};
use crate::files::cells::notation::Notation;
use crate::files::cells::numbers::NumberKind;
use crate::files::cells::{self, CellFault, CellResult, fault};
use crate::files::report::Report;
use crate::files::rows::origin::Origin;
use crate::files::rows::row::RowChecker;
use crate::files::rows::schema::{END_HEADINGS, Schema, TellingColumn};

const DRIVER: usize = 0;
const COST_CENTER: usize = 1;
const VALUE: usize = 2;
const PERIOD: usize = 3;
const FROM: usize = 4;

pub const SCHEMA: Schema = Schema {
    kind: "a drivers file",
    fields: &["driver", "cost_center", "value", "period", "from"],
    required: 3,
    telling_columns: &[TellingColumn {
        headings: END_HEADINGS,
        unless: &[PERIOD],
        cause: "is no column, and a value holds until the next row of its cost center",
        remedy: "end a value with a row of 0 from that date, and remove the column or ignore it under [[files]] in book.toml",
    }],
    ..Schema::PLAIN
};

struct DriverRow {
    /// `None` for a value that holds from a date.
    period: Option<Period>,
    value: DriverValue,
}

/// What no two rows may share.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct DriverKey {
    driver: String,
    target: String,
    period: Option<Period>,
    from: Option<Date>,
}

/// The drivers of all of a source's files.
#[derive(Default)]
pub struct DriverFiles {
    pub monthly: BTreeMap<Period, Vec<DriverValue>>,
    pub standing: Vec<DriverValue>,
    /// The file and line of each row so far.
    places: BTreeMap<DriverKey, String>,
}

impl DriverFiles {
    pub fn read(
        &mut self,
        origin: Origin,
        bytes: &[u8],
        tree: &Tree,
        report: &mut Report,
    ) -> Result<()> {
        let file = origin.file.clone();
        let is_name = |field: usize, _: &str| field == DRIVER || field == COST_CENTER;
        let rows = totals::read(origin, bytes, report, is_name, |_, _| {
            |row: &mut RowChecker<'_, '_>, notation: &Notation<'_>| read_row(row, notation, tree)
        })?;
        for (line, DriverRow { period, value }) in rows {
            let key = DriverKey {
                driver: value.driver.clone(),
                target: value.target.clone(),
                period,
                from: value.from,
            };
            if let Some(earlier) = self.places.insert(key, format!("{file}:{line}")) {
                report.refuse(repeated(&earlier, &value).in_file(&file).on_line(line));
            }
            match period {
                Some(period) => self.monthly.entry(period).or_default().push(value),
                None => self.standing.push(value),
            }
        }
        Ok(())
    }
}

fn driver_name(text: &str) -> CellResult<String> {
    let name = cells::name(text)?;
    if is_usage_driver(&name, EngineVersion::NEWEST) {
        let cause = "is a driver that Chargebook measures from usage";
        return Err(fault(text, cause, "give yours another name"));
    }
    Ok(name)
}

/// A cost center of the book, or `pool:NAME`.
fn target(text: &str, tree: &Tree) -> CellResult<String> {
    let name = cells::name(text)?;
    if let Some(pool) = name.strip_prefix("pool:") {
        return Ok(format!("pool:{}", cells::name(pool.trim())?));
    }
    tree.declared(text, &[])
        .map_err(|fault| CellFault { cause: fault.cause, remedy: fault.remedy })?;
    Ok(name)
}

fn read_row(
    row: &mut RowChecker<'_, '_>,
    notation: &Notation<'_>,
    tree: &Tree,
) -> RowReading<DriverRow> {
    let driver = row.cell(DRIVER, driver_name);
    let target = row.cell(COST_CENTER, |text| target(text, tree));
    let value = row.cell(VALUE, |text| notation.number(text, NumberKind::Any, cells::non_negative));
    let period = row.cell(PERIOD, |text| notation.period(text));
    let from = row.cell(FROM, |text| notation.date(text));
    if row.has(PERIOD) == row.has(FROM) {
        let cause = "a row needs either a period or a from, and not both".to_owned();
        let remedy = "give `period` for a value of that month alone, or `from` for one that holds until the next row".to_owned();
        row.refuse(PERIOD, CellFault { cause, remedy });
    }
    let time = period.map(|period| period.to_string()).or(from.map(|from| from.to_string()));
    let scope = Scope { subject: driver.clone(), time, detail: None };
    let fact = match (driver, target, value) {
        (Some(driver), Some(target), Some(value)) => {
            Some(DriverRow { period, value: DriverValue { driver, target, from, value } })
        }
        _ => None,
    };
    RowReading { fact, amount: value, scope }
}

fn repeated(earlier: &str, value: &DriverValue) -> Problem {
    let cause =
        format!("{earlier} already gives `{}` of `{}` for that time", value.driver, value.target);
    Problem::new(cause, "keep one row, with their sum if both count").of_field("value")
}
