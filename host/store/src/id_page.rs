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

pub(super) fn decode(page: &[u8]) -> Result<impl ExactSizeIterator<Item = IdEntry>> {
    let damaged = || Error::corrupt("a page of the id index is damaged");
    let [first @ .., place_bits, width] =
        *page.first_chunk::<HEADER_BYTES>().ok_or_else(damaged)?;
    let first = u64::from_le_bytes(first);
    let width = usize::from(width);
    let length = page.len() - HEADER_BYTES;
    if u32::from(place_bits) > PLACE_BITS
        || !(1..=8).contains(&width)
        || !length.is_multiple_of(width)
    {
        return Err(damaged());
    }
    Ok((0..length / width).map(move |row| {
        // The eight bytes that end with the entry.
        let bytes =
            page[..HEADER_BYTES + (row + 1) * width].last_chunk().copied().unwrap_or_default();
        let number = u64::from_le_bytes(bytes) >> (64 - 8 * width);
        IdEntry::new(
            first.wrapping_add(number >> place_bits),
            (number & ((1 << place_bits) - 1)) as usize,
        )
    }))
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
            assert!(decode(&page).unwrap().eq(entries));
            assert!(decode(&page[..9]).is_err());
            assert_eq!(decode(&page[..page.len() - 1]).is_err(), hash_bits + place_bits > 8);
        }
    }
}
