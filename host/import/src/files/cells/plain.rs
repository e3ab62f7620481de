//! What one cell's plain text means. Nothing here passes through a float.

use chargebook_base::error::Problem;
use chargebook_format::calendar::{Period, SECOND};
use chargebook_format::facts::{INSTANTS, MAX_MEMORY_BYTES};
use chargebook_format::rules::name_fault;
use chargebook_format::words::{excerpt, list, nearest};
use chargebook_sdk::abi::{fold, mul_div};
use chargebook_sdk::{Date, Decimal, LocalHour};
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

const MAX_TEXT_BYTES: usize = 16 << 10;
const ONE: i128 = Decimal::ONE.scaled();
const WRITE_A_SIZE: &str = "write a Kubernetes quantity, such as 20Gi or 8192Mi";

/// What is wrong with a cell. The reader of its row adds the file, line and field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CellFault {
    pub cause: String,
    pub remedy: String,
}

impl From<CellFault> for Problem {
    fn from(fault: CellFault) -> Self {
        Self::new(fault.cause, fault.remedy)
    }
}

pub type CellResult<T> = Result<T, CellFault>;

/// `cause` is worded to follow the text.
#[cold]
pub fn fault(text: &str, cause: impl std::fmt::Display, remedy: impl Into<String>) -> CellFault {
    CellFault { cause: format!("`{}` {cause}", excerpt(text, 60)), remedy: remedy.into() }
}

/// Labels and measures are named without regard to case.
pub fn label_name(name: &str) -> String {
    fold(name.trim()).into_owned()
}

#[inline]
pub fn text(text: &str) -> CellResult<&str> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(fault(text, "is longer than 16 KiB", "shorten it"));
    }
    if memchr::memchr(0, text.as_bytes()).is_some() {
        return Err(fault(text, "holds a NUL character", "remove it, and save the file as UTF-8"));
    }
    Ok(text)
}

/// A SKU, pool, driver or cost center, in lower case.
pub fn name(text: &str) -> CellResult<String> {
    let name = fold(text);
    match name_fault(&name) {
        Some(cause) => Err(fault(text, cause, "correct the name")),
        None => Ok(name.into_owned()),
    }
}

/// A number is rounded half-even to 12 decimals, since tools that write floats leave noise past
/// them.
#[inline]
pub fn decimal(text: &str) -> CellResult<Decimal> {
    Decimal::parse_rounded(text)
        .map_err(|cause| fault(text, cause, "write a plain number, such as 1234.5"))
}

#[inline]
pub fn non_negative(text: &str) -> CellResult<Decimal> {
    match decimal(text)? {
        value if value.is_negative() => Err(fault(text, "is negative", "give 0 or more")),
        value => Ok(value),
    }
}

#[inline]
pub fn whole(text: &str, most: i128) -> CellResult<i128> {
    let whole = match text.parse::<u32>() {
        Ok(whole) => i128::from(whole),
        Err(_) => match non_negative(text)?.scaled() {
            scaled if scaled % ONE == 0 => scaled / ONE,
            _ => {
                return Err(fault(
                    text,
                    "is not a whole number",
                    "count whole devices, and put the share of each in gpu_fraction",
                ));
            }
        },
    };
    if whole > most {
        Err(fault(text, format_args!("is above the limit of {most}"), "correct it"))
    } else {
        Ok(whole)
    }
}

/// A number from 0 to 1, written as such or as a percentage.
#[inline]
pub fn share(text: &str) -> CellResult<Decimal> {
    let value = match text.strip_suffix('%') {
        Some(percent) => {
            decimal(percent.trim_end())?.checked_div(Decimal::from(100)).unwrap_or_default()
        }
        None => decimal(text)?,
    };
    if value.is_negative() || value > Decimal::ONE {
        return Err(fault(text, "is not from 0 to 1", "write a quarter as 0.25 or 25%"));
    }
    Ok(value)
}

/// A part of one device, in lowest terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fraction {
    pub numerator: i128,
    pub denominator: i128,
}

impl Fraction {
    pub const WHOLE: Self = Self { numerator: 1, denominator: 1 };

    /// `denominator` is not 0.
    fn reduced(numerator: u64, denominator: u64) -> Self {
        let common = num_integer::gcd(numerator, denominator);
        Self { numerator: (numerator / common).into(), denominator: (denominator / common).into() }
    }
}

/// `0.25` or `1/7`.
pub fn fraction(text: &str) -> CellResult<Fraction> {
    let refusal = |remedy| fault(text, "is not a fraction from 0 to 1", remedy);
    let Some((above, below)) = text.split_once('/') else {
        let remedy = "write it as 0.25 or 1/7; more devices go in gpu_count";
        let share = share(text).map_err(|_| refusal(remedy))?;
        return Ok(Fraction::reduced(share.scaled() as u64, ONE as u64));
    };
    match (above.trim().parse::<u32>(), below.trim().parse::<u32>()) {
        (Ok(above), Ok(below)) if above <= below && below > 0 => {
            Ok(Fraction::reduced(above.into(), below.into()))
        }
        _ => Err(refusal("write it as 0.25 or 1/7")),
    }
}

/// A Kubernetes quantity, in bytes rounded up.
pub fn memory(text: &str) -> CellResult<i128> {
    let number = text.trim_end_matches(|character: char| character.is_ascii_alphabetic());
    let (times, over): (i128, i128) = match &text[number.len()..] {
        "" | "B" => (1, 1),
        "m" => (1, 1000),
        "k" => (1000, 1),
        "M" => (1000i128.pow(2), 1),
        "G" => (1000i128.pow(3), 1),
        "T" => (1000i128.pow(4), 1),
        "Ki" | "KiB" => (1 << 10, 1),
        "Mi" | "MiB" => (1 << 20, 1),
        "Gi" | "GiB" => (1 << 30, 1),
        "Ti" | "TiB" => (1 << 40, 1),
        "GB" | "MB" => {
            return Err(fault(
                text,
                "could be in powers of 1000 or of 1024",
                "write G or M for the first, and Gi or Mi for the second",
            ));
        }
        _ => return Err(fault(text, "has no known unit", WRITE_A_SIZE)),
    };
    let scaled =
        Decimal::parse_rounded(number.trim_end()).ok().filter(|number| !number.is_negative());
    let scaled = scaled.ok_or_else(|| fault(text, "is not a size", WRITE_A_SIZE))?.scaled();
    let scaled_bytes = mul_div(scaled, times, over);
    match scaled_bytes.map(|scaled| scaled.unsigned_abs().div_ceil(ONE as u128) as i128) {
        Some(bytes) if bytes <= MAX_MEMORY_BYTES => Ok(bytes),
        _ => Err(fault(text, "is above the limit of 16Ti", WRITE_A_SIZE)),
    }
}

/// Memory that is paid for. A size below 1 MiB has surely lost its unit, and would be billed as
/// next to nothing.
pub fn reserved_memory(text: &str) -> CellResult<i128> {
    let bytes = memory(text)?;
    if bytes < 1 << 20 {
        return Err(fault(text, "is less than 1Mi, since a bare number is bytes", WRITE_A_SIZE));
    }
    Ok(bytes)
}

/// The name among `known` that the text spells, in any case and with any separator.
pub fn choice(text: &str, known: &[&'static str]) -> CellResult<&'static str> {
    fn letters(text: &str) -> impl Iterator<Item = u8> {
        text.bytes().filter(|byte| !b"-_ ".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    let found = known
        .iter()
        .find(|name| **name == text)
        .or_else(|| known.iter().find(|name| letters(name).eq(letters(text))));
    found.copied().ok_or_else(|| match nearest(text, known.iter().copied()) {
        Some(meant) => fault(text, "is not known", format!("did you mean `{meant}`?")),
        None => fault(text, "is not known", format!("use one of {}", list(known))),
    })
}

/// Microseconds since 1970. A time with no offset is in `zone`.
pub fn instant(text: &str, zone: &TimeZone) -> CellResult<i64> {
    let unreadable = || {
        fault(
            text,
            "is not a time",
            "write it as 2026-01-05T14:30:00Z, or as 2026-01-05 09:30 for the book's zone",
        )
    };
    let pieces = Pieces::parse(text).map_err(|_| unreadable())?;
    let clock = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    match pieces.to_numeric_offset() {
        None if pieces.time_zone_annotation().is_some() => Err(unreadable()),
        offset => instant_at(text, clock, offset, zone),
    }
}

/// The instant at which a clock shows `clock`, at its `offset` or else in `zone`.
#[inline]
pub fn instant_at(
    text: &str,
    clock: DateTime,
    offset: Option<Offset>,
    zone: &TimeZone,
) -> CellResult<i64> {
    let offset = match offset {
        Some(offset) => offset,
        None => local_offset(text, zone.to_ambiguous_timestamp(clock).offset(), zone)?,
    };
    let instant = offset
        .to_timestamp(clock)
        .ok()
        .map(|time| time.as_second() * SECOND + i64::from(time.subsec_microsecond()));
    instant
        .filter(|instant| INSTANTS.contains(instant))
        .ok_or_else(|| fault(text, "is outside the years 1970 to 2999", "correct it"))
}

fn local_offset(text: &str, offset: AmbiguousOffset, zone: &TimeZone) -> CellResult<Offset> {
    let (cause, before, after) = match offset {
        AmbiguousOffset::Unambiguous { offset } => return Ok(offset),
        AmbiguousOffset::Gap { before, after } => ("never came", before, after),
        AmbiguousOffset::Fold { before, after } => ("came twice", before, after),
    };
    let cause = format!(
        "is ambiguous: it {cause} in {}, where the clock changed",
        zone.iana_name().unwrap_or("the book's zone")
    );
    Err(fault(
        text,
        cause,
        format!(
            "add its offset ({before} before the change, {after} after), or give it in UTC with a Z"
        ),
    ))
}

pub fn period(text: &str) -> CellResult<Period> {
    let first_day =
        || Period::of(text.parse().ok()?).filter(|period| period.first_day().to_string() == text);
    text.parse()
        .ok()
        .or_else(first_day)
        .ok_or_else(|| fault(text, "is not a month", "write it as 2026-01"))
}

pub fn local_hour(text: &str) -> CellResult<LocalHour> {
    text.parse().map_err(|_| {
        fault(
            text,
            "is not a local date or whole hour",
            "write it as 2026-01-15 or 2026-01-15T09:00",
        )
    })
}

pub fn date(text: &str) -> CellResult<Date> {
    let midnight = text.parse::<LocalHour>().ok().filter(|hour| hour.hour() == 0);
    midnight
        .map(LocalHour::date)
        .ok_or_else(|| fault(text, "is not a date", "write it as 2026-01-15"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fractions_are_exact_and_in_lowest_terms() {
        let terms = |text| fraction(text).map(|read| (read.numerator, read.denominator));
        assert_eq!(["0.25", "2/8", "25%", "2.5e-1"].map(terms), [const { Ok((1, 4)) }; 4]);
        assert_eq!(["1/7", "1", "0"].map(terms), [Ok((1, 7)), Ok((1, 1)), Ok((0, 1))]);
        assert!(["1.5", "8/7", "1/0", "-0.5", "half"].iter().all(|text| fraction(text).is_err()));
    }

    #[test]
    fn a_nul_is_refused_wherever_it_stands() {
        for place in 0..=40 {
            let mut cell = "x".repeat(40);
            assert_eq!(text(&cell), Ok(cell.as_str()));
            cell.insert(place, '\0');
            assert!(text(&cell).unwrap_err().cause.contains("NUL"), "{place}");
        }
    }

    #[test]
    fn memory_is_a_kubernetes_quantity() {
        assert_eq!(
            ["20Gi", "20480Mi", "20 GiB", "21474836480"].map(reserved_memory),
            [const { Ok(20 << 30) }; 4]
        );
        assert_eq!(
            ["1.5G", "15e8", "1500000000000m"].map(reserved_memory),
            [const { Ok(1_500_000_000) }; 3]
        );
        assert!(
            ["20", "80GB", "-1Gi", "17Ti", "Gi", "1e15Ti"]
                .iter()
                .all(|text| reserved_memory(text).is_err())
        );
        assert_eq!(memory("0"), Ok(0));
    }

    #[test]
    fn a_time_with_no_offset_must_be_one_instant() {
        let zone = TimeZone::get("America/New_York").unwrap();
        let noon = instant("2026-01-05T17:00:00Z", &zone).unwrap();
        assert_eq!(
            ["2026-01-05 12:00", "2026-01-05T18:00:00.000+01:00"].map(|text| instant(text, &zone)),
            [Ok(noon), Ok(noon)]
        );
        assert_eq!(instant("2026-01-05T17:00:00.25Z", &zone), Ok(noon + 250_000));
        assert!(instant("2026-03-08 02:30", &zone).unwrap_err().cause.contains("never came"));
        assert!(instant("2026-11-01 01:30", &zone).unwrap_err().cause.contains("came twice"));
        assert!(
            ["0001-01-01T00:00:00Z", "2026-02-30 00:00", "noon"]
                .iter()
                .all(|text| instant(text, &zone).is_err())
        );
    }
}
