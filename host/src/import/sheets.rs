//! Reads a book's costs, drivers, capacity and tables into one sheet.

use std::collections::BTreeMap;

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Period;
use chargebook_engine::facts::{Capacity, DriverValue, Sheet, Table, USAGE_DRIVERS};
use chargebook_engine::rules::Tree;
use chargebook_sdk::Date;

use super::cells::{self, Cell, Fault, fault};
use super::columns::{Schema, TellingColumn};
use super::costs::{self, CostFiles};
use super::dialect::Dialect;
use super::notation::Notation;
use super::numbers::Kind;
use super::origin::Origin;
use super::row::Checker;
use super::totals::{self, Reading};
use super::{Report, Settings, tables};
use crate::book::{InputFile, Inputs};
use crate::error::{Error, Problem, Result};
use crate::files::read_at_most;

/// These files are held whole, unlike usage.
const MAX_FILE_BYTES: usize = 64 << 20;
const MAX_TABLE_BYTES: usize = 16 << 20;

/// Part of the fingerprint. Raising it has unchanged files read again, by a reader that knows more.
const READER_VERSION: u32 = 2;

const END_HEADINGS: &[&str] = &["until", "to", "end", "enddate", "validto", "validuntil"];

const DRIVERS: Schema = Schema {
    kind: "a drivers file",
    fields: &["driver", "cost_center", "value", "period", "from"],
    required: 3,
    telling_columns: &[TellingColumn {
        headings: END_HEADINGS,
        unless: &[3],
        cause: "is no column, and a value holds until the next row of its cost center",
        remedy: "end a value with a row of 0 from that date, and remove the column or ignore it under [[files]] in book.toml",
    }],
    ..Schema::PLAIN
};
const CAPACITY: Schema = Schema {
    kind: "a capacity file",
    fields: &["sku", "gpus", "from", "until", "cluster"],
    required: 3,
    telling_columns: &[TellingColumn {
        headings: END_HEADINGS,
        unless: &[3],
        cause: "is no column, so the capacity would never end",
        remedy: "rename it to `until`, which is exclusive, or ignore it under [[files]] in book.toml",
    }],
    ..Schema::PLAIN
};

enum Role<'a> {
    Costs,
    Drivers,
    Capacity,
    Table(&'a str),
}

impl Role<'_> {
    fn limit_bytes(&self) -> usize {
        if matches!(self, Self::Table(_)) { MAX_TABLE_BYTES } else { MAX_FILE_BYTES }
    }

    fn origin(&self, file: &str, settings: &Settings) -> Origin {
        let (schema, table) = match self {
            Self::Costs => (Some(&costs::SCHEMA), None),
            Self::Drivers => (Some(&DRIVERS), None),
            Self::Capacity => (Some(&CAPACITY), None),
            Self::Table(name) => (None, Some((*name).to_owned())),
        };
        let origin = Origin::new(file, schema, settings.reading.of(file).clone());
        Origin { table, limit_bytes: self.limit_bytes() as u64, ..origin }
    }
}

/// The bytes of the book's files other than usage.
pub struct SheetFiles<'a>(Vec<(Role<'a>, &'a InputFile, Vec<u8>)>);

/// The driver, target, period and date of a row.
type DriverKey = (String, String, Option<Period>, Option<Date>);

impl<'a> SheetFiles<'a> {
    pub fn open(inputs: &'a Inputs) -> Result<Self> {
        let files = (inputs.costs.iter().map(|file| (Role::Costs, file)))
            .chain(inputs.drivers.iter().map(|file| (Role::Drivers, file)))
            .chain(inputs.capacity.iter().map(|file| (Role::Capacity, file)))
            .chain(inputs.tables.iter().map(|(name, file)| (Role::Table(name), file)));
        let read = |(role, file): (Role<'a>, &'a InputFile)| {
            let bytes = read_at_most(&file.path, role.limit_bytes());
            Ok((role, file, bytes.map_err(Error::io("read", &file.path))?))
        };
        files.map(read).collect::<Result<_>>().map(Self)
    }

    pub fn fingerprint(&self, settings: &Settings) -> Hash {
        let describe = |(role, file, bytes): &(Role<'_>, &InputFile, Vec<u8>)| {
            let own = settings.fingerprint(&file.name, Hash::of(bytes));
            match role {
                Role::Costs => format!("costs {own} {}\n", file.name),
                Role::Drivers => format!("drivers {own} {}\n", file.name),
                Role::Capacity => format!("capacity {own}\n"),
                Role::Table(name) => format!("table {name} {own}\n"),
            }
        };
        let files: String = self.0.iter().map(describe).collect();
        Hash::of(format!("reader {READER_VERSION}\n{files}").as_bytes())
    }

    pub fn read(&self, tree: &Tree, settings: &Settings, report: &mut Report) -> Result<Sheet> {
        let (mut sheet, mut seen) = (Sheet::default(), BTreeMap::<DriverKey, _>::new());
        let mut cost_files = CostFiles::default();
        for (role, InputFile { name, .. }, bytes) in &self.0 {
            let origin = role.origin(name, settings);
            match role {
                Role::Costs => cost_files.read(origin, bytes, settings, report)?,
                Role::Drivers => {
                    let is_name = |field: usize, _: &str| field < 2;
                    let rows = totals::read(origin, bytes, report, is_name, |_, _| {
                        |row: &mut Checker<'_, '_>, notation: &Notation<'_>| {
                            driver(row, notation, tree)
                        }
                    })?;
                    for (line, (period, value)) in rows {
                        let key = (value.driver.clone(), value.target.clone(), period, value.from);
                        if let Some(earlier) = seen.insert(key, format!("{name}:{line}")) {
                            report.refuse(repeated(&earlier, &value).in_file(name).on_line(line));
                        }
                        match period {
                            Some(period) => {
                                sheet.monthly_drivers.entry(period).or_default().push(value)
                            }
                            None => sheet.standing_drivers.push(value),
                        }
                    }
                }
                Role::Capacity => {
                    let rows = totals::read(origin, bytes, report, |_, _| false, |_, _| capacity)?;
                    sheet.capacity.extend(rows.into_iter().map(|(_, row)| row));
                }
                Role::Table(key) => {
                    _ = sheet.tables.insert((*key).to_owned(), tables::read(origin, bytes, report)?)
                }
            }
        }
        sheet.costs = cost_files.by_period(report);
        Ok(sheet)
    }
}

fn driver_name(text: &str) -> Cell<String> {
    match cells::name(text)? {
        name if USAGE_DRIVERS.contains(&name.as_str()) => Err(fault(
            text,
            "is a driver that Chargebook measures from usage",
            "give yours another name",
        )),
        name => Ok(name),
    }
}

fn target(text: &str, tree: &Tree) -> Cell<String> {
    let name = cells::name(text)?;
    match name.strip_prefix("pool:") {
        Some(pool) => Ok(format!("pool:{}", cells::name(pool.trim())?)),
        None => tree
            .declared(text, &[])
            .map(|_| name)
            .map_err(|fault| Fault { cause: fault.cause, remedy: fault.remedy }),
    }
}

fn driver(
    row: &mut Checker<'_, '_>,
    notation: &Notation<'_>,
    tree: &Tree,
) -> Reading<(Option<Period>, DriverValue)> {
    let (driver, target, value) = (
        row.cell(0, driver_name),
        row.cell(1, |text| target(text, tree)),
        row.cell(2, |text| notation.number(text, Kind::Any, cells::non_negative)),
    );
    let (period, from) =
        (row.cell(3, |text| notation.period(text)), row.cell(4, |text| notation.date(text)));
    if row.has(3) == row.has(4) {
        let remedy = "give `period` for a value of that month alone, or `from` for one that holds until the next row".to_owned();
        row.refuse(
            3,
            Fault {
                cause: "a row needs either a period or a from, and not both".to_owned(),
                remedy,
            },
        );
    }
    let time = period.map(|period| period.to_string()).or(from.map(|from| from.to_string()));
    let scope = [driver.clone(), time, None];
    let whole = driver.zip(target).zip(value);
    let fact = whole
        .map(|((driver, target), value)| (period, DriverValue { driver, target, from, value }));
    Reading { fact, amount: value, scope }
}

fn repeated(earlier: &str, value: &DriverValue) -> Problem {
    let cause =
        format!("{earlier} already gives `{}` of `{}` for that time", value.driver, value.target);
    Problem::new(cause, "keep one row, with their sum if both count").of_field("value")
}

fn capacity(row: &mut Checker<'_, '_>, notation: &Notation<'_>) -> Reading<Capacity> {
    let sku = row.cell(0, cells::name);
    let gpus = row.cell(1, |text| notation.number(text, Kind::Count, cells::non_negative));
    let [from, until] = [2, 3].map(|field| row.cell(field, |text| notation.local_hour(text)));
    if from.zip(until).is_some_and(|(from, until)| until <= from) {
        row.refuse(
            3,
            fault(row.row.cells[3], "is not after `from`", "`until` is exclusive: make it later"),
        );
    }
    let cluster = row.cell(4, cells::text).unwrap_or_default().to_owned();
    let scope = [sku.clone(), None, Some(cluster.clone())];
    let whole = sku.zip(from).zip(gpus);
    let fact = whole.map(|((sku, from), gpus)| Capacity { sku, cluster, from, until, gpus });
    Reading { fact, amount: gpus, scope }
}

/// A table that belongs to no book, as a test case's does.
pub fn table(file: &str, bytes: &[u8], report: &mut Report) -> Table {
    let origin = Origin::new(file, None, Dialect::new("UTC", "").into());
    let read =
        tables::read(Origin { limit_bytes: MAX_TABLE_BYTES as u64, ..origin }, bytes, report);
    read.unwrap_or_else(|error| {
        error.problems.into_iter().for_each(|problem| report.refuse(problem));
        Table { header: Vec::new(), rows: Vec::new() }
    })
}
