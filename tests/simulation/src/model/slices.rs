//! Cuts records at each clock hour, finds each slice's owner, and sums the slices into buckets.

use std::collections::BTreeMap;

use super::month::Month;
use super::number::Number;
use super::{Books, LineKey};
use crate::world::{Hour, Name, Owner, Record, Step, TEAMS, WEEKDAYS};

pub struct Slice<'a> {
    pub record: &'a Record,
    pub hour: &'a Hour,
    pub team: Name,
    /// Empty unless it is a dimension.
    pub project: Name,
    /// The GPU-hours that no adjust step has taken.
    pub quantity: Number,
    /// What has been charged for those, by pool.
    pub amounts: BTreeMap<Name, Number>,
    /// The part of those amounts that rate cards and `time-of-use` charged.
    pub list_prices: BTreeMap<Name, Number>,
}

pub fn cut<'a>(month: &'a Month<'_>, books: &mut Books) -> Vec<Slice<'a>> {
    let mut slices = Vec::new();
    for record in month.facts.records.values() {
        let first = month.calendar.partition_point(|hour| hour.minutes.end <= record.start);
        for hour in month.calendar[first..].iter().take_while(|it| record.overlaps(&it.minutes)) {
            let team = owner(record, hour.local, &month.rules.owners);
            let project = if month.rules.has_dimension { record.project } else { "" };
            let (quantity, amounts, list_prices) = Default::default();
            let mut slice = Slice { record, hour, team, project, quantity, amounts, list_prices };
            let (above, below) = record.fraction;
            slice.quantity = slice.accrued(record.count * above, below * 60);
            if team == "unassigned" {
                books.blockers.add("unassigned", record.team.to_owned(), &slice.quantity);
            } else if team != record.team {
                books.effects.insert("usage given by an owner rule");
            }
            if let Some(jump) = month.zone.jump_at(hour.minutes.start) {
                let way = match jump {
                    1.. => "clock put forward",
                    -30 => "clock put back half an hour",
                    _ => "clock put back",
                };
                books.effects.extend(["usage at a clock change", way]);
            }
            slices.push(slice);
        }
    }
    slices
}

fn owner(record: &Record, hour: i64, owners: &[Owner]) -> Name {
    if TEAMS.contains(&record.team) {
        return record.team;
    }
    let matches = |owner: &&Owner| {
        owner.namespaces.contains(&record.namespace)
            && owner.cluster.is_none_or(|cluster| cluster == record.cluster)
            && owner.term.as_ref().is_none_or(|term| term.contains(&hour))
    };
    owners.iter().find(matches).map_or("unassigned", |owner| owner.team)
}

/// One for each hour, team, SKU, class and project. Its record stands for no more than those.
pub fn buckets(slices: Vec<Slice<'_>>) -> Vec<Slice<'_>> {
    let mut buckets = BTreeMap::<_, Slice<'_>>::new();
    for slice in slices {
        let Slice { record, hour, team, project, .. } = slice;
        let key = (hour.minutes.start, team, record.sku, record.spot, project);
        let Some(bucket) = buckets.get_mut(&key) else {
            buckets.insert(key, slice);
            continue;
        };
        bucket.quantity.add(&slice.quantity);
        for (pool, amount) in slice.amounts {
            bucket.amounts.entry(pool).or_default().add(&amount);
        }
        for (pool, list_price) in slice.list_prices {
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
        let by = |minute: i64| Number::ratio(above * (minute.clamp(start, end) - start), below);
        by(self.hour.minutes.end).minus(&by(self.hour.minutes.start))
    }

    pub fn hours(&self) -> Number {
        self.accrued(1, 60)
    }

    /// Its part, by time, of the record's `total / scale`.
    pub fn portion(&self, total: i64, scale: i64) -> Number {
        self.accrued(total, scale * (self.record.end - self.record.start))
    }

    pub fn weekday(&self) -> Name {
        WEEKDAYS[(self.hour.local / 24 % 7) as usize]
    }

    pub fn amount(&self, pool: Name) -> Number {
        self.amounts.get(pool).cloned().unwrap_or_default()
    }

    pub fn list_price(&self, pool: Name) -> Number {
        self.list_prices.get(pool).cloned().unwrap_or_default()
    }

    /// The line that a charge on it goes to.
    pub fn line(&self, step: &Step, rule: Name) -> LineKey {
        let key = LineKey::of_step(self.team, step, rule);
        LineKey { sku: self.record.sku, project: self.project, ..key }
    }
}
