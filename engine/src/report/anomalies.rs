//! A team's day that stands far from its own recent pattern, and GPUs that are held but barely used.

use chargebook_sdk::{Date, Weekday};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::figures::ratio;
use super::outlook::{Outlook, hours};
use crate::run::{BlockerKind, Effort, Overview, Run, Timeline};

const ONE: i128 = 1_000_000_000_000;
/// How many days before one are its pattern, and the fewest that make a pattern.
const RECENT: usize = 28;
const FEWEST: usize = 7;
/// Fewer barely used GPU-hours than this in a month are not worth a word.
const IDLE_HOURS: i128 = 24 * ONE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AnomalyKind {
    Spike,
    Drop,
    Idle,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Anomaly {
    pub kind: AnomalyKind,
    pub cost_center: String,
    /// For a spike or a drop.
    pub date: Option<String>,
    /// The day's spend, or the price of what was barely used.
    pub amount: String,
    /// The median of the recent days of its sort.
    pub usual: Option<String>,
    pub message: String,
    /// The dearest of the day, or those that held the most.
    pub workloads: Vec<WorkloadRow>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WorkloadRow {
    pub name: String,
    /// What price steps charged for it.
    pub amount: String,
    pub gpu_hours: String,
    pub utilization: Option<String>,
}

fn median(mut values: Vec<i128>) -> i128 {
    values.sort_unstable();
    values.get(values.len() / 2).copied().unwrap_or(0)
}

fn is_weekend(date: Date) -> bool {
    matches!(date.weekday(), Weekday::Sat | Weekday::Sun)
}

/// What is usual, if the day stands out from the `recent` ones by more than `floor`. Weekends are
/// judged by weekends, and no day is a spike or a drop unless it is beyond all that came before.
fn usual(recent: &[(Date, i128)], (date, spend): (Date, i128), floor: i128) -> Option<i128> {
    let alike =
        || recent.iter().filter(|day| is_weekend(day.0) == is_weekend(date)).map(|day| day.1);
    let is_high = recent.iter().all(|day| 2 * spend > 3 * day.1);
    let is_low = recent.iter().all(|day| 2 * spend < day.1)
        || (!is_weekend(date) && alike().all(|other| 2 * spend < other));
    if recent.len() < FEWEST || !(is_high || is_low) || alike().count() < 2 {
        return None;
    }
    let usual = median(alike().collect());
    let spread = median(alike().map(|spend| (spend - usual).abs()).collect());
    let (is_spike, is_drop) = (is_high && spend > 2 * usual, is_low && 4 * spend < usual);
    ((is_spike || is_drop) && (spend - usual).abs() > floor.max(6 * spread)).then_some(usual)
}

impl Timeline {
    /// `before` is the previous period's, whose last days are the pattern of this one's first.
    pub fn finish(mut self, run: &Run, before: Option<&Overview>) -> Overview {
        let mut overview = std::mem::take(&mut self.overview);
        if run.blockers.iter().any(|blocker| blocker.kind == BlockerKind::PolicyFailed) {
            return overview;
        }
        let (days, first) = (run.calendar.days(), run.period().first_day().days());
        let begun = days.iter().filter(|day| day.hours.start < overview.elapsed).count();
        // A tenth of an average team's day.
        let all: i128 = overview.teams.values().flat_map(|team| &team.spend[..begun]).sum();
        let floor = all.abs() / (10 * overview.teams.len() * begun).max(1) as i128;
        for (key, team) in &overview.teams {
            let earlier =
                before.and_then(|before| before.teams.get(key)).map_or(&[][..], |team| &team.spend);
            let dates = (first - earlier.len() as i32..).map(Date::from_days);
            let series = dates.zip(earlier.iter().chain(&team.spend[..begun]).copied());
            let series: Vec<(Date, i128)> = series.skip_while(|day| day.1 == 0).collect();
            for (place, today) in series.iter().enumerate().filter(|(_, day)| day.0.days() >= first)
            {
                let Some(day) = days.get((today.0.days() - first) as usize) else { continue };
                let found = usual(&series[place.saturating_sub(RECENT)..place], *today, floor);
                // A day that is not over has not dropped.
                if let Some(usual) =
                    found.filter(|usual| today.1 > *usual || day.hours.end <= overview.elapsed)
                {
                    let workloads = self.dearest(key, (today.0.days() - first) as usize);
                    overview.unusual.insert((key.clone(), day.number()), (usual, workloads));
                }
            }
        }
        overview
    }
}

pub(super) fn utilization(effort: &Effort) -> Option<String> {
    ratio(effort.used_hours, effort.measured_hours).map(|part| format!("{:.2}", part.round(2)))
}

impl Outlook<'_> {
    /// Spikes and drops by date, and then idle GPUs, the dearest first.
    pub fn anomalies(&self) -> Vec<Anomaly> {
        let (currency, days) = (&self.rules.currency, self.run.calendar.days());
        let (text, words) =
            (|exact| currency.format(self.money(exact)), |exact| currency.show(self.money(exact)));
        let rows = |workloads: &[(String, Effort)]| {
            let row = |(name, effort): &(String, Effort)| WorkloadRow {
                name: name.clone(),
                amount: text(effort.priced),
                gpu_hours: hours(effort.gpu_hours),
                utilization: utilization(effort),
            };
            workloads.iter().map(row).collect()
        };
        let mut anomalies = Vec::new();
        for ((key, number), (usual, workloads)) in &self.overview.unusual {
            let place = (*number as usize).saturating_sub(1);
            let spend = self.overview.teams.get(key).and_then(|team| team.spend.get(place));
            let (Some(name), Some(spend), Some(day)) = (self.visible(key), spend, days.get(place))
            else {
                continue;
            };
            anomalies.push(Anomaly {
                kind: if spend > usual { AnomalyKind::Spike } else { AnomalyKind::Drop },
                cost_center: name.to_owned(),
                date: Some(day.date.to_string()),
                amount: text(*spend),
                usual: Some(text(*usual)),
                message: format!(
                    "{name} spent {} on {}, where about {} is usual",
                    words(*spend),
                    day.date,
                    words(*usual)
                ),
                workloads: rows(workloads),
            });
        }
        anomalies.sort_by(|a, b| a.date.cmp(&b.date));
        let mut idle: Vec<_> = self
            .overview
            .teams
            .iter()
            .filter(|(_, team)| team.idle.all.measured_hours >= IDLE_HOURS)
            .collect();
        idle.sort_by_key(|(_, team)| -team.idle.all.priced);
        for (name, idle) in
            idle.into_iter().filter_map(|(key, team)| Some((self.visible(key)?, &team.idle)))
        {
            let held = crate::words::about(crate::money::shown(idle.all.measured_hours).round(0));
            anomalies.push(Anomaly {
                kind: AnomalyKind::Idle,
                cost_center: name.to_owned(),
                date: None,
                amount: text(idle.all.priced),
                usual: None,
                message: format!(
                    "{name} held {held} GPU-hours at under 5% utilization, priced at {}",
                    words(idle.all.priced)
                ),
                workloads: rows(&idle.workloads),
            });
        }
        anomalies
    }
}
