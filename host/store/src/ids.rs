//! The id index: which segments may hold a record. A hit must be confirmed against the segment.
//!
//! Each load adds a sorted run of entries, and small runs merge as they pile up. A run
//! is cut into pages by the hash's first bits, so a small load reads only a few pages of each.

use std::sync::LazyLock;

use chargebook_base::error::{Error, Result};
use chargebook_base::record_ids::IdEntry;

use crate::db::Db;
use crate::id_page::{decode, encode};
use crate::insert::Insert;
use crate::value::values;

const PAGE_ENTRIES: usize = 2048;
/// Merging takes memory, so runs stop growing here.
const MERGED_ENTRIES: u64 = 1 << 22;

/// A segment that holds an id with this hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct IdHit {
    pub hash: u64,
    pub segment: u64,
}

struct IdRun {
    first_segment: u64,
    entries: u64,
    page_bits: u64,
}

impl IdRun {
    fn hit(&self, entry: IdEntry) -> IdHit {
        IdHit { hash: entry.hash(), segment: self.first_segment + entry.place() as u64 }
    }
}

impl Db<'_> {
    fn id_runs(&mut self) -> Result<Vec<IdRun>> {
        let sql = "SELECT first_segment, entries, page_bits FROM id_runs WHERE tenant = $1 ORDER BY first_segment";
        self.rows(sql, values![], |row| {
            Ok(IdRun {
                first_segment: row.count(0)?,
                entries: row.count(1)?,
                page_bits: row.count(2)?,
            })
        })
    }

    fn id_pages(&mut self, run: &IdRun, first: u64, last: u64) -> Result<Vec<Vec<u8>>> {
        let sql = "SELECT entries FROM id_pages WHERE tenant = $1 AND first_segment = $2 AND page BETWEEN $3 AND $4 ORDER BY page";
        self.rows(sql, values![run.first_segment, first, last], |row| row.bytes(0))
    }

    /// The hits for the hashes of `wanted`, in order. `wanted` must be sorted.
    pub fn find_ids(&mut self, wanted: &[IdEntry]) -> Result<Vec<IdHit>> {
        let mut hits = Vec::new();
        for run in self.id_runs()? {
            let page = |entry: &IdEntry| entry.page(run.page_bits);
            for group in
                wanted.chunk_by(|a, b| page(b) - page(a) <= 1 && page(a) / 64 == page(b) / 64)
            {
                let mut rest = group;
                let pages = self.id_pages(&run, page(&group[0]), page(&group[group.len() - 1]))?;
                for page in &pages {
                    for stored in decode(page)? {
                        while rest.first().is_some_and(|entry| entry.hash() < stored.hash()) {
                            rest = &rest[1..];
                        }
                        if rest.first().is_some_and(|entry| entry.hash() == stored.hash()) {
                            hits.push(run.hit(stored));
                        }
                    }
                }
            }
        }
        hits.sort_unstable();
        Ok(hits)
    }

    /// Visits each hit that `find_ids` can find, once.
    pub fn each_id(&mut self, mut visit: impl FnMut(IdHit)) -> Result<()> {
        for run in self.id_runs()? {
            let pages = 1u64 << run.page_bits.min(24);
            for first in (0..pages).step_by(64) {
                let sql = "SELECT page, entries FROM id_pages WHERE tenant = $1 AND first_segment = $2 AND page BETWEEN $3 AND $4";
                let range = values![run.first_segment, first, first + 63];
                for (page, bytes) in
                    self.rows(sql, range, |row| Ok((row.count(0)?, row.bytes(1)?)))?
                {
                    let mut all: Vec<IdEntry> = decode(&bytes)?.collect();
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

    /// Adds sorted entries for the segments from `first_segment` on, which are the newest.
    pub fn index_ids(&mut self, mut first_segment: u64, mut all: Vec<IdEntry>) -> Result<()> {
        if all.is_empty() {
            return Ok(());
        }
        for run in self.id_runs()?.iter().rev() {
            let count = all.len() as u64;
            if run.entries > 2 * count || run.entries + count > MERGED_ENTRIES {
                break;
            }
            // Each segment has an entry, so places stay below the number of entries.
            let before = (first_segment - run.first_segment) as usize;
            for entry in &mut all {
                *entry = IdEntry::new(entry.hash(), before + entry.place());
            }
            for page in self.id_pages(run, 0, u32::MAX.into())? {
                all.extend(decode(&page)?);
            }
            all.sort();
            first_segment = run.first_segment;
            self.execute(
                "DELETE FROM id_pages WHERE tenant = $1 AND first_segment = $2",
                values![first_segment],
            )?;
            self.execute(
                "DELETE FROM id_runs WHERE tenant = $1 AND first_segment = $2",
                values![first_segment],
            )?;
        }
        let bits = u64::from(all.len().div_ceil(PAGE_ENTRIES).next_power_of_two().ilog2());
        let sql = "INSERT INTO id_runs (tenant, first_segment, entries, page_bits) VALUES ($1, $2, $3, $4)";
        self.execute(sql, values![first_segment, all.len() as u64, bits])?;
        static INSERT: LazyLock<Insert> = LazyLock::new(|| {
            Insert::new("INSERT INTO id_pages (tenant, first_segment, page, entries)", "")
        });
        let mut rest = &all[..];
        let mut next_page = || {
            let page = rest.first()?.page(bits);
            let entries = rest.split_off(..rest.partition_point(|it| it.page(bits) == page))?;
            Some((page, encode(entries)))
        };
        loop {
            let pages: Vec<(u64, Vec<u8>)> = std::iter::from_fn(&mut next_page).take(64).collect();
            if pages.is_empty() {
                return Ok(());
            }
            self.insert(&INSERT, &pages, |(page, entries)| {
                [first_segment.into(), (*page).into(), entries[..].into()]
            })?;
        }
    }
}

#[cfg(test)]
mod tests {
    use chargebook_base::record_ids::id_hash;

    use super::*;
    use crate::connect::Location;
    use crate::db::Store;

    #[test]
    fn every_id_is_found_after_runs_merge_and_only_by_its_tenant() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(Location::Sqlite(folder.path().join("db")), 4).unwrap();
        let load = |segment: u64| {
            let ids = (0..1 + segment * 700 % 5000)
                .map(|row| IdEntry::new(id_hash(&format!("{segment}-{row}")), 0));
            let mut ids: Vec<IdEntry> = ids.collect();
            ids.sort();
            ids
        };
        for segment in 0..40 {
            store
                .write("a", |db| db.enrol().and_then(|()| db.index_ids(segment, load(segment))))
                .unwrap();
        }
        assert!(store.read("a", |db| db.id_runs()).unwrap().len() < 8);
        for segment in 0..40 {
            let wanted: Vec<_> =
                load(segment).iter().map(|entry| IdHit { hash: entry.hash(), segment }).collect();
            assert_eq!(store.read("a", |db| db.find_ids(&load(segment))).unwrap(), wanted);
            assert_eq!(store.read("b", |db| db.find_ids(&load(segment))).unwrap(), []);
        }
    }
}
