//! The parts of dates, times and months, taken apart by rules that are the same in every file.

use std::ops::Range;
use std::str::FromStr;

use chargebook_format::calendar::{HOUR, Period, SECOND};
use chargebook_sdk::Decimal;
use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};
use jiff::tz::Offset;

use super::plain::{CellResult, fault};
use super::serials::{self, Epoch, utc_clock};

pub const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// A spreadsheet's numbers for the days of the years 2010 to 2063.
const SERIALS: Range<u32> = 40_179..59_902;

/// A date or a time as it was written, before any zone is applied.
#[derive(Clone, Copy)]
pub struct Moment {
    pub clock: DateTime,
    pub has_time: bool,
    pub offset: Option<Offset>,
}

impl Moment {
    fn at(clock: DateTime, offset: Option<Offset>) -> Self {
        Self { clock, has_time: offset.is_some() || clock.time() != Time::midnight(), offset }
    }
}

/// A number that has no sign.
pub fn digits<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()))
}

/// `26:30:00` or `1-02:30:00`, in microseconds.
pub fn duration(text: &str) -> Option<i64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let parts: Vec<u32> = clock.split(':').map(digits).collect::<Option<_>>()?;
    let [hours, minutes @ 0..60, seconds @ 0..60] = parts[..] else { return None };
    let hours = i64::from(digits::<u16>(days)?) * 24 + i64::from(hours);
    hours.checked_mul(HOUR)?.checked_add(i64::from(minutes * 60 + seconds) * SECOND)
}

/// A time that is one number: a Unix time, a spreadsheet's day, or digits with no separators.
pub fn numeric_moment(text: &str) -> CellResult<Option<Moment>> {
    let plain = text.replace(',', ".");
    let (whole, decimals) = plain.split_once('.').unwrap_or((&plain, ""));
    if let Some((mantissa, _)) = plain.split_once(['e', 'E']) {
        let Ok(number) = Decimal::parse_rounded(&plain) else { return Ok(None) };
        if text.contains('E') && mantissa.len() < 8 {
            let remedy = "export the file again, with the column as text or as whole numbers";
            return Err(fault(text, "is a time that a spreadsheet has rounded", remedy));
        }
        return numeric_moment(&number.to_string());
    }
    let part = || Decimal::parse_rounded(&format!("0.{decimals}0")).ok().map(Decimal::scaled);
    let (Some(count), Some(part)) = (digits::<u64>(whole), part()) else { return Ok(None) };
    let compact =
        whole.split_at_checked(8).filter(|_| whole.starts_with("20") && decimals.is_empty());
    let compact =
        compact.and_then(|(day, time)| format!("{day}T{time:0<6}").parse::<DateTime>().ok());
    Ok(match (whole.len(), compact) {
        (5, _) if SERIALS.contains(&(count as u32)) => {
            let days = Decimal::parse_rounded(&plain).ok();
            days.and_then(|days| serials::clock(days, Epoch::Of1900, SECOND))
                .map(|clock| Moment::at(clock, None))
        }
        (8 | 12 | 14, Some(clock)) => Some(Moment::at(clock, None)),
        // 2026010509 may be an hour of 2026, or a second of 2034.
        (10, None) | (13 | 16 | 19, _) => {
            let scaled = i128::from(count) * Decimal::ONE.scaled() + part;
            let clock = utc_clock(scaled / 10i128.pow(whole.len() as u32 - 4));
            clock
                .filter(|clock| clock.year() < 2100)
                .map(|clock| Moment::at(clock, Some(Offset::UTC)))
        }
        _ => None,
    })
}

/// The numbers of a date, and its month if that is named.
pub fn date_parts(text: &str) -> Option<(Vec<&str>, Option<i8>)> {
    let mut numbers = Vec::new();
    let mut month = None;
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches([
            ' ', '/', '.', '-', ',', '\'', '年', '月', '日', '년', '월', '일',
        ]);
        let Some(first) = rest.chars().next() else { return Some((numbers, month)) };
        let is_number = first.is_ascii_digit();
        let is_of_word =
            |next: char| if is_number { next.is_ascii_digit() } else { next.is_ascii_alphabetic() };
        let end = rest.find(|next| !is_of_word(next));
        let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
        let named = |name: &&str| word.len() >= 3 && name.starts_with(word);
        match MONTHS.iter().position(named) {
            _ if is_number => numbers.push(word),
            Some(place) if month.is_none() => month = Some(place as i8 + 1),
            _ if WEEKDAYS.iter().any(named)
                || ["st", "nd", "rd", "th", "t", "at", "of"].contains(&word) => {}
            _ => return None,
        }
        rest = after;
    }
}

pub fn year(text: &str) -> Option<i16> {
    match text.len() {
        2 => Some(2000 + digits::<i16>(text)?),
        4 => digits(text).filter(|year| (1900..3000).contains(year)),
        _ => None,
    }
}

/// The offset that `text` starts with, if any, and what follows it.
fn zone(text: &str) -> Option<(Option<Offset>, &str)> {
    let named = ["utc", "gmt", "z"].iter().find_map(|name| text.strip_prefix(name));
    let text = named.unwrap_or(text).trim_start();
    let Some(after) = text.strip_prefix(['+', '-']) else {
        return Some((named.map(|_| Offset::UTC), text));
    };
    let (size, rest) = after.split_once(' ').unwrap_or((after, ""));
    let (hours, minutes) = size
        .split_once(':')
        .or(size.split_at_checked(2).filter(|_| size.len() == 4))
        .unwrap_or((size, "0"));
    let hours = digits::<u8>(hours)?;
    let minutes = digits::<u8>(minutes).filter(|minutes| *minutes < 60)?;
    let seconds = (i32::from(hours) * 60 + i32::from(minutes)) * 60;
    let offset =
        Offset::from_seconds(if text.starts_with('-') { -seconds } else { seconds }).ok()?;
    // The zone's name adds nothing to its offset.
    Some((
        Some(offset),
        rest.trim_start_matches(|letter: char| letter.is_alphabetic() || "() ".contains(letter)),
    ))
}

/// A text with its time of day taken out.
pub struct TimeParts {
    pub date: String,
    /// The time since midnight.
    pub time: Option<SignedDuration>,
    pub offset: Option<Offset>,
}

pub fn split_time(text: &str) -> Option<TimeParts> {
    let Some(colon) = text.find(':') else {
        return Some(TimeParts { date: text.to_owned(), time: None, offset: None });
    };
    let before = text[..colon].trim_end_matches(|digit: char| digit.is_ascii_digit());
    let rest = Some(&text[before.len()..]).filter(|_| !before.ends_with(['+', '-']))?;
    let (clock, rest) = rest.split_at(
        rest.find(|next: char| !next.is_ascii_digit() && !":.,".contains(next))
            .unwrap_or(rest.len()),
    );
    let (hour, minutes) = clock.trim_end_matches(',').split_once(':')?;
    let within: Time = format!("00:{minutes}").parse().ok()?;
    let hour = digits::<u8>(hour)?;
    let rest = rest.trim_start();
    let half = |names: [&str; 2]| names.iter().find_map(|name| rest.strip_prefix(name));
    let (hour, rest) = match (hour, half(["am", "a.m."]), half(["pm", "p.m."])) {
        (1..=12, Some(rest), _) => (hour % 12, rest),
        (1..=12, _, Some(rest)) => (hour % 12 + 12, rest),
        (0..24, None, None) => (hour, rest),
        (24, None, None) if within == Time::midnight() => (hour, rest),
        _ => return None,
    };
    let (offset, rest) = zone(rest.trim_start())?;
    let time = SignedDuration::from_hours(hour.into())
        .checked_add(within.duration_since(Time::midnight()))?;
    Some(TimeParts { date: format!("{before} {rest}"), time: Some(time), offset })
}

/// `jan 2026`, `jan-26`, `01/2026`, `2026/1` or `202601`.
pub fn month(text: &str) -> Option<Period> {
    let (numbers, named) = date_parts(text)?;
    let (year_text, month) = match (&numbers[..], named) {
        // `26-jan` may be a day.
        (&[year_text], Some(month)) if year_text.len() == 4 || text.ends_with(year_text) => {
            (year_text, month)
        }
        (&[both], None) if both.len() == 6 => (&both[..4], digits(&both[4..])?),
        // A spreadsheet drops the zero of `2026.10`.
        (&[year_text, month], None) if year_text.len() == 4 && !text.ends_with(".1") => {
            (year_text, digits(month)?)
        }
        (&[month, year_text], None) if year_text.len() == 4 => (year_text, digits(month)?),
        _ => return None,
    };
    Period::new(year(year_text)?.into(), month as u8)
}
