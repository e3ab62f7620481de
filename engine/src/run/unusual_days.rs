//! Finds the days on which a team's spend stands far from its own recent pattern.

use chargebook_format::record::Run;
use chargebook_format::scaled::Amount;
use chargebook_sdk::{Date, Weekday};

use super::overview::{Overview, Timeline, UnusualDay};

/// How many days before a day are its pattern.
const PATTERN_DAYS: usize = 28;
/// The fewest days that make a pattern.
const FEWEST_PATTERN_DAYS: usize = 7;

#[derive(Clone, Copy)]
struct DaySpend {
    date: Date,
    spend: Amount,
}

impl DaySpend {
    fn is_weekend(self) -> bool {
        matches!(self.date.weekday(), Weekday::Sat | Weekday::Sun)
    }
}

fn median(mut values: Vec<Amount>) -> Amount {
    values.sort_unstable();
    values.get(values.len() / 2).copied().unwrap_or_default()
}

/// What is usual, if `today` stands out from the `recent` days by more than `floor`. Weekends are
/// judged by weekends, and no day is a spike or a drop unless it is beyond all that came before.
fn usual_if_unusual(recent: &[DaySpend], today: DaySpend, floor: Amount) -> Option<Amount> {
    let spend = today.spend;
    let twice_spend = spend.saturating_times(2);
    let alike = || recent.iter().filter(|day| day.is_weekend() == today.is_weekend());
    let is_high = recent.iter().all(|day| twice_spend > day.spend.saturating_times(3));
    let is_low = recent.iter().all(|day| twice_spend < day.spend)
        || (!today.is_weekend() && alike().all(|day| twice_spend < day.spend));
    if recent.len() < FEWEST_PATTERN_DAYS || !(is_high || is_low) || alike().count() < 2 {
        return None;
    }
    let usual = median(alike().map(|day| day.spend).collect());
    let deviation = median(alike().map(|day| day.spend.minus(usual).abs()).collect());
    let is_spike = is_high && spend > usual.saturating_times(2);
    let is_drop = is_low && spend.saturating_times(4) < usual;
    let is_far = spend.minus(usual).abs() > floor.max(deviation.saturating_times(6));
    ((is_spike || is_drop) && is_far).then_some(usual)
}

/// A tenth of an average team's day, over the first `days` days, rounded down.
fn noise_floor(overview: &Overview, days: usize) -> Amount {
    let all: Amount = overview.teams.values().flat_map(|team| &team.spend[..days]).sum();
    let divisor = (10 * overview.teams.len() * days).max(1);
    Amount::from_scaled(all.abs().scaled() / divisor as i128)
}

impl Timeline {
    /// `before` is the previous period's overview, whose last days are the pattern of the first here.
    pub fn finish(mut self, run: &Run, before: Option<&Overview>) -> Overview {
        let mut overview = std::mem::take(&mut self.overview);
        if run.has_failed_step() {
            return overview;
        }
        let days = run.calendar.days();
        let first_day = run.period().first_day().days();
        let begun = days.iter().filter(|day| day.hours.start < overview.elapsed).count();
        let floor = noise_floor(&overview, begun);
        for (key, team) in &overview.teams {
            let earlier =
                before.and_then(|before| before.teams.get(key)).map_or(&[][..], |team| &team.spend);
            let dates = (first_day - earlier.len() as i32..).map(Date::from_days);
            let spends = earlier.iter().chain(&team.spend[..begun]).copied();
            let series = dates.zip(spends).map(|(date, spend)| DaySpend { date, spend });
            let series: Vec<DaySpend> = series.skip_while(|day| day.spend.is_zero()).collect();
            for (index, today) in series.iter().enumerate() {
                let Ok(place) = usize::try_from(today.date.days() - first_day) else { continue };
                let Some(day) = days.get(place) else { continue };
                let recent = &series[index.saturating_sub(PATTERN_DAYS)..index];
                let Some(usual) = usual_if_unusual(recent, *today, floor) else { continue };
                // A day that is not over has not dropped.
                if today.spend > usual || day.hours.end <= overview.elapsed {
                    let unusual = UnusualDay { usual, workloads: self.dearest(key, place) };
                    overview.unusual.insert((key.clone(), day.number()), unusual);
                }
            }
        }
        overview
    }
}
