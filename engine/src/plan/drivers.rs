//! The drivers that the facts state, each weighted by the days for which it holds.

use std::collections::BTreeMap;

use chargebook_format::Result;
use chargebook_format::calendar::Period;
use chargebook_format::facts::Facts;
use chargebook_format::party::Party;
use chargebook_format::rules::Tree;
use chargebook_format::scaled::Quantity;
use chargebook_sdk::{Date, Decimal};

/// One driver's values, by the lower-case name of a cost center, or `pool:NAME`.
pub type DriverValues = BTreeMap<String, Decimal>;

/// One target's values of one driver, by the day from which each holds. `None` is the period's own.
type Series = BTreeMap<Option<Date>, Quantity>;

#[derive(Default)]
pub struct StatedDrivers {
    /// By the driver's name.
    pub drivers: BTreeMap<String, DriverValues>,
    /// Names that the rules do not know, with the sum of their values.
    pub unknown_targets: BTreeMap<String, Quantity>,
}

impl StatedDrivers {
    pub fn of(period: Period, facts: &Facts, tree: &Tree) -> Result<Self> {
        let mut stated = Self::default();
        // By driver and target. A cost center and its aliases are one series.
        let mut all_series: BTreeMap<(&str, &str), Series> = BTreeMap::new();
        for row in &facts.drivers {
            let value = Quantity::from(row.value);
            let target = match tree.find(&row.target) {
                Some(center) => tree.key(center),
                None if Party::parse(&row.target).is_pool() => &row.target,
                None => {
                    stated.unknown_targets.entry(row.target.clone()).or_default().add(value);
                    continue;
                }
            };
            let series = all_series.entry((&row.driver, target)).or_default();
            series.entry(row.from).or_default().add(value);
        }
        for ((driver, target), series) in all_series {
            let value = series.get(&None).copied().unwrap_or_else(|| mean(period, &series));
            let value = value.decimal(|| format!("driver `{driver}`"))?;
            stated.drivers.entry(driver.to_owned()).or_default().insert(target.to_owned(), value);
        }
        Ok(stated)
    }
}

/// The mean over the period's days. Days before the first value count as zero.
fn mean(period: Period, series: &Series) -> Quantity {
    let first = period.first_day().days();
    let end = period.next().first_day().days();
    let mut until = end;
    let mut value_days = Quantity::ZERO;
    for (from, value) in series.iter().rev() {
        let from = from.map_or(end, Date::days).clamp(first, until);
        value_days.add(value.saturating_times(until - from));
        until = from;
    }
    value_days.prorated(1, end - first).unwrap_or_default()
}
