//! Periods, and the local clock hours that make one up.
//!
//! A run records its calendar, so nothing after this module needs time-zone data.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use chargebook_sdk::abi::mul_div;
use chargebook_sdk::{Date, Decimal, LocalHour};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::codec::as_text;
use crate::codec::encoded_as;
use crate::{Error, Result, canonical};

/// Instants are microseconds since 1970-01-01T00:00Z.
pub const SECOND: i64 = 1_000_000;
pub const HOUR: i64 = 3600 * SECOND;
pub const DAY: i64 = 24 * HOUR;

/// A calendar month, from 1970 to 2999.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Period(u32);

encoded_as! {
    Period as u32: |period: Period| period.0, |months: u32| Period::new((months / 12) as i32, (months % 12) as u8 + 1);
}

impl Period {
    pub fn new(year: i32, month: u8) -> Option<Self> {
        let valid = (1970..3000).contains(&year) && (1..=12).contains(&month);
        valid.then(|| Self(year as u32 * 12 + u32::from(month) - 1))
    }

    pub fn of(date: Date) -> Option<Self> {
        let (year, month, _) = date.parts();
        Self::new(year, month)
    }

    /// The one that holds an instant, in a time zone.
    pub fn at(instant: i64, zone_name: &str) -> Option<Self> {
        let time =
            time_zone(zone_name)?.to_datetime(jiff::Timestamp::from_microsecond(instant).ok()?);
        Self::new(time.year().into(), time.month() as u8)
    }

    pub fn previous(self) -> Option<Self> {
        Self::of(Date::from_days(self.first_day().days() - 1))
    }

    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn first_day(self) -> Date {
        Date::new((self.0 / 12) as i32, (self.0 % 12) as u8 + 1, 1).unwrap_or(Date::from_days(0))
    }

    pub fn last_hour(self) -> LocalHour {
        LocalHour::from_hours(self.hours().end.hours() - 1)
    }

    pub fn hours(self) -> Range<LocalHour> {
        self.first_day().into()..self.next().first_day().into()
    }

    /// The run of `months` months, counted from January, that holds this one.
    pub fn window(self, months: u32) -> Range<Self> {
        let first = self.0 - self.0 % months;
        Self(first)..Self(first + months)
    }
}

impl FromStr for Period {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let period = format!("{text}-01").parse().ok().and_then(Self::of);
        period.ok_or_else(|| "is not a month such as 2026-01, from 1970 to 2999".to_owned())
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:04}-{:02}", self.0 / 12, self.0 % 12 + 1))
    }
}

as_text!(Period, "^(19[7-9][0-9]|2[0-9]{3})-(0[1-9]|1[0-2])$");

canonical! {
    #[derive(Copy)]
    pub struct Hour {
        pub start: i64,
        pub local: LocalHour,
        /// Seconds by which the local clock is ahead of UTC.
        pub offset: i32,
    }

    pub struct Calendar as "chargebook/calendar" {
        pub period: Period,
        pub hours: Vec<Hour>,
        pub end: i64,
    }
}

pub fn time_zone(name: &str) -> Option<TimeZone> {
    TimeZone::get(name).ok().filter(|zone| !zone.is_unknown())
}

impl Calendar {
    pub fn new(period: Period, zone_name: &str) -> Result<Self> {
        let build = || {
            let zone = time_zone(zone_name)?;
            let local = period.hours();
            let mut now = (i64::from(local.start.hours()) - 48) * 3600;
            let mut hours: Vec<Hour> = Vec::new();
            loop {
                let instant = Timestamp::from_second(now).ok()?;
                let offset = zone.to_offset(instant).seconds();
                let clock = now + i64::from(offset);
                let mut hour = LocalHour::from_hours(clock.div_euclid(3600) as i32);
                // A clock that goes back across midnight does not reopen the day before.
                if let Some(last) = hours.last().filter(|last| last.local.date() > hour.date()) {
                    hour = last.local;
                }
                if hour >= local.end {
                    return Some(Self { period, hours, end: now * SECOND });
                }
                if hour >= local.start {
                    hours.push(Hour { start: now * SECOND, local: hour, offset });
                }
                let mut changes = zone.following(instant).take(4);
                let change = changes.find(|change| change.offset().seconds() != offset);
                let next = now + 3600 - clock.rem_euclid(3600);
                now = change.map_or(next, |change| next.min(change.timestamp().as_second()));
            }
        };
        build().ok_or_else(|| {
            Error::refused(
                format!("time zone `{zone_name}` is unknown"),
                "use an IANA name such as Europe/Berlin",
            )
        })
    }

    /// Checks a calendar that was read rather than made.
    pub(crate) fn check(&self) -> Result<()> {
        let local = self.period.hours();
        let sound = |(index, hour): (usize, &Hour)| {
            let clock = i128::from(hour.start) + i128::from(hour.offset) * i128::from(SECOND);
            let drift = i128::from(hour.local.hours()) - clock.div_euclid(HOUR.into());
            let length = self.span(index).end.checked_sub(hour.start);
            local.contains(&hour.local)
                && hour.offset.unsigned_abs() < 26 * 3600
                && (0..=2).contains(&drift)
                && length.is_some_and(|length| (1..=HOUR).contains(&length))
        };
        let whole = self
            .hours
            .first()
            .is_some_and(|first| first.local.date() == local.start.date())
            && self.hours.last().is_some_and(|last| last.local.hours() >= local.end.hours() - 2);
        let ordered = self.hours.is_sorted_by_key(|hour| hour.local.date());
        if whole && ordered && self.hours.len() <= 800 && self.hours.iter().enumerate().all(sound) {
            return Ok(());
        }
        Err(Error::Corrupt(format!("the recorded hours are not those of a month {}", self.period)))
    }

    pub fn start(&self) -> i64 {
        self.hours.first().map_or(self.end, |hour| hour.start)
    }

    /// The instants of one hour.
    #[inline]
    pub fn span(&self, hour: usize) -> Range<i64> {
        self.hours[hour].start..self.hours.get(hour + 1).map_or(self.end, |next| next.start)
    }

    /// An hour's length, in hours scaled by 10^12.
    pub(crate) fn length(&self, hour: usize) -> i128 {
        let span = self.span(hour);
        in_hours(span.end - span.start)
    }

    pub fn days(&self) -> Vec<Day> {
        let mut first = 0;
        let days = self.hours.chunk_by(|a, b| a.local.date() == b.local.date());
        days.map(|hours| {
            let range = first..first + hours.len();
            first = range.end;
            let span = hours[0].start..self.span(range.end - 1).end;
            Day { date: hours[0].local.date(), hours: range, span }
        })
        .collect()
    }

    /// An instant on the local clock, as in `2026-01-05T09:30:00-05:00`. Outside the period it
    /// keeps the nearest hour's offset.
    pub fn show(&self, instant: i64) -> String {
        let hour = self.hours.partition_point(|hour| hour.start <= instant).saturating_sub(1);
        let offset = self.hours.get(hour).map_or(0, |hour| hour.offset);
        match (Timestamp::from_microsecond(instant), jiff::tz::Offset::from_seconds(offset)) {
            (Ok(time), Ok(zone)) if offset != 0 => time.display_with_offset(zone).to_string(),
            _ => show_utc(instant),
        }
    }
}

/// An instant as in `2026-01-05T14:30:00Z`.
pub fn show_utc(instant: i64) -> String {
    Timestamp::from_microsecond(instant)
        .map_or_else(|_| instant.to_string(), |time| time.to_string())
}

/// Microseconds as hours scaled by 10^12.
pub(crate) fn in_hours(micros: i64) -> i128 {
    mul_div(micros.into(), Decimal::ONE.scaled(), HOUR.into()).unwrap_or(0)
}

/// One local day of a period.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Day {
    pub date: Date,
    /// Indexes into the calendar's hours.
    pub hours: Range<usize>,
    pub span: Range<i64>,
}

impl Day {
    /// The day of the month.
    pub fn number(&self) -> u32 {
        self.date.parts().2.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calendar(period: &str, zone: &str) -> Calendar {
        Calendar::new(period.parse().unwrap(), zone).unwrap()
    }

    #[test]
    fn a_month_has_the_hours_that_its_clock_had() {
        assert_eq!(calendar("2026-03", "America/New_York").hours.len(), 743);
        assert_eq!(calendar("2026-11", "America/New_York").hours.len(), 721);
        let half_hour_shift = calendar("2026-10", "Australia/Lord_Howe");
        assert_eq!(half_hour_shift.end - half_hour_shift.start(), 743 * HOUR + HOUR / 2);
        assert_eq!(show_utc(calendar("2026-01", "Asia/Kathmandu").start()), "2025-12-31T18:15:00Z");
        assert_eq!(calendar("2011-12", "Pacific/Apia").days().len(), 30);
    }

    #[test]
    fn months_meet_exactly_in_every_zone() {
        for zone in jiff::tz::db().available() {
            if time_zone(zone.as_str()).is_none() {
                continue;
            }
            let mut before = calendar("2025-12", zone.as_str());
            for _ in 0..12 {
                let month = Calendar::new(before.period.next(), zone.as_str()).unwrap();
                month.check().unwrap();
                assert_eq!(month.start(), before.end, "{zone} {}", month.period);
                before = month;
            }
        }
    }
}
