//! The id index: which segments may hold a record. A hit must be confirmed against the segment.
//!
//! Each load adds a sorted run of eight-byte entries, and small runs merge as they pile up. A run
//! is cut into pages by the hash's first bits, so a small load reads only a few pages of each.

use std::sync::LazyLock;

use super::db::Db;
use super::insert::Insert;
use super::value::values;
use crate::error::{Error, Result};

const PLACE_BITS: u32 = 24;
const PAGE_ENTRIES: usize = 2048;
/// Merging takes memory, so runs stop growing here.
const MERGED_ENTRIES: u64 = 1 << 22;

/// Stored indexes depend on this never changing.
#[inline]
pub fn whole_id_hash(id: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(id.as_bytes())
}

/// The 40 bits that the index keeps.
#[inline]
pub fn id_hash(id: &str) -> u64 {
    whole_id_hash(id) >> PLACE_BITS
}

/// An id's hash, then its segment's place counted from the run's first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct IdEntry(u64);

impl IdEntry {
    pub const PLACES: usize = 1 << PLACE_BITS;

    #[inline]
    pub fn new(hash: u64, place: usize) -> Self {
        Self(hash << PLACE_BITS | place as u64)
    }

    #[inline]
    pub fn of_whole(hash: u64, place: usize) -> Self {
        Self::new(hash >> PLACE_BITS, place)
    }

    #[inline]
    pub fn hash(self) -> u64 {
        self.0 >> PLACE_BITS
    }

    #[inline]
    pub fn place(self) -> usize {
        self.0 as usize % Self::PLACES
    }

    fn page(self, bits: u64) -> u64 {
        self.0.checked_shr(64 - bits.min(32) as u32).unwrap_or(0)
    }
}

struct IdRun {
    first_segment: u64,
    entries: u64,
    page_bits: u64,
}

fn entries(page: &[u8]) -> impl Iterator<Item = IdEntry> {
    page.as_chunks().0.iter().map(|bytes| IdEntry(u64::from_le_bytes(*bytes)))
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

    /// In order, each (hash, segment) in the index with the hash of one of the sorted `wanted`.
    pub fn find_ids(&mut self, wanted: &[IdEntry]) -> Result<Vec<(u64, u64)>> {
        let mut hits = Vec::new();
        for run in self.id_runs()? {
            let page = |entry: &IdEntry| entry.page(run.page_bits);
            for group in
                wanted.chunk_by(|a, b| page(b) - page(a) <= 1 && page(a) / 64 == page(b) / 64)
            {
                let mut rest = group.iter().peekable();
                let pages = self.id_pages(&run, page(&group[0]), page(&group[group.len() - 1]))?;
                for stored in pages.iter().flat_map(|page| entries(page)) {
                    while rest.next_if(|entry| entry.hash() < stored.hash()).is_some() {}
                    if rest.peek().is_some_and(|entry| entry.hash() == stored.hash()) {
                        hits.push((stored.hash(), run.first_segment + stored.place() as u64));
                    }
                }
            }
        }
        hits.sort_unstable();
        Ok(hits)
    }

    /// Visits each (hash, segment) that `find_ids` can find, once.
    pub fn each_id(&mut self, mut visit: impl FnMut(u64, u64)) -> Result<()> {
        for run in self.id_runs()? {
            let pages = 1u64 << run.page_bits.min(24);
            for first in (0..pages).step_by(64) {
                let sql = "SELECT page, entries FROM id_pages WHERE tenant = $1 AND first_segment = $2 AND page BETWEEN $3 AND $4";
                let range = values![run.first_segment, first, first + 63];
                for (page, bytes) in
                    self.rows(sql, range, |row| Ok((row.count(0)?, row.bytes(1)?)))?
                {
                    let mut all: Vec<IdEntry> = entries(&bytes).collect();
                    if !all.is_sorted() || all.iter().any(|it| it.page(run.page_bits) != page) {
                        return Err(Error::corrupt("a page of the id index is out of order"));
                    }
                    all.dedup();
                    all.iter()
                        .for_each(|it| visit(it.hash(), run.first_segment + it.place() as u64));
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
            all.iter_mut().for_each(|entry| entry.0 += first_segment - run.first_segment);
            all.extend(
                self.id_pages(run, 0, u32::MAX.into())?.iter().flat_map(|page| entries(page)),
            );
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
        let pages: Vec<&[IdEntry]> = all.chunk_by(|a, b| a.page(bits) == b.page(bits)).collect();
        for pages in pages.chunks(64) {
            let encoded = |page: &&[IdEntry]| {
                (page[0].page(bits), page.iter().map(|entry| entry.0.to_le_bytes()).collect())
            };
            let pages: Vec<(u64, Vec<[u8; 8]>)> = pages.iter().map(encoded).collect();
            self.insert(&INSERT, &pages, |(page, entries)| {
                [first_segment.into(), (*page).into(), entries.as_flattened().into()]
            })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Store;

    #[test]
    fn the_hash_is_pinned() {
        assert_eq!(id_hash(""), 0x2d06800538d394c2 >> 24);
    }

    #[test]
    fn every_id_is_found_after_runs_merge_and_only_by_its_tenant() {
        let folder = tempfile::tempdir().unwrap();
        let store =
            Store::open(crate::store::Location::Sqlite(folder.path().join("db")), 4).unwrap();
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
                load(segment).iter().map(|entry| (entry.hash(), segment)).collect();
            assert_eq!(store.read("a", |db| db.find_ids(&load(segment))).unwrap(), wanted);
            assert_eq!(store.read("b", |db| db.find_ids(&load(segment))).unwrap(), []);
        }
    }
}
