//! Cuts a day's records into slices, at every local clock hour.

use std::ops::Range;

use chargebook_format::Result;
use chargebook_format::calendar::{Day, Span};
use chargebook_format::facts::{DayUsage, Dictionary, GPU_HOURS, TextField, Texts};
use chargebook_format::scaled::Quantity;
use foldhash::HashMap;

use super::kinds::{Kinds, KindsBuilder, UsageKind};
use super::owners::{Labels, Owners, StepFilters};
use super::period::Plan;
use super::quantities::Used;
use crate::program::{FilterResults, Step};

#[derive(Clone, Copy, Debug, Default)]
pub struct Slice {
    pub quantity: Quantity,
    /// A row of the day's records.
    pub record: u32,
    /// An index into the calendar's hours.
    pub hour: u32,
    pub kind: u32,
}

/// The slices of one pass, in the order of kind, hour and record.
pub struct Slices<'a> {
    pub plan: &'a Plan<'a>,
    pub usage: &'a DayUsage,
    pub kinds: Kinds,
    pub all: Vec<Slice>,
    /// The same slices in the order of records, for a pass that reads much of each record.
    pub by_record: Vec<Slice>,
    /// Where each kind's slices start, and where the last kind's end.
    starts: Vec<usize>,
    /// For each of the program's filters, the kinds that pass it, in order.
    passing: Vec<Vec<u32>>,
}

/// The numbers in `to` of each text in `from`.
fn renumber(from: &Texts, to: &mut Dictionary) -> Vec<u32> {
    from.iter().map(|text| to.add(text)).collect()
}

/// The slices in the order of records, with the numbers that `kinds` gave.
pub(super) fn scan(
    plan: &Plan<'_>,
    day: &Day,
    usage: &DayUsage,
    kinds: &mut KindsBuilder,
) -> Result<Vec<Slice>> {
    let program = plan.program;
    let calendar = plan.calendar;
    let records = &usage.records;
    let [skus, classes, units] = [TextField::Sku, TextField::Class, TextField::Unit].map(|field| {
        (
            records.column(field),
            renumber(records.column(field).dictionary.texts(), &mut kinds.texts),
        )
    });
    let labels = Labels::new(records, program.rules.dimensions.iter().map(String::as_str));
    let dimensions = renumber(labels.texts.texts(), &mut kinds.texts);
    let gpu_unit = kinds.texts.add(GPU_HOURS);
    let mut owners = Owners::new(plan, records);
    let mut step_filters = StepFilters::new(&program.filters, records);

    let mut slices = Vec::with_capacity(records.len());
    let mut first = day.hours.start;
    for row in 0..records.len() {
        let span = records.span(row);
        let extent = records.extent(row);
        // Records come in the order of their starts.
        if extent.start >= day.span.end {
            break;
        }
        if extent.end <= day.span.start {
            continue;
        }
        let used = Used::of(program, records, row)?;
        let [sku, class, unit] =
            [&skus, &classes, &units].map(|(column, new)| new[column.number(row) as usize]);
        let unit = if matches!(used, Used::GpuTime { .. }) { gpu_unit } else { unit };
        let dimensions = dimensions[labels.number(row) as usize];
        let filters = step_filters.results(row, &mut kinds.texts);
        while first < day.hours.end && calendar.span(first).end <= span.start {
            first += 1;
        }
        for hour in
            (first..day.hours.end).take_while(|hour| calendar.hours[*hour].start < extent.end)
        {
            let quantity = used.within(&span, &calendar.span(hour));
            let center = owners.center(row, hour);
            let kind = kinds.add(UsageKind {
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
    Ok(slices)
}

impl<'a> Slices<'a> {
    /// `day` may be one of a day's passes.
    pub fn cut(plan: &'a Plan<'a>, day: &Day, usage: &'a DayUsage) -> Result<Self> {
        Self::cut_among(KindsBuilder::default(), plan, day, usage)
    }

    /// The `kinds` are numbered too, whether or not a slice has them.
    pub(super) fn cut_among(
        mut kinds: KindsBuilder,
        plan: &'a Plan<'a>,
        day: &Day,
        usage: &'a DayUsage,
    ) -> Result<Self> {
        let program = plan.program;
        let mut slices = scan(plan, day, usage, &mut kinds)?;
        let (kinds, numbers) = kinds.finish();
        for slice in &mut slices {
            slice.kind = numbers[slice.kind as usize];
        }
        let (all, starts) = by_kind(&slices, numbers.len());
        let mut passing = vec![Vec::new(); program.filters.len()];
        let mut passed: HashMap<u32, Vec<usize>> = HashMap::default();
        for (kind, number) in kinds.all.iter().zip(0..) {
            let results = FilterResults(kinds.text(kind.filters));
            for filter in passed.entry(kind.filters).or_insert_with(|| results.passed()) {
                passing[*filter].push(number);
            }
        }
        Ok(Self { plan, usage, kinds, all, by_record: slices, starts, passing })
    }

    #[inline]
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
        let tree = &self.plan.program.tree;
        let hours = &self.plan.calendar.hours;
        let eras = &self.plan.era_starts;
        let candidates = match step.filter.filter(|_| step.scope.is_none()) {
            Some(filter) => self.passing[filter].clone(),
            None => self.kinds_in_scope(step).collect(),
        };
        let mut selected = Vec::new();
        for number in candidates {
            let kind = self.kinds.get(number);
            let own = self.of_kind(number);
            let covers = |local| step.covers(tree, kind.center, local);
            if !self.kinds.passes(kind, step.filter) {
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
        let mut start = 0;
        let mut next = 0;
        std::iter::from_fn(move || {
            let first = *batch.get(start)? as usize;
            // A run is mostly of the next kind, and the slice itself is seldom in the processor's cache.
            let is_next = self.starts[next as usize] == first && !self.of_kind(next).is_empty();
            let kind = if is_next { next } else { self.all[first].kind };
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

    /// The id of the slice's record.
    #[inline]
    pub fn record_id(&self, slice: &Slice) -> &'a str {
        self.usage.records.id(slice.record as usize)
    }

    #[inline]
    pub fn sku(&self, slice: &Slice) -> &str {
        self.kinds.text(self.kinds.get(slice.kind).sku)
    }

    /// The instants that a slice covers.
    #[inline]
    pub fn span(&self, slice: &Slice) -> Span {
        let record = self.usage.records.span(slice.record as usize);
        let hour = self.plan.calendar.span(slice.hour as usize);
        record.start.max(hour.start)..record.end.min(hour.end)
    }

    /// The slice's part of a number of its record.
    #[inline(always)]
    pub fn part(&self, slice: &Slice, total: Quantity) -> Quantity {
        Used::Total(total).within(
            &self.usage.records.span(slice.record as usize),
            &self.plan.calendar.span(slice.hour as usize),
        )
    }
}

/// A counting sort, which keeps the order of records within a kind and an hour.
fn by_kind(slices: &[Slice], kinds: usize) -> (Vec<Slice>, Vec<usize>) {
    let mut starts = vec![0; kinds + 1];
    for slice in slices {
        starts[slice.kind as usize + 1] += 1;
    }
    for kind in 1..starts.len() {
        starts[kind] += starts[kind - 1];
    }
    let mut sorted = vec![Slice::default(); slices.len()];
    let mut next = starts.clone();
    for slice in slices {
        sorted[next[slice.kind as usize]] = *slice;
        next[slice.kind as usize] += 1;
    }
    // Only a record of several hours can have put the hours out of order.
    if slices.is_sorted_by_key(|slice| slice.hour) {
        return (sorted, starts);
    }
    for [start, end] in starts.array_windows() {
        sorted[*start..*end].sort_by_key(|slice| slice.hour);
    }
    (sorted, starts)
}
