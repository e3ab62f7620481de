//! Writes the runs of the id index. Small runs merge as they pile up, so that a look-up meets few.

use std::sync::LazyLock;

use chargebook_base::error::Result;
use chargebook_base::record_ids::IdEntry;

use crate::db::Db;
use crate::id_page::{Page, encode};
use crate::ids::IdRun;
use crate::insert::Insert;
use crate::value::values;

/// With fewer, a large load would fetch more rows, and they would fill SQLite's own pages badly.
const PAGE_ENTRIES: usize = 8192;
/// A merge holds this many pages of its new run at once.
const PAGES_AT_ONCE: usize = 16;
/// The largest run that a load merges, since its sender waits.
const MOST_AT_A_LOAD: u64 = 1 << 21;
/// The largest run that any merge makes, since the tenant's other writers wait.
const MOST_MERGED: u64 = 1 << 26;

/// A run that is being merged. It is read and deleted from its last page down.
struct Draining {
    run: IdRun,
    /// The pages below this are still stored.
    unread_pages: u64,
    /// Read and not yet merged, in order.
    entries: Vec<IdEntry>,
}

/// The newest runs that are worth merging with `more` entries, which come before `next_segment`.
fn worth_merging(mut runs: Vec<IdRun>, more: u64, next_segment: u64, most: u64) -> Vec<IdRun> {
    let mut first = runs.len();
    let mut newer = more;
    for (place, run) in runs.iter().enumerate().rev() {
        if newer + run.entries > most || next_segment - run.first_segment > IdEntry::PLACES as u64 {
            break;
        }
        if run.entries <= 2 * newer {
            first = place;
        }
        newer += run.entries;
    }
    runs.split_off(first)
}

impl Db<'_> {
    /// Adds sorted entries for the segments from `first_segment` on, which are the newest.
    pub fn index_ids(&mut self, first_segment: u64, entries: Vec<IdEntry>) -> Result<()> {
        let Some(last_place) = entries.iter().map(|entry| entry.place()).max() else {
            return Ok(());
        };
        let next_segment = first_segment + last_place as u64 + 1;
        let runs = self.id_runs()?;
        let merged = worth_merging(runs, entries.len() as u64, next_segment, MOST_AT_A_LOAD);
        let mut sources = Vec::from_iter(merged.into_iter().map(Draining::of));
        let run = IdRun { first_segment, entries: entries.len() as u64, page_bits: 0 };
        sources.push(Draining { run, unread_pages: 0, entries });
        self.merge(sources)
    }

    /// Merges runs that are too large for a load to merge.
    pub fn compact_ids(&mut self) -> Result<()> {
        let runs = worth_merging(self.id_runs()?, 0, self.next_segment()?, MOST_MERGED);
        self.merge(runs.into_iter().map(Draining::of).collect())
    }

    /// The new run takes the first one's key. It has at least as many pages, and is written from its
    /// last page down, so it never needs the number of a page that is still unread.
    fn merge(&mut self, mut sources: Vec<Draining>) -> Result<()> {
        static INSERT: LazyLock<Insert> = LazyLock::new(|| {
            Insert::new("INSERT INTO id_pages (tenant, first_segment, page, entries)", "")
        });
        let Some(first) = sources.first() else { return Ok(()) };
        let first_segment = first.run.first_segment;
        let count: u64 = sources.iter().map(|source| source.run.entries).sum();
        let page_count = (count as usize).div_ceil(PAGE_ENTRIES).next_power_of_two();
        let page_count = page_count.max(first.run.page_count() as usize);
        let bits = u64::from(page_count.ilog2());
        let sql = "INSERT INTO id_runs (tenant, first_segment, entries, page_bits) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (tenant, first_segment) DO UPDATE SET entries = $3, page_bits = $4";
        self.execute(sql, values![first_segment, count, bits])?;
        let mut entries = Vec::new();
        for first_page in (0..page_count).step_by(PAGES_AT_ONCE).rev() {
            let least = IdEntry::first_of_page(first_page as u64, bits);
            entries.clear();
            for source in &mut sources {
                self.read_down_to(source, least)?;
                let earlier_segments = (source.run.first_segment - first_segment) as usize;
                let kept = source.entries.partition_point(|entry| *entry < least);
                let moved = source.entries.drain(kept..);
                entries
                    .extend(moved.map(|it| IdEntry::new(it.hash(), earlier_segments + it.place())));
            }
            // This sort merges the parts, which are in order already.
            entries.sort();
            let pages = entries.chunk_by(|a, b| a.page(bits) == b.page(bits));
            let pages = Vec::from_iter(pages.map(|own| (own[0].page(bits), encode(own))));
            self.insert(&INSERT, &pages, |(page, bytes)| {
                [first_segment.into(), (*page).into(), bytes[..].into()]
            })?;
        }
        if sources.len() > 1 {
            let sql = "DELETE FROM id_runs WHERE tenant = $1 AND first_segment > $2";
            self.execute(sql, values![first_segment])?;
        }
        Ok(())
    }

    /// Takes the pages that may have entries from `least` on out of the store.
    fn read_down_to(&mut self, source: &mut Draining, least: IdEntry) -> Result<()> {
        let first_page = least.page(source.run.page_bits);
        if first_page >= source.unread_pages {
            return Ok(());
        }
        let range = values![source.run.first_segment, first_page, source.unread_pages];
        let sql = "SELECT entries FROM id_pages
                   WHERE tenant = $1 AND first_segment = $2 AND page >= $3 AND page < $4 ORDER BY page";
        let mut entries = Vec::new();
        for bytes in self.rows(sql, range, |row| row.bytes(0))? {
            entries.extend(Page::read(&bytes)?.entries());
        }
        let sql = "DELETE FROM id_pages
                   WHERE tenant = $1 AND first_segment = $2 AND page >= $3 AND page < $4";
        self.execute(sql, range)?;
        entries.append(&mut source.entries);
        source.entries = entries;
        source.unread_pages = first_page;
        Ok(())
    }
}

impl Draining {
    fn of(run: IdRun) -> Self {
        Self { unread_pages: run.page_count(), run, entries: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use chargebook_base::record_ids::id_hash;

    use super::*;
    use crate::connect::Location;
    use crate::db::Store;
    use crate::ids::IdHit;

    fn load(segment: u64) -> Vec<IdEntry> {
        // Some loads are large, so that merges take several rounds of pages.
        let count = if segment % 13 == 1 { 90_000 } else { 1 + segment * 700 % 5000 };
        let ids = (0..count).map(|row| IdEntry::new(id_hash(&format!("{segment}-{row}")), 0));
        let mut ids: Vec<IdEntry> = ids.collect();
        ids.sort();
        ids
    }

    #[test]
    fn every_id_is_found_after_runs_merge_and_only_by_its_tenant() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(Location::Sqlite(folder.path().join("db")), 4).unwrap();
        let loads = Vec::from_iter((0..40).map(load));
        for (ids, segment) in loads.iter().zip(0..) {
            store.write("a", |db| db.enrol().and(db.index_ids(segment, ids.clone()))).unwrap();
        }
        let runs = store.read("a", |db| db.id_runs()).unwrap();
        assert!(runs.len() < 8 && runs[0].page_count() > PAGES_AT_ONCE as u64);
        let mut stored = 0;
        store.read("a", |db| db.each_id(|_| stored += 1)).unwrap();
        assert_eq!(stored, loads.iter().map(Vec::len).sum::<usize>());
        for (ids, segment) in loads.iter().zip(0..).step_by(3) {
            let wanted: Vec<_> = ids.iter().map(|it| IdHit { hash: it.hash(), segment }).collect();
            assert_eq!(store.read("a", |db| db.find_ids(ids)).unwrap(), wanted);
            assert_eq!(store.read("a", |db| db.find_ids_from(ids, segment)).unwrap(), wanted);
            assert_eq!(store.read("a", |db| db.find_ids_from(ids, segment + 1)).unwrap(), []);
            assert_eq!(store.read("b", |db| db.find_ids(ids)).unwrap(), []);
        }
    }

    #[test]
    fn a_run_of_small_pages_keeps_its_ids_when_it_is_merged() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(Location::Sqlite(folder.path().join("db")), 4).unwrap();
        let loads = [load(1), load(14)];
        let merge = |db: &mut Db<'_>| {
            db.enrol()?;
            let run = IdRun { first_segment: 0, entries: loads[0].len() as u64, page_bits: 8 };
            db.merge(vec![Draining { run, unread_pages: 0, entries: loads[0].clone() }])?;
            db.index_ids(1, loads[1].clone())?;
            assert_eq!(Vec::from_iter(db.id_runs()?.iter().map(IdRun::page_count)), [256]);
            for (ids, segment) in loads.iter().zip(0..) {
                let wanted = ids.iter().map(|it| IdHit { hash: it.hash(), segment });
                assert!(wanted.eq(db.find_ids(ids)?));
            }
            Ok(())
        };
        store.write("a", merge).unwrap();
    }

    #[test]
    fn a_small_newest_run_does_not_keep_older_ones_apart() {
        let merged = |sizes: &[u64], most| {
            let run = |(&entries, first_segment)| IdRun { first_segment, entries, page_bits: 0 };
            worth_merging(sizes.iter().zip(0..).map(run).collect(), 0, 9, most).len()
        };
        assert_eq!(merged(&[900, 100, 100, 1], 1000), 3);
        assert_eq!(merged(&[400, 100, 100, 1], 1000), 4);
        assert_eq!(merged(&[400, 100, 100, 1], 600), 3);
        assert_eq!(merged(&[400, 100, 1], 1000), 0);
    }
}
