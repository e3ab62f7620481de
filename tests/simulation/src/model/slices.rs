//! Cuts records at each clock hour, and sums the slices into buckets.

use std::collections::BTreeMap;

use super::number::Number;
use crate::world::{Facts, Name, Record, Step, WEEKDAYS, hours};

pub struct Slice<'a> {
    pub record: &'a Record,
    pub hour: i64,
    /// The GPU-hours that no adjust step has taken.
    pub quantity: Number,
    /// What has been charged for those, by pool.
    pub amounts: BTreeMap<Name, Number>,
    /// The part of those amounts that rate cards and `time-of-use` charged.
    pub list_prices: BTreeMap<Name, Number>,
}

pub fn cut(facts: &Facts, month: usize) -> Vec<Slice<'_>> {
    let mut slices = Vec::new();
    let month = hours(month);
    for record in facts.records.values() {
        for hour in (record.start / 60..=(record.end - 1) / 60).filter(|hour| month.contains(hour))
        {
            let (quantity, amounts, list_prices) = Default::default();
            let slice = Slice { record, hour, quantity, amounts, list_prices };
            let (above, below) = record.fraction;
            slices
                .push(Slice { quantity: slice.accrued(record.count * above, below * 60), ..slice });
        }
    }
    slices
}

/// One for each hour, team, SKU and class. Its record stands for no more than those.
pub fn buckets(slices: Vec<Slice<'_>>) -> Vec<Slice<'_>> {
    let mut buckets = BTreeMap::<_, Slice<'_>>::new();
    for Slice { record, hour, quantity, amounts, list_prices } in slices {
        let empty = Slice {
            record,
            hour,
            quantity: Number::default(),
            amounts: BTreeMap::new(),
            list_prices: BTreeMap::new(),
        };
        let bucket = buckets.entry((hour, record.team, record.sku, record.spot)).or_insert(empty);
        bucket.quantity.add(&quantity);
        amounts
            .iter()
            .for_each(|(pool, amount)| bucket.amounts.entry(pool).or_default().add(amount));
        for (pool, list_price) in list_prices {
            bucket.list_prices.entry(pool).or_default().add(&list_price);
        }
    }
    buckets.into_values().collect()
}

impl Slice<'_> {
    /// Its part of what the record runs up at this rate for each minute. Rounding may reach the
    /// running total at either end.
    fn accrued(&self, above: i64, below: i64) -> Number {
        let Record { start, end, .. } = *self.record;
        let by = |hour: i64| Number::ratio(above * ((hour * 60).clamp(start, end) - start), below);
        by(self.hour + 1).minus(&by(self.hour))
    }

    pub fn hours(&self) -> Number {
        self.accrued(1, 60)
    }

    /// Its part, by time, of the record's `total / scale`.
    pub fn portion(&self, total: i64, scale: i64) -> Number {
        self.accrued(total, scale * (self.record.end - self.record.start))
    }

    pub fn weekday(&self) -> Name {
        WEEKDAYS[(self.hour / 24 % 7) as usize]
    }

    pub fn amount(&self, pool: Name) -> Number {
        self.amounts.get(pool).cloned().unwrap_or_default()
    }

    pub fn list_price(&self, pool: Name) -> Number {
        self.list_prices.get(pool).cloned().unwrap_or_default()
    }

    pub fn is_selected_by(&self, step: &Step) -> bool {
        step.covers(self.record.team)
            && step.holds(self.hour)
            && step.skus.as_ref().is_none_or(|skus| skus.contains(&self.record.sku))
    }
}
