//! A period's facts, as they stood when the log had some size.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_base::error::Result;
use chargebook_engine::program::Program;
use chargebook_engine::run::DayStore;
use chargebook_format::Result as EngineResult;
use chargebook_format::blob::{Blob, Hash};
use chargebook_format::calendar::{Calendar, Day};
use chargebook_format::codec::{Canonical, Document};
use chargebook_format::facts::{DayUsage, Facts, SourceFacts, Usage};
use chargebook_format::log::Event;
use chargebook_format::record::Blocker;
use chargebook_format::{EngineVersion, canonical};
use chargebook_sdk::abi::fold;
use chargebook_store::{Db, Segment, SegmentKind};

use super::withdrawn::Withdrawn;
use crate::context::WholeTenant;

canonical! {
    /// What rules need of the facts. With it, a period's facts can be read without its modules.
    pub struct FactQuery as "chargebook/needs" {
        pub calendar: Calendar,
        pub tables: Vec<String>,
        pub window_months: u32,
        pub engine: EngineVersion [since V2],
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
    }
}

impl FactQuery {
    pub fn of(engine: EngineVersion, program: &Program, calendar: Calendar) -> Self {
        let tables = program.tables().into_iter().map(str::to_owned).collect();
        let window_months = program.window_months(calendar.period, engine);
        Self { calendar, tables, window_months, engine }
    }
}

pub struct Snapshot {
    pub log_size: u64,
    pub query: FactQuery,
    pub facts: Facts,
    pub segments: Segments,
}

/// The segments that touch a period, in order.
pub struct Segments(pub(crate) Vec<Segment>);

impl Snapshot {
    pub fn read(db: &mut Db<'_>, query: FactQuery, log_size: u64) -> Result<Self> {
        let source_facts = db
            .sheets(log_size)?
            .into_values()
            .map(|hash| db.document(hash))
            .collect::<Result<Vec<SourceFacts>>>()?;
        let tables: BTreeSet<&str> = query.tables.iter().map(String::as_str).collect();
        let period = query.calendar.period;
        let mut facts = Facts::of(query.engine, period, &source_facts, &tables);
        for leaf in db.leaves_of("entry", log_size)? {
            if let Event::Entry(manual) = leaf.event
                && manual.period == period
            {
                facts.entries.push(manual.entry);
            }
        }
        let window = period.window(query.window_months).start..period;
        for earlier in
            db.closings(log_size)?.latest().filter(|latest| window.contains(&latest.closing.period))
        {
            facts.earlier.push(db.document(earlier.closing.carry)?);
        }
        Ok(Self {
            log_size,
            segments: Segments::read(db, &query.calendar, log_size)?,
            query,
            facts,
        })
    }
}

impl Segments {
    pub fn read(db: &mut Db<'_>, calendar: &Calendar, log_size: u64) -> Result<Self> {
        db.segments(&calendar.whole_span(), log_size).map(Self)
    }

    pub(crate) fn of(&self, day: &Day) -> impl Iterator<Item = &Segment> {
        self.0.iter().filter(|segment| {
            segment.extent.start < day.span.end && segment.extent.end > day.span.start
        })
    }

    /// The hash of the day's list of segments. While it is unchanged, so is the day's usage.
    pub fn listing(&self, day: &Day) -> Hash {
        let mut out = Vec::new();
        day.date.put(&mut out);
        for segment in self.of(day) {
            let is_usage = segment.kind == SegmentKind::Usage;
            is_usage.put(&mut out);
            segment.source.put(&mut out);
            segment.blob.put(&mut out);
        }
        Hash::of(&out)
    }

    pub fn blobs(&self, db: &mut Db<'_>, day: &Day) -> Result<Vec<Blob>> {
        self.of(day).map(|segment| db.blob(segment.blob)).collect()
    }

    /// The day's usage, from the `blobs` of its segments.
    pub fn usage(&self, day: &Day, blobs: &[Blob]) -> Result<DayUsage> {
        let decode = |blob: &Blob| Ok(Usage::decode(&blob.unpack()?)?);
        let decoded: Vec<Usage> = blobs.iter().map(decode).collect::<Result<_>>()?;
        let (usage, withdrawals): (Vec<_>, Vec<_>) =
            self.of(day).zip(&decoded).partition(|(segment, _)| segment.kind == SegmentKind::Usage);
        let withdrawn = Withdrawn::by(withdrawals);
        let parts: Vec<&Usage> = usage.iter().map(|(_, records)| *records).collect();
        let segments: Vec<&Segment> = usage.iter().map(|(segment, _)| *segment).collect();
        let stands = |part: usize, row| withdrawn.is_live(segments[part], parts[part].id(row));
        Ok(DayUsage::merge(&parts, &day.span, stands, |part, _| &segments[part].source))
    }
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
    segments.usage(day, &tenant.read(|db| segments.blobs(db, day))?)
}
