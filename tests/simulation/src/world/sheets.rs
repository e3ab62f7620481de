//! Costs, drivers, capacity and tables.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{
    BOOK_CURRENCY, Dice, Feature, Features, Focus, Milli, Name, Rules, SERVICE_POOLS, SKUS, TEAMS,
    hours,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    pub currency: Name,
    pub cents: i64,
}

/// A month's costs and drivers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sheet {
    /// By pool.
    pub costs: BTreeMap<Name, Vec<Cost>>,
    /// By driver and target.
    pub drivers: BTreeMap<(Name, Name), i64>,
}

impl Sheet {
    /// A cost for most pools that have a step, and drivers small enough to tie or to be all zero.
    pub fn new(dice: &mut Dice, rules: &Rules, features: &Features) -> Self {
        let mut sheet = Self::default();
        for pool in rules.steps.iter().map(|step| step.pool) {
            let cents = match pool {
                "power" if dice.one_in(2) => continue,
                "gpu" => dice.within(1..90_000),
                _ => dice.within(1..9000) * dice.pick(&[1, 1, 1, 10, -1]),
            };
            let mut costs = vec![Cost { currency: BOOK_CURRENCY, cents }];
            if features.has(Feature::Currency) && !dice.one_in(3) {
                let count = dice.within(1..4);
                let cost = |_| Cost {
                    currency: dice.pick(&["EUR", "EUR", "GBP"]),
                    cents: dice.within(1..20_000),
                };
                costs.extend((0..count).map(cost));
            }
            sheet.costs.insert(pool, costs);
        }
        for driver in ["headcount"].into_iter().chain(SERVICE_POOLS) {
            let pools: &[Name] = match driver {
                "headcount" => &["pool:gpu"],
                _ => &["pool:gpu", "pool:staff", "pool:net", "pool:disk"],
            };
            for target in dice.some(&TEAMS).into_iter().chain(dice.some(pools)) {
                sheet.drivers.insert((driver, target), dice.pick(&[0, 0, 1, 1, 2, 3, 7]));
            }
        }
        sheet
    }
}

/// A table with a price for each SKU.
#[derive(Clone, Debug, PartialEq)]
pub struct Tariff(pub BTreeMap<Name, Milli>);

impl Tariff {
    pub fn new(dice: &mut Dice) -> Self {
        Self(SKUS.into_iter().map(|sku| (sku, dice.within(1..900))).collect())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bid {
    pub team: Name,
    pub hours: Range<i64>,
    pub gpus: Milli,
    pub price: Milli,
}

impl Bid {
    /// A few around the month's usage, at few prices, so that they overlap and tie.
    pub fn some(dice: &mut Dice, focus: Focus) -> Vec<Self> {
        let count = dice.within(2..7);
        let bid = |_| {
            let from = focus.busy_midnight(dice) + dice.within(-4..6);
            Self {
                team: dice.pick(&TEAMS),
                hours: from..from + dice.within(1..30),
                gpus: 500 * dice.within(1..8),
                price: 500 * dice.within(1..6),
            }
        };
        (0..count).map(bid).collect()
    }

    pub fn in_month(&self, month: usize) -> Option<Self> {
        let month = hours(month);
        let hours = self.hours.start.max(month.start)..self.hours.end.min(month.end);
        (!hours.is_empty()).then_some(Self { hours, ..*self })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Capacity {
    pub sku: Name,
    /// It may be empty.
    pub cluster: Name,
    pub from: i64,
    pub until: Option<i64>,
    pub gpus: i64,
}

impl Capacity {
    /// So few GPUs that usage often passes them. No usage is ever in `north`.
    pub fn some(dice: &mut Dice, focus: Focus) -> Vec<Self> {
        let count = dice.within(1..5);
        let row = |_| {
            let from = if dice.one_in(3) { focus.busy_hour(dice) } else { 0 };
            Self {
                sku: dice.pick(&["h100", "h100", "h100", "a100"]),
                cluster: dice.pick(&["", "", "east", "east", "west", "north"]),
                from,
                until: dice.maybe(3, |dice| focus.term(dice).end.max(from + 1)),
                gpus: dice.pick(&[1, 1, 2, 4, 8]),
            }
        };
        let mut rows: Vec<Self> = (0..count).map(row).collect();
        rows.sort_unstable();
        rows.dedup_by_key(|row| (row.sku, row.cluster, row.from));
        rows
    }

    pub fn holds(&self, hour: i64) -> bool {
        self.from <= hour && self.until.is_none_or(|until| hour < until)
    }
}
