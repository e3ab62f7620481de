//! A program, applied to one period's calendar and facts.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chargebook_sdk::LocalHour;
use chargebook_sdk::abi::{Stage, Writer};

use super::moves::Moves;
use super::{Blocker, BlockerKind};
use crate::blob::Hash;
use crate::calendar::Calendar;
use crate::codec::{Canonical, Document};
use crate::facts::{Carry, Facts, USAGE_DRIVERS};
use crate::money::{Money, shown};
use crate::program::{BUCKET_UNIT, LIST_PRICE, Pool, PriceList, Program, Step};
use crate::stage::context::preamble;
use crate::stage::drivers::{Stated, visible};
use crate::words::about;
use crate::{EngineVersion, Error, Result};

pub struct Plan<'a> {
    pub engine: EngineVersion,
    pub program: &'a Program,
    pub calendar: &'a Calendar,
    pub facts: &'a Facts,
    /// How users spell each lower-case SKU. No digest covers this.
    pub spellings: &'a BTreeMap<String, String>,
    /// For each hour, the first hour of its era: a stretch in which no rule starts, ends or moves.
    pub(crate) eras: Vec<u32>,
    pub(crate) era_starts: Vec<LocalHour>,
    /// Each hour's length, in hours scaled by 10^12.
    pub(crate) lengths: Vec<i128>,
    pub(crate) costs: BTreeMap<String, Money>,
    pub(crate) stated: Stated,
    pub(crate) moves: Moves,
}

impl<'a> Plan<'a> {
    pub fn new(
        engine: EngineVersion,
        program: &'a Program,
        calendar: &'a Calendar,
        facts: &'a Facts,
        spellings: &'a BTreeMap<String, String>,
    ) -> Result<Self> {
        calendar.check()?;
        check_reads(engine, program, facts)?;
        let mut sums: BTreeMap<&String, i128> = BTreeMap::new();
        for cost in &facts.costs {
            let sum = sums.entry(&cost.pool).or_default();
            if cost.is_in(&program.rules.currency) {
                *sum += cost.amount.scaled();
            }
        }
        let round = |(pool, sum): (&String, i128)| {
            Ok((
                pool.clone(),
                program.rules.currency.round(sum, || format!("the cost of pool `{pool}`"))?,
            ))
        };
        let eras = eras(program, calendar);
        let starts = eras.chunk_by(|a, b| a == b).map(|era| calendar.hours[era[0] as usize].local);
        Ok(Self {
            engine,
            program,
            calendar,
            facts,
            spellings,
            era_starts: starts.collect(),
            eras,
            lengths: (0..calendar.hours.len()).map(|hour| calendar.length(hour)).collect(),
            costs: sums.into_iter().map(round).collect::<Result<_>>()?,
            moves: Moves::of(engine, &program.tree, calendar),
            stated: Stated::of(calendar.period, facts, &program.tree)?,
        })
    }

    /// A blocker for each pool's costs in each other currency. They are left out of the pool.
    pub(super) fn foreign_costs(&self) -> Vec<Blocker> {
        let own = &self.program.rules.currency;
        let mut sums: BTreeMap<(&str, &str), i128> = BTreeMap::new();
        for cost in self.facts.costs.iter().filter(|cost| !cost.is_in(own)) {
            *sums.entry((&cost.pool, &cost.currency)).or_default() += cost.amount.scaled();
        }
        let blocker = |((pool, currency), sum): ((&str, &str), i128)| {
            let message = format!(
                "pool `{}` has costs of {} {currency}, and there is no exchange rate to {}",
                self.program.pool_name(pool),
                about(shown(sum)),
                own.code
            );
            let remedy = format!("give those costs in {}", own.code);
            Blocker::new(BlockerKind::NoRate, message, remedy)
                .about(format!("{pool} in {currency}"), shown(sum))
        };
        sums.into_iter().map(blocker).collect()
    }

    /// Covers all that a day's totals depend on, apart from that day's usage.
    pub fn day_key(&self) -> Result<Hash> {
        let mut parts = Vec::new();
        (self.engine, (self.program.hash, self.calendar.hash())).put(&mut parts);
        for step in self.program.steps.iter().filter(|step| step.is_daily()) {
            Hash::of(&self.preamble(step)?.finish()).put(&mut parts);
            self.earlier(step).for_each(|carry| carry.hash().put(&mut parts));
        }
        Ok(Hash::of(&parts))
    }

    /// For a price or adjust step, which sees only the drivers that the facts state.
    pub(crate) fn preamble(&self, step: &Step) -> Result<Writer> {
        preamble(self, step, |name| Ok(visible(self, step, self.stated.drivers.get(name))))
    }

    pub(crate) fn last_hour(&self) -> LocalHour {
        self.calendar.period.last_hour()
    }

    /// Whether a cost center was open for any of the period.
    pub(crate) fn is_open(&self, center: u32) -> bool {
        self.program.tree.is_open(center, self.calendar.period.hours().start)
    }

    pub(crate) fn price_lists<'p>(&self, pool: &'p Pool) -> &'p [PriceList] {
        if self.engine.has_list_prices() { &pool.price_lists } else { &[] }
    }

    /// The step's `for` and all below it, as `last_hour_in_scope` counts them.
    pub(crate) fn subtree<'s>(&'s self, step: &'s Step) -> impl Iterator<Item = u32> + 's {
        let under = |center: &u32| self.last_hour_in_scope(step, *center).is_some();
        step.members.iter().copied().filter(under)
    }

    /// Of some hours in order: the first in each era, and how many are in that era.
    pub(crate) fn eras_of<'s>(
        &'s self,
        hours: &'s [u32],
    ) -> impl Iterator<Item = (u32, usize)> + 's {
        hours
            .chunk_by(|a, b| self.eras[*a as usize] == self.eras[*b as usize])
            .map(|era| (era[0], era.len()))
    }

    pub(crate) fn window_hours(&self, step: &Step) -> Range<LocalHour> {
        let window =
            self.calendar.period.window(step.spec.window.map_or(1, |window| window.months()));
        window.start.hours().start..window.end.hours().start
    }

    /// The earlier closed periods of the step's window.
    pub(crate) fn earlier(&self, step: &Step) -> impl Iterator<Item = &'a Carry> + use<'a> {
        let (start, now) = (self.window_hours(step).start, self.calendar.period);
        // A true-up settles the whole window, and an adjust step only the months that it was in.
        let term = if step.stage == Stage::Adjust { step.term } else { Default::default() };
        self.facts.earlier.iter().filter(move |carry| {
            let hours = carry.period.hours();
            start <= hours.start && carry.period < now && term.hours_of(&hours) > 0
        })
    }

    /// What those periods charged a cost center to the step's pool: by price and adjust steps, and
    /// in all. It may have had another of its names then.
    pub(crate) fn charged_earlier(&self, step: &Step, center: u32) -> (Money, Money) {
        let pools = self
            .earlier(step)
            .filter_map(|carry| carry.pools.get(&self.program.pools[step.pool].key));
        let charged = pools.flat_map(|pool| {
            self.program.tree.keys(center).filter_map(|key| pool.charged.get(key))
        });
        charged.fold(Default::default(), |sum: (Money, Money), (priced, all)| {
            (sum.0.plus(*priced), sum.1.plus(*all))
        })
    }

    pub(crate) fn sku_name<'s>(&'s self, key: &'s str) -> &'s str {
        self.spellings.get(key).map_or(key, String::as_str)
    }
}

fn check_reads(engine: EngineVersion, program: &Program, facts: &Facts) -> Result<()> {
    for step in &program.steps {
        let name = &step.spec.name;
        if !engine.has_list_prices() && (step.reads(LIST_PRICE) || step.reads(BUCKET_UNIT)) {
            let number = engine.number();
            return Err(Error::Corrupt(format!(
                "step `{name}` reads a column that engine version {number} does not have"
            )));
        }
        if let Some(table) = step.tables().find(|table| !facts.tables.contains_key(*table)) {
            return Err(Error::refused(
                format!("step `{name}` reads the table `{table}`, which the book does not have"),
                format!("add it under [inputs], as in tables = {{ {table} = \"{table}.csv\" }}"),
            ));
        }
        if let Some(driver) = step
            .drivers()
            .find(|driver| step.stage != Stage::Allocate && USAGE_DRIVERS.contains(driver))
        {
            return Err(Error::refused(
                format!(
                    "step `{name}` reads the driver `{driver}`, which is not known until the allocate stage"
                ),
                "use a driver from the drivers file",
            ));
        }
    }
    Ok(())
}

fn eras(program: &Program, calendar: &Calendar) -> Vec<u32> {
    let terms = program
        .steps
        .iter()
        .map(|step| step.spec.term)
        .chain(program.owners.iter().map(|owner| owner.term));
    let bounds = terms.flat_map(|term| [term.from, term.until]).flatten();
    let changes: Vec<LocalHour> =
        bounds.chain(program.tree.changes()).collect::<BTreeSet<_>>().into_iter().collect();
    let mut era = (usize::MAX, 0);
    let hours = calendar.hours.iter().zip(0..);
    hours
        .map(|(hour, index)| {
            let made = changes.partition_point(|change| *change <= hour.local);
            if made != era.0 {
                era = (made, index);
            }
            era.1
        })
        .collect()
}
