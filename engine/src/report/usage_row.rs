//! A usage record, with the sum that gives its quantity.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Subtree;
use super::statement::stated;
use crate::calendar::in_hours;
use crate::facts::{NumberField, TextField, show_fraction};
use crate::money::shown;
use crate::run::SliceView;
use crate::stage::slices::fraction;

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
    pub hours: String,
    pub quantity: String,
    pub unit: Option<String>,
    /// What the line charges for it, if the line is a price step's.
    pub amount: Option<String>,
    /// Its other fields, labels and measures.
    pub fields: BTreeMap<String, String>,
}

/// Adds up some slices of one record.
pub(super) struct Tally {
    row: UsageRow,
    micros: i64,
    quantity: i128,
    pub amount: Option<i128>,
}

impl Tally {
    pub fn new(slice: &SliceView<'_>, within: &Subtree<'_>) -> Self {
        let ((records, row), plan) = (slice.record(), slice.plan());
        let share = fraction(plan.program, records, row).ok().filter(|_| records.is_gpu_time(row));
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
            gpu_fraction: share.map(show_fraction),
            hours: String::new(),
            quantity: String::new(),
            unit: stated(slice.unit()),
            amount: None,
            fields,
        };
        Self { row, micros: 0, quantity: 0, amount: None }
    }

    pub fn add(&mut self, slice: &SliceView<'_>) {
        self.micros += slice.span().end - slice.span().start;
        self.quantity += slice.quantity();
    }

    pub fn finish(self) -> UsageRow {
        let (hours, quantity) =
            (shown(in_hours(self.micros)).to_string(), shown(self.quantity).to_string());
        UsageRow {
            hours,
            quantity,
            amount: self.amount.map(|amount| shown(amount).to_string()),
            ..self.row
        }
    }
}
