//! A month from its stored totals: spend by day, use by hour, and where it is heading.

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::mul_div;
use schemars::JsonSchema;
use serde::Serialize;

use super::anomalies::utilization;
use super::subtree::Subtree;
use crate::Result;
use crate::money::{Money, shown};
use crate::rules::{Rules, Tree};
use crate::run::{Effort, Overview, Run};

/// Of one cost center and all below it, or of the whole tenant.
pub struct Outlook<'a> {
    pub(super) rules: &'a Rules,
    pub(super) run: &'a Run,
    pub(super) overview: &'a Overview,
    pub(super) subtree: Subtree<'a>,
    /// How many of the period's hours count as gone by.
    pub(super) elapsed: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Activity {
    /// What was charged for each day. Shared costs and monthly fees belong to no day.
    pub days: Vec<DayRow>,
    pub reserved_gpu_hours: String,
    /// Those of them that came with a utilization, and the part of those that was used.
    pub measured_gpu_hours: String,
    pub used_gpu_hours: String,
    pub utilization: Option<String>,
    /// For each SKU and hour, unless it is narrowed to a cost center.
    pub skus: Vec<SkuHours>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DayRow {
    pub date: String,
    pub amount: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SkuHours {
    pub sku: String,
    pub hours: Vec<HourRow>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct HourRow {
    /// The day of the month, and the local hour. A change of the clock repeats or skips one.
    pub day: u8,
    pub hour: u8,
    pub reserved_gpu_hours: String,
    pub capacity_gpu_hours: String,
}

pub(super) fn hours(scaled: i128) -> String {
    shown(scaled).round(2).to_string()
}

impl<'a> Outlook<'a> {
    /// A period that is closed has gone by, wherever its usage ends.
    pub fn new(
        rules: &'a Rules,
        tree: &'a Tree,
        (run, overview): (&'a Run, &'a Overview),
        is_closed: bool,
        only: Option<&str>,
    ) -> Result<Self> {
        let elapsed = if is_closed { run.calendar.hours.len() } else { overview.elapsed };
        Ok(Self { rules, run, overview, subtree: Subtree::new(tree, run.period(), only)?, elapsed })
    }

    /// A cost center's name, if it is in view.
    pub(super) fn visible(&self, key: &str) -> Option<&'a str> {
        let center =
            self.subtree.tree.find(key).filter(|center| self.subtree.holds(Some(*center)))?;
        Some(self.subtree.tree.name(center))
    }

    /// An estimate is only shown, so one past all bounds is the most that can be.
    pub(super) fn money(&self, exact: i128) -> Money {
        let most = 10i128.pow(15) * Decimal::ONE.scaled();
        self.rules.currency.round(exact.clamp(-most, most), String::new).unwrap_or_default()
    }

    /// Of amounts by day: the part that has gone by, and that kept up for the whole period.
    pub(super) fn extend(&self, days: &[crate::calendar::Day], amounts: &[i128]) -> (i128, i128) {
        let begun = days.iter().zip(amounts).filter(|(day, _)| day.hours.start < self.elapsed);
        let so_far = begun.map(|(_, amount)| amount).sum();
        (
            so_far,
            mul_div(so_far, self.run.calendar.hours.len() as i128, self.elapsed as i128)
                .unwrap_or(amounts.iter().sum()),
        )
    }

    pub fn activity(&self) -> Activity {
        let (days, mut effort) = (self.run.calendar.days(), Effort::default());
        let mut spend = vec![0; days.len()];
        for (_, team) in self.overview.teams.iter().filter(|(key, _)| self.visible(key).is_some()) {
            spend.iter_mut().zip(&team.spend).for_each(|(sum, more)| *sum += more);
            effort.add(&team.effort);
        }
        let day = |(day, spend): (&crate::calendar::Day, i128)| DayRow {
            date: day.date.to_string(),
            amount: self.rules.currency.format(self.money(spend)),
        };
        let hour = |(hour, (held, declared)): (&crate::calendar::Hour, &(i128, i128))| HourRow {
            day: hour.local.date().parts().2,
            hour: hour.local.hour(),
            reserved_gpu_hours: hours(*held),
            capacity_gpu_hours: hours(*declared),
        };
        let sku = |(sku, all): (&String, &Vec<_>)| SkuHours {
            sku: sku.clone(),
            hours: self.run.calendar.hours.iter().zip(all).map(hour).collect(),
        };
        Activity {
            days: days.iter().zip(spend).map(day).collect(),
            reserved_gpu_hours: hours(effort.gpu_hours),
            measured_gpu_hours: hours(effort.measured_hours),
            used_gpu_hours: hours(effort.used_hours),
            utilization: utilization(&effort),
            skus: self.overview.hours.iter().filter(|_| self.subtree.is_whole()).map(sku).collect(),
        }
    }
}
