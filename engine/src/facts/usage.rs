//! Usage records, held as columns. Every record in a [`Usage`] is within the limits here.

use std::ops::Range;

use chargebook_sdk::Decimal;

use super::numbers::NumberColumn;
use super::texts::{TextColumn, Texts};
use crate::calendar::{DAY, SECOND};
use crate::codec::{Canonical, Document, get_many, named_enum};

pub const MAX_GPU_COUNT: i128 = 1_000_000;
/// 16 TiB. It also bounds the denominator of a fraction.
pub const MAX_MEMORY_BYTES: i128 = 1 << 44;
/// Five years with two leap days, and a clock change.
pub const MAX_LENGTH: i64 = 1827 * DAY + DAY / 12;
/// The years 1970 to 2999, and a day to either side.
pub const INSTANTS: Range<i64> = -DAY..376_201 * DAY;
pub(crate) const GPU_HOURS: &str = "GPU-hours";

named_enum! {
    /// Empty means not reported. SKU and cost center are in lower case.
    pub enum TextField {
        Sku = "sku",
        CostCenter = "cost_center",
        Class = "class",
        ComputeMode = "compute_mode",
        EnergyBoundary = "energy_boundary",
        Unit = "unit",
        Workload = "workload",
        Device = "device",
        Node = "node",
        Cluster = "cluster",
        /// See [`pairs`].
        Labels = "labels",
        /// Pairs whose values are decimals.
        Measures = "measures",
    }
}

named_enum! {
    /// None is negative. The first six are whole numbers, and the rest are scaled by 10^12.
    pub enum NumberField {
        GpuCount = "gpu_count",
        /// With its denominator, in lowest terms. Absent when memory is to give the fraction.
        FractionAbove = "fraction_numerator",
        FractionBelow = "fraction_denominator",
        MemoryRequest = "memory_request",
        MemoryLimit = "memory_limit",
        MemoryUsed = "memory_used",
        Utilization = "utilization",
        EnergyKwh = "energy_kwh",
        Tasks = "tasks",
        FailedTasks = "failed_tasks",
        /// Present exactly when the record is not GPU time.
        Quantity = "quantity",
    }
}

impl NumberField {
    fn most(self) -> i128 {
        match self {
            Self::GpuCount => MAX_GPU_COUNT,
            Self::Utilization => Decimal::ONE.scaled(),
            _ if self.is_whole() => MAX_MEMORY_BYTES,
            _ => Decimal::MAX.scaled(),
        }
    }

    pub(crate) fn is_whole(self) -> bool {
        self <= Self::MemoryUsed
    }
}

const TEXTS: usize = TextField::ALL.len();
const NUMBERS: usize = NumberField::ALL.len();

/// One record, on its way in.
#[derive(Clone, Debug, Default)]
pub struct Record<'a> {
    pub id: &'a str,
    pub start: i64,
    pub end: i64,
    pub texts: [&'a str; TEXTS],
    pub numbers: [Option<i128>; NUMBERS],
}

/// The pairs in a `labels` or `measures` text: a name, NUL, a value, NUL, in the order of names.
pub(crate) fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut parts = text.split_terminator('\0');
    std::iter::from_fn(move || Some((parts.next()?, parts.next()?)))
}

/// The value of that name among [`pairs`], or the empty text.
pub(crate) fn value_of<'a>(text: &'a str, name: &str) -> &'a str {
    pairs(text).find(|pair| pair.0 == name).map_or("", |pair| pair.1)
}

#[derive(Clone, Debug, Default)]
pub struct Usage {
    ids: Texts,
    starts: Vec<i64>,
    ends: Vec<i64>,
    texts: [TextColumn; TEXTS],
    numbers: [NumberColumn; NUMBERS],
}

impl Usage {
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    pub fn push(&mut self, record: &Record<'_>) {
        let row = self.len();
        self.ids.push(record.id);
        self.starts.push(record.start);
        self.ends.push(record.end);
        for (column, text) in self.texts.iter_mut().zip(&record.texts) {
            column.set(row, text);
        }
        for (column, number) in self.numbers.iter_mut().zip(&record.numbers) {
            if let Some(number) = number {
                column.set(row, number.unsigned_abs());
            }
        }
    }

    #[inline]
    pub fn id(&self, row: usize) -> &str {
        self.ids.get(row)
    }

    #[inline]
    pub fn span(&self, row: usize) -> Range<i64> {
        self.starts[row]..self.ends[row]
    }

    /// The span, or for a record of no length the first microsecond from its start.
    #[inline]
    pub fn extent(&self, row: usize) -> Range<i64> {
        self.starts[row]..self.ends[row].max(self.starts[row] + 1)
    }

    #[inline]
    pub(crate) fn column(&self, field: TextField) -> &TextColumn {
        &self.texts[field as usize]
    }

    #[inline]
    pub(crate) fn text(&self, field: TextField, row: usize) -> &str {
        self.column(field).get(row)
    }

    #[inline]
    pub(crate) fn number(&self, field: NumberField, row: usize) -> Option<i128> {
        self.numbers[field as usize].get(row)
    }

    #[inline]
    pub(crate) fn is_gpu_time(&self, row: usize) -> bool {
        self.number(NumberField::Quantity, row).is_none()
    }

    /// Whether two records of one id say the same.
    pub fn same(&self, row: usize, other: &Self, other_row: usize) -> bool {
        self.span(row) == other.span(other_row)
            && TextField::ALL
                .iter()
                .all(|field| self.text(*field, row) == other.text(*field, other_row))
            && NumberField::ALL
                .iter()
                .all(|field| self.number(*field, row) == other.number(*field, other_row))
    }

    /// The picked (part, row)s of `parts`, in that order.
    pub fn gather(parts: &[&Self], picks: &[(u32, u32)]) -> Self {
        let rows = || picks.iter().map(|(part, row)| (parts[*part as usize], *row as usize));
        let mut ids = Texts::with_rows(picks.len());
        rows().for_each(|(part, row)| ids.push(part.id(row)));
        let text = |field: usize| {
            TextColumn::gather(
                &parts.iter().map(|part| &part.texts[field]).collect::<Vec<_>>(),
                picks,
            )
        };
        let number = |field: usize| {
            NumberColumn::gather(
                &parts.iter().map(|part| &part.numbers[field]).collect::<Vec<_>>(),
                picks,
            )
        };
        Self {
            ids,
            starts: rows().map(|(part, row)| part.starts[row]).collect(),
            ends: rows().map(|(part, row)| part.ends[row]).collect(),
            texts: std::array::from_fn(text),
            numbers: std::array::from_fn(number),
        }
    }

    pub fn record(&self, row: usize) -> Record<'_> {
        Record {
            id: self.id(row),
            start: self.starts[row],
            end: self.ends[row],
            texts: std::array::from_fn(|field| self.texts[field].get(row)),
            numbers: std::array::from_fn(|field| self.number(NumberField::ALL[field], row)),
        }
    }

    /// From the first record's start to the last one's end.
    pub fn whole_extent(&self) -> Range<i64> {
        let extents = (0..self.len()).map(|row| self.extent(row));
        extents.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
    }

    fn is_sound(&self) -> bool {
        let within = |(field, column): (&NumberField, &NumberColumn)| {
            column.is_within(self.len(), field.most())
        };
        let fraction = |row| match (
            self.number(NumberField::FractionAbove, row),
            self.number(NumberField::FractionBelow, row),
        ) {
            (Some(above), Some(below)) => above <= below && below > 0,
            (above, below) => above == below,
        };
        NumberField::ALL.iter().zip(&self.numbers).all(within) && (0..self.len()).all(fraction)
    }
}

impl Document for Usage {
    const TAG: &'static str = "chargebook/usage/1";
}

impl Canonical for Usage {
    fn put(&self, out: &mut Vec<u8>) {
        out.reserve(self.len() * 64);
        self.ids.put(out);
        let in_seconds = self.starts.iter().chain(&self.ends).all(|instant| instant % SECOND == 0);
        let ticks = |micros: i64| if in_seconds { micros / SECOND } else { micros };
        in_seconds.put(out);
        let mut before = 0;
        for start in &self.starts {
            ticks(start - std::mem::replace(&mut before, *start)).put(out);
        }
        self.starts
            .iter()
            .zip(&self.ends)
            .for_each(|(start, end)| (ticks(end - start) as u64).put(out));
        self.texts.iter().for_each(|column| column.put(out));
        self.numbers.iter().for_each(|column| column.put(out));
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let ids: Texts = Canonical::get(input)?;
        let tick = if bool::get(input)? { SECOND } else { 1 };
        let mut start = 0i64;
        let starts = get_many(input, ids.len(), |input| {
            start = start.checked_add(i64::get(input)?.checked_mul(tick)?)?;
            INSTANTS.contains(&start).then_some(start)
        })?;
        let mut each_start = starts.iter();
        let ends = get_many(input, ids.len(), |input| {
            let length = i64::try_from(u64::get(input)?).ok()?.checked_mul(tick)?;
            each_start.next().filter(|_| length <= MAX_LENGTH).map(|start| start + length)
        })?;
        let texts = get_many(input, TEXTS, <TextColumn as Canonical>::get)?.try_into().ok()?;
        let numbers =
            get_many(input, NUMBERS, <NumberColumn as Canonical>::get)?.try_into().ok()?;
        Some(Self { ids, starts, ends, texts, numbers }).filter(Self::is_sound)
    }
}
