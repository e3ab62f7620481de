//! Looks a cell up by its row's keys. A table is sorted once in a call, and then searched by halves.

use std::cell::OnceCell;

use chargebook_sdk::{Context, Error, Name, Result};

use crate::kind::Kind;
use crate::value::{Gap, Value};

/// A heading, and what the cells under it are read as.
pub type Column = (Name, Kind);
type Row = (Vec<Value<'static>>, Result<Value<'static>, Gap>);

#[derive(PartialEq)]
pub struct Lookup {
    table: Name,
    wanted: Column,
    keys: Vec<Column>,
    /// A policy is set up afresh for each call, so this never outlives its table.
    index: OnceCell<Vec<Row>>,
}

impl Lookup {
    pub fn new(table: Name, wanted: Column, keys: Vec<Column>) -> Self {
        Self { table, wanted, keys, index: OnceCell::new() }
    }

    pub fn table(&self) -> &str {
        self.table.as_str()
    }

    pub fn index_once(&self, context: Context) -> Result<()> {
        if self.index.get().is_none() {
            let rows = self.rows(context)?;
            self.index.get_or_init(|| rows);
        }
        Ok(())
    }

    pub fn find<'a>(&'a self, keys: &[Value]) -> Result<Value<'a>, Gap> {
        let rows = self.index.get().ok_or(Gap::Row)?;
        let at = rows.binary_search_by(|row| row.0.as_slice().cmp(keys)).map_err(|_| Gap::Row)?;
        rows[at].1.as_ref().map(Value::borrowed).map_err(|gap| *gap)
    }

    fn rows(&self, context: Context) -> Result<Vec<Row>> {
        let name = &self.table;
        let table = context.table(self.table());
        let place = |(heading, _): &Column| {
            table.column(heading.as_str()).ok_or_else(|| {
                Error::new(format!(
                    "the table `{name}` has no column `{heading}`; add it, or correct the lookup"
                ))
            })
        };
        let wanted = place(&self.wanted)?;
        let places: Vec<usize> = self.keys.iter().map(place).collect::<Result<_>>()?;
        let mut rows: Vec<Row> = Vec::with_capacity(table.rows());
        for row in 0..table.rows() {
            // Passing over a key that cannot be read would let `default` price in its row's place.
            let key = |((heading, kind), place): (&Column, &usize)| {
                let cell = table.cell(row, *place).unwrap_or_default();
                Value::read(cell, *kind).ok_or_else(|| {
                    Error::new(format!(
                        "the table `{name}` has `{cell}` under `{heading}`; write {kind}"
                    ))
                })
            };
            let cell = table.cell(row, wanted).ok_or(Gap::Cell);
            rows.push((
                self.keys.iter().zip(&places).map(key).collect::<Result<_>>()?,
                cell.and_then(|cell| Value::read(cell, self.wanted.1).ok_or(Gap::NotANumber)),
            ));
        }
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        rows.dedup_by(|later, kept| {
            if later.0 == kept.0 && later.1 != kept.1 {
                kept.1 = Err(Gap::Ambiguous);
            }
            later.0 == kept.0
        });
        Ok(rows)
    }
}
