//! From a row to a usage record in canonical form: defaults filled in and names in lower case, so
//! that two ways of saying the same thing are the same content.

use std::ops::Range;

use chargebook_format::facts::{
    Dictionary, MAX_GPU_COUNT, MAX_LENGTH, NewRecord, NumberField, TextField,
};
use chargebook_format::words::excerpt;
use chargebook_sdk::Decimal;

use super::schema::*;
use crate::files::cells::notation::Notation;
use crate::files::cells::numbers::{NumberKind, is_missing};
use crate::files::cells::{self, CellFault, CellResult, Fraction, fault};
use crate::files::rows::row::RowChecker;
use crate::files::settings::Settings;

const MAX_ID_BYTES: usize = 1024;

/// Remembers what texts meant, since a column mostly repeats a few.
struct Memo<T> {
    texts: Dictionary,
    /// What each of `texts` meant, but for the empty one.
    values: Vec<CellResult<T>>,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { texts: Dictionary::default(), values: Vec::new() }
    }
}

impl<T> Memo<T> {
    /// `text` is not empty.
    #[inline(always)]
    fn get(&mut self, text: &str, read: impl FnOnce(&str) -> CellResult<T>) -> CellResult<&T> {
        let place = self.texts.add(text) as usize - 1;
        if place == self.values.len() {
            self.values.push(read(text));
        }
        self.values[place].as_ref().map_err(CellFault::clone)
    }
}

impl Memo<String> {
    #[inline(never)]
    fn name(&mut self, text: &str) -> CellResult<&str> {
        self.get(text, cells::name).map(String::as_str)
    }
}

/// A time as it was typed in the row before, and as it was read.
#[derive(Default)]
struct LastTime {
    typed: String,
    instant: i64,
}

impl LastTime {
    #[inline(always)]
    fn read(&mut self, text: &str, notation: &Notation<'_>) -> CellResult<i64> {
        if self.typed != text {
            self.instant = notation.instant(text)?;
            text.clone_into(&mut self.typed);
        }
        Ok(self.instant)
    }
}

pub struct RecordReader<'a> {
    settings: &'a Settings,
    notation: &'a Notation<'a>,
    last_start: LastTime,
    last_end: LastTime,
    skus: Memo<String>,
    centers: Memo<String>,
    fractions: Memo<Fraction>,
    /// The current row's labels and measures, as a record holds them.
    labels: String,
    measures: String,
}

impl<'a> RecordReader<'a> {
    pub fn new(settings: &'a Settings, notation: &'a Notation<'a>) -> Self {
        Self {
            settings,
            notation,
            last_start: LastTime::default(),
            last_end: LastTime::default(),
            skus: Memo::default(),
            centers: Memo::default(),
            fractions: Memo::default(),
            labels: String::new(),
            measures: String::new(),
        }
    }

    /// Each SKU that was met, and a way in which it was spelt.
    pub fn spellings(self) -> Vec<(String, String)> {
        let Memo { texts, values } = self.skus;
        let spelt = |(sku, number): (CellResult<String>, _)| {
            Some((sku.ok()?, texts.get(number).to_owned()))
        };
        values.into_iter().zip(1..).filter_map(spelt).collect()
    }

    /// What a record is begun with. Every cell that is wrong gets reported, here and in `fill`, and
    /// the record is then of no use.
    #[inline(always)]
    pub fn id_and_span<'r>(&mut self, row: &mut RowChecker<'r, '_>) -> (&'r str, Range<i64>) {
        let id = row.cell(ID, id).unwrap_or_default();
        let start = row.cell(START, |text| self.last_start.read(text, self.notation));
        let end = row.cell(END, |text| self.last_end.read(text, self.notation));
        let (Some(start), Some(end)) = (start, end) else { return (id, 0..0) };
        if end < start {
            let cause = format!("is before the start, `{}`", row.text(START));
            row.refuse_cell(END, cause, "correct one of them");
        } else if end - start > MAX_LENGTH {
            let remedy = "report a running job in segments, each with its own id";
            row.refuse_cell(END, "is more than five years after the start", remedy);
        }
        (id, start..end)
    }

    /// Fills in the rest of a record.
    #[inline(always)]
    pub fn fill(&mut self, row: &mut RowChecker<'_, '_>, mut record: NewRecord<'_>) {
        self.read_pairs(row);
        row.cell(SKU, |text| record.typed(TextField::Sku, text, || self.skus.name(text)));
        row.cell(COST_CENTER, |text| {
            record.typed(TextField::CostCenter, text, || self.centers.name(text))
        });
        let notation = self.notation;
        let amount = |text, kind| notation.amount(text, kind).map(Decimal::scaled);
        let energy = row.measurement(ENERGY_KWH, |text| amount(text, NumberKind::Energy));
        let tasks = row.measurement(TASKS, |text| amount(text, NumberKind::Count));
        let failed = row.measurement(FAILED_TASKS, |text| amount(text, NumberKind::Count));
        let quantity = row.cell(QUANTITY, |text| amount(text, NumberKind::Count));
        let utilization = row.measurement(UTILIZATION, |text| amount(text, NumberKind::Share));
        let used = row.measurement(MEMORY_USED, |text| notation.size(text, cells::memory));
        record.number(NumberField::EnergyKwh, energy);
        record.number(NumberField::Tasks, tasks);
        record.number(NumberField::FailedTasks, failed);
        record.number(NumberField::Quantity, quantity);
        record.number(NumberField::Utilization, utilization);
        record.number(NumberField::MemoryUsed, used);
        self.fill_gpus(row, &mut record);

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
        record.text(TextField::Labels, &self.labels);
        record.text(TextField::Measures, &self.measures);
    }

    /// Fills in what was held: the memory, and for GPU time the devices and the share of each.
    #[inline(always)]
    fn fill_gpus(&mut self, row: &mut RowChecker<'_, '_>, record: &mut NewRecord<'_>) {
        let notation = self.notation;
        let requested = |text| notation.size(text, requested_memory);
        let request = row.cell(MEMORY_REQUEST, requested).flatten();
        let limit = row.cell(MEMORY_LIMIT, requested).flatten();
        record.number(NumberField::MemoryRequest, request.or(limit));
        record.number(NumberField::MemoryLimit, limit.or(request));
        if request.zip(limit).is_some_and(|(request, limit)| limit < request) {
            let remedy = "a limit is at least the request";
            row.refuse_cell(MEMORY_LIMIT, "is below the memory_request", remedy);
        }
        let whole = |text: &str| match text.as_bytes() {
            [digit @ b'0'..=b'9'] => Ok((digit - b'0').into()),
            _ => notation.number(text, NumberKind::Count, |text| cells::whole(text, MAX_GPU_COUNT)),
        };
        let count = row.cell(GPU_COUNT, whole).unwrap_or(1);
        let fraction = |text: &str| notation.number(text, NumberKind::Share, cells::fraction);
        let stated = row.cell(GPU_FRACTION, |text| self.fractions.get(text, fraction)).copied();
        if row.has(QUANTITY) {
            return;
        }
        if !self.measures.is_empty() {
            check_is_gpu_time(row);
        }
        let request = request.or(limit);
        let sku = request.and(Some(row.text(SKU))).filter(|typed| !typed.is_empty());
        let memory = sku.and_then(|typed| self.settings.memory.get(self.skus.name(typed).ok()?));
        let fraction = gpu_share(row, count, stated, request, memory.copied());
        record.number(NumberField::GpuCount, Some(count));
        record.number(NumberField::FractionAbove, fraction.map(|fraction| fraction.numerator));
        record.number(NumberField::FractionBelow, fraction.map(|fraction| fraction.denominator));
    }

    /// Reads the row's labels and measures.
    #[inline]
    fn read_pairs(&mut self, row: &mut RowChecker<'_, '_>) {
        self.labels.clear();
        self.measures.clear();
        for (name, value) in &row.row.labels {
            match cells::text(value) {
                Ok(value) => self.labels.extend([*name, "\0", value, "\0"]),
                Err(mut fault) => {
                    if self.settings.labels.treatment(name).is_some() {
                        // The usual cause quotes the value.
                        fault.cause =
                            "it is longer than 16 KiB, or holds a NUL character".to_owned();
                    }
                    row.refuse_named(&format!("label.{name}"), fault);
                }
            }
        }
        for (name, value) in row.row.measures.iter().filter(|(_, value)| !is_missing(value)) {
            match self.notation.number(value, NumberKind::Any, cells::decimal) {
                Ok(value) => self.measures.extend([*name, "\0", &value.to_string(), "\0"]),
                Err(fault) => row.refuse_named(&format!("measure.{name}"), fault),
            }
        }
    }
}

#[inline]
fn id(text: &str) -> CellResult<&str> {
    if text.len() > MAX_ID_BYTES {
        Err(fault(text, "is longer than 1,024 bytes", "shorten it"))
    } else {
        cells::text(text)
    }
}

/// A size of 0 is how Kubernetes says that none was asked for.
fn requested_memory(text: &str) -> CellResult<Option<i128>> {
    if cells::memory(text)? == 0 { Ok(None) } else { cells::reserved_memory(text).map(Some) }
}

/// A record of tokens or requests would otherwise count as one whole GPU, and draw idle cost.
fn check_is_gpu_time(row: &mut RowChecker<'_, '_>) {
    let is_given = |field: &usize| row.has(*field) && !is_missing(row.text(*field));
    // `gpu_share` refuses any unit but GPU hours.
    if row.has(UNIT) || GPU_FIELDS.iter().any(is_given) {
        return;
    }
    let cause = "the record has measures, and does not say whether it is GPU time".to_owned();
    let remedy =
        "give `gpu_count` if it held GPUs, or else a `quantity` and `unit`, such as 1 and requests"
            .to_owned();
    row.refuse(QUANTITY, CellFault { cause, remedy });
}

/// The share of each device for a record of GPU time, or `None` if its memory is to give that.
#[inline(always)]
fn gpu_share(
    row: &mut RowChecker<'_, '_>,
    count: i128,
    stated: Option<Fraction>,
    request_bytes: Option<i128>,
    device_bytes: Option<u64>,
) -> Option<Fraction> {
    if row.has(UNIT) && cells::choice(row.text(UNIT), &["gpu-hours", "gpu-hour", "hours"]).is_err()
    {
        let unit = excerpt(row.text(UNIT), 40);
        let cause = format!("it is empty, so a record in `{unit}` would be billed as GPU time");
        let remedy = "give the quantity, or leave the unit empty".to_owned();
        row.refuse(QUANTITY, CellFault { cause, remedy });
    }
    let field = if row.has(MEMORY_REQUEST) { MEMORY_REQUEST } else { MEMORY_LIMIT };
    match (stated, request_bytes, device_bytes) {
        (Some(Fraction { numerator: 0, .. }), ..) if count > 0 => {
            let remedy = "give the share held, or a gpu_count of 0 if none was";
            row.refuse_cell(GPU_FRACTION, "would make the GPUs free", remedy);
        }
        (None, Some(_), None) if !row.has(GPU_FRACTION) && row.has(SKU) => {
            let remedy = format!(
                "add it to book.toml under [skus], as in \"{}\" = {{ memory = \"80Gi\" }}, or give a gpu_fraction",
                row.text(SKU)
            );
            row.refuse_cell(
                field,
                "cannot be made a fraction: the SKU's memory is not known",
                remedy,
            );
        }
        (None, Some(request), Some(device))
            if request > i128::from(device) && !row.has(GPU_FRACTION) =>
        {
            let remedy = "give it per device, or correct the SKU's memory under [skus]";
            row.refuse_cell(field, "is more than one device has", remedy);
        }
        _ => {}
    }
    stated.or(request_bytes.is_none().then_some(Fraction::WHOLE))
}
