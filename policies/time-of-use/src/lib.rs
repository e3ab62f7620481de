//! The `time-of-use` policy.

use std::collections::BTreeSet;

use chargebook_sdk::prelude::*;

const INSIDE: &str = "the hour is in a window";
const OUTSIDE: &str = "the hour is in no window";
const HOLIDAY: &str = "a holiday has no window";

/// Raises or lowers what usage has been charged so far, by the local hour and day.
#[derive(Deserialize, JsonSchema)]
pub struct TimeOfUse {
    /// The hours that cost more or less. The first window that holds an hour wins.
    windows: Vec<Window>,
    /// Local dates on which no window holds.
    #[serde(default)]
    holidays: BTreeSet<Date>,
}

#[derive(Deserialize, JsonSchema)]
struct Window {
    /// The days on which it holds, `mon` to `sun`. The default is every day. Each hour is tested
    /// on its own day, so the early hours of Saturday are not part of Friday night.
    days: Option<BTreeSet<Weekday>>,
    /// Its first local hour, from 0 (the default) to 23.
    #[serde(default)]
    from: i64,
    /// The hour at which it ends, up to 24 (the default). One before `from` wraps midnight.
    #[serde(default = "midnight")]
    until: i64,
    /// What the amount is multiplied by: 1.5 adds half, and 0.8 takes a fifth off.
    multiplier: NonNegative,
}

fn midnight() -> i64 {
    24
}

impl Window {
    /// The key that is wrong, and why.
    fn fault(&self) -> Option<(&'static str, &'static str)> {
        Some(if self.days.as_ref().is_some_and(BTreeSet::is_empty) {
            ("days", "there are no days; name some, or leave `days` out for every day")
        } else if !(0..=23).contains(&self.from) {
            ("from", "it is not an hour from 0 to 23; write 9 for 09:00, and 0 for midnight")
        } else if !(0..=24).contains(&self.until) {
            ("until", "it is not an hour from 0 to 24; write 17 for 17:00, and 24 for midnight")
        } else if self.from == self.until {
            ("until", "the window ends where it starts; for a whole day write from = 0, until = 24")
        } else {
            return None;
        })
    }

    fn holds(&self, day: Weekday, hour: i64) -> bool {
        let started = self.from <= hour;
        let not_ended = hour < self.until;
        let in_hours =
            if self.from < self.until { started && not_ended } else { started || not_ended };
        in_hours && self.days.as_ref().is_none_or(|days| days.contains(&day))
    }
}

impl Policy for TimeOfUse {
    const RULES: &[Rule] = &[Rule::new("window").of_money()];
    const REASONS: &[&str] = &[INSIDE, OUTSIDE, HOLIDAY];
    const READS: &[Field] = &[Field::Time, Field::AmountSoFar];

    fn setup(&mut self, _: &mut Setup) -> Result<()> {
        if self.windows.is_empty() {
            return Err(Error::new("there are no windows; add one").at("windows"));
        }
        for (index, window) in self.windows.iter().enumerate() {
            if let Some((key, cause)) = window.fault() {
                return Err(Error::new(cause).at(format!("windows[{index}].{key}")));
            }
        }
        Ok(())
    }
}

impl Price for TimeOfUse {
    fn price(&self, slice: &Slice, rules: &mut Rules) -> Result<()> {
        let date = slice.time().date();
        let hour = slice.time().hour().into();
        if self.holidays.contains(&date) {
            return rules.skip("window", HOLIDAY);
        }
        match self.windows.iter().find(|window| window.holds(date.weekday(), hour)) {
            Some(window) => {
                let extra = window.multiplier.get() - Decimal::ONE;
                rules.apply("window", INSIDE, slice.amount_so_far(), extra)
            }
            None => rules.skip("window", OUTSIDE),
        }
    }
}

export!(Price for TimeOfUse);
