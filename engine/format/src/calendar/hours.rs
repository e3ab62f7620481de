//! A period's local clock hours and days.

use std::ops::Range;

use chargebook_sdk::{Date, LocalHour};
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::instant::{HOUR, Instant, SECOND, Span, in_hours, length_of, time_zone};
use super::period::Period;
use crate::scaled::Quantity;
use crate::{Error, Result, canonical};

canonical! {
    #[derive(Copy)]
    pub struct Hour {
        pub start: Instant,
        pub local: LocalHour,
        /// Seconds by which the local clock is ahead of UTC.
        pub offset: i32,
    }

    pub struct Calendar as "chargebook/calendar" {
        pub period: Period,
        pub hours: Vec<Hour>,
        pub end: Instant,
    }
}

impl Calendar {
    pub fn new(period: Period, zone_name: &str) -> Result<Self> {
        time_zone(zone_name).and_then(|zone| Self::in_zone(period, &zone)).ok_or_else(|| {
            Error::refused(
                format!("time zone `{zone_name}` is unknown"),
                "use an IANA name such as Europe/Berlin",
            )
        })
    }

    fn in_zone(period: Period, zone: &TimeZone) -> Option<Self> {
        let local = period.hours();
        let mut seconds = (i64::from(local.start.hours()) - 48) * 3600;
        let mut hours: Vec<Hour> = Vec::new();
        loop {
            let timestamp = Timestamp::from_second(seconds).ok()?;
            let offset = zone.to_offset(timestamp).seconds();
            let clock = seconds + i64::from(offset);
            let mut hour = LocalHour::from_hours(clock.div_euclid(3600) as i32);
            // A clock that goes back across midnight does not reopen the day before.
            if let Some(last) = hours.last().filter(|last| last.local.date() > hour.date()) {
                hour = last.local;
            }
            let now = Instant::from_micros(seconds * SECOND);
            if hour >= local.end {
                return Some(Self { period, hours, end: now });
            }
            if hour >= local.start {
                hours.push(Hour { start: now, local: hour, offset });
            }
            let mut changes = zone.following(timestamp).take(4);
            let change = changes.find(|change| change.offset().seconds() != offset);
            let next = seconds + 3600 - clock.rem_euclid(3600);
            seconds = change.map_or(next, |change| next.min(change.timestamp().as_second()));
        }
    }

    /// Checks a calendar that was read rather than made.
    pub fn check(&self) -> Result<()> {
        let local = self.period.hours();
        let sound = |(index, hour): (usize, &Hour)| {
            let clock =
                i128::from(hour.start.micros()) + i128::from(hour.offset) * i128::from(SECOND);
            let drift = i128::from(hour.local.hours()) - clock.div_euclid(HOUR.into());
            let length = self.span(index).end.micros_since(hour.start);
            local.contains(&hour.local)
                && hour.offset.unsigned_abs() < 26 * 3600
                && (0..=2).contains(&drift)
                && (1..=HOUR).contains(&length)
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

    pub fn start(&self) -> Instant {
        self.hours.first().map_or(self.end, |hour| hour.start)
    }

    /// The instants of the whole period.
    pub fn whole_span(&self) -> Span {
        self.start()..self.end
    }

    /// The instants of one hour.
    #[inline]
    pub fn span(&self, hour: usize) -> Span {
        self.hours[hour].start..self.hours.get(hour + 1).map_or(self.end, |next| next.start)
    }

    /// An hour's length in hours, which a change of the clock can make less than 1.
    pub fn length(&self, hour: usize) -> Quantity {
        in_hours(length_of(&self.span(hour)))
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
    pub fn show(&self, instant: Instant) -> String {
        let hour = self.hours.partition_point(|hour| hour.start <= instant).saturating_sub(1);
        let offset = self.hours.get(hour).map_or(0, |hour| hour.offset);
        match (instant.timestamp(), Offset::from_seconds(offset)) {
            (Some(time), Ok(zone)) if offset != 0 => time.display_with_offset(zone).to_string(),
            _ => instant.to_string(),
        }
    }
}

/// One local day of a period.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Day {
    pub date: Date,
    /// Indexes into the calendar's hours.
    pub hours: Range<usize>,
    pub span: Span,
}

impl Day {
    /// The day of the month.
    #[inline]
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
        assert_eq!(
            half_hour_shift.end.micros_since(half_hour_shift.start()),
            743 * HOUR + HOUR / 2
        );
        assert_eq!(
            calendar("2026-01", "Asia/Kathmandu").start().to_string(),
            "2025-12-31T18:15:00Z"
        );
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
