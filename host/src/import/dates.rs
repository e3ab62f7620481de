//! Dates, times and months as people and tools write them.

use chargebook_engine::calendar::{DAY, HOUR, Period, SECOND};
use chargebook_sdk::abi::mul_div;
use chargebook_sdk::{Date, Decimal, LocalHour};
use jiff::civil::{self, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::cells::{self, Cell, fault};
use super::dialect::DateOrder;
use super::notation::{Form, Notation, Topic};

const MAX_DATE_BYTES: usize = 100;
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
/// A spreadsheet's number for 1970-01-01, and those for the years 2010 to 2063.
const SERIAL_EPOCH: i64 = 25_569;
const SERIALS: std::ops::Range<u32> = 40_179..59_902;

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

fn utc_clock(microseconds: i128) -> Option<DateTime> {
    Some(Offset::UTC.to_datetime(Timestamp::from_microsecond(microseconds.try_into().ok()?).ok()?))
}

/// Days as microseconds, to the nearest `step`.
fn microseconds(days: Decimal, step: i64) -> Option<i128> {
    Some(mul_div(days.scaled(), (DAY / step).into(), Decimal::ONE.scaled())? * i128::from(step))
}

/// A workbook's date or time of day, to the millisecond, since a float holds no more.
pub fn show_serial(days: Decimal, is_duration: bool, is_1904: bool) -> Option<String> {
    let length = microseconds(days, SECOND / 1000).filter(|length| *length >= 0)?;
    if is_duration || days < Decimal::ONE {
        let seconds = length / i128::from(SECOND);
        let shown = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        return Some(shown);
    }
    let epoch = if is_1904 { SERIAL_EPOCH - 1462 } else { SERIAL_EPOCH };
    let clock = utc_clock(length - i128::from(epoch * DAY))?;
    Some(if clock.time() == Time::midnight() {
        clock.date().to_string()
    } else {
        clock.to_string()
    })
}

fn digits<T: std::str::FromStr>(text: &str) -> Option<T> {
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
fn counted(text: &str) -> Cell<Option<Moment>> {
    let plain = text.replace(',', ".");
    let (whole, decimals) = plain.split_once('.').unwrap_or((&plain, ""));
    if let Some((mantissa, _)) = plain.split_once(['e', 'E']) {
        let Ok(number) = Decimal::parse_rounded(&plain) else { return Ok(None) };
        if text.contains('E') && mantissa.len() < 8 {
            let remedy = "export the file again, with the column as text or as whole numbers";
            return Err(fault(text, "is a time that a spreadsheet has rounded", remedy));
        }
        return counted(&number.to_string());
    }
    let part = || Decimal::parse_rounded(&format!("0.{decimals}0")).ok().map(Decimal::scaled);
    let (Some(count), Some(part)) = (digits::<u64>(whole), part()) else { return Ok(None) };
    let compact =
        whole.split_at_checked(8).filter(|_| whole.starts_with("20") && decimals.is_empty());
    let compact =
        compact.and_then(|(day, time)| format!("{day}T{time:0<6}").parse::<DateTime>().ok());
    Ok(match (whole.len(), compact) {
        (5, _) if SERIALS.contains(&(count as u32)) => {
            let length =
                Decimal::parse_rounded(&plain).ok().and_then(|days| microseconds(days, SECOND));
            length
                .and_then(|length| utc_clock(length - i128::from(SERIAL_EPOCH * DAY)))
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
fn date_parts(text: &str) -> Option<(Vec<&str>, Option<i8>)> {
    let (mut numbers, mut month, mut rest) = (Vec::new(), None, text);
    loop {
        rest = rest.trim_start_matches([
            ' ', '/', '.', '-', ',', '\'', '年', '月', '日', '년', '월', '일',
        ]);
        let Some(first) = rest.chars().next() else { return Some((numbers, month)) };
        let is_number = first.is_ascii_digit();
        let end =
            rest.find(
                |next: char| {
                    if is_number { !next.is_ascii_digit() } else { !next.is_ascii_alphabetic() }
                },
            );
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

fn year(text: &str) -> Option<i16> {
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
    let (hours, minutes) =
        (digits::<u8>(hours)?, digits::<u8>(minutes).filter(|minutes| *minutes < 60)?);
    let seconds = (i32::from(hours) * 60 + i32::from(minutes)) * 60;
    let offset =
        Offset::from_seconds(if text.starts_with('-') { -seconds } else { seconds }).ok()?;
    // The zone's name adds nothing to its offset.
    Some((
        Some(offset),
        rest.trim_start_matches(|letter: char| letter.is_alphabetic() || "() ".contains(letter)),
    ))
}

/// Takes the time of day and its offset out of `text`, and leaves the date.
fn split_time(text: &str) -> Option<(String, Option<SignedDuration>, Option<Offset>)> {
    let Some(colon) = text.find(':') else { return Some((text.to_owned(), None, None)) };
    let before = text[..colon].trim_end_matches(|digit: char| digit.is_ascii_digit());
    let rest = Some(&text[before.len()..]).filter(|_| !before.ends_with(['+', '-']))?;
    let (clock, rest) = rest.split_at(
        rest.find(|next: char| !next.is_ascii_digit() && !":.,".contains(next))
            .unwrap_or(rest.len()),
    );
    let (hour, minutes) = clock.trim_end_matches(',').split_once(':')?;
    let within: Time = format!("00:{minutes}").parse().ok()?;
    let (hour, rest) = (digits::<u8>(hour)?, rest.trim_start());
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
    Some((format!("{before} {rest}"), Some(time), offset))
}

impl Notation<'_> {
    /// Microseconds since 1970.
    #[inline]
    pub fn instant(&self, text: &str) -> Cell<i64> {
        let zone = &self.dialect.zone;
        cells::instant(text, zone).or_else(|plain| match self.moment(text)? {
            Some(moment) => cells::place(text, moment.clock, moment.offset, zone),
            None => Err(plain),
        })
    }

    /// An hour of the book's clock.
    pub fn local_hour(&self, text: &str) -> Cell<LocalHour> {
        let dialect = self.dialect;
        let local = |moment: Moment| {
            let is_elsewhere =
                moment.offset.is_some() || (moment.has_time && dialect.zone != dialect.book_zone);
            let clock = match is_elsewhere {
                true => {
                    let instant =
                        cells::place(text, moment.clock, moment.offset, &dialect.zone).ok()?;
                    dialect.book_zone.to_datetime(Timestamp::from_microsecond(instant).ok()?)
                }
                false => moment.clock,
            };
            clock.to_string().parse().ok()
        };
        self.moment(text)?.and_then(local).map_or_else(|| cells::local_hour(text), Ok)
    }

    pub fn date(&self, text: &str) -> Cell<Date> {
        self.moment(text)?;
        match self.local_hour(text) {
            Ok(hour) if hour.hour() == 0 => Ok(hour.date()),
            _ => cells::date(text),
        }
    }

    /// A month, which may be given by its first or last day.
    pub fn period(&self, text: &str) -> Cell<Period> {
        cells::period(text).or_else(|plain| {
            if let Some(period) = month(&text.to_lowercase()) {
                return Ok(period);
            }
            let clock = self
                .moment(text)?
                .map(|moment| moment.clock)
                .filter(|clock| clock.time() == Time::midnight());
            let day = clock.filter(|day| day.day() == 1 || day.day() == day.days_in_month());
            day.and_then(|day| Period::new(day.year().into(), day.month() as u8)).ok_or(plain)
        })
    }

    /// The month of a cost, which may be given by any date or time in it. A time goes by the book's
    /// clock, but midnight stands for its date, as tools write dates so.
    pub fn period_of_cost(&self, text: &str) -> Cell<Period> {
        self.period(text).or_else(|plain| {
            let Some(moment) = self.moment(text)? else { return Err(plain) };
            let dialect = self.dialect;
            let is_elsewhere = moment.offset.is_some() || dialect.zone != dialect.book_zone;
            let clock = if is_elsewhere && moment.clock.time() != Time::midnight() {
                let instant = cells::place(text, moment.clock, moment.offset, &dialect.zone)?;
                let Ok(instant) = Timestamp::from_microsecond(instant) else { return Err(plain) };
                dialect.book_zone.to_datetime(instant)
            } else {
                moment.clock
            };
            Period::new(clock.year().into(), clock.month() as u8).ok_or(plain)
        })
    }

    /// `None` if it is no date.
    pub fn moment(&self, text: &str) -> Cell<Option<Moment>> {
        if text.len() > MAX_DATE_BYTES {
            return Ok(None);
        }
        if let Ok(pieces) = Pieces::parse(text) {
            let (time, offset) = (pieces.time(), pieces.to_numeric_offset());
            let moment = Moment {
                clock: pieces.date().to_datetime(time.unwrap_or_default()),
                has_time: time.is_some(),
                offset,
            };
            return Ok(
                (offset.is_some() || pieces.time_zone_annotation().is_none()).then_some(moment)
            );
        }
        if let Some(moment) = counted(text)? {
            return Ok(Some(moment));
        }
        let Some((date, time, offset)) = split_time(&text.to_lowercase()) else { return Ok(None) };
        let clock = self
            .day(text, &date)?
            .and_then(|day| DateTime::from(day).checked_add(time.unwrap_or_default()).ok());
        Ok(clock.map(|clock| Moment { clock, has_time: time.is_some(), offset }))
    }

    fn day(&self, typed: &str, text: &str) -> Cell<Option<civil::Date>> {
        let Some((numbers, named)) = date_parts(text) else { return Ok(None) };
        let order = self.dialect.date_order;
        let date =
            |y, month: Option<i8>, day: &str| civil::Date::new(year(y)?, month?, digits(day)?).ok();
        let is_year_first = |first: &str, last: &str| {
            first.len() == 4 || (order == Some(DateOrder::Ymd) && last.len() < 4)
        };
        let (first, second, last) = match (&numbers[..], named) {
            (&[first, last], Some(_)) if is_year_first(first, last) => {
                return Ok(date(first, named, last));
            }
            (&[day, year], Some(_)) => return Ok(date(year, named, day)),
            (&[first, month, last], None) if is_year_first(first, last) => {
                return Ok(date(first, digits(month), last));
            }
            (&[first, second, last], None) => (first, second, last),
            _ => return Ok(None),
        };
        let readings = [date(last, digits(second), first), date(last, digits(first), second)];
        let set_order = "at the top of book.toml, or for this file under [[files]]";
        if order.is_none() && last.len() == 2 && text.contains('-') && readings != [None; 2] {
            let remedy = format!("set date_order = \"dmy\", \"mdy\" or \"ymd\" {set_order}");
            return Err(fault(typed, "is ambiguous: the year may come first or last", remedy));
        }
        match (readings, order) {
            ([Some(one), Some(other)], _) if one != other => {
                let no_will_do = text.contains('.') && self.form == Form::Semicolons;
                Ok(readings[usize::from(self.ask(Topic::Dates, typed, no_will_do))])
            }
            ([Some(_), None], Some(DateOrder::Mdy)) | ([None, Some(_)], Some(DateOrder::Dmy)) => {
                Err(fault(
                    typed,
                    "goes against the book's date_order",
                    format!("correct the date, or set date_order {set_order}"),
                ))
            }
            ([one, other], _) => {
                if one != other {
                    self.show(Topic::Dates, other.is_some());
                }
                Ok(one.or(other))
            }
        }
    }
}

/// `jan 2026`, `jan-26`, `01/2026`, `2026/1` or `202601`.
fn month(text: &str) -> Option<Period> {
    let (numbers, named) = date_parts(text)?;
    let (y, month) = match (&numbers[..], named) {
        // `26-jan` may be a day.
        (&[y], Some(month)) if y.len() == 4 || text.ends_with(y) => (y, month),
        (&[both], None) if both.len() == 6 => (&both[..4], digits(&both[4..])?),
        // A spreadsheet drops the zero of `2026.10`.
        (&[y, month], None) if y.len() == 4 && !text.ends_with(".1") => (y, digits(month)?),
        (&[month, y], None) if y.len() == 4 => (y, digits(month)?),
        _ => return None,
    };
    Period::new(year(y)?.into(), month as u8)
}
