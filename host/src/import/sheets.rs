//! Reads a book's costs, drivers, capacity and tables into one sheet.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Period;
use chargebook_engine::facts::{Capacity, Cost, DriverValue, Sheet, Table, USAGE_DRIVERS};
use chargebook_engine::rules::Tree;
use chargebook_sdk::Date;

use super::blocks::{Blocks, Rows};
use super::cells::{self, Cell, Fault, fault};
use super::columns::{Schema, own_name};
use super::row::Checker;
use super::{Report, Settings};
use crate::book::{InputFile, Inputs};
use crate::error::{Error, Problem, Result};
use crate::files::read_at_most;

/// These files are held whole, unlike usage.
const MAX_FILE_BYTES: usize = 64 << 20;
const MAX_TABLE_BYTES: usize = 16 << 20;

const COSTS: Schema = Schema {
    kind: "a costs file",
    fields: &["period", "pool", "amount", "description"],
    required: 3,
    open: false,
};
const DRIVERS: Schema = Schema {
    kind: "a drivers file",
    fields: &["driver", "cost_center", "value", "period", "from"],
    required: 3,
    open: false,
};
const CAPACITY: Schema = Schema {
    kind: "a capacity file",
    fields: &["sku", "gpus", "from", "until", "cluster"],
    required: 3,
    open: false,
};

enum Role<'a> {
    Costs,
    Drivers,
    Capacity,
    Table(&'a str),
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
            let limit =
                if matches!(role, Role::Table(_)) { MAX_TABLE_BYTES } else { MAX_FILE_BYTES };
            Ok((
                role,
                file,
                read_at_most(&file.path, limit).map_err(Error::io("read", &file.path))?,
            ))
        };
        files.map(read).collect::<Result<_>>().map(Self)
    }

    pub fn fingerprint(&self, settings: &Settings) -> Hash {
        let describe = |(role, _, bytes): &(Role<'_>, _, Vec<u8>)| match role {
            Role::Costs => format!("costs {}\n", Hash::of(bytes)),
            Role::Drivers => format!("drivers {}\n", Hash::of(bytes)),
            Role::Capacity => format!("capacity {}\n", Hash::of(bytes)),
            Role::Table(name) => format!("table {name} {}\n", Hash::of(bytes)),
        };
        settings.fingerprint(Hash::of(self.0.iter().map(describe).collect::<String>().as_bytes()))
    }

    pub fn read(&self, tree: &Tree, report: &mut Report) -> Sheet {
        let (mut sheet, mut seen) = (Sheet::default(), BTreeMap::new());
        for (role, InputFile { name, .. }, bytes) in &self.0 {
            match role {
                Role::Costs => each_row(name, bytes, &COSTS, report, |row| cost(row, &mut sheet)),
                Role::Drivers => each_row(name, bytes, &DRIVERS, report, |row| {
                    driver(row, name, tree, &mut seen, &mut sheet)
                }),
                Role::Capacity => {
                    each_row(name, bytes, &CAPACITY, report, |row| capacity(row, &mut sheet))
                }
                Role::Table(key) => {
                    _ = sheet.tables.insert((*key).to_owned(), table(name, bytes, report))
                }
            }
        }
        sheet
    }
}

fn each_row(
    file: &str,
    bytes: &[u8],
    schema: &'static Schema,
    report: &mut Report,
    mut visit: impl FnMut(&mut Checker<'_, '_>) -> Option<()>,
) {
    let mut blocks = Blocks::new(file, Some(schema), Box::new(bytes));
    while let Some(block) = blocks.next(report) {
        block.each_row(file, schema, report, |row, report| {
            _ = visit(&mut Checker::new(row, schema, file, report))
        });
    }
}

fn cost(row: &mut Checker<'_, '_>, sheet: &mut Sheet) -> Option<()> {
    let (period, pool, amount) =
        (row.cell(0, cells::period), row.cell(1, cells::name), row.cell(2, cells::decimal));
    let cost = Cost {
        description: row.cell(3, cells::text).unwrap_or_default().to_owned(),
        pool: pool?,
        amount: amount?,
    };
    sheet.costs.entry(period?).or_default().push(cost);
    Some(())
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
    file: &str,
    tree: &Tree,
    seen: &mut BTreeMap<DriverKey, String>,
    sheet: &mut Sheet,
) -> Option<()> {
    let (driver, target, value) = (
        row.cell(0, driver_name),
        row.cell(1, |text| target(text, tree)),
        row.cell(2, cells::non_negative),
    );
    let (period, from) = (row.cell(3, cells::period), row.cell(4, cells::date));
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
    let value = DriverValue {
        driver: driver?,
        target: target?,
        from,
        value: value.filter(|_| row.is_sound)?,
    };
    let key = (value.driver.clone(), value.target.clone(), period, from);
    if let Some(earlier) = seen.insert(key, format!("{file}:{}", row.row.line)) {
        let cause = format!(
            "{earlier} already gives `{}` of `{}` for that time",
            value.driver, value.target
        );
        row.refuse(
            2,
            Fault { cause, remedy: "keep one row, with their sum if both count".to_owned() },
        );
    }
    match period {
        Some(period) => sheet.monthly_drivers.entry(period).or_default().push(value),
        None => sheet.standing_drivers.push(value),
    }
    Some(())
}

fn capacity(row: &mut Checker<'_, '_>, sheet: &mut Sheet) -> Option<()> {
    let (sku, gpus) = (row.cell(0, cells::name), row.cell(1, cells::non_negative));
    let (from, until) = (row.cell(2, cells::local_hour), row.cell(3, cells::local_hour));
    if from.zip(until).is_some_and(|(from, until)| until <= from) {
        row.refuse(
            3,
            fault(row.row.cells[3], "is not after `from`", "`until` is exclusive: make it later"),
        );
    }
    let cluster = row.cell(4, cells::text).unwrap_or_default().to_owned();
    sheet.capacity.push(Capacity { sku: sku?, cluster, from: from?, until, gpus: gpus? });
    Some(())
}

pub fn table(file: &str, bytes: &[u8], report: &mut Report) -> Table {
    let mut table = Table { header: Vec::new(), rows: Vec::new() };
    let mut blocks = Blocks::new(file, None, Box::new(bytes));
    while let Some(block) = blocks.next(report) {
        let Rows::Csv(header) = &block.rows else { break };
        let named = header
            .headings
            .iter()
            .rposition(|heading| !heading.is_empty())
            .map_or(0, |last| last + 1);
        match header.headings[..named]
            .iter()
            .map(|heading| own_name(heading))
            .collect::<Cell<Vec<_>>>()
        {
            Ok(names) if names.iter().collect::<BTreeSet<_>>().len() == names.len() => {
                table.header = names
            }
            _ => {
                report.refuse(
                    Problem::new("a heading is empty or repeated", "give each column its own name")
                        .in_file(file)
                        .on_line(1),
                );
                break;
            }
        }
        header.each_line(&block, file, report, |_, cells, _| {
            table.rows.push(cells.iter().take(named).map(str::to_owned).collect())
        });
    }
    table
}
