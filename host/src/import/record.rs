//! From a row to a usage record in canonical form: defaults filled in and names in lower case, so
//! that two ways of saying the same thing are the same content.

use std::ops::Range;

use chargebook_engine::facts::{
    Dictionary, MAX_GPU_COUNT, MAX_LENGTH, NewRecord, NumberField, TextField,
};
use chargebook_sdk::Decimal;

use super::Settings;
use super::cells::{self, Cell, Fault, fault};
use super::columns::{Schema, TellingColumn, Totals};
use super::notation::Notation;
use super::numbers::{Kind, is_missing};
use super::row::Checker;

const MAX_ID_BYTES: usize = 1024;

macro_rules! fields {
    ($($constant:ident $name:literal)*) => {
        #[expect(non_camel_case_types, clippy::upper_case_acronyms, reason = "they number the constants")]
        enum Place { $($constant),* }
        $(const $constant: usize = Place::$constant as usize;)*
        pub const SCHEMA: Schema = Schema { kind: "a usage file", fields: &[$($name),*], required: 4, open: true, telling_columns: TELLING_COLUMNS, totals: Totals::Streamed(&[ID, SKU]), ..Schema::PLAIN };
    };
}

fields! {
    ID "id" START "start" END "end" SKU "sku" COST_CENTER "cost_center"
    GPU_COUNT "gpu_count" GPU_FRACTION "gpu_fraction"
    MEMORY_REQUEST "memory_request" MEMORY_LIMIT "memory_limit" MEMORY_USED "memory_used"
    UTILIZATION "utilization" COMPUTE_MODE "compute_mode" CLASS "class"
    ENERGY_KWH "energy_kwh" ENERGY_BOUNDARY "energy_boundary" TASKS "tasks" FAILED_TASKS "failed_tasks"
    QUANTITY "quantity" UNIT "unit" WORKLOAD "workload" DEVICE "device" NODE "node" CLUSTER "cluster"
}

const TELLING_COLUMNS: &[TellingColumn] = &[
    TellingColumn {
        headings: &["gpuhours", "gpuhrs", "gpuminutes", "gpuseconds", "qty"],
        unless: &[GPU_COUNT, GPU_FRACTION, MEMORY_REQUEST, MEMORY_LIMIT, QUANTITY],
        cause: "is no column, so each record would be billed as one whole GPU from start to end",
        remedy: "give `gpu_count` and `gpu_fraction`, or `quantity`; or ignore it under [[files]] in book.toml",
    },
    TellingColumn {
        headings: &["spot", "isspot", "preemptible", "ispreemptible", "capacitytype"],
        unless: &[CLASS],
        cause: "is no column, so each record would be billed as on-demand",
        remedy: "map it to `class` with `values`, or ignore it, under [[files]] in book.toml",
    },
];

/// The fields that only a record of GPU time has.
const GPU_FIELDS: [usize; 7] =
    [GPU_COUNT, GPU_FRACTION, MEMORY_REQUEST, MEMORY_LIMIT, MEMORY_USED, UTILIZATION, COMPUTE_MODE];

/// Remembers what texts meant, since a column mostly repeats a few.
struct Memo<T> {
    texts: Dictionary,
    /// For each of `texts` but the empty one.
    values: Vec<Cell<T>>,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { texts: Dictionary::default(), values: Vec::new() }
    }
}

impl<T> Memo<T> {
    /// `text` is not empty.
    #[inline(always)]
    fn get(&mut self, text: &str, read: impl FnOnce(&str) -> Cell<T>) -> Cell<&T> {
        let place = self.texts.add(text) as usize - 1;
        if place == self.values.len() {
            self.values.push(read(text));
        }
        self.values[place].as_ref().map_err(Fault::clone)
    }
}

impl Memo<String> {
    #[inline(never)]
    fn name(&mut self, text: &str) -> Cell<&str> {
        self.get(text, cells::name).map(String::as_str)
    }
}

pub struct RecordReader<'a> {
    settings: &'a Settings,
    notation: &'a Notation<'a>,
    /// The last start and end, as typed and as read.
    times: [(String, i64); 2],
    skus: Memo<String>,
    centers: Memo<String>,
    fractions: Memo<(i128, i128)>,
    labels: String,
    measures: String,
}

impl<'a> RecordReader<'a> {
    pub fn new(settings: &'a Settings, notation: &'a Notation<'a>) -> Self {
        let (times, skus, centers, fractions, labels, measures) = Default::default();
        Self { settings, notation, times, skus, centers, fractions, labels, measures }
    }

    /// Each SKU that was met, and a way in which it was spelt.
    pub fn spellings(self) -> Vec<(String, String)> {
        let Memo { texts, values } = self.skus;
        let spelt =
            |(sku, number): (Cell<String>, _)| Some((sku.ok()?, texts.get(number).to_owned()));
        values.into_iter().zip(1..).filter_map(spelt).collect()
    }

    /// Fills in the record that `begin` starts from an id and a span. Every cell that is wrong gets
    /// reported, and the record is then of no use.
    #[inline(always)]
    pub fn read<'u>(
        &mut self,
        row: &mut Checker<'_, '_>,
        begin: impl FnOnce(&str, Range<i64>) -> NewRecord<'u>,
    ) {
        let id = row.cell(ID, id).unwrap_or_default();
        let (start, end) = self.span(row).unwrap_or_default();
        let mut record = begin(id, start..end);
        self.pairs(row);
        let Self { settings, notation, skus, centers, fractions, labels, measures, .. } = self;
        row.cell(SKU, |text| record.typed(TextField::Sku, text, || skus.name(text)));
        row.cell(COST_CENTER, |text| {
            record.typed(TextField::CostCenter, text, || centers.name(text))
        });
        let amount = |text, kind| notation.amount(text, kind).map(Decimal::scaled);
        let energy = row.reading(ENERGY_KWH, |text| amount(text, Kind::Energy));
        let tasks = row.reading(TASKS, |text| amount(text, Kind::Count));
        let failed = row.reading(FAILED_TASKS, |text| amount(text, Kind::Count));
        let quantity = row.cell(QUANTITY, |text| amount(text, Kind::Count));
        let utilization = row.reading(UTILIZATION, |text| notation.amount(text, Kind::Share));
        let used =
            row.reading(MEMORY_USED, |text| notation.size(text, |text| cells::memory(text, false)));
        record.number(NumberField::EnergyKwh, energy);
        record.number(NumberField::Tasks, tasks);
        record.number(NumberField::FailedTasks, failed);
        record.number(NumberField::Quantity, quantity);
        record.number(NumberField::Utilization, utilization.map(Decimal::scaled));
        record.number(NumberField::MemoryUsed, used);
        let reserved = |text| notation.size(text, reserved_memory);
        let request = row.cell(MEMORY_REQUEST, reserved).flatten();
        let limit = row.cell(MEMORY_LIMIT, reserved).flatten();
        record.number(NumberField::MemoryRequest, request.or(limit));
        record.number(NumberField::MemoryLimit, limit.or(request));
        if request.zip(limit).is_some_and(|(request, limit)| limit < request) {
            row.refuse(
                MEMORY_LIMIT,
                fault(
                    row.row.cells[MEMORY_LIMIT],
                    "is below the memory_request",
                    "a limit is at least the request",
                ),
            );
        }
        let whole = |text: &str| match text.as_bytes() {
            [digit @ b'0'..=b'9'] => Ok((digit - b'0').into()),
            _ => notation.number(text, Kind::Count, |text| cells::whole(text, MAX_GPU_COUNT)),
        };
        let count = row.cell(GPU_COUNT, whole).unwrap_or(1);
        let fraction = |text: &str| notation.number(text, Kind::Share, cells::fraction);
        let stated = row.cell(GPU_FRACTION, |text| fractions.get(text, fraction)).copied();
        if !row.has(QUANTITY) {
            if !measures.is_empty() {
                check_is_gpu_time(row);
            }
            let request = request.or(limit);
            let sku = request.and(Some(row.row.cells[SKU])).filter(|typed| !typed.is_empty());
            let memory = sku.and_then(|typed| settings.memory.get(skus.name(typed).ok()?).copied());
            let fraction = gpu_share(row, count, stated, request, memory);
            record.number(NumberField::GpuCount, Some(count));
            record.number(NumberField::FractionAbove, fraction.map(|fraction| fraction.0));
            record.number(NumberField::FractionBelow, fraction.map(|fraction| fraction.1));
        }

        let choice = |record: &mut NewRecord<'_>, field, text: &str, known: &[&'static str]| {
            record.typed(field, text, || cells::choice(text, known))
        };
        let class = |text| choice(&mut record, TextField::Class, text, &["on-demand", "spot"]);
        if row.cell(CLASS, class).is_none() {
            record.text(TextField::Class, "on-demand");
        }
        let modes = ["time-slicing", "sm-sharing", "mig", "exclusive"];
        row.cell(COMPUTE_MODE, |text| choice(&mut record, TextField::ComputeMode, text, &modes));
        let boundary =
            row.cell(ENERGY_BOUNDARY, |text| cells::choice(text, &["gpu", "server", "facility"]));
        match (energy, boundary) {
            (None, _) => {}
            (_, None) => record.text(TextField::EnergyBoundary, "gpu"),
            (_, Some(boundary)) => record.text(TextField::EnergyBoundary, boundary),
        }
        let unit = row.cell(UNIT, cells::text).filter(|_| quantity.is_some());
        record.text(TextField::Unit, unit.unwrap_or_default());
        for (place, field) in [
            (WORKLOAD, TextField::Workload),
            (DEVICE, TextField::Device),
            (NODE, TextField::Node),
            (CLUSTER, TextField::Cluster),
        ] {
            row.cell(place, |text| record.typed(field, text, || cells::text(text)));
        }
        record.text(TextField::Labels, labels);
        record.text(TextField::Measures, measures);
    }

    #[inline(always)]
    fn span(&mut self, row: &mut Checker<'_, '_>) -> Option<(i64, i64)> {
        let mut time = |field| {
            let (typed, instant) = &mut self.times[field - START];
            row.cell(field, |text| {
                if typed != text {
                    *instant = self.notation.instant(text)?;
                    text.clone_into(typed);
                }
                Ok(*instant)
            })
        };
        let (start, end) = time(START).zip(time(END))?;
        let (from, until) = (row.row.cells[START], row.row.cells[END]);
        if end < start {
            row.refuse(
                END,
                fault(until, format_args!("is before the start, `{from}`"), "correct one of them"),
            );
        } else if end - start > MAX_LENGTH {
            row.refuse(
                END,
                fault(
                    until,
                    "is more than five years after the start",
                    "report a running job in segments, each with its own id",
                ),
            );
        }
        Some((start, end))
    }

    #[inline]
    fn pairs(&mut self, row: &mut Checker<'_, '_>) {
        self.labels.clear();
        self.measures.clear();
        for (name, value) in &row.row.labels {
            match cells::text(value) {
                Ok(value) => self.labels.extend([*name, "\0", value, "\0"]),
                Err(fault) => row.refuse_named(&format!("label.{name}"), fault),
            }
        }
        for (name, value) in row.row.measures.iter().filter(|(_, value)| !is_missing(value)) {
            match self.notation.number(value, Kind::Any, cells::decimal) {
                Ok(value) => self.measures.extend([*name, "\0", &value.to_string(), "\0"]),
                Err(fault) => row.refuse_named(&format!("measure.{name}"), fault),
            }
        }
    }
}

#[inline]
fn id(text: &str) -> Cell<&str> {
    if text.len() > MAX_ID_BYTES {
        Err(fault(text, "is longer than 1,024 bytes", "shorten it"))
    } else {
        cells::text(text)
    }
}

/// A size of 0 is how Kubernetes says that none was asked for.
fn reserved_memory(text: &str) -> Cell<Option<i128>> {
    if cells::memory(text, false)? == 0 { Ok(None) } else { cells::memory(text, true).map(Some) }
}

/// A record of tokens or requests would otherwise count as one whole GPU, and draw idle cost.
fn check_is_gpu_time(row: &mut Checker<'_, '_>) {
    let is_given = |field: &usize| row.has(*field) && !is_missing(row.row.cells[*field]);
    // `gpu_share` refuses any unit but GPU hours.
    if row.has(UNIT) || GPU_FIELDS.iter().any(is_given) {
        return;
    }
    let cause = "the record has measures, and does not say whether it is GPU time".to_owned();
    let remedy =
        "give `gpu_count` if it held GPUs, or else a `quantity` and `unit`, such as 1 and requests"
            .to_owned();
    row.refuse(QUANTITY, Fault { cause, remedy });
}

/// The share of each device for a record of GPU time, or `None` if its memory is to give that.
#[inline]
fn gpu_share(
    row: &mut Checker<'_, '_>,
    count: i128,
    stated: Option<(i128, i128)>,
    request: Option<i128>,
    memory: Option<u64>,
) -> Option<(i128, i128)> {
    let cells = &row.row.cells;
    if row.has(UNIT) && cells::choice(cells[UNIT], &["gpu-hours", "gpu-hour", "hours"]).is_err() {
        let cause = format!(
            "it is empty, so a record in `{}` would be billed as GPU time",
            chargebook_engine::words::excerpt(cells[UNIT], 40)
        );
        row.refuse(
            QUANTITY,
            Fault { cause, remedy: "give the quantity, or leave the unit empty".to_owned() },
        );
    }
    let field = if row.has(MEMORY_REQUEST) { MEMORY_REQUEST } else { MEMORY_LIMIT };
    match (stated, request, memory) {
        (Some((0, _)), ..) if count > 0 => {
            row.refuse(
                GPU_FRACTION,
                fault(
                    cells[GPU_FRACTION],
                    "would make the GPUs free",
                    "give the share held, or a gpu_count of 0 if none was",
                ),
            );
        }
        (None, Some(_), None) if !row.has(GPU_FRACTION) && row.has(SKU) => {
            let remedy = format!(
                "add it to book.toml under [skus], as in \"{}\" = {{ memory = \"80Gi\" }}, or give a gpu_fraction",
                cells[SKU]
            );
            row.refuse(
                field,
                fault(
                    cells[field],
                    "cannot be made a fraction: the SKU's memory is not known",
                    remedy,
                ),
            );
        }
        (None, Some(request), Some(memory))
            if request > i128::from(memory) && !row.has(GPU_FRACTION) =>
        {
            row.refuse(
                field,
                fault(
                    cells[field],
                    "is more than one device has",
                    "give it per device, or correct the SKU's memory under [skus]",
                ),
            );
        }
        _ => {}
    }
    stated.or(request.is_none().then_some((1, 1)))
}
