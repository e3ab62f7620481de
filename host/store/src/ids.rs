//! The id index: which segments may hold a record. A hit must be confirmed against the segment.
//!
//! Each load adds a sorted run of entries, and `id_merge` joins runs as they pile up. A run
//! is cut into pages by the hash's first bits, so a small load reads only a few pages of each.

use chargebook_base::error::{Error, Result};
use chargebook_base::record_ids::IdEntry;

use crate::db::Db;
use crate::id_page::Page;
use crate::value::{Value, values};

/// How many pages one statement asks for.
const PAGES_AT_ONCE: usize = 16;

/// A segment that holds an id with this hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct IdHit {
    pub hash: u64,
    pub segment: u64,
}

pub(super) struct IdRun {
    pub first_segment: u64,
    pub entries: u64,
    pub page_bits: u64,
}

impl IdRun {
    pub fn page_count(&self) -> u64 {
        1 << self.page_bits.min(24)
    }

    fn hit(&self, entry: IdEntry) -> IdHit {
        IdHit { hash: entry.hash(), segment: self.first_segment + entry.place() as u64 }
    }
}

impl Db<'_> {
    pub(super) fn id_runs(&mut self) -> Result<Vec<IdRun>> {
        let sql = "SELECT first_segment, entries, page_bits FROM id_runs WHERE tenant = $1 ORDER BY first_segment";
        self.rows(sql, values![], |row| {
            Ok(IdRun {
                first_segment: row.count(0)?,
                entries: row.count(1)?,
                page_bits: row.count(2)?,
            })
        })
    }

    /// The hits for the hashes of `wanted`, in order. `wanted` must be sorted.
    pub fn find_ids(&mut self, wanted: &[IdEntry]) -> Result<Vec<IdHit>> {
        self.find_ids_from(wanted, 0)
    }

    /// Like `find_ids`, among the segments from `first_segment` on.
    pub fn find_ids_from(&mut self, wanted: &[IdEntry], first_segment: u64) -> Result<Vec<IdHit>> {
        let mut hits = Vec::new();
        if wanted.is_empty() {
            return Ok(hits);
        }
        let runs = self.id_runs()?;
        // A run ends where the next begins.
        let earlier = runs.partition_point(|run| run.first_segment <= first_segment);
        for run in &runs[earlier.saturating_sub(1)..] {
            self.find_in_run(run, wanted, &mut hits)?;
        }
        hits.retain(|hit| hit.segment >= first_segment);
        hits.sort_unstable();
        Ok(hits)
    }

    fn find_in_run(
        &mut self,
        run: &IdRun,
        wanted: &[IdEntry],
        hits: &mut Vec<IdHit>,
    ) -> Result<()> {
        let page_of = |entry: &IdEntry| entry.page(run.page_bits);
        let by_page = Vec::from_iter(wanted.chunk_by(|a, b| page_of(a) == page_of(b)));
        for some in by_page.chunks(PAGES_AT_ONCE) {
            let sql = "SELECT page, entries FROM id_pages WHERE tenant = $1 AND first_segment = $2
                       AND page IN ($3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)";
            let numbers = some.iter().map(|own| page_of(&own[0])).cycle().take(PAGES_AT_ONCE);
            let asked =
                Vec::from_iter([run.first_segment].into_iter().chain(numbers).map(Value::from));
            self.rows(sql, &asked, |row| {
                let number = row.count(0)?;
                let own = some.iter().find(|own| page_of(&own[0]) == number);
                let own = own.copied().unwrap_or_default();
                Page::read(row.borrowed_bytes(1)?)?.find(own, |stored| hits.push(run.hit(stored)));
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Visits each hit that `find_ids` can find, once.
    pub fn each_id(&mut self, mut visit: impl FnMut(IdHit)) -> Result<()> {
        for run in self.id_runs()? {
            for first in (0..run.page_count()).step_by(PAGES_AT_ONCE) {
                let sql = "SELECT page, entries FROM id_pages WHERE tenant = $1 AND first_segment = $2 AND page BETWEEN $3 AND $4";
                let range = values![run.first_segment, first, first + PAGES_AT_ONCE as u64 - 1];
                for (page, bytes) in
                    self.rows(sql, range, |row| Ok((row.count(0)?, row.bytes(1)?)))?
                {
                    let mut all: Vec<IdEntry> = Page::read(&bytes)?.entries().collect();
                    if !all.is_sorted() || all.iter().any(|it| it.page(run.page_bits) != page) {
                        return Err(Error::corrupt("a page of the id index is out of order"));
                    }
                    all.dedup();
                    for entry in all {
                        visit(run.hit(entry));
                    }
                }
            }
        }
        Ok(())
    }
}
