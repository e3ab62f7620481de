//! Dates and hours on the book's own clock. They need no time-zone data.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;

use crate::{Error, Result};

/// Days from 0000-03-01, where a leap day ends the year, to 1970-01-01.
const EPOCH_DAYS: i32 = 719_468;
const DAYS_IN_400_YEARS: i32 = 146_097;

/// A day of the calendar, in the years 1 to 9999.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(i32);

impl Date {
    /// That date, if it exists.
    pub fn new(year: i32, month: u8, day: u8) -> Option<Self> {
        if !(1..=9999).contains(&year) || !(1..=12).contains(&month) {
            return None;
        }
        let shifted = year - i32::from(month < 3);
        let months = (i32::from(month) + 9) % 12;
        let date = Self(march_first(shifted) + (153 * months + 2) / 5 + i32::from(day) - 1);
        (date.parts() == (year, month, day)).then_some(date)
    }

    /// The year, the month from 1 and the day from 1.
    pub fn parts(self) -> (i32, u8, u8) {
        let guess = (i64::from(self.0 + EPOCH_DAYS) * 400 / i64::from(DAYS_IN_400_YEARS)) as i32;
        let year = guess + i32::from(march_first(guess + 1) <= self.0);
        let days = self.0 - march_first(year);
        let months = (5 * days + 2) / 153;
        let day = days - (153 * months + 2) / 5 + 1;
        (year + i32::from(months >= 10), ((months + 2) % 12 + 1) as u8, day as u8)
    }

    /// The day of the week.
    pub fn weekday(self) -> Weekday {
        use Weekday::{Fri, Mon, Sat, Sun, Thu, Tue, Wed};
        [Thu, Fri, Sat, Sun, Mon, Tue, Wed][self.0.rem_euclid(7) as usize]
    }

    /// Days since 1970-01-01.
    pub const fn days(self) -> i32 {
        self.0
    }

    /// The date `days` after 1970-01-01, held to the years 1 to 9999.
    pub fn from_days(days: i32) -> Self {
        Self(days.clamp(-719_162, 2_932_896))
    }
}

fn march_first(year: i32) -> i32 {
    year * 365 + year / 4 - year / 100 + year / 400 - EPOCH_DAYS
}

fn digits(text: Option<&str>) -> Option<u16> {
    text.filter(|text| text.bytes().all(|byte| byte.is_ascii_digit()))?.parse().ok()
}

impl FromStr for Date {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let read = || match text.as_bytes() {
            [_, _, _, _, b'-', _, _, b'-', _, _] => Self::new(
                digits(text.get(..4))?.into(),
                digits(text.get(5..7))? as u8,
                digits(text.get(8..))? as u8,
            ),
            _ => None,
        };
        read().ok_or_else(|| Error::new("is not a date such as 2026-01-31"))
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, month, day) = self.parts();
        write!(f, "{year:04}-{month:02}-{day:02}")
    }
}

/// An hour as the book's clock shows it. When the clock goes back, two hours share one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LocalHour(i32);

impl LocalHour {
    /// The hour from 0 to 23 of that date.
    pub fn new(date: Date, hour: u8) -> Option<Self> {
        (hour < 24).then(|| Self(date.0 * 24 + i32::from(hour)))
    }

    /// Its date.
    pub fn date(self) -> Date {
        Date::from_days(self.0.div_euclid(24))
    }

    /// Its hour, from 0 to 23.
    pub const fn hour(self) -> u8 {
        self.0.rem_euclid(24) as u8
    }

    /// Hours since 1970-01-01T00:00, counting 24 to every day.
    pub const fn hours(self) -> i32 {
        self.0
    }

    /// The inverse of [`hours`](Self::hours), for a number that is known to be in range.
    #[doc(hidden)]
    pub const fn from_hours(hours: i32) -> Self {
        Self(hours)
    }
}

impl From<Date> for LocalHour {
    fn from(date: Date) -> Self {
        Self(date.0 * 24)
    }
}

impl FromStr for LocalHour {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let (date, time) = text.split_at_checked(10)?;
            let hour = match time.strip_prefix(['T', ' ']).map(|time| time.split_at_checked(2)) {
                None if time.is_empty() => 0,
                Some(Some((hour, "" | ":00" | ":00:00"))) => digits(Some(hour))?,
                _ => return None,
            };
            Self::new(date.parse().ok()?, hour as u8)
        };
        read().ok_or_else(|| {
            Error::new("is not a local date or whole hour, such as 2026-01-31 or 2026-01-31T09:00")
        })
    }
}

impl fmt::Display for LocalHour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}T{:02}:00", self.date(), self.hour())
    }
}

/// A day of the week, written `mon` to `sun` in parameters, in any letter case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Weekday {
    Mon = 1,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

impl FromStr for Weekday {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.to_ascii_lowercase().as_str() {
            "mon" => Self::Mon,
            "tue" => Self::Tue,
            "wed" => Self::Wed,
            "thu" => Self::Thu,
            "fri" => Self::Fri,
            "sat" => Self::Sat,
            "sun" => Self::Sun,
            _ => return Err(Error::new("is not a day; write mon, tue, wed, thu, fri, sat or sun")),
        })
    }
}
