//! Cuts a day's records at every local clock hour. A record's parts add up to it exactly, because
//! each is the difference of two rounded running totals.

use std::ops::Range;

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::mul_div;
use foldhash::HashMap;

use super::kinds::{Kind, Kinds, KindsBuilder};
use super::owners::{Labels, Owners, Sieve};
use crate::calendar::{Day, HOUR};
use crate::facts::{DayUsage, Dictionary, GPU_HOURS, NumberField, TextField, Texts, Usage};
use crate::program::{Program, Step};
use crate::run::Plan;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Slice {
    pub quantity: i128,
    pub record: u32,
    /// An index into the calendar's hours.
    pub hour: u32,
    pub kind: u32,
}

/// A day's slices, in the order of kind, hour and record.
pub(crate) struct Slices<'a> {
    pub plan: &'a Plan<'a>,
    pub usage: &'a DayUsage,
    pub kinds: Kinds,
    pub all: Vec<Slice>,
    /// The same in the order of records, for a pass that reads much of each record.
    pub by_record: Vec<Slice>,
    /// Where each kind's slices start, and where the last one's end.
    starts: Vec<usize>,
    /// For each of the program's filters, the kinds that pass it, in order.
    passing: Vec<Vec<u32>>,
}

/// The share of each device that a GPU record holds, as a numerator and a denominator.
#[inline]
pub(crate) fn fraction(program: &Program, usage: &Usage, row: usize) -> Result<(i128, i128)> {
    let stated = usage
        .number(NumberField::FractionAbove, row)
        .zip(usage.number(NumberField::FractionBelow, row));
    if let Some(fraction) = stated {
        return Ok(fraction);
    }
    let sku = usage.text(TextField::Sku, row);
    let memory = program.memory.get(sku).map(|bytes| i128::from(*bytes));
    let fraction = usage.number(NumberField::MemoryRequest, row).zip(memory);
    fraction.filter(|(request, memory)| request <= memory && *memory > 0).ok_or_else(|| {
        Error::refused(
            format!(
                "record `{}` requests memory that SKU `{sku}` is not known to have",
                usage.id(row)
            ),
            format!(
                "give the memory of one device under [skus], as in {sku} = {{ memory = \"80Gi\" }}"
            ),
        )
    })
}

/// The part of a record's `total` that falls within `hour`.
#[inline]
pub(crate) fn part(total: i128, record: &Range<i64>, hour: &Range<i64>) -> i128 {
    if hour.start <= record.start && record.end <= hour.end {
        return total;
    }
    between(record, hour, |micros| {
        mul_div(total, micros.into(), (record.end - record.start).into())
    })
}

#[inline]
fn between(record: &Range<i64>, hour: &Range<i64>, up_to: impl Fn(i64) -> Option<i128>) -> i128 {
    let at = |instant: i64| match instant.clamp(record.start, record.end) - record.start {
        0 => 0,
        micros => up_to(micros).unwrap_or(0),
    };
    at(hour.end) - at(hour.start)
}

#[inline]
fn gpu_hours(
    count: i128,
    (above, below): (i128, i128),
    record: &Range<i64>,
    hour: &Range<i64>,
) -> i128 {
    let one = Decimal::ONE.scaled() as u64;
    between(record, hour, |micros| match u64::try_from(below) {
        // Whole hours of a decimal fraction are most of all usage, and need no wide division.
        Ok(below) if micros == HOUR && one.is_multiple_of(below) => {
            Some(count * above * i128::from(one / below))
        }
        _ => mul_div(count * above * i128::from(micros), one.into(), below * i128::from(HOUR)),
    })
}

/// The numbers in `to` of each text in `from`.
fn renumber(from: &Texts, to: &mut Dictionary) -> Vec<u32> {
    from.iter().map(|text| to.add(text)).collect()
}

impl<'a> Slices<'a> {
    pub fn cut(plan: &'a Plan<'a>, day: &Day, usage: &'a DayUsage) -> Result<Self> {
        let (program, calendar, records) = (plan.program, plan.calendar, &usage.records);
        let mut kinds = KindsBuilder::default();
        let [skus, classes, units] =
            [TextField::Sku, TextField::Class, TextField::Unit].map(|field| {
                (
                    records.column(field),
                    renumber(records.column(field).dictionary.texts(), &mut kinds.texts),
                )
            });
        let labels = Labels::new(records, program.rules.dimensions.iter().map(String::as_str));
        let dimensions = renumber(labels.texts.texts(), &mut kinds.texts);
        let gpu_unit = kinds.texts.add(GPU_HOURS);
        let (mut owners, mut sieve) =
            (Owners::new(plan, records), Sieve::new(&program.filters, records));

        let mut slices = Vec::with_capacity(records.len());
        let mut first = day.hours.start;
        for row in 0..records.len() {
            let (span, extent) = (records.span(row), records.extent(row));
            let own_quantity = records.number(NumberField::Quantity, row);
            let count = records.number(NumberField::GpuCount, row).unwrap_or(1);
            let fraction =
                if own_quantity.is_none() { fraction(program, records, row)? } else { (0, 1) };
            let [sku, class, unit] =
                [&skus, &classes, &units].map(|(column, new)| new[column.number(row) as usize]);
            let unit = if own_quantity.is_none() { gpu_unit } else { unit };
            let (dimensions, filters) =
                (dimensions[labels.number(row) as usize], sieve.passed(row, &mut kinds.texts));
            while first < day.hours.end && calendar.span(first).end <= span.start {
                first += 1;
            }
            for hour in
                (first..day.hours.end).take_while(|hour| calendar.hours[*hour].start < extent.end)
            {
                let quantity = match own_quantity {
                    Some(total) => part(total, &span, &calendar.span(hour)),
                    None => gpu_hours(count, fraction, &span, &calendar.span(hour)),
                };
                let center = owners.center(row, hour);
                let kind = kinds.add(Kind {
                    center,
                    moved_at: plan.moves.latest(center, hour as u32),
                    sku,
                    class,
                    dimensions,
                    unit,
                    filters,
                });
                slices.push(Slice { quantity, record: row as u32, hour: hour as u32, kind });
            }
        }
        let (kinds, numbers) = kinds.finish();
        slices.iter_mut().for_each(|slice| slice.kind = numbers[slice.kind as usize]);
        let (all, starts) = by_kind(&slices, numbers.len());
        let mut passing = vec![Vec::new(); program.filters.len()];
        let mut passed: HashMap<u32, Vec<usize>> = HashMap::default();
        for (kind, number) in kinds.all.iter().zip(0..) {
            let ones = || kinds.text(kind.filters).match_indices('1').map(|(at, _)| at).collect();
            let filters = passed.entry(kind.filters).or_insert_with(ones);
            filters.iter().for_each(|filter| passing[*filter].push(number));
        }
        Ok(Self { plan, usage, kinds, all, by_record: slices, starts, passing })
    }

    pub fn of_kind(&self, kind: u32) -> Range<usize> {
        self.starts[kind as usize]..self.starts[kind as usize + 1]
    }

    /// The kinds that may be in the step's scope, in order.
    pub fn kinds_in_scope(&self, step: &Step) -> impl Iterator<Item = u32> {
        let all = step.scope.is_none().then_some(0..self.kinds.all.len() as u32);
        all.into_iter()
            .chain(step.members.iter().map(|center| self.kinds.of_center(*center)))
            .flatten()
    }

    /// The slices that a step selects, in order.
    pub fn selected(&self, step: &Step) -> Vec<u32> {
        let (tree, hours) = (&self.plan.program.tree, &self.plan.calendar.hours);
        let eras = &self.plan.era_starts;
        let candidates = match step.filter.filter(|_| step.scope.is_none()) {
            Some(filter) => self.passing[filter].clone(),
            None => self.kinds_in_scope(step).collect(),
        };
        let mut selected = Vec::new();
        for number in candidates {
            let (kind, own) = (self.kinds.get(number), self.of_kind(number));
            let covers = |local| step.covers(tree, kind.center, local);
            if !step.matches(self.kinds.text(kind.filters)) {
                continue;
            }
            if eras.len() <= own.len() && eras.iter().copied().all(covers) {
                selected.extend(own.start as u32..own.end as u32);
            } else {
                let covered =
                    own.filter(|index| covers(hours[self.all[*index].hour as usize].local));
                selected.extend(covered.map(|index| index as u32));
            }
        }
        selected
    }

    /// Cuts some selected slices where their kind changes. Each run is a kind and a range of `batch`.
    pub fn runs<'s>(&'s self, batch: &'s [u32]) -> impl Iterator<Item = (u32, Range<usize>)> + 's {
        let (mut start, mut next) = (0, 0);
        std::iter::from_fn(move || {
            let first = *batch.get(start)? as usize;
            // It is mostly the next kind, and the slice itself is seldom in the processor's cache.
            let kind =
                if self.starts[next as usize] == first { next } else { self.all[first].kind };
            next = kind + 1;
            let end = self.starts[kind as usize + 1];
            let own = &batch[start..batch.len().min(start + end - first)];
            let is_own = |index: &u32| (*index as usize) < end;
            let length = if own.last().is_some_and(is_own) {
                own.len()
            } else {
                own.partition_point(is_own)
            };
            start += length;
            Some((kind, start - length..start))
        })
    }

    /// The instants that a slice covers.
    pub fn span(&self, slice: &Slice) -> Range<i64> {
        let (record, hour) = (
            self.usage.records.span(slice.record as usize),
            self.plan.calendar.span(slice.hour as usize),
        );
        record.start.max(hour.start)..record.end.min(hour.end)
    }

    /// The slice's part of a number of its record.
    #[inline]
    pub fn part(&self, slice: &Slice, total: i128) -> i128 {
        part(
            total,
            &self.usage.records.span(slice.record as usize),
            &self.plan.calendar.span(slice.hour as usize),
        )
    }
}

/// A counting sort, which keeps the order of records within a kind and an hour.
fn by_kind(slices: &[Slice], kinds: usize) -> (Vec<Slice>, Vec<usize>) {
    let mut starts = vec![0; kinds + 1];
    slices.iter().for_each(|slice| starts[slice.kind as usize + 1] += 1);
    (1..starts.len()).for_each(|kind| starts[kind] += starts[kind - 1]);
    let (mut sorted, mut next) = (vec![Slice::default(); slices.len()], starts.clone());
    for slice in slices {
        sorted[next[slice.kind as usize]] = *slice;
        next[slice.kind as usize] += 1;
    }
    // Only a record of several hours can have put them out of order.
    if slices.is_sorted_by_key(|slice| slice.hour) {
        return (sorted, starts);
    }
    starts
        .array_windows()
        .for_each(|[start, end]| sorted[*start..*end].sort_by_key(|slice| slice.hour));
    (sorted, starts)
}
