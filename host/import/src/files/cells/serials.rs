//! A spreadsheet's times, which are days since an epoch.
//!
//! They are converted in exact decimals. calamine's conversion rounds in floats, and would move
//! some times by a millisecond, and so change records that are already stored.

use chargebook_format::calendar::{DAY, SECOND};
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::mul_div;
use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::tz::Offset;

/// A workbook's times are read to the millisecond, since a float holds no more.
const MILLISECOND: i64 = SECOND / 1000;

/// The year from which a workbook counts its days.
#[derive(Clone, Copy)]
pub enum Epoch {
    Of1900,
    Of1904,
}

impl Epoch {
    fn days_to_1970(self) -> i64 {
        match self {
            Self::Of1900 => 25_569,
            Self::Of1904 => 24_107,
        }
    }
}

pub fn utc_clock(microseconds: i128) -> Option<DateTime> {
    Some(Offset::UTC.to_datetime(Timestamp::from_microsecond(microseconds.try_into().ok()?).ok()?))
}

/// Days as microseconds, to the nearest `step`. `None` if they are negative.
fn microseconds(days: Decimal, step: i64) -> Option<i128> {
    let steps = mul_div(days.scaled(), (DAY / step).into(), Decimal::ONE.scaled())?;
    Some(steps * i128::from(step)).filter(|length| *length >= 0)
}

/// The time that a serial number stands for, to the nearest `step` of microseconds.
pub fn clock(days: Decimal, epoch: Epoch, step: i64) -> Option<DateTime> {
    utc_clock(microseconds(days, step)? - i128::from(epoch.days_to_1970() * DAY))
}

/// A workbook's duration, as in `26:30:00`.
pub fn show_duration(days: Decimal) -> Option<String> {
    let seconds = microseconds(days, MILLISECOND)? / i128::from(SECOND);
    Some(format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60))
}

/// A workbook's date, time of day, or both.
pub fn show_time(days: Decimal, epoch: Epoch) -> Option<String> {
    if days < Decimal::ONE {
        return show_duration(days);
    }
    let clock = clock(days, epoch, MILLISECOND)?;
    Some(if clock.time() == Time::midnight() {
        clock.date().to_string()
    } else {
        clock.to_string()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_serial_is_shown_by_its_workbooks_epoch() {
        let shown = |days: &str, epoch| show_time(days.parse().unwrap(), epoch);
        assert_eq!(shown("46023", Epoch::Of1900).unwrap(), "2026-01-01");
        assert_eq!(shown("44561.5", Epoch::Of1904).unwrap(), "2026-01-01T12:00:00");
        assert_eq!(shown("0.25", Epoch::Of1900).unwrap(), "06:00:00");
        assert_eq!(shown("-1", Epoch::Of1900), None);
        assert_eq!(shown("1000000000000000", Epoch::Of1900), None);
        assert_eq!(show_duration("1.5".parse().unwrap()).unwrap(), "36:00:00");
    }
}
