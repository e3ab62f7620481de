//! A program, applied to one period's calendar and facts.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chargebook_format::calendar::Calendar;
use chargebook_format::facts::{Facts, PoolCosts, is_usage_driver};
use chargebook_format::scaled::Quantity;
use chargebook_format::{EngineVersion, Error, Result};
use chargebook_sandbox::read::{BUCKET_UNIT, LIST_PRICE};
use chargebook_sdk::LocalHour;
use chargebook_sdk::abi::Stage;

use super::drivers::StatedDrivers;
use super::moves::Moves;
use crate::program::{Pool, PriceList, Program};

pub struct Plan<'a> {
    pub engine: EngineVersion,
    pub program: &'a Program,
    pub calendar: &'a Calendar,
    pub facts: &'a Facts,
    /// How users spell each lower-case SKU. No digest covers this.
    pub spellings: &'a BTreeMap<String, String>,
    /// The period's.
    pub(crate) local_hours: Range<LocalHour>,
    /// For each hour, the first hour of its era: a stretch in which no rule starts, ends or moves.
    pub(crate) eras: Vec<u32>,
    pub(crate) era_starts: Vec<LocalHour>,
    /// Each hour's length, in hours.
    pub(crate) lengths: Vec<Quantity>,
    pub(crate) costs: PoolCosts,
    pub(crate) stated: StatedDrivers,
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
        let eras = eras(program, calendar);
        let starts = eras.chunk_by(|a, b| a == b).map(|era| calendar.hours[era[0] as usize].local);
        Ok(Self {
            engine,
            program,
            calendar,
            facts,
            spellings,
            local_hours: calendar.period.hours(),
            era_starts: starts.collect(),
            eras,
            lengths: (0..calendar.hours.len()).map(|hour| calendar.length(hour)).collect(),
            costs: facts.pool_costs(&program.rules.currency)?,
            moves: Moves::of(engine, &program.tree, calendar),
            stated: StatedDrivers::of(calendar.period, facts, &program.tree)?,
        })
    }

    pub fn last_hour(&self) -> LocalHour {
        LocalHour::from_hours(self.local_hours.end.hours() - 1)
    }

    /// The local time of the hour with that place in the calendar.
    #[inline]
    pub(crate) fn local_hour(&self, hour: u32) -> LocalHour {
        self.calendar.hours[hour as usize].local
    }

    /// Whether a cost center was open for any of the period.
    pub fn is_open(&self, center: u32) -> bool {
        self.program.tree.is_open(center, self.local_hours.start)
    }

    pub fn price_lists<'p>(&self, pool: &'p Pool) -> &'p [PriceList] {
        if self.engine.has_list_prices() { &pool.price_lists } else { &[] }
    }

    /// Of some hours in order: the first hour in each era, and how many of the hours are in that era.
    pub fn eras_of<'s>(&'s self, hours: &'s [u32]) -> impl Iterator<Item = (u32, usize)> + 's {
        hours
            .chunk_by(|a, b| self.eras[*a as usize] == self.eras[*b as usize])
            .map(|era| (era[0], era.len()))
    }

    pub fn sku_name<'s>(&'s self, key: &'s str) -> &'s str {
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
            .find(|driver| step.stage != Stage::Allocate && is_usage_driver(driver, engine))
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
    let step_terms = program.steps.iter().map(|step| step.spec.term);
    let terms = step_terms.chain(program.owners.iter().map(|owner| owner.term));
    let bounds = terms.flat_map(|term| [term.from, term.until]).flatten();
    let changes: BTreeSet<LocalHour> = bounds.chain(program.tree.changes()).collect();
    let changes = Vec::from_iter(changes);
    let mut eras = Vec::with_capacity(calendar.hours.len());
    let mut changes_before_era = None;
    let mut era_start = 0;
    for (hour, index) in calendar.hours.iter().zip(0..) {
        let changes_made = changes.partition_point(|change| *change <= hour.local);
        if changes_before_era != Some(changes_made) {
            changes_before_era = Some(changes_made);
            era_start = index;
        }
        eras.push(era_start);
    }
    eras
}
