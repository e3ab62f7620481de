//! How long a stretch of the local clock lasts in a period, without going through its hours.

use chargebook_sdk::LocalHour;

use super::hours::Calendar;
use crate::scaled::Quantity;

/// The period's hours in the order of the clock, each with the hours that last until its end.
pub struct ElapsedHours(Vec<(LocalHour, Quantity)>);

impl ElapsedHours {
    pub fn of(calendar: &Calendar) -> Self {
        let with_length = |hour: usize| (calendar.hours[hour].local, calendar.length(hour));
        let mut hours = Vec::from_iter((0..calendar.hours.len()).map(with_length));
        // A clock that is set back shows some hours again.
        hours.sort_by_key(|(local, _)| *local);
        let mut so_far = Quantity::ZERO;
        for (_, length) in &mut hours {
            so_far.add(*length);
            *length = so_far;
        }
        Self(hours)
    }

    /// `until` is exclusive, and `None` for no end.
    pub fn between(&self, from: LocalHour, until: Option<LocalHour>) -> Quantity {
        let before = |end: Option<LocalHour>| {
            let count = self.0.partition_point(|(local, _)| end.is_none_or(|end| *local < end));
            self.0[..count].last().map_or(Quantity::ZERO, |(_, elapsed)| *elapsed)
        };
        before(until).minus(before(Some(from))).max(Quantity::ZERO)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stretch_lasts_as_long_as_its_hours_across_any_clock_change() {
        let months = [
            ("2026-03", "America/New_York"),
            ("2026-10", "Antarctica/Troll"),
            ("2026-04", "Australia/Lord_Howe"),
        ];
        for (period, zone) in months {
            let calendar = Calendar::new(period.parse().unwrap(), zone).unwrap();
            let elapsed = ElapsedHours::of(&calendar);
            let start = calendar.period.hours().start.hours();
            for from in (start - 2..start + 750).map(LocalHour::from_hours) {
                for until in [None, Some(LocalHour::from_hours(from.hours() + 2)), Some(from)] {
                    let holds = |local| from <= local && until.is_none_or(|until| local < until);
                    let hours =
                        (0..calendar.hours.len()).filter(|it| holds(calendar.hours[*it].local));
                    let length: Quantity = hours.map(|hour| calendar.length(hour)).sum();
                    assert_eq!(elapsed.between(from, until), length, "{zone} from {from}");
                }
            }
        }
    }
}
