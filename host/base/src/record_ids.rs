//! The hashes by which a usage record's id is found again.

pub const PLACE_BITS: u32 = 24;

/// Stored indexes depend on this hash never changing.
#[inline]
pub fn whole_id_hash(id: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(id)
}

/// The 40 bits that the index keeps.
#[inline]
pub fn id_hash(id: &str) -> u64 {
    whole_id_hash(id.as_bytes()) >> PLACE_BITS
}

/// An id's hash, then the place of its segment, counted from the first segment of an index run.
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

    /// The least entry that a page can have.
    pub fn first_of_page(page: u64, bits: u64) -> Self {
        Self(page.checked_shl(64 - bits.min(32) as u32).unwrap_or(0))
    }

    /// The entry's page, in an index run whose pages go by the first `bits` of the hash.
    #[inline]
    pub fn page(self, bits: u64) -> u64 {
        self.0.checked_shr(64 - bits.min(32) as u32).unwrap_or(0)
    }
}
