//! Usage records, held as columns. Every record in a [`Usage`] is within the limits here.

use std::ops::Range;

use chargebook_sdk::Decimal;

use super::array::{get_multiples, put_multiples};
use super::fraction::GpuFraction;
use super::numbers::NumberColumn;
use super::picks::Picks;
use super::text_column::TextColumn;
use super::texts::Texts;
use crate::blob::{Blob, Hash};
use crate::calendar::{DAY, Instant, Span};
use crate::codec::{Canonical, Document, get_many};
use crate::named_enum;
use crate::scaled::Quantity;

pub const MAX_GPU_COUNT: i128 = 1_000_000;
/// 16 TiB. It also bounds the denominator of a fraction.
pub const MAX_MEMORY_BYTES: i128 = 1 << 44;
/// Five years with two leap days, and a clock change.
pub const MAX_LENGTH: i64 = 1827 * DAY + DAY / 12;
/// The years 1970 to 2999 and a day to either side, in microseconds since 1970.
pub const INSTANTS: Range<i64> = -DAY..376_201 * DAY;
pub const GPU_HOURS: &str = "GPU-hours";
/// The measure that has the most memory that a record had in use on one device.
pub const MEMORY_PEAK: &str = "memory_peak_bytes";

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
    /// No number is negative. The first six are whole numbers, and the rest are scaled by 10^12.
    pub enum NumberField {
        GpuCount = "gpu_count",
        /// The fraction is in lowest terms. Absent when memory is to give the fraction.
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

    #[inline]
    pub fn is_whole(self) -> bool {
        self <= Self::MemoryUsed
    }
}

const TEXTS: usize = TextField::ALL.len();
const NUMBERS: usize = NumberField::ALL.len();

/// One record, whole.
#[derive(Clone, Debug, Default)]
pub struct Record<'a> {
    pub id: &'a str,
    pub start: Instant,
    pub end: Instant,
    pub texts: [&'a str; TEXTS],
    pub numbers: [Option<i128>; NUMBERS],
}

/// The pairs in a `labels` or `measures` text: a name, NUL, a value, NUL, in the order of names.
#[inline]
pub fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut parts = text.split_terminator('\0');
    std::iter::from_fn(move || Some((parts.next()?, parts.next()?)))
}

/// The value of that name among [`pairs`], or the empty text.
#[inline]
pub fn value_of<'a>(text: &'a str, name: &str) -> &'a str {
    pairs(text).find(|(own_name, _)| *own_name == name).map_or("", |(_, value)| value)
}

#[derive(Clone, Debug, Default)]
pub struct Usage {
    ids: Texts,
    /// In microseconds since 1970, like `ends`.
    starts: Vec<i64>,
    ends: Vec<i64>,
    texts: [TextColumn; TEXTS],
    numbers: [NumberColumn; NUMBERS],
}

/// A [`Usage`]'s last record. Each of its fields may be set once.
pub struct NewRecord<'a> {
    usage: &'a mut Usage,
    row: usize,
}

impl NewRecord<'_> {
    #[inline(always)]
    pub fn number(&mut self, field: NumberField, number: Option<i128>) {
        if let Some(number) = number {
            self.usage.numbers[field as usize].set(self.row, number.unsigned_abs());
        }
    }

    #[inline(always)]
    pub fn text(&mut self, field: TextField, text: &str) {
        self.usage.texts[field as usize].set(self.row, text);
    }

    /// Sets a field to what `typed` means. `meaning` is seldom called, since most texts recur.
    #[inline(always)]
    pub fn typed<'m, E>(
        &mut self,
        field: TextField,
        typed: &str,
        meaning: impl FnOnce() -> Result<&'m str, E>,
    ) -> Result<(), E> {
        let column = &mut self.usage.texts[field as usize];
        let number = column.dictionary.add_typed(typed, meaning)?;
        column.set_number(self.row, number);
        Ok(())
    }
}

impl Usage {
    #[inline]
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// Adds a record. `span` is in microseconds since 1970, as the columns hold it.
    #[inline(always)]
    pub fn begin(&mut self, id: &str, span: Range<i64>) -> NewRecord<'_> {
        self.ids.push(id);
        self.starts.push(span.start);
        self.ends.push(span.end);
        NewRecord { row: self.len() - 1, usage: self }
    }

    pub fn push(&mut self, record: &Record<'_>) {
        let mut new = self.begin(record.id, record.start.micros()..record.end.micros());
        for (field, text) in TextField::ALL.iter().zip(record.texts) {
            new.text(*field, text);
        }
        for (field, number) in NumberField::ALL.iter().zip(record.numbers) {
            new.number(*field, number);
        }
    }

    #[inline]
    pub fn id(&self, row: usize) -> &str {
        self.ids.get(row)
    }

    #[inline]
    pub fn id_bytes(&self, row: usize) -> &[u8] {
        self.ids.bytes(row)
    }

    #[inline]
    pub fn span(&self, row: usize) -> Span {
        Instant::from_micros(self.starts[row])..Instant::from_micros(self.ends[row])
    }

    /// The span, or for a record of no length the first microsecond from its start.
    #[inline]
    pub fn extent(&self, row: usize) -> Span {
        let start = self.starts[row];
        Instant::from_micros(start)..Instant::from_micros(self.ends[row].max(start + 1))
    }

    #[inline]
    pub fn column(&self, field: TextField) -> &TextColumn {
        &self.texts[field as usize]
    }

    #[inline]
    pub fn text(&self, field: TextField, row: usize) -> &str {
        self.column(field).get(row)
    }

    /// The integer that the column holds, whose scale depends on the field.
    #[inline]
    pub fn number(&self, field: NumberField, row: usize) -> Option<i128> {
        self.numbers[field as usize].get(row)
    }

    /// The value of any field, whole or not.
    #[inline]
    pub fn quantity(&self, field: NumberField, row: usize) -> Option<Quantity> {
        let number = self.number(field, row)?;
        let scaled = if field.is_whole() { number * Decimal::ONE.scaled() } else { number };
        Some(Quantity::from_scaled(scaled))
    }

    /// A GPU record that gives no count holds one device.
    #[inline]
    pub fn gpu_count(&self, row: usize) -> i128 {
        self.number(NumberField::GpuCount, row).unwrap_or(1)
    }

    /// `None` where the record leaves it to its memory request to give the fraction.
    #[inline]
    pub fn stated_fraction(&self, row: usize) -> Option<GpuFraction> {
        Some(GpuFraction {
            numerator: self.number(NumberField::FractionAbove, row)?,
            denominator: self.number(NumberField::FractionBelow, row)?,
        })
    }

    /// The record's memory request, over the memory of one device.
    #[inline]
    pub fn memory_fraction(&self, row: usize, device_bytes: u64) -> Option<GpuFraction> {
        let numerator = self.number(NumberField::MemoryRequest, row)?;
        Some(GpuFraction { numerator, denominator: device_bytes.into() })
    }

    #[inline]
    pub fn is_gpu_time(&self, row: usize) -> bool {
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

    /// The picked (part, row)s of `parts`, in that order. It frees the parts a column at a time, so
    /// the records are never held twice.
    pub(super) fn gather(mut parts: Vec<Self>, picks: Vec<(u32, u32)>) -> Self {
        fn take<T: Default>(parts: &mut [Usage], column: impl Fn(&mut Usage) -> &mut T) -> Vec<T> {
            parts.iter_mut().map(|part| std::mem::take(column(part))).collect()
        }
        let part_ids = take(&mut parts, |part| &mut part.ids);
        let mut ids =
            Texts::with_capacity(picks.len(), part_ids.iter().map(Texts::byte_count).sum());
        for (part, row) in &picks {
            ids.push(part_ids[*part as usize].get(*row as usize));
        }
        drop(part_ids);
        let places = Picks::new(parts.iter().map(Self::len), &picks);
        drop(picks);
        let starts = places.of(take(&mut parts, |part| &mut part.starts).into_iter());
        let ends = places.of(take(&mut parts, |part| &mut part.ends).into_iter());
        let texts = std::array::from_fn(|field| {
            let columns = take(&mut parts, |part| &mut part.texts[field]);
            TextColumn::gather(&Vec::from_iter(&columns), &places)
        });
        let numbers = std::array::from_fn(|field| {
            let columns = take(&mut parts, |part| &mut part.numbers[field]);
            NumberColumn::gather(&Vec::from_iter(&columns), &places)
        });
        Self { ids, starts, ends, texts, numbers }
    }

    pub fn record(&self, row: usize) -> Record<'_> {
        Record {
            id: self.id(row),
            start: Instant::from_micros(self.starts[row]),
            end: Instant::from_micros(self.ends[row]),
            texts: std::array::from_fn(|field| self.texts[field].get(row)),
            numbers: std::array::from_fn(|field| self.number(NumberField::ALL[field], row)),
        }
    }

    /// The ids alone, of an encoded document.
    pub fn decode_ids(bytes: &[u8]) -> crate::Result<Texts> {
        let (_, mut fields) = Self::split_tag(bytes)?;
        let damaged = || crate::Error::Corrupt("the ids of some usage cannot be read".to_owned());
        <Texts as Canonical>::get(&mut fields).ok_or_else(damaged)
    }

    /// From the first record's start to the last record's end.
    pub fn whole_extent(&self) -> Span {
        let extents = (0..self.len()).map(|row| self.extent(row));
        extents.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
    }
}

impl Usage {
    /// `between` is given `out` after each column, and may empty it.
    fn put_columns(&self, out: &mut Vec<u8>, mut between: impl FnMut(&mut Vec<u8>)) {
        self.ids.put(out);
        between(out);
        let first = self.starts.iter().copied().min().unwrap_or(0);
        first.put(out);
        put_multiples(self.starts.iter().map(|start| (start - first) as u64), out);
        put_multiples(self.starts.iter().zip(&self.ends).map(|(from, to)| (to - from) as u64), out);
        for column in &self.texts {
            between(out);
            column.put(out);
        }
        for column in &self.numbers {
            between(out);
            column.put(out);
        }
    }

    /// The hash of the document's blob, which is never held whole.
    pub fn blob_hash(&self) -> crate::Result<Hash> {
        let mut hasher = blake3::Hasher::new();
        let mut out = Self::tag(self.oldest_layout());
        out.reserve(self.ids.byte_count() + (self.len() * 32).min(8 << 20));
        // Hashing is quickest on long stretches.
        self.put_columns(&mut out, |out| {
            if out.len() > 8 << 20 {
                hasher.update(out);
                out.clear();
            }
        });
        Blob::check_size(hasher.update(&out).count())?;
        Ok(hasher.finalize().into())
    }
}

impl Document for Usage {
    const NAME: &'static str = "chargebook/usage";
}

impl Canonical for Usage {
    fn put(&self, out: &mut Vec<u8>) {
        out.reserve(self.ids.byte_count() + self.len() * 32);
        self.put_columns(out, |_| {});
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let ids: Texts = Canonical::get(input)?;
        let first = i64::get(input).filter(|first| INSTANTS.contains(first))?;
        let mut starts = get_multiples(input, ids.len(), INSTANTS.end - 1 - first)
            .filter(|after| after.contains(&0) || (after.is_empty() && first == 0))?;
        let mut ends = get_multiples(input, ids.len(), MAX_LENGTH)?;
        for (start, end) in starts.iter_mut().zip(&mut ends) {
            *start += first;
            *end += *start;
        }
        let texts = get_many(input, TEXTS, <TextColumn as Canonical>::get)?.try_into().ok()?;
        let mut numbers: [NumberColumn; NUMBERS] = Default::default();
        for (column, field) in numbers.iter_mut().zip(NumberField::ALL) {
            *column = NumberColumn::decode(input, ids.len(), field.most())?;
        }
        let numerators = &numbers[NumberField::FractionAbove as usize];
        let denominators = &numbers[NumberField::FractionBelow as usize];
        let is_sound = numerators.is_fraction_of(denominators);
        is_sound.then_some(Self { ids, starts, ends, texts, numbers })
    }
}
