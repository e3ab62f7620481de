//! A usage record, with the sum that gives its quantity.

use crate::Figure;
use std::collections::BTreeMap;

use chargebook_engine::call::SliceView;
use chargebook_engine::plan::gpu_fraction;
use chargebook_format::calendar::{in_hours, length_of};
use chargebook_format::facts::{NumberField, TextField};
use chargebook_format::scaled::{Amount, Quantity};
use serde::Serialize;

use crate::Subtree;
use crate::line_row::stated;

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct UsageRow {
    pub id: String,
    /// Empty for a limited reader: a file is often named for a department.
    pub source: String,
    pub start: String,
    pub end: String,
    pub sku: String,
    pub class: String,
    pub workload: Option<String>,
    pub gpu_count: Option<String>,
    pub gpu_fraction: Option<String>,
    /// Of those slices that are being explained, like `quantity`.
    pub hours: Figure,
    pub quantity: Figure,
    pub unit: Option<String>,
    /// What the line charges for it, if the line is a price step's.
    pub amount: Option<Figure>,
    /// Its other fields, labels and measures.
    pub fields: BTreeMap<String, String>,
}

/// Adds up some slices of one record.
pub(super) struct Tally {
    row: UsageRow,
    micros: i64,
    quantity: Quantity,
    pub amount: Option<Amount>,
}

impl Tally {
    pub fn new(slice: &SliceView<'_>, within: &Subtree<'_>) -> Self {
        let (records, row) = slice.record();
        let plan = slice.plan();
        let share =
            gpu_fraction(plan.program, records, row).ok().filter(|_| records.is_gpu_time(row));
        let mut fields = records.fields(row);
        fields.retain(|name, _| {
            !["start", "end", "sku", "class", "workload", "gpu_count", "gpu_fraction", "unit"]
                .contains(&name.as_str())
        });
        fields.retain(|name, value| name != "cost_center" || within.holds_name(value));
        let row = UsageRow {
            id: slice.id().to_owned(),
            source: if within.is_whole() { slice.source().to_owned() } else { String::new() },
            start: plan.calendar.show(records.span(row).start),
            end: plan.calendar.show(records.span(row).end),
            sku: plan.sku_name(slice.sku()).to_owned(),
            class: slice.class().to_owned(),
            workload: stated(records.text(TextField::Workload, row)),
            gpu_count: share
                .and(records.number(NumberField::GpuCount, row))
                .map(|count| count.to_string()),
            gpu_fraction: share.map(|share| share.to_string()),
            hours: Figure::ZERO,
            quantity: Figure::ZERO,
            unit: stated(slice.unit()),
            amount: None,
            fields,
        };
        Self { row, micros: 0, quantity: Quantity::ZERO, amount: None }
    }

    pub fn add(&mut self, slice: &SliceView<'_>) {
        self.micros += length_of(&slice.span());
        self.quantity.add(slice.quantity());
    }

    pub fn finish(self) -> UsageRow {
        UsageRow {
            hours: in_hours(self.micros).into(),
            quantity: self.quantity.into(),
            amount: self.amount.map(Figure::from),
            ..self.row
        }
    }
}
