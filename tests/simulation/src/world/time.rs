//! Two clocks, which both count from the local start of 2026, a Thursday.
//!
//! *Minutes* are time as it passes. *Local hours* are what the wall clock shows, at 24 to a date.

use std::ops::Range;

use super::{Dice, Name};

const DAY: i64 = 24 * 60;

/// Months count from January 2026, and may be those of 2025.
pub fn days_in(month: i64) -> i64 {
    [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month.rem_euclid(12) as usize]
}

/// The local hours of those months.
pub fn hours_of(months: Range<usize>) -> Range<i64> {
    let start = |month: usize| 24 * (0..month as i64).map(days_in).sum::<i64>();
    start(months.start)..start(months.end)
}

pub fn hours(month: usize) -> Range<i64> {
    hours_of(month..month + 1)
}

/// What a clock shows so many minutes into 2026, if it has not been changed.
pub fn clock(minutes: i64) -> String {
    let time = jiff::Timestamp::from_second(1_767_225_600 + minutes * 60).unwrap();
    time.to_string()[..16].to_owned()
}

pub fn date(day: i64) -> String {
    clock(day * DAY)[..10].to_owned()
}

/// A time zone, written out by hand so that the model owes nothing to time-zone data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Zone {
    pub name: Name,
    /// Minutes ahead of UTC as the year starts.
    offset: i64,
    /// The minute of each change, and by how many minutes the clock jumps.
    changes: &'static [(i64, i64)],
}

const STEADY: Zone = Zone { name: "Asia/Kolkata", offset: 330, changes: &[] };

/// Between them the clock skips and repeats an hour, half an hour, and the hours at midnight.
const CHANGING: [Zone; 7] = [
    Zone { name: "America/New_York", offset: -300, changes: &[(66 * DAY + 120, 60)] },
    Zone { name: "America/St_Johns", offset: -210, changes: &[(66 * DAY + 120, 60)] },
    Zone { name: "America/Havana", offset: -300, changes: &[(66 * DAY, 60)] },
    Zone { name: "America/Santiago", offset: -180, changes: &[(94 * DAY, -60)] },
    Zone { name: "Australia/Adelaide", offset: 630, changes: &[(94 * DAY + 180, -60)] },
    Zone { name: "Australia/Lord_Howe", offset: 660, changes: &[(94 * DAY + 120, -30)] },
    Zone {
        name: "Africa/Casablanca",
        offset: 60,
        changes: &[(45 * DAY + 180, -60), (80 * DAY + 180, 60)],
    },
];

/// The time for which the wall clock shows one hour, with no jump.
#[derive(Clone, Debug, PartialEq)]
pub struct Hour {
    pub minutes: Range<i64>,
    pub local: i64,
}

impl Zone {
    pub fn new(dice: &mut Dice, changes: bool) -> Self {
        if changes { dice.pick(&CHANGING) } else { STEADY }
    }

    fn wall_clock(&self, minute: i64) -> i64 {
        let past = self.changes.iter().filter(|(at, _)| *at <= minute);
        minute + past.map(|(_, jump)| jump).sum::<i64>()
    }

    /// The jump of the clock at this minute, if it has one.
    pub fn jump_at(&self, minute: i64) -> Option<i64> {
        self.changes.iter().find(|(at, _)| *at == minute).map(|(_, jump)| *jump)
    }

    pub fn first_month_with_a_change(&self) -> Option<usize> {
        let (minute, _) = self.changes.first()?;
        (0..).find(|month| hours(*month).contains(&(minute / 60)))
    }

    /// No zone changes its clock within hours of a month's start.
    pub fn minutes(&self, month: usize) -> Range<i64> {
        let minute = |hour: i64| 2 * hour * 60 - self.wall_clock(hour * 60);
        minute(hours(month).start)..minute(hours(month).end)
    }

    pub fn calendar(&self, month: usize) -> Vec<Hour> {
        let Range { mut start, end } = self.minutes(month);
        let mut calendar = Vec::new();
        while start < end {
            let shown = self.wall_clock(start);
            let next = start + 60 - shown % 60;
            calendar.push(Hour { minutes: start..next, local: shown / 60 });
            start = next;
        }
        calendar
    }

    /// The local time, or UTC where the local time may be skipped or repeated.
    pub fn timestamp(&self, minute: i64) -> String {
        match self.changes.iter().any(|(at, _)| (at - minute).abs() <= 60) {
            true => format!("{}:00Z", clock(minute - self.offset)),
            false => clock(self.wall_clock(minute)),
        }
    }
}

/// The month that a draw is for.
#[derive(Clone, Copy)]
pub struct Focus {
    pub month: usize,
    pub zone: Zone,
}

impl Focus {
    pub fn next(self) -> Self {
        Self { month: self.month + 1, ..self }
    }

    /// The local midnight around which usage and terms gather, so that they meet: mostly that of a
    /// clock change, and else the month's first, where they also cross periods.
    pub fn busy_midnight(self, dice: &mut Dice) -> i64 {
        let month = hours(self.month);
        let mut changes = self.zone.changes.iter().map(|(minute, _)| minute / DAY * 24);
        changes.find(|hour| month.contains(hour)).filter(|_| !dice.one_in(4)).unwrap_or(month.start)
    }

    pub fn busy_hour(self, dice: &mut Dice) -> i64 {
        self.busy_midnight(dice) + dice.within(-4..8)
    }

    /// It starts amid this month's usage, and ends soon after or amid the next month's.
    pub fn term(self, dice: &mut Dice) -> Range<i64> {
        let from = self.busy_hour(dice);
        from..if dice.one_in(3) { self.next().busy_hour(dice) } else { from + dice.within(4..40) }
    }
}
