//! Dates, times and months as people and tools write them.

use chargebook_format::calendar::Period;
use chargebook_sdk::{Date, LocalHour};
use jiff::Timestamp;
use jiff::civil::{self, DateTime, Time};
use jiff::fmt::temporal::Pieces;

use super::clues::{Fallback, FileForm};
use super::date_syntax::{
    Moment, TimeParts, date_parts, digits, month, numeric_moment, split_time, year,
};
use super::notation::Notation;
use super::plain::{self, CellResult, fault};
use crate::files::settings::dialect::DateOrder;

const MAX_DATE_BYTES: usize = 100;

impl Notation<'_> {
    /// Microseconds since 1970.
    #[inline]
    pub fn instant(&self, text: &str) -> CellResult<i64> {
        let zone = &self.dialect.zone;
        plain::instant(text, zone).or_else(|plain| match self.moment(text)? {
            Some(moment) => plain::instant_at(text, moment.clock, moment.offset, zone),
            None => Err(plain),
        })
    }

    /// An hour of the book's clock.
    pub fn local_hour(&self, text: &str) -> CellResult<LocalHour> {
        let dialect = self.dialect;
        let local = |moment: Moment| {
            let is_elsewhere =
                moment.offset.is_some() || (moment.has_time && dialect.zone != dialect.book_zone);
            let clock = if is_elsewhere {
                let instant =
                    plain::instant_at(text, moment.clock, moment.offset, &dialect.zone).ok()?;
                dialect.book_zone.to_datetime(Timestamp::from_microsecond(instant).ok()?)
            } else {
                moment.clock
            };
            clock.to_string().parse().ok()
        };
        self.moment(text)?.and_then(local).map_or_else(|| plain::local_hour(text), Ok)
    }

    pub fn date(&self, text: &str) -> CellResult<Date> {
        self.moment(text)?;
        match self.local_hour(text) {
            Ok(hour) if hour.hour() == 0 => Ok(hour.date()),
            _ => plain::date(text),
        }
    }

    /// A month, which may be given by its first or last day.
    pub fn period(&self, text: &str) -> CellResult<Period> {
        plain::period(text).or_else(|plain| {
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
    pub fn period_of_cost(&self, text: &str) -> CellResult<Period> {
        self.period(text).or_else(|plain| {
            let Some(moment) = self.moment(text)? else { return Err(plain) };
            let dialect = self.dialect;
            let is_elsewhere = moment.offset.is_some() || dialect.zone != dialect.book_zone;
            let clock = if is_elsewhere && moment.clock.time() != Time::midnight() {
                let instant = plain::instant_at(text, moment.clock, moment.offset, &dialect.zone)?;
                let Ok(instant) = Timestamp::from_microsecond(instant) else { return Err(plain) };
                dialect.book_zone.to_datetime(instant)
            } else {
                moment.clock
            };
            Period::new(clock.year().into(), clock.month() as u8).ok_or(plain)
        })
    }

    /// `None` if the text is no date.
    pub fn moment(&self, text: &str) -> CellResult<Option<Moment>> {
        if text.len() > MAX_DATE_BYTES {
            return Ok(None);
        }
        if let Ok(pieces) = Pieces::parse(text) {
            let time = pieces.time();
            let offset = pieces.to_numeric_offset();
            let moment = Moment {
                clock: pieces.date().to_datetime(time.unwrap_or_default()),
                has_time: time.is_some(),
                offset,
            };
            return Ok(
                (offset.is_some() || pieces.time_zone_annotation().is_none()).then_some(moment)
            );
        }
        if let Some(moment) = numeric_moment(text)? {
            return Ok(Some(moment));
        }
        let Some(TimeParts { date, time, offset }) = split_time(&text.to_lowercase()) else {
            return Ok(None);
        };
        let clock = self
            .day(text, &date)?
            .and_then(|day| DateTime::from(day).checked_add(time.unwrap_or_default()).ok());
        Ok(clock.map(|clock| Moment { clock, has_time: time.is_some(), offset }))
    }

    /// `text` is the date alone, in lower case, and `typed` the whole cell.
    fn day(&self, typed: &str, text: &str) -> CellResult<Option<civil::Date>> {
        let Some((numbers, named)) = date_parts(text) else { return Ok(None) };
        let order = self.dialect.date_order;
        let date = |year_text, month: Option<i8>, day: &str| {
            civil::Date::new(year(year_text)?, month?, digits(day)?).ok()
        };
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
        let day_first = date(last, digits(second), first);
        let month_first = date(last, digits(first), second);
        let set_order = "at the top of book.toml, or for this file under [[files]]";
        if order.is_none()
            && last.len() == 2
            && text.contains('-')
            && day_first.or(month_first).is_some()
        {
            let remedy = format!("set date_order = \"dmy\", \"mdy\" or \"ymd\" {set_order}");
            return Err(fault(typed, "is ambiguous: the year may come first or last", remedy));
        }
        match (day_first, month_first, order) {
            (Some(_), Some(_), _) if day_first != month_first => {
                let looks_european = text.contains('.') && self.form == FileForm::Semicolons;
                let fallback = if looks_european { Fallback::UseDefault } else { Fallback::Refuse };
                let is_month_first = self.date_order_for(typed, fallback) == DateOrder::Mdy;
                Ok(if is_month_first { month_first } else { day_first })
            }
            (Some(_), None, Some(DateOrder::Mdy)) | (None, Some(_), Some(DateOrder::Dmy)) => {
                Err(fault(
                    typed,
                    "goes against the book's date_order",
                    format!("correct the date, or set date_order {set_order}"),
                ))
            }
            (Some(_), None, _) => {
                self.note_date_order(DateOrder::Dmy);
                Ok(day_first)
            }
            (None, Some(_), _) => {
                self.note_date_order(DateOrder::Mdy);
                Ok(month_first)
            }
            (Some(_), Some(_), _) | (None, None, _) => Ok(day_first),
        }
    }
}
