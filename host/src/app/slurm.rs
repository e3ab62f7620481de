//! `import sacct`: takes in Slurm's jobs, and notes the hours whose amounts are in doubt.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;

use chargebook_engine::facts::{TextField, Usage};

use super::collect::hours::Hours;
use super::collect::offer::{DIFFERS, Disputed, Offer, each_stored};
use super::collect::{Taken, report_gaps};
use super::histories::ByDay;
use super::{App, Listener, Manner};
use crate::book::Book;
use crate::collect::Rows;
use crate::collect::slurm::{self, Export, JobKey};
use crate::error::Result;
use crate::store::Db;

/// Every export is the same source, so that a job which comes again is stored once.
const SOURCE: &str = "sacct";

/// The records that an import would store. `name` is the input's, for messages.
pub fn preview(book: &Book, name: &str, input: impl Read, listener: &dyn Listener) -> Result<Rows> {
    let export = slurm::read(&book.collectors.slurm, name, input, listener)?;
    for cause in export.coverage.values().flat_map(|coverage| coverage.doubts.keys()) {
        listener.warn(&format!("usage_gap: {cause}"));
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
    let Some(first) = ended.values().flatten().map(|run| run.start).min() else { return Ok(after) };
    let mut reaching: BTreeMap<&JobKey, Usage> = BTreeMap::new();
    each_stored(db, SOURCE, &(first..i64::MAX), |records, row| {
        let record = records.record(row);
        let [cluster, job] =
            [TextField::Cluster, TextField::Workload].map(|field| record.texts[field as usize]);
        if let Some((key, runs)) = ended.get_key_value(&(cluster.to_owned(), job.to_owned()))
            && runs.iter().any(|run| run.start <= record.start && run.end < record.end)
        {
            reaching.entry(key).or_default().push(&record);
        }
    })?;
    for (key, days) in reaching {
        let mut rows: Vec<usize> = (0..days.len()).collect();
        rows.sort_by_key(|row| days.span(*row).start);
        let mut last: Option<Range<i64>> = None;
        for row in rows {
            let day = days.span(row);
            let passes_end = |run: &Range<i64>| {
                run.end < day.end && (run.contains(&day.start) || run.start == day.start)
            };
            let follows = last.as_ref().is_some_and(|last| last.end == day.start || *last == day);
            if ended[key].iter().any(passes_end) || (follows && !offer.has(days.id(row))) {
                last = Some(day);
                if !offer.has(days.id(row)) {
                    after.push(&days, row);
                }
            }
        }
    }
    Ok(after)
}

impl App<'_> {
    /// A stored day of a job is replaced by a longer one, or with `manner.amend` by any.
    pub fn import_sacct(
        &self,
        book: &Book,
        name: &str,
        input: impl Read,
        manner: Manner<'_>,
    ) -> Result<Taken> {
        let settings = &book.collectors.slurm;
        let Export { rows, coverage, ended } = slurm::read(settings, name, input, self.listener)?;
        let offer = self.offer(book, SOURCE, rows)?;
        let replaces = |new: &Range<i64>, old: &Range<i64>| {
            manner.amend || (new != old && new.start <= old.start && old.end <= new.end)
        };
        let (taken, noted) = self.write(|db| {
            let after_end = days_after_end(db, &offer, &ended)?;
            let mut outcome = self.take_offer(db, book, offer, manner, 0, replaces)?;
            let mut unshown = Vec::new();
            for table in after_end.tables() {
                unshown.extend((0..table.len()).map(|row| Disputed::of(table, row)));
            }
            if manner.amend {
                outcome.taken.amended += self.withdraw_unshown(db, &after_end, manner)?;
            } else {
                outcome.disputed.append(&mut unshown);
            }
            let mut noted = Vec::new();
            for (cluster, mut coverage) in coverage {
                let own_spans = |records: &[Disputed]| -> Vec<Range<i64>> {
                    let own = records.iter().filter(|record| record.cluster == cluster);
                    own.map(|record| record.span.clone()).collect()
                };
                coverage.runs.extend(own_spans(&unshown));
                coverage.runs.extend(own_spans(&outcome.replaced));
                coverage.doubts.insert(DIFFERS.to_owned(), own_spans(&outcome.disputed));
                let source = match cluster.as_str() {
                    "" => SOURCE.to_owned(),
                    cluster => format!("{SOURCE}:{cluster}"),
                };
                let mut stored = Hours::load(db, &source, &cluster)?;
                let hours = stored.note_export(&coverage, &settings.site.zone, manner);
                noted.push((self.store_hours(db, &source, stored, manner)?, hours));
            }
            Ok((outcome.taken, noted))
        })?;
        for (all, hours) in &noted {
            report_gaps(all, hours, self.listener);
        }
        Ok(taken)
    }
}
