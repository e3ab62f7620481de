//! The price stage: one step over one day's slices, a batch to a call.

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::{NO_DECIMAL, Text, Writer, mul_div};
use foldhash::HashMap;

use super::kinds::Kind;
use super::response::{Inputs, Outcome, Response};
use super::slices::{Slice, Slices, fraction};
use crate::Result;
use crate::calendar::{Day, in_hours};
use crate::facts::{TextField, value_of};
use crate::program::{SliceColumn, Step, What};
use crate::run::{Input, Job, Output, Payer, Place, Seen, SliceView};
use crate::sandbox::Fault;

/// Fewer would not pay for an instance, and more would fall out of the processor's cache.
const BATCH_SLICES: usize = 4096;

/// `amounts` has what each slice has been charged so far in the step's pool.
pub(crate) fn price(
    job: &Job<'_>,
    step: &Step,
    day: &Day,
    slices: &Slices<'_>,
    selected: &[u32],
    amounts: &mut [i128],
) -> Result<Result<Output, Fault>> {
    if selected.is_empty() {
        return Ok(Ok(Output::default()));
    }
    let preamble = job.plan.preamble(step)?;
    let batches: Vec<&[u32]> = selected.chunks(BATCH_SLICES).collect();
    let so_far = &*amounts;
    let answered = job.each_call(&batches, |part, batch| {
        let place = Place { day: day.number(), step: step.index, part: part as u32 };
        let request = request(preamble.clone(), step, slices, batch, so_far);
        let describe = |input: usize| {
            let slice = SliceView::new(slices, batch[input] as usize);
            format!("record `{}` at {}", slice.id(), job.plan.calendar.show(slice.span().start))
        };
        job.call(
            place,
            &request,
            Inputs { main: batch.len(), ..Inputs::default() },
            &describe,
            |response, output| {
                job.show(place, response, |verdict| seen(slices, batch[verdict.input]));
                take_in(step, slices, batch, so_far, response, output)
            },
        )
    })?;
    Ok(answered.map(|(output, totals)| {
        for (batch, totals) in batches.iter().zip(totals) {
            batch.iter().zip(totals).for_each(|(index, total)| amounts[*index as usize] = total);
        }
        output
    }))
}

fn seen<'a>(slices: &'a Slices<'a>, index: u32) -> Seen<'a> {
    let view = SliceView::new(slices, index as usize);
    Seen {
        payer: view.cost_center(),
        sku: view.sku(),
        dimensions: view.dimensions(),
        input: Input::Slice(view),
    }
}

/// Returns each slice's new amount so far.
fn take_in(
    step: &Step,
    slices: &Slices<'_>,
    batch: &[u32],
    so_far: &[i128],
    response: &Response<'_>,
    output: &mut Output,
) -> Result<Vec<i128>, Fault> {
    let mut totals: Vec<i128> = batch.iter().map(|index| so_far[*index as usize]).collect();
    let charged = Charged { step, slices, batch, response, totals: &mut totals, output };
    match response.long_numbers() {
        Some(numbers) => charged.add_up(numbers),
        None => charged.add_up(response.numbers()),
    }
    if response.has_unrated() {
        note_unrated(step, slices, batch, response, output);
    }
    match totals.iter().position(|total| Decimal::from_scaled(*total).is_none()) {
        None => Ok(totals),
        Some(input) => {
            let id = slices.usage.records.id(slices.all[batch[input] as usize].record as usize);
            Err(Fault(format!("took the amount of record `{id}` past 10^15, an overflow")))
        }
    }
}

struct Charged<'a> {
    step: &'a Step,
    slices: &'a Slices<'a>,
    batch: &'a [u32],
    response: &'a Response<'a>,
    totals: &'a mut [i128],
    output: &'a mut Output,
}

impl Charged<'_> {
    /// Adds each charge's quantity and amount to its kind's sums, and its amount to its slice's total.
    #[inline(never)]
    fn add_up(self, mut numbers: impl Iterator<Item = (i128, i128)>) {
        for (rule, counts) in self.response.counts().enumerate() {
            for (kind, inputs) in self.slices.runs(self.batch) {
                let (mut sums, mut any) = ((0, 0), 0);
                for (count, total) in counts[inputs.clone()].iter().zip(&mut self.totals[inputs]) {
                    any |= count;
                    for _ in 0..*count {
                        let Some((quantity, amount)) = numbers.next() else { return };
                        *total += amount;
                        sums = (sums.0 + quantity, sums.1 + amount);
                    }
                }
                if any != 0 {
                    let moved_at = self.slices.kinds.get(kind).moved_at;
                    self.output.add(self.step, rule, (Payer::of_kind(kind), moved_at), sums);
                }
            }
        }
    }
}

fn note_unrated(
    step: &Step,
    slices: &Slices<'_>,
    batch: &[u32],
    response: &Response<'_>,
    output: &mut Output,
) {
    response.each_verdict(|verdict| {
        if verdict.outcome == Outcome::Unrated {
            let slice = &slices.all[batch[verdict.input] as usize];
            let sku = slices.kinds.text(slices.kinds.get(slice.kind).sku);
            let example = || format!("record `{}`", slices.usage.records.id(slice.record as usize));
            let reason = response.reason(&verdict);
            output.findings.unrated(Some(step.index), reason, sku, slice.quantity, example);
        }
    });
}

fn request(
    mut out: Writer,
    step: &Step,
    slices: &Slices<'_>,
    batch: &[u32],
    amounts: &[i128],
) -> Vec<u8> {
    out.reserve(batch.len() * step.reads.len() * 16 + 4096);
    out.column("slice.count", [batch.len() as i32]);
    for read in &step.reads {
        if let What::Slice(column) = &read.what {
            Batch { out: &mut out, name: &read.name, slices, batch }.write(column, amounts);
        }
    }
    out.finish()
}

/// Writes one column of a batch.
struct Batch<'a> {
    out: &'a mut Writer,
    name: &'a str,
    slices: &'a Slices<'a>,
    batch: &'a [u32],
}

impl Batch<'_> {
    fn write(mut self, column: &SliceColumn, amounts: &[i128]) {
        let (slices, plan) = (self.slices, self.slices.plan);
        let (records, tree) = (&slices.usage.records, &plan.program.tree);
        let row = |slice: &Slice| slice.record as usize;
        let kind = |slice: &Slice| slices.kinds.get(slice.kind);
        let local = |slice: &Slice| plan.calendar.hours[slice.hour as usize].local;
        let measure = |slice: &Slice, name: &str| {
            let value = value_of(records.text(TextField::Measures, row(slice)), name);
            value.parse::<Decimal>().ok().map(Decimal::scaled)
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
            SliceColumn::Hours => self.numbers(|slice| {
                Some(slices.span(slice)).map(|span| in_hours(span.end - span.start))
            }),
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
                self.out.column(self.name, self.batch.iter().map(|index| amounts[*index as usize]))
            }
            SliceColumn::GpuFraction => self.numbers(|slice| {
                let gpu_row = Some(row(slice)).filter(|row| records.is_gpu_time(*row))?;
                let (above, below) = fraction(plan.program, records, gpu_row).ok()?;
                mul_div(above, Decimal::ONE.scaled(), below)
            }),
            SliceColumn::Text(field) => {
                let column = records.column(*field);
                self.texts(
                    |slice| column.number(row(slice)).into(),
                    |slice| column.get(row(slice)),
                );
            }
            SliceColumn::Level(field) => {
                let scale = if field.is_whole() { Decimal::ONE.scaled() } else { 1 };
                self.numbers(|slice| Some(records.number(*field, row(slice))? * scale));
            }
            SliceColumn::Part(field) => {
                self.numbers(|slice| Some(slices.part(slice, records.number(*field, row(slice))?)))
            }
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
    fn numbers(&mut self, number: impl Fn(&Slice) -> Option<i128>) {
        let slices = self.batch.iter().map(|index| &self.slices.all[*index as usize]);
        self.out.column(self.name, slices.map(|slice| number(slice).unwrap_or(NO_DECIMAL)));
    }

    /// As `texts`, for what is the same for all slices of a kind, which come together.
    fn of_kind(&mut self, number: impl Fn(&Kind) -> u32) {
        let (slices, mut sent) = (self.slices, HashMap::default());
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
        let (mut sent, mut last) = (HashMap::default(), (u64::MAX, Text::NONE));
        let mut cells = Vec::with_capacity(self.batch.len());
        for slice in self.batch.iter().map(|index| &self.slices.all[*index as usize]) {
            let key = key(slice);
            if key != last.0 {
                last =
                    (key, *sent.entry(key).or_insert_with(|| send(self.out, text(slice).as_ref())));
            }
            cells.push(last.1);
        }
        self.out.column(self.name, cells);
    }
}

fn send(out: &mut Writer, text: &str) -> Text {
    if text.is_empty() { Text::NONE } else { out.text(text) }
}
