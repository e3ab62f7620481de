//! Reads capacity files: how many GPUs of a SKU there were, and when.

use chargebook_base::error::Result;
use chargebook_format::facts::Capacity;

use super::totals::{self, RowReading, Scope};
use crate::files::cells;
use crate::files::cells::notation::Notation;
use crate::files::cells::numbers::NumberKind;
use crate::files::report::Report;
use crate::files::rows::origin::Origin;
use crate::files::rows::row::RowChecker;
use crate::files::rows::schema::{END_HEADINGS, Schema, TellingColumn};

const SKU: usize = 0;
const GPUS: usize = 1;
const FROM: usize = 2;
const UNTIL: usize = 3;
const CLUSTER: usize = 4;

pub const SCHEMA: Schema = Schema {
    kind: "a capacity file",
    fields: &["sku", "gpus", "from", "until", "cluster"],
    required: 3,
    telling_columns: &[TellingColumn {
        headings: END_HEADINGS,
        unless: &[UNTIL],
        cause: "is no column, so the capacity would never end",
        remedy: "rename it to `until`, which is exclusive, or ignore it under [[files]] in book.toml",
    }],
    ..Schema::PLAIN
};

pub fn read(origin: Origin, bytes: &[u8], report: &mut Report) -> Result<Vec<Capacity>> {
    let is_name = |_: usize, _: &str| false;
    let rows = totals::read(origin, bytes, report, is_name, |_, _| read_row)?;
    Ok(rows.into_iter().map(|(_, capacity)| capacity).collect())
}

fn read_row(row: &mut RowChecker<'_, '_>, notation: &Notation<'_>) -> RowReading<Capacity> {
    let sku = row.cell(SKU, cells::name);
    let gpus = row.cell(GPUS, |text| notation.number(text, NumberKind::Count, cells::non_negative));
    let from = row.cell(FROM, |text| notation.local_hour(text));
    let until = row.cell(UNTIL, |text| notation.local_hour(text));
    if from.zip(until).is_some_and(|(from, until)| until <= from) {
        row.refuse_cell(UNTIL, "is not after `from`", "`until` is exclusive: make it later");
    }
    let cluster = row.cell(CLUSTER, cells::text).unwrap_or_default().to_owned();
    let scope = Scope { subject: sku.clone(), time: None, detail: Some(cluster.clone()) };
    let fact = match (sku, from, gpus) {
        (Some(sku), Some(from), Some(gpus)) => Some(Capacity { sku, cluster, from, until, gpus }),
        _ => None,
    };
    RowReading { fact, amount: gpus, scope }
}
