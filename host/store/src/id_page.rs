//! An entry of the id index, and the bytes of a page of them.
//!
//! A page is its first hash in eight bytes, a byte for how many bits a place takes, and one for how
//! many bytes an entry takes. Each entry is then its hash less the first, above its place. All is
//! little-endian. The hashes of a page are near each other, so an entry takes about five bytes.

use chargebook_base::error::{Error, Result};
use chargebook_base::record_ids::{IdEntry, PLACE_BITS};

const HEADER_BYTES: usize = 10;

/// Encodes a page. `entries` must be sorted.
pub(super) fn encode(entries: &[IdEntry]) -> Vec<u8> {
    let bits = |number: u64| u64::BITS - number.leading_zeros();
    let first = entries.first().map_or(0, |entry| entry.hash());
    let last = entries.last().map_or(0, |entry| entry.hash());
    let place_bits = bits(entries.iter().fold(0, |all, entry| all | entry.place() as u64));
    let width = (bits(last - first) + place_bits).div_ceil(8).max(1) as usize;
    let length = HEADER_BYTES + entries.len() * width;
    // Each entry is written as eight bytes, of which the next overwrites what is not needed.
    let mut page = vec![0; length + 8];
    page[..8].copy_from_slice(&first.to_le_bytes());
    page[8..HEADER_BYTES].copy_from_slice(&[place_bits as u8, width as u8]);
    for (entry, at) in entries.iter().zip((HEADER_BYTES..).step_by(width)) {
        let number = (entry.hash() - first) << place_bits | entry.place() as u64;
        page[at..at + 8].copy_from_slice(&number.to_le_bytes());
    }
    page.truncate(length);
    page
}

/// A page that is read in place.
pub(super) struct Page<'a> {
    bytes: &'a [u8],
    first: u64,
    place_bits: u8,
    width: usize,
    rows: usize,
}

impl<'a> Page<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let damaged = || Error::corrupt("a page of the id index is damaged");
        let [first @ .., place_bits, width] =
            *bytes.first_chunk::<HEADER_BYTES>().ok_or_else(damaged)?;
        let width = usize::from(width);
        let length = bytes.len() - HEADER_BYTES;
        if u32::from(place_bits) > PLACE_BITS
            || !(1..=8).contains(&width)
            || !length.is_multiple_of(width)
        {
            return Err(damaged());
        }
        Ok(Self {
            bytes,
            first: u64::from_le_bytes(first),
            place_bits,
            width,
            rows: length / width,
        })
    }

    #[inline]
    fn entry(&self, row: usize) -> IdEntry {
        // The eight bytes that end with the entry.
        let end = HEADER_BYTES + (row + 1) * self.width;
        let bytes = self.bytes[..end].last_chunk().copied().unwrap_or_default();
        let number = u64::from_le_bytes(bytes) >> (64 - 8 * self.width);
        let place = number & ((1 << self.place_bits) - 1);
        IdEntry::new(self.first.wrapping_add(number >> self.place_bits), place as usize)
    }

    pub fn entries(&self) -> impl ExactSizeIterator<Item = IdEntry> {
        (0..self.rows).map(|row| self.entry(row))
    }

    /// The first row whose hash is not below `hash`. The search has no branch for the processor to guess.
    #[inline]
    fn search(&self, hash: u64) -> usize {
        let mut low = 0;
        let mut rows = self.rows + 1;
        while rows > 1 {
            let middle = low + rows / 2;
            let is_before = self.entry(middle - 1).hash() < hash;
            low = std::hint::select_unpredictable(is_before, middle, low);
            rows -= rows / 2;
        }
        low
    }

    /// Visits each entry that has the hash of one of `wanted`, which are sorted.
    pub fn find(&self, wanted: &[IdEntry], mut visit: impl FnMut(IdEntry)) {
        // A search takes about as long as passing this many entries.
        let is_sparse = wanted.len() * 128 < self.rows;
        let mut row = 0;
        for hash in wanted.iter().map(|entry| entry.hash()) {
            if is_sparse {
                row = row.max(self.search(hash));
            }
            while row + 8 < self.rows && self.entry(row + 8).hash() < hash {
                row += 8;
            }
            for step in [4, 2, 1] {
                let is_before = row + step < self.rows && self.entry(row + step).hash() < hash;
                row = std::hint::select_unpredictable(is_before, row + step, row);
            }
            while row < self.rows {
                let stored = self.entry(row);
                if stored.hash() > hash {
                    break;
                }
                if stored.hash() == hash {
                    visit(stored);
                }
                row += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use chargebook_base::record_ids::id_hash;

    use super::*;

    #[test]
    fn the_hash_and_a_page_are_pinned() {
        assert_eq!(id_hash(""), 0x2d06800538d394c2 >> 24);
        let page = encode(&[IdEntry::new(0x105, 2), IdEntry::new(0x145, 1)]);
        assert_eq!(page, [5, 1, 0, 0, 0, 0, 0, 0, 2, 2, 2, 0, 1, 1]);
    }

    #[test]
    fn entries_of_every_width_come_back_and_a_cut_page_is_refused() {
        for (hash_bits, place_bits) in (0..=40).flat_map(|a| (0..=24).map(move |b| (a, b))) {
            let last = IdEntry::new((1 << hash_bits) - 1, (1 << place_bits) - 1);
            let entries = [IdEntry::new(0, 0), IdEntry::new(last.hash() / 3, 0), last];
            let page = encode(&entries);
            assert!(Page::read(&page).unwrap().entries().eq(entries));
            assert!(Page::read(&page[..9]).is_err());
            assert_eq!(Page::read(&page[..page.len() - 1]).is_err(), hash_bits + place_bits > 8);
        }
    }

    #[test]
    fn few_or_many_wanted_hashes_find_each_of_their_entries_once() {
        let stored =
            Vec::from_iter((0..600).map(|row| IdEntry::new(10 + row / 2 * 3, row as usize)));
        let page = encode(&stored);
        for step in [1, 2, 227, 907] {
            let wanted =
                Vec::from_iter((0..999).step_by(step).flat_map(|it| [IdEntry::new(it, 0); 2]));
            let mut found = Vec::new();
            Page::read(&page).unwrap().find(&wanted, |entry| found.push(entry));
            let is_wanted = |entry: &&IdEntry| entry.hash().is_multiple_of(step as u64);
            assert!(
                !found.is_empty() && found.iter().eq(stored.iter().filter(is_wanted)),
                "{step}"
            );
        }
    }
}
