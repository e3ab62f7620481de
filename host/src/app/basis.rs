//! A period's facts, as they stood when the log had some size.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_engine::blob::{Blob, Hash};
use chargebook_engine::calendar::{Calendar, Day};
use chargebook_engine::codec::{Canonical, Document};
use chargebook_engine::facts::{DayUsage, Facts, Sheet, Usage};
use chargebook_engine::log::Event;
use chargebook_engine::program::Program;
use chargebook_engine::run::Blocker;
use chargebook_engine::{EngineVersion, canonical};
use chargebook_sdk::abi::fold;

use super::App;
use super::withdrawn::Withdrawn;
use crate::error::Result;
use crate::store::{Db, Segment, SegmentKind};

canonical! {
    /// What rules need of the facts. With it, a period's facts can be read without its modules.
    pub struct Needs as "chargebook/needs" {
        pub calendar: Calendar,
        pub tables: Vec<String>,
        pub window_months: u32,
        pub engine: EngineVersion [since V2],
    }

    /// What a stored run was computed from, in a form that is quick to compare with the store.
    pub struct Basis as "chargebook/basis" {
        pub needs: Needs,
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

impl Needs {
    pub fn of(engine: EngineVersion, program: &Program, calendar: Calendar) -> Self {
        let tables = program.tables().into_iter().map(str::to_owned).collect();
        let window_months = program.window_months(calendar.period, engine);
        Self { calendar, tables, window_months, engine }
    }
}

pub struct Snapshot {
    pub log_size: u64,
    pub needs: Needs,
    pub facts: Facts,
    pub segments: Segments,
}

/// The segments that touch a period, in order.
pub struct Segments(pub(super) Vec<Segment>);

impl Snapshot {
    pub fn read(db: &mut Db<'_>, needs: Needs, log_size: u64) -> Result<Self> {
        let sheets = db
            .sheets(log_size)?
            .into_values()
            .map(|hash| db.document(hash))
            .collect::<Result<Vec<Sheet>>>()?;
        let tables: BTreeSet<&str> = needs.tables.iter().map(String::as_str).collect();
        let period = needs.calendar.period;
        let mut facts = Facts::of(needs.engine, period, &sheets, &tables);
        for leaf in db.leaves_of("entry", log_size)? {
            if let Event::Entry(manual) = leaf.event
                && manual.period == period
            {
                facts.entries.push(manual.entry);
            }
        }
        let window = period.window(needs.window_months).start..period;
        for earlier in
            db.closings(log_size)?.latest().filter(|latest| window.contains(&latest.closing.period))
        {
            facts.earlier.push(db.document(earlier.closing.carry)?);
        }
        Ok(Self {
            log_size,
            segments: Segments::read(db, &needs.calendar, log_size)?,
            needs,
            facts,
        })
    }
}

impl Segments {
    pub fn read(db: &mut Db<'_>, calendar: &Calendar, log_size: u64) -> Result<Self> {
        db.segments(&(calendar.start()..calendar.end), log_size).map(Self)
    }

    pub(super) fn of(&self, day: &Day) -> impl Iterator<Item = &Segment> {
        self.0.iter().filter(|segment| {
            segment.extent.start < day.span.end && segment.extent.end > day.span.start
        })
    }

    /// If this is the same, so is the day's usage.
    pub fn listing(&self, day: &Day) -> Hash {
        let mut out = Vec::new();
        day.date.put(&mut out);
        for segment in self.of(day) {
            (segment.kind == SegmentKind::Usage, (segment.source.clone(), segment.blob))
                .put(&mut out);
        }
        Hash::of(&out)
    }

    pub fn blobs(&self, db: &mut Db<'_>, day: &Day) -> Result<Vec<Blob>> {
        self.of(day).map(|segment| db.blob(segment.blob)).collect()
    }

    /// `blobs` are those of the day's segments.
    pub fn usage(&self, day: &Day, blobs: &[Blob]) -> Result<DayUsage> {
        let decode = |blob: &Blob| Ok(Usage::decode(&blob.unpack()?)?);
        let decoded: Vec<Usage> = blobs.iter().map(decode).collect::<Result<_>>()?;
        let (usage, withdrawals): (Vec<_>, Vec<_>) =
            self.of(day).zip(&decoded).partition(|(segment, _)| segment.kind == SegmentKind::Usage);
        let withdrawn = Withdrawn::by(withdrawals);
        let parts: Vec<&Usage> = usage.iter().map(|(_, records)| *records).collect();
        let stands = |part: usize, row| withdrawn.spares(usage[part].0, parts[part].id(row));
        Ok(DayUsage::merge(&parts, &day.span, stands, |part, _| &usage[part].0.source))
    }
}

impl App<'_> {
    pub(super) fn day_usage(&self, segments: &Segments, day: &Day) -> Result<DayUsage> {
        match self.ahead.and_then(|ahead| ahead.take(segments.listing(day))) {
            Some(usage) => Ok(usage),
            None => segments.usage(day, &self.read(|db| segments.blobs(db, day))?),
        }
    }

    /// How to spell each SKU: as `[skus]` does, else as usage first did, else as parameters do.
    pub(super) fn spellings(&self, program: &Program) -> Result<BTreeMap<String, String>> {
        let mut spellings = BTreeMap::new();
        for step in &program.rules.steps {
            let params: serde_json::Value = serde_json::from_str(&step.params).unwrap_or_default();
            spellings
                .extend(params["sku"].as_str().map(|sku| (fold(sku).into_owned(), sku.to_owned())));
        }
        spellings.extend(self.read(|db| db.spellings())?);
        spellings.extend(
            program.rules.skus.iter().map(|sku| (fold(&sku.name).into_owned(), sku.name.clone())),
        );
        Ok(spellings)
    }
}
