//! A period's facts, as they stood when the log had some size.

use std::collections::BTreeMap;

use chargebook_base::clock;
use chargebook_base::error::{Kind, Result};
use chargebook_engine::program::Program;
use chargebook_engine::run::{DayStore, DayTotals};
use chargebook_format::Result as EngineResult;
use chargebook_format::blob::{Blob, Hash};
use chargebook_format::calendar::{Calendar, Day};
use chargebook_format::codec::Document;
use chargebook_format::facts::{
    Carry, DayUsage, FactNeeds, Facts, Segments, Usage, drawn_by_others,
};
use chargebook_format::log::Event;
use chargebook_format::money::Currency;
use chargebook_format::month::MAX_DAY_BYTES;
use chargebook_format::record::Blocker;
use chargebook_format::rules::{Exchange, Rules};
use chargebook_format::{EngineVersion, canonical};
use chargebook_sandbox::memory;
use chargebook_sdk::abi::fold;
use chargebook_store::Db;

use super::sheets::all_source_facts;
use crate::context::WholeTenant;

canonical! {
    /// What rules need of the facts. With it, a period's facts can be read without its modules.
    pub struct FactQuery as "chargebook/needs" {
        pub calendar: Calendar,
        pub tables: Vec<String>,
        pub window_months: u32,
        pub engine: EngineVersion [since V2],
        pub currency: Currency [since V2],
        pub exchange: Exchange [since V2],
        pub fiscal_offset: u32 [since V2],
        /// Whether the period has yet to end.
        pub is_running: bool [since V2],
        pub invoice_currencies: Vec<String> [since V2],
    }

    /// What a stored run was computed from, in a form that is quick to compare with the store.
    pub struct RunInputs as "chargebook/basis" {
        pub query: FactQuery,
        pub facts: Hash,
        /// For each day, the hash of its list of segments, and that of its canonical usage.
        pub days: Vec<(Hash, Hash)>,
        /// Where its days are kept for the next draft.
        pub day_keys: Vec<Hash>,
        pub overview: Hash,
        /// Blockers that come from outside the run, such as late data.
        pub blockers: Vec<Blocker>,
        /// The hash of its `CostIndex`. The first release kept none.
        pub costs: Option<Hash> [since V2],
    }
}

impl FactQuery {
    pub fn of(engine: EngineVersion, program: &Program, calendar: Calendar) -> Self {
        let tables = program.tables().into_iter().map(str::to_owned).collect();
        let window_months = program.window_months(calendar.period, engine);
        let Rules { currency, exchange, fiscal_offset, .. } = &program.rules;
        Self {
            is_running: clock::now() < calendar.whole_span().end.micros(),
            calendar,
            tables,
            window_months,
            engine,
            currency: currency.clone(),
            exchange: *exchange,
            fiscal_offset: *fiscal_offset,
            invoice_currencies: program
                .rules
                .invoice_currencies()
                .into_iter()
                .map(str::to_owned)
                .collect(),
        }
    }

    fn needs(&self) -> FactNeeds<'_> {
        FactNeeds {
            engine: self.engine,
            period: self.calendar.period,
            tables: self.tables.iter().map(String::as_str).collect(),
            currency: &self.currency,
            exchange: self.exchange,
            is_running: self.is_running,
            invoice_currencies: self.invoice_currencies.iter().map(String::as_str).collect(),
        }
    }
}

pub struct Snapshot {
    pub log_size: u64,
    pub query: FactQuery,
    pub facts: Facts,
    pub segments: Segments,
}

impl Snapshot {
    pub fn read(db: &mut Db<'_>, query: FactQuery, log_size: u64) -> Result<Self> {
        let period = query.calendar.period;
        let mut facts = Facts::of(&query.needs(), &all_source_facts(db, log_size)?);
        for leaf in db.leaves_of("entry", log_size)? {
            if let Event::Entry(manual) = leaf.event
                && manual.period == period
            {
                facts.entries.push(manual.entry);
            }
        }
        let window = period.window(query.window_months, query.fiscal_offset).start..period;
        let closings = db.closings(log_size)?;
        for earlier in closings.latest().filter(|latest| window.contains(&latest.closing.period)) {
            facts.earlier.push(db.document(earlier.closing.carry)?);
        }
        if let Some(last) = closings.all.last().filter(|_| !facts.credits.is_empty()) {
            let own =
                closings.of(period).next_back().map(|it| db.document::<Carry>(it.closing.carry));
            let own = own.transpose()?.map(|carry| carry.drawn).unwrap_or_default();
            facts.drawn = drawn_by_others(&facts.credits, &last.closing.total_drawn, &own);
        }
        Ok(Self { log_size, segments: segments(db, &query.calendar, log_size)?, query, facts })
    }
}

/// The segments that touched a period when the log had that size.
pub(crate) fn segments(db: &mut Db<'_>, calendar: &Calendar, log_size: u64) -> Result<Segments> {
    db.segments(&calendar.whole_span(), log_size).map(Segments)
}

/// The packed records of each of the day's segments.
pub(crate) fn day_blobs(db: &mut Db<'_>, segments: &Segments, day: &Day) -> Result<Vec<Blob>> {
    segments.of(day).map(|segment| db.blob(segment.blob)).collect()
}

/// The day's usage, from the `blobs` of its segments.
pub(crate) fn merged(segments: &Segments, day: &Day, blobs: Vec<Blob>) -> Result<DayUsage> {
    let plain_bytes = blobs.iter().filter_map(Blob::stated_size).fold(0, usize::saturating_add);
    // No replay would read such a day, so no month may close with one.
    if plain_bytes > MAX_DAY_BYTES {
        return Err(Kind::TooLarge.because(
            format!("the usage of {}, with its amendments, is over the limit of 4 GiB", day.date),
            "divide the usage among several books, or shorten the texts of its records",
        ));
    }
    // Decoded records take about twice the room of their plain bytes.
    memory::check_room(plain_bytes.saturating_mul(2))?;
    let decode = |blob: Blob| {
        memory::check()?;
        Ok(Usage::decode(&blob.unpack()?)?)
    };
    Ok(segments.merge(day, blobs.into_iter().map(decode).collect::<Result<Vec<_>>>()?))
}

/// How to spell each SKU: as `[skus]` does, else as usage first did, else as parameters do.
pub(crate) fn sku_spellings(
    tenant: &WholeTenant<'_>,
    program: &Program,
) -> Result<BTreeMap<String, String>> {
    let mut spellings = BTreeMap::new();
    for step in &program.rules.steps {
        let params: serde_json::Value = serde_json::from_str(&step.params).unwrap_or_default();
        if let Some(sku) = params["sku"].as_str() {
            spellings.insert(fold(sku).into_owned(), sku.to_owned());
        }
    }
    spellings.extend(tenant.read(|db| db.spellings())?);
    spellings.extend(
        program.rules.skus.iter().map(|sku| (fold(&sku.name).into_owned(), sku.name.clone())),
    );
    Ok(spellings)
}

/// Gives a computation each day's stored usage, and keeps nothing.
pub struct StoredDays<'a> {
    pub tenant: &'a WholeTenant<'a>,
    pub segments: &'a Segments,
}

impl DayStore for StoredDays<'_> {
    fn usage(&self, day: &Day) -> EngineResult<DayUsage> {
        let usage = day_usage(self.tenant, self.segments, day)?;
        self.tenant.progress().advance(1);
        Ok(usage)
    }

    fn proceed(&self) -> EngineResult<()> {
        Ok(self.tenant.progress().proceed()?)
    }
}

pub(crate) fn day_usage(
    tenant: &WholeTenant<'_>,
    segments: &Segments,
    day: &Day,
) -> Result<DayUsage> {
    merged(segments, day, tenant.read(|db| day_blobs(db, segments, day))?)
}

/// Gives each day's stored totals, so that only the days without totals have their usage read.
pub(crate) struct TotalsFirst<'a> {
    pub stored: StoredDays<'a>,
    /// The totals of each day of the month, in order.
    pub totals: Vec<Option<DayTotals>>,
}

impl DayStore for TotalsFirst<'_> {
    fn usage(&self, day: &Day) -> EngineResult<DayUsage> {
        self.stored.usage(day)
    }

    fn finished(&self, day: &Day) -> EngineResult<Option<DayTotals>> {
        Ok(self.totals.get((day.number() as usize).saturating_sub(1)).cloned().flatten())
    }

    fn proceed(&self) -> EngineResult<()> {
        self.stored.proceed()
    }
}

/// The stored totals of the days with these keys. A day that is gone, or cannot be read, has none.
pub(crate) fn day_totals(db: &mut Db<'_>, keys: &[Hash]) -> Result<Vec<Option<DayTotals>>> {
    let mut totals = Vec::new();
    for &key in keys {
        let blob = db.day_totals(key)?.map(|hash| db.blob(hash)).transpose()?;
        totals.push(blob.and_then(|blob| DayTotals::decode(&blob.unpack().ok()?).ok()));
    }
    Ok(totals)
}

/// The usage of one period at two sizes of the log.
pub(crate) struct UsageSince<'a> {
    pub calendar: &'a Calendar,
    /// The size of the log when the period was first posted under the rules that it has.
    pub posted_at: u64,
    pub log_size: u64,
}
