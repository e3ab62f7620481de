//! How much of a record falls in one hour. A record's parts add up to it exactly, because each is the
//! difference of two rounded running totals.

use chargebook_format::calendar::{HOUR, Instant, Span, length_of};
use chargebook_format::facts::{GpuFraction, NumberField, TextField, Usage};
use chargebook_format::scaled::Quantity;
use chargebook_format::{Error, Result};

use crate::program::Program;

/// The share of each device that a GPU record holds: as it states it, or else by its memory request.
#[inline]
pub fn gpu_fraction(program: &Program, usage: &Usage, row: usize) -> Result<GpuFraction> {
    if let Some(fraction) = usage.stated_fraction(row) {
        return Ok(fraction);
    }
    let sku = usage.text(TextField::Sku, row);
    let by_memory = program.memory.get(sku).and_then(|bytes| usage.memory_fraction(row, *bytes));
    let fits = |fraction: &GpuFraction| {
        fraction.numerator <= fraction.denominator && fraction.denominator > 0
    };
    by_memory.filter(fits).ok_or_else(|| {
        let id = usage.id(row);
        Error::refused(
            format!("record `{id}` requests memory that SKU `{sku}` is not known to have"),
            format!(
                "give the memory of one device under [skus], as in {sku} = {{ memory = \"80Gi\" }}"
            ),
        )
    })
}

/// What a record used.
#[derive(Clone, Copy)]
pub(super) enum Used {
    /// A fraction of each of some devices, for all of the record's span.
    GpuTime { devices: i128, fraction: GpuFraction },
    /// A total, spread evenly over the record's span.
    Total(Quantity),
}

impl Used {
    #[inline]
    pub fn of(program: &Program, usage: &Usage, row: usize) -> Result<Self> {
        Ok(match usage.quantity(NumberField::Quantity, row) {
            Some(total) => Self::Total(total),
            None => Self::GpuTime {
                devices: usage.gpu_count(row),
                fraction: gpu_fraction(program, usage, row)?,
            },
        })
    }

    /// The quantity that falls within `hour`, of a record with the span `record`.
    #[inline(always)]
    pub fn within(self, record: &Span, hour: &Span) -> Quantity {
        match self {
            Self::Total(total) if hour.start <= record.start && record.end <= hour.end => total,
            Self::Total(total) => {
                between(record, hour, |micros| total.prorated(micros, length_of(record)))
            }
            Self::GpuTime { devices, fraction } => {
                between(record, hour, |micros| gpu_hours(devices, fraction, micros))
            }
        }
    }
}

/// `after` gives the record's running total, that many microseconds after its start.
#[inline]
fn between(record: &Span, hour: &Span, after: impl Fn(i64) -> Option<Quantity>) -> Quantity {
    let up_to = |instant: Instant| match instant
        .min(record.end)
        .max(record.start)
        .micros_since(record.start)
    {
        0 => Quantity::ZERO,
        micros => after(micros).unwrap_or_default(),
    };
    up_to(hour.end).minus(up_to(hour.start))
}

/// The limits on a record's count, memory and length keep the products here below 2^112.
#[inline]
fn gpu_hours(devices: i128, fraction: GpuFraction, micros: i64) -> Option<Quantity> {
    const ONE: u64 = Quantity::ONE.scaled() as u64;
    let held = devices * fraction.numerator;
    match u64::try_from(fraction.denominator) {
        // Whole hours of a decimal fraction are most of all usage, and need no wide division.
        Ok(denominator) if micros == HOUR && ONE.is_multiple_of(denominator) => {
            Some(Quantity::from_scaled(held * i128::from(ONE / denominator)))
        }
        _ => Quantity::from_scaled(held * i128::from(micros))
            .prorated(i128::from(ONE), fraction.denominator * i128::from(HOUR)),
    }
}
