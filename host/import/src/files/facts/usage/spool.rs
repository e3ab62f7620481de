//! Usage that has been read and checked, and waits outside the store until all of it is sound.

use chargebook_format::calendar::Span;

use chargebook_base::error::Result;
use chargebook_format::blob::{Blob, Hash};
use chargebook_format::codec::{Canonical, Document};
use chargebook_format::facts::Usage;

use crate::files::bytes::temporary::{ByteRange, TemporaryFile};

/// Some records of one file, which will be one segment.
#[derive(Clone, Debug)]
pub struct Piece {
    /// The file's place among those that were read together.
    pub file: usize,
    pub records: usize,
    pub extent: Span,
    pub hash: Hash,
    pub first_line: u64,
    blob: ByteRange,
    line_steps: ByteRange,
}

/// A piece before it has a place in the spool.
pub struct Packed {
    file: usize,
    records: usize,
    extent: Span,
    first_line: u64,
    blob: Blob,
    /// For each record, encoded, how many lines it is below the record before.
    line_steps: Vec<u8>,
}

impl Packed {
    /// `lines` has each record's line.
    pub fn new(file: usize, records: &Usage, lines: &[u64]) -> Result<Self> {
        let first_line = lines.first().copied().unwrap_or(0);
        let mut line_steps = Vec::with_capacity(lines.len());
        let mut previous = first_line;
        for &line in lines {
            // `Spool::lines` wraps back, so the lines come out the same in any order.
            line.wrapping_sub(previous).put(&mut line_steps);
            previous = line;
        }
        Ok(Self {
            file,
            records: records.len(),
            extent: records.whole_extent(),
            first_line,
            blob: Blob::pack(&records.encode())?,
            line_steps,
        })
    }
}

pub struct Spool(TemporaryFile);

impl Default for Spool {
    fn default() -> Self {
        Self(TemporaryFile::new(64 << 20))
    }
}

impl Spool {
    pub fn add(&mut self, packed: Packed) -> Result<Piece> {
        Ok(Piece {
            file: packed.file,
            records: packed.records,
            extent: packed.extent,
            hash: packed.blob.hash,
            first_line: packed.first_line,
            blob: self.0.append(&packed.blob.packed)?,
            line_steps: self.0.append(&packed.line_steps)?,
        })
    }

    pub fn blob(&mut self, piece: &Piece) -> Result<Blob> {
        Ok(Blob { hash: piece.hash, packed: self.0.read(piece.blob)? })
    }

    pub fn records(&mut self, piece: &Piece) -> Result<Usage> {
        Ok(Usage::decode(&self.blob(piece)?.unpack()?)?)
    }

    /// The line of each record.
    pub fn lines(&mut self, piece: &Piece) -> Result<Vec<u64>> {
        let steps = self.0.read(piece.line_steps)?;
        let mut rest = steps.as_slice();
        let mut line = piece.first_line;
        let mut lines = Vec::with_capacity(piece.records);
        for _ in 0..piece.records {
            line = line.wrapping_add(u64::get(&mut rest).unwrap_or(0));
            lines.push(line);
        }
        Ok(lines)
    }
}
