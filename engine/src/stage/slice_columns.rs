//! Writes the request of a price step: a column for each thing that it reads of a batch of slices.

use chargebook_format::calendar::{in_hours, length_of};
use chargebook_format::facts::{TextField, value_of};
use chargebook_format::scaled::{Amount, Quantity};
use chargebook_sandbox::read::{ReadKind, SliceColumn};
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::{NO_DECIMAL, Text, Writer};
use foldhash::HashMap;

use crate::plan::{Slice, Slices, UsageKind, gpu_fraction};
use crate::program::Step;

/// `out` has the step's preamble, and `amounts` what each of the day's slices has been charged so far.
pub(super) fn request(
    mut out: Writer,
    step: &Step,
    slices: &Slices<'_>,
    batch: &[u32],
    amounts: &[Amount],
) -> Vec<u8> {
    out.reserve(batch.len() * step.reads.len() * 16 + 4096);
    out.column("slice.count", [batch.len() as i32]);
    for read in &step.reads {
        if let ReadKind::Slice(column) = &read.kind {
            ColumnWriter { out: &mut out, name: &read.name, slices, batch }.write(column, amounts);
        }
    }
    out.finish()
}

/// The labels and measures that the step reads and the slice's record lacks, as in `label.queue`.
pub(super) fn absent_names(step: &Step, slices: &Slices<'_>, slice: &Slice) -> Vec<String> {
    let mut absent = Vec::new();
    for read in &step.reads {
        let (prefix, field, name) = match &read.kind {
            ReadKind::Slice(SliceColumn::Label(name)) => ("label", TextField::Labels, name),
            ReadKind::Slice(SliceColumn::Measure(name) | SliceColumn::Portion(name)) => {
                ("measure", TextField::Measures, name)
            }
            _ => continue,
        };
        if value_of(slices.usage.records.text(field, slice.record as usize), name).is_empty() {
            absent.push(format!("{prefix}.{name}"));
        }
    }
    absent.sort();
    absent.dedup();
    absent
}

/// Writes one column of a batch.
struct ColumnWriter<'a> {
    out: &'a mut Writer,
    name: &'a str,
    slices: &'a Slices<'a>,
    batch: &'a [u32],
}

impl ColumnWriter<'_> {
    fn write(mut self, column: &SliceColumn, amounts: &[Amount]) {
        let slices = self.slices;
        let plan = self.slices.plan;
        let records = &slices.usage.records;
        let tree = &plan.program.tree;
        let row = |slice: &Slice| slice.record as usize;
        let kind = |slice: &Slice| slices.kinds.get(slice.kind);
        let local = |slice: &Slice| plan.local_hour(slice.hour);
        let measure = |slice: &Slice, name: &str| {
            let value = value_of(records.text(TextField::Measures, row(slice)), name);
            value.parse::<Decimal>().ok().map(Quantity::from)
        };
        match column {
            SliceColumn::Id => {
                self.texts(|slice| slice.record.into(), |slice| records.id(row(slice)))
            }
            SliceColumn::Time => {
                let times =
                    self.batch.iter().map(|index| local(&slices.all[*index as usize]).hours());
                self.out.column(self.name, times);
            }
            SliceColumn::Hours => {
                self.numbers(|slice| Some(in_hours(length_of(&slices.span(slice)))))
            }
            SliceColumn::CostCenter => {
                self.texts(|slice| kind(slice).center.into(), |slice| tree.key(kind(slice).center))
            }
            SliceColumn::Lineage => self.texts(
                |slice| {
                    u64::from(kind(slice).center) << 32 | u64::from(plan.eras[slice.hour as usize])
                },
                |slice| tree.lineage_text(kind(slice).center, local(slice)),
            ),
            SliceColumn::Quantity => self.numbers(|slice| Some(slice.quantity)),
            SliceColumn::Unit => self.of_kind(|kind| kind.unit),
            SliceColumn::Text(TextField::Sku) => self.of_kind(|kind| kind.sku),
            SliceColumn::Text(TextField::Class) => self.of_kind(|kind| kind.class),
            SliceColumn::Amount => {
                let so_far = self.batch.iter().map(|index| amounts[*index as usize].scaled());
                self.out.column(self.name, so_far);
            }
            SliceColumn::GpuFraction => self.numbers(|slice| {
                let gpu_row = Some(row(slice)).filter(|row| records.is_gpu_time(*row))?;
                gpu_fraction(plan.program, records, gpu_row).ok()?.rounded()
            }),
            SliceColumn::Text(field) => {
                let column = records.column(*field);
                self.texts(
                    |slice| column.number(row(slice)).into(),
                    |slice| column.get(row(slice)),
                );
            }
            SliceColumn::Level(field) => self.numbers(|slice| records.quantity(*field, row(slice))),
            SliceColumn::Part(field) => self
                .numbers(|slice| Some(slices.part(slice, records.quantity(*field, row(slice))?))),
            SliceColumn::Label(name) => {
                let labels = records.column(TextField::Labels);
                self.texts(
                    |slice| labels.number(row(slice)).into(),
                    |slice| value_of(labels.get(row(slice)), name),
                );
            }
            SliceColumn::Measure(name) => self.numbers(|slice| measure(slice, name)),
            SliceColumn::Portion(name) => {
                self.numbers(|slice| Some(slices.part(slice, measure(slice, name)?)))
            }
        }
    }

    #[inline]
    fn numbers(&mut self, number: impl Fn(&Slice) -> Option<Quantity>) {
        let slices = self.batch.iter().map(|index| &self.slices.all[*index as usize]);
        self.out.column(
            self.name,
            slices.map(|slice| number(slice).map_or(NO_DECIMAL, Quantity::scaled)),
        );
    }

    /// Like `texts`, for a text that is the same for all slices of a kind, which come together.
    fn of_kind(&mut self, number: impl Fn(&UsageKind) -> u32) {
        let slices = self.slices;
        let mut sent = HashMap::default();
        let mut cells = Vec::with_capacity(self.batch.len());
        for (kind, inputs) in slices.runs(self.batch) {
            let number = number(slices.kinds.get(kind));
            let text =
                sent.entry(number).or_insert_with(|| send(self.out, slices.kinds.text(number)));
            cells.resize(inputs.end, *text);
        }
        self.out.column(self.name, cells);
    }

    /// Slices with the same `key` have the same `text`, which is sent once.
    #[inline]
    fn texts<S: AsRef<str>>(&mut self, key: impl Fn(&Slice) -> u64, text: impl Fn(&Slice) -> S) {
        let mut sent = HashMap::default();
        let mut last_key = u64::MAX;
        let mut last_text = Text::NONE;
        let mut cells = Vec::with_capacity(self.batch.len());
        for slice in self.batch.iter().map(|index| &self.slices.all[*index as usize]) {
            let key = key(slice);
            if key != last_key {
                last_key = key;
                last_text =
                    *sent.entry(key).or_insert_with(|| send(self.out, text(slice).as_ref()));
            }
            cells.push(last_text);
        }
        self.out.column(self.name, cells);
    }
}

fn send(out: &mut Writer, text: &str) -> Text {
    if text.is_empty() { Text::NONE } else { out.text(text) }
}
