//! Content-addressed bytes: named by the BLAKE3 hash of the plain bytes, and kept compressed.

use std::cell::RefCell;
use std::fmt;
use std::str::FromStr;

use zstd::bulk::Compressor;

use crate::as_text::as_text;
use crate::{Error, Result};

/// The most that one blob may hold, unpacked.
pub const MAX_BLOB_BYTES: usize = 1 << 30;

/// Gives the plain bytes that have a hash.
pub type Fetch<'a> = dyn Fn(Hash) -> Result<Vec<u8>> + 'a;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hash(pub [u8; 32]);

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }

    /// The first 16 digits, which are enough for a person to tell hashes apart.
    pub fn short(&self) -> String {
        format!("{:016x}", u64::from_be_bytes(std::array::from_fn(|at| self.0[at])))
    }
}

impl From<blake3::Hash> for Hash {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Hash {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        blake3::Hash::from_hex(text).map(Self::from).map_err(|_| "it is not 64 hexadecimal digits")
    }
}

as_text!(Hash, "^[0-9a-fA-F]{64}$");

#[derive(Clone)]
pub struct Blob {
    pub hash: Hash,
    /// One zstd frame that states its size.
    pub packed: Vec<u8>,
}

thread_local! {
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = const { RefCell::new(None) };
}

fn compress(compressor: &mut Compressor<'_>, plain: &[u8]) -> std::io::Result<Vec<u8>> {
    // A negative level builds no Huffman table, which is half of the work on a small blob.
    compressor.set_compression_level(if plain.len() < 16 << 10 { -1 } else { 1 })?;
    compressor.compress(plain)
}

impl Blob {
    pub(crate) fn check_size(plain_bytes: u64) -> Result<()> {
        if plain_bytes > MAX_BLOB_BYTES as u64 {
            return Err(Error::refused(
                "one day's facts or one result is over the limit of 1 GiB",
                "report usage in fewer, longer records, or split the tenant",
            ));
        }
        Ok(())
    }

    pub fn pack(plain: &[u8]) -> Result<Self> {
        Self::check_size(plain.len() as u64)?;
        let hash = Hash::of(plain);
        let mut packed = COMPRESSOR
            .with_borrow_mut(|slot| match slot {
                Some(compressor) => compress(compressor, plain),
                None => compress(slot.insert(Compressor::default()), plain),
            })
            .map_err(|error| Error::Host(error.into()))?;
        packed.shrink_to_fit();
        Ok(Self { hash, packed })
    }

    /// Appends its hash, and then its frame.
    pub fn append_to(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.hash.0);
        out.extend_from_slice(&self.packed);
    }

    /// Takes off the first of the blobs that `append_to` wrote.
    pub fn take_first(input: &mut &[u8]) -> Option<Self> {
        let hash = Hash(input.split_off(..32)?.try_into().ok()?);
        let length = zstd::zstd_safe::find_frame_compressed_size(input).ok()?;
        Some(Self { hash, packed: input.split_off(..length)?.to_vec() })
    }

    /// The size of the plain bytes, as the frame states it.
    pub fn stated_size(&self) -> Option<usize> {
        let size = zstd::zstd_safe::get_frame_content_size(&self.packed).ok().flatten()?;
        Some(usize::try_from(size).unwrap_or(usize::MAX))
    }

    /// The plain bytes, once they are shown to have this blob's hash.
    pub fn unpack(&self) -> Result<Vec<u8>> {
        self.unpack_within(MAX_BLOB_BYTES)
    }

    pub fn unpack_within(&self, limit: usize) -> Result<Vec<u8>> {
        let corrupt = |cause: &str| Error::Corrupt(format!("blob {} {cause}", self.hash));
        let size = self
            .stated_size()
            .ok_or_else(|| corrupt("is not a zstd frame that states its size"))?;
        if size > limit {
            return Err(corrupt(&format!("unpacks past its limit of {} MiB", limit >> 20)));
        }
        if zstd::zstd_safe::find_frame_compressed_size(&self.packed) != Ok(self.packed.len()) {
            return Err(corrupt("is not one whole zstd frame"));
        }
        let plain = zstd::bulk::decompress(&self.packed, size)
            .map_err(|cause| corrupt(&format!("does not unpack: {cause}")))?;
        if Hash::of(&plain) != self.hash {
            return Err(corrupt("does not have its hash: its content was changed"));
        }
        Ok(plain)
    }
}
