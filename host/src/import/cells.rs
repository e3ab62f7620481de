//! What one cell's plain text means. Nothing here passes through a float.

use chargebook_engine::calendar::{Period, SECOND};
use chargebook_engine::facts::{INSTANTS, MAX_MEMORY_BYTES};
use chargebook_engine::rules::name_fault;
use chargebook_engine::words::{excerpt, list, nearest};
use chargebook_sdk::abi::{fold, mul_div};
use chargebook_sdk::{Date, Decimal, LocalHour};
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

pub const MAX_TEXT_BYTES: usize = 16 << 10;
const ONE: i128 = Decimal::ONE.scaled();

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub cause: String,
    pub remedy: String,
}

pub type Cell<T> = Result<T, Fault>;

/// `cause` is worded to follow the text.
#[cold]
pub fn fault(text: &str, cause: impl std::fmt::Display, remedy: impl Into<String>) -> Fault {
    Fault { cause: format!("`{}` {cause}", excerpt(text, 60)), remedy: remedy.into() }
}

/// Labels and measures are named without regard to case.
pub fn label_name(name: &str) -> String {
    fold(name.trim()).into_owned()
}

#[inline]
pub fn text(text: &str) -> Cell<&str> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(fault(text, "is longer than 16 KiB", "shorten it"));
    }
    if has_nul(text.as_bytes()) {
        return Err(fault(text, "holds a NUL character", "remove it, and save the file as UTF-8"));
    }
    Ok(text)
}

/// For so few bytes, this is quicker than a search.
#[inline]
fn has_nul(bytes: &[u8]) -> bool {
    let in_word = |word: &[u8; 8]| {
        let word = u64::from_le_bytes(*word);
        word.wrapping_sub(u64::from_le_bytes([1; 8])) & !word & u64::from_le_bytes([0x80; 8]) != 0
    };
    match bytes.last_chunk() {
        Some(last) => bytes.as_chunks().0.iter().any(in_word) || in_word(last),
        None => bytes.contains(&0),
    }
}

/// A SKU, pool, driver or cost center, in lower case.
pub fn name(text: &str) -> Cell<String> {
    let name = fold(text);
    match name_fault(&name) {
        Some(cause) => Err(fault(text, cause, "correct the name")),
        None => Ok(name.into_owned()),
    }
}

/// Past 12 decimals it is rounded half-even, since tools that write floats leave noise there.
#[inline]
pub fn decimal(text: &str) -> Cell<Decimal> {
    Decimal::parse_rounded(text)
        .map_err(|cause| fault(text, cause, "write a plain number, such as 1234.5"))
}

#[inline]
pub fn non_negative(text: &str) -> Cell<Decimal> {
    match decimal(text)? {
        value if value.is_negative() => Err(fault(text, "is negative", "give 0 or more")),
        value => Ok(value),
    }
}

#[inline]
pub fn whole(text: &str, most: i128) -> Cell<i128> {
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

/// From 0 to 1, written as such or as a percentage.
#[inline]
pub fn share(text: &str) -> Cell<Decimal> {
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

/// `0.25` or `1/7`, in lowest terms.
pub fn fraction(text: &str) -> Cell<(i128, i128)> {
    let (above, below) = match text.split_once('/') {
        Some((above, below)) => match (above.trim().parse::<u32>(), below.trim().parse::<u32>()) {
            (Ok(above), Ok(below)) if above <= below && below > 0 => (above.into(), below.into()),
            _ => {
                return Err(fault(
                    text,
                    "is not a fraction from 0 to 1",
                    "write it as 0.25 or 1/7",
                ));
            }
        },
        None => {
            let remedy = |_| {
                fault(
                    text,
                    "is not a fraction from 0 to 1",
                    "write it as 0.25 or 1/7; more devices go in gpu_count",
                )
            };
            (share(text).map_err(remedy)?.scaled() as u64, ONE as u64)
        }
    };
    let (mut common, mut rest) = (below, above);
    while rest != 0 {
        (common, rest) = (rest, common % rest);
    }
    Ok(((above / common).into(), (below / common).into()))
}

/// A Kubernetes quantity, in bytes rounded up. A size that `is_reserved` and below 1 MiB has
/// surely lost its unit, and would be billed as next to nothing.
pub fn memory(text: &str, is_reserved: bool) -> Cell<i128> {
    let remedy = "write a Kubernetes quantity, such as 20Gi or 8192Mi";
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
        _ => return Err(fault(text, "has no known unit", remedy)),
    };
    let scaled =
        Decimal::parse_rounded(number.trim_end()).ok().filter(|number| !number.is_negative());
    let scaled = scaled.ok_or_else(|| fault(text, "is not a size", remedy))?.scaled();
    match mul_div(scaled, times, over)
        .map(|scaled| scaled.unsigned_abs().div_ceil(ONE as u128) as i128)
    {
        Some(bytes) if is_reserved && bytes < 1 << 20 => {
            Err(fault(text, "is less than 1Mi, since a bare number is bytes", remedy))
        }
        Some(bytes) if bytes <= MAX_MEMORY_BYTES => Ok(bytes),
        _ => Err(fault(text, "is above the limit of 16Ti", remedy)),
    }
}

/// One of `known`, in any case and with any separator.
pub fn choice(text: &str, known: &[&'static str]) -> Cell<&'static str> {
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
pub fn instant(text: &str, zone: &TimeZone) -> Cell<i64> {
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
        offset => place(text, clock, offset, zone),
    }
}

/// The instant at which a clock shows that time.
#[inline]
pub fn place(text: &str, clock: DateTime, offset: Option<Offset>, zone: &TimeZone) -> Cell<i64> {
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

fn local_offset(text: &str, offset: AmbiguousOffset, zone: &TimeZone) -> Cell<Offset> {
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

pub fn period(text: &str) -> Cell<Period> {
    let first_day =
        || Period::of(text.parse().ok()?).filter(|period| period.first_day().to_string() == text);
    text.parse()
        .ok()
        .or_else(first_day)
        .ok_or_else(|| fault(text, "is not a month", "write it as 2026-01"))
}

pub fn local_hour(text: &str) -> Cell<LocalHour> {
    text.parse().map_err(|_| {
        fault(
            text,
            "is not a local date or whole hour",
            "write it as 2026-01-15 or 2026-01-15T09:00",
        )
    })
}

pub fn date(text: &str) -> Cell<Date> {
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
        assert_eq!(["0.25", "2/8", "25%", "2.5e-1"].map(fraction), [const { Ok((1, 4)) }; 4]);
        assert_eq!(["1/7", "1", "0"].map(fraction), [Ok((1, 7)), Ok((1, 1)), Ok((0, 1))]);
        assert!(["1.5", "8/7", "1/0", "-0.5", "half"].iter().all(|text| fraction(text).is_err()));
    }

    #[test]
    fn memory_is_a_kubernetes_quantity() {
        assert_eq!(
            ["20Gi", "20480Mi", "20 GiB", "21474836480"].map(|text| memory(text, true)),
            [const { Ok(20 << 30) }; 4]
        );
        assert_eq!(
            ["1.5G", "15e8", "1500000000000m"].map(|text| memory(text, true)),
            [const { Ok(1_500_000_000) }; 3]
        );
        assert!(
            ["20", "80GB", "-1Gi", "17Ti", "Gi", "1e15Ti"]
                .iter()
                .all(|text| memory(text, true).is_err())
        );
        assert_eq!(memory("0", false), Ok(0));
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
