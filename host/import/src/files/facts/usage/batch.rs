//! The records of usage files, in an order that does not depend on the threads that read them.

use std::collections::BTreeMap;

use chargebook_base::error::{Error, Result};
use chargebook_base::record_ids::IdEntry;
use chargebook_format::blob::Hash;

use super::spool::{Packed, Piece, Spool};

/// The records' ids are held in memory, at eight bytes each.
const MAX_RECORDS: usize = 200_000_000;

/// Files that have been read, and found sound row by row.
#[derive(Default)]
pub struct Batch {
    /// Each file's name and the hash of its bytes.
    pub files: Vec<(String, Hash)>,
    pub spool: Spool,
    /// In the order of files and lines.
    pub pieces: Vec<Piece>,
    /// In order, an entry for each record, whose place is its piece.
    pub ids: Vec<IdEntry>,
    /// By piece, whether one of its ids may come again in the batch.
    pub has_repeats: Vec<bool>,
    /// Until the pieces are put in order, the whole hash of each of their ids.
    hashes: Vec<u64>,
    /// How each lower-case SKU was spelt.
    pub spellings: BTreeMap<String, String>,
}

/// The standard sort is twice as quick as rayon's, so each thread is given a part for it.
fn sort_hashes(hashes: &mut [u64], threads: usize) {
    if threads < 2 || hashes.len() < 1 << 14 {
        return hashes.sort_unstable();
    }
    let (low, _, high) = hashes.select_nth_unstable(hashes.len() / 2);
    rayon::join(
        || sort_hashes(low, threads.div_ceil(2)),
        || sort_hashes(high, threads.div_ceil(2)),
    );
}

impl Batch {
    /// Of several spellings of a SKU, the first in byte order stays.
    pub(super) fn add_spelling(&mut self, sku: String, typed: String) {
        let spelling = self.spellings.entry(sku).or_insert_with(|| typed.clone());
        if typed < *spelling {
            *spelling = typed;
        }
    }

    /// Makes room for the records of files of that size, going by a block that has been read. A list
    /// that doubled as it grew would hold a large load's hashes twice over.
    pub(super) fn reserve(&mut self, file_bytes: u64, block_bytes: u64, block_records: usize) {
        if self.hashes.is_empty() && block_bytes >= 1 << 20 {
            let expected = (file_bytes / block_bytes) as usize * block_records;
            self.hashes.reserve((expected + expected / 8).min(MAX_RECORDS));
        }
    }

    pub(super) fn add(&mut self, packed: Packed, hashes: &[u64]) -> Result<()> {
        // Amendments can add as many segments again.
        if self.hashes.len() + hashes.len() > MAX_RECORDS
            || self.pieces.len() >= IdEntry::PLACES / 8
        {
            return Err(Error::new(
                "one load may hold 200 million records in 2 million segments, and this has more",
                "load the files a few at a time with `chargebook ingest`",
            ));
        }
        self.hashes.extend_from_slice(hashes);
        self.pieces.push(self.spool.add(packed)?);
        Ok(())
    }

    /// Threads finish blocks in any order, and nothing that is stored or reported may show that.
    pub(super) fn put_in_order(&mut self) {
        let mut order: Vec<usize> = (0..self.pieces.len()).collect();
        order.sort_by_key(|old| {
            let piece = &self.pieces[*old];
            (piece.file, piece.first_line, piece.hash)
        });
        let mut places = vec![0; order.len()];
        for (old, new) in order.iter().zip(0..) {
            places[*old] = new;
        }
        // The index's 40 bits collide by chance among millions of ids, and looking into a repeat
        // takes long. So here a hash gives up only as many bits as its piece's place needs.
        let mask = order.len().next_power_of_two() as u64 - 1;
        let mut hashes = std::mem::take(&mut self.hashes);
        let mut rest = hashes.as_mut_slice();
        for (piece, place) in self.pieces.iter().zip(places) {
            for hash in rest.split_off_mut(..piece.records).unwrap_or_default() {
                *hash = (*hash & !mask) | place;
            }
        }
        sort_hashes(&mut hashes, rayon::current_num_threads());
        self.has_repeats = vec![false; order.len()];
        for pair in hashes.array_windows().filter(|[a, b]| a | mask == b | mask) {
            for hash in pair {
                self.has_repeats[(hash & mask) as usize] = true;
            }
        }
        let entry = |hash: u64| IdEntry::of_whole(hash, (hash & mask) as usize);
        self.ids = hashes.into_iter().map(entry).collect();
        for same_hash in self.ids.chunk_by_mut(|a, b| a.hash() == b.hash()) {
            same_hash.sort_unstable();
        }
        self.pieces = order.into_iter().map(|old| self.pieces[old].clone()).collect();
    }
}
