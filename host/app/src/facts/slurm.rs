//! `import sacct`: takes in Slurm's jobs, and notes the hours whose amounts are in doubt.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use chargebook_base::error::{Error, Result};
use chargebook_base::progress::Progress;
use chargebook_book::Book;
use chargebook_format::calendar::{Instant, Span};
use chargebook_format::facts::{TextField, Usage};
use chargebook_import::collect::Rows;
use chargebook_import::collect::slurm::{self, Export, JobKey};
use chargebook_import::files::usage::UsageFile;
use chargebook_store::Db;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::collect::hours::{Hours, store_hours};
use super::collect::offer::{
    DIFFERS, Disputed, Offer, each_stored, read_offer, take_offer, withdraw_unshown,
};
use super::collect::{Taken, report_gaps};
use super::ingest::open_input;
use super::labels::check_in_force;
use crate::access::Access;
use crate::context::{ConflictOptions, Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::reason::Reason;
use crate::stored::histories::ByDay;
use crate::stored::rules::with_current_book;

/// Every export is the same source, so that a job which comes again is stored once.
const SOURCE: &str = "sacct";

/// The records that an import would store. `name` is the input's, for messages.
pub fn preview(book: &Book, name: &str, input: impl Read, progress: &dyn Progress) -> Result<Rows> {
    let export = slurm::read(&book.collectors.slurm, name, input, progress)?;
    for cause in export.coverage.values().flat_map(|coverage| coverage.doubts.keys()) {
        progress.warn(&format!("usage_gap: {cause}"));
    }
    Ok(export.rows)
}

/// Stored days of jobs that the export shows to have ended before them, as when a runaway job's end
/// is set back. They follow on from a stored day that reaches past that end.
fn days_after_end(
    db: &mut Db<'_>,
    offer: &Offer<'_>,
    ended: &BTreeMap<JobKey, Vec<Range<i64>>>,
) -> Result<ByDay> {
    let mut after = ByDay::default();
    let runs_of = |key: &JobKey| ended[key].iter().map(Instant::span_from_micros);
    let Some(first) = ended.values().flatten().map(|run| run.start).min() else { return Ok(after) };
    let mut reaching: BTreeMap<&JobKey, Usage> = BTreeMap::new();
    each_stored(db, SOURCE, &(Instant::from_micros(first)..Instant::MAX), |records, row| {
        let record = records.record(row);
        let cluster = record.texts[TextField::Cluster as usize];
        let job = record.texts[TextField::Workload as usize];
        if let Some((key, _)) = ended.get_key_value(&(cluster.to_owned(), job.to_owned()))
            && runs_of(key).any(|run| run.start <= record.start && run.end < record.end)
        {
            reaching.entry(key).or_default().push(&record);
        }
    })?;
    for (key, days) in reaching {
        let mut rows: Vec<usize> = (0..days.len()).collect();
        rows.sort_by_key(|row| days.span(*row).start);
        let mut last: Option<Span> = None;
        for row in rows {
            let day = days.span(row);
            let passes_end = |run: Span| {
                run.end < day.end && (run.contains(&day.start) || run.start == day.start)
            };
            let follows = last.as_ref().is_some_and(|last| last.end == day.start || *last == day);
            if runs_of(key).any(passes_end) || (follows && !offer.has(days.id(row))) {
                last = Some(day);
                if !offer.has(days.id(row)) {
                    after.push(&days, row);
                }
            }
        }
    }
    Ok(after)
}

/// A stored day of a job is replaced by a longer one, or with `conflicts.amend` by any.
fn import_sacct(
    tenant: &WholeTenant<'_>,
    book: &Book,
    name: &str,
    input: impl Read,
    conflicts: ConflictOptions<'_>,
) -> Result<Taken> {
    let settings = &book.collectors.slurm;
    book.check_collected_labels("slurm", &settings.site, &[])?;
    let Export { rows, coverage, ended } = slurm::read(settings, name, input, tenant.progress())?;
    let offer = read_offer(tenant, book, SOURCE, rows)?;
    let replaces = |new: &Span, old: &Span| {
        conflicts.amend || (new != old && new.start <= old.start && old.end <= new.end)
    };
    let (taken, noted) = tenant.write(|db| {
        let after_end = days_after_end(db, &offer, &ended)?;
        let tolerance = 0;
        let mut outcome = take_offer(tenant, db, book, offer, conflicts, tolerance, replaces)?;
        let mut unshown = Vec::new();
        for table in after_end.tables() {
            unshown.extend((0..table.len()).map(|row| Disputed::of(table, row)));
        }
        if conflicts.amend {
            outcome.taken.amended += withdraw_unshown(tenant, db, &after_end, conflicts)?;
        } else {
            outcome.disputed.append(&mut unshown);
        }
        let mut noted = Vec::new();
        for (cluster, mut coverage) in coverage {
            let own_spans = |records: &[Disputed]| -> Vec<Range<i64>> {
                let own = records.iter().filter(|record| record.cluster == cluster);
                own.map(|record| Instant::span_to_micros(&record.span)).collect()
            };
            coverage.runs.extend(own_spans(&unshown));
            coverage.runs.extend(own_spans(&outcome.replaced));
            coverage.doubts.insert(DIFFERS.to_owned(), own_spans(&outcome.disputed));
            let source = match cluster.as_str() {
                "" => SOURCE.to_owned(),
                cluster => format!("{SOURCE}:{cluster}"),
            };
            let mut stored = Hours::load(db, &source, &cluster)?;
            let hours = stored.note_export(&coverage, &settings.site.zone, conflicts);
            noted.push((store_hours(tenant, db, &source, stored, conflicts)?, hours));
        }
        Ok((outcome.taken, noted))
    })?;
    for (all, hours) in &noted {
        report_gaps(all, hours, tenant.progress());
    }
    Ok(taken)
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportSacct {
    #[serde(default)]
    pub amend: bool,
    pub reason: Option<Reason>,
    /// Labels that the sender needs dropped or hashed, one on each line. The request is refused
    /// unless `[labels]` in the rules in force names them all.
    pub personal: Option<String>,
    #[serde(skip)]
    pub file: Option<UsageFile>,
}

impl Operation for ImportSacct {
    const ENDPOINT: Endpoint = Endpoint {
        id: "import_sacct",
        route: "POST /imports/sacct",
        access: Access::INGEST,
        body: Body::FILE,
        summary: "Take in the output of Slurm's sacct",
    };

    fn attach(&mut self, file: &Path) -> Result<()> {
        self.file = Some(UsageFile { name: SOURCE.to_owned(), path: Some(file.to_owned()) });
        Ok(())
    }
}

impl UseCase for ImportSacct {
    type Reply = Taken;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Taken> {
        let tenant = viewer.whole_tenant()?;
        let conflicts = ConflictOptions::without_restore(self.amend, &self.reason)?;
        let file =
            self.file.as_ref().ok_or_else(|| Error::new("no export is given", "send one"))?;
        let input = open_input(file)?;
        with_current_book(tenant, |book| {
            check_in_force(book, self.personal.as_deref())?;
            import_sacct(tenant, book, &file.name, input, conflicts)
        })
    }
}
