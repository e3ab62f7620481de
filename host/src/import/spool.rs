//! Usage that has been read and checked, and waits outside the store until all of it is sound.

use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;

use chargebook_engine::blob::{Blob, Hash};
use chargebook_engine::codec::{Canonical, Document};
use chargebook_engine::facts::Usage;
use tempfile::SpooledTempFile;

use crate::error::{Error, Result};

/// Some records of one file, which will be one segment.
#[derive(Clone, Debug)]
pub struct Piece {
    /// The file's place among those that were read together.
    pub file: usize,
    pub records: usize,
    pub extent: Range<i64>,
    pub hash: Hash,
    pub first_line: u64,
    /// Its blob, then its records' line numbers.
    offset: u64,
    lengths: [usize; 2],
}

/// A piece before it has a place in the spool.
pub struct Packed {
    piece: Piece,
    bytes: [Vec<u8>; 2],
}

impl Packed {
    /// `lines` has each record's line, in order.
    pub fn new(file: usize, records: &Usage, lines: &[u64]) -> Result<Self> {
        let extent = records.whole_extent();
        let (blob, first_line) =
            (Blob::pack(&records.encode())?, lines.first().copied().unwrap_or(0));
        let (mut steps, mut before) = (Vec::with_capacity(lines.len()), first_line);
        lines
            .iter()
            .for_each(|line| (line - std::mem::replace(&mut before, *line)).put(&mut steps));
        let lengths = [blob.packed.len(), steps.len()];
        let piece = Piece {
            file,
            records: records.len(),
            extent,
            hash: blob.hash,
            first_line,
            offset: 0,
            lengths,
        };
        Ok(Self { piece, bytes: [blob.packed, steps] })
    }
}

pub struct Spool(SpooledTempFile);

impl Default for Spool {
    fn default() -> Self {
        Self(SpooledTempFile::new(64 << 20))
    }
}

pub fn failed(error: std::io::Error) -> Error {
    Error::io("use a temporary file in", &std::env::temp_dir())(error)
}

impl Spool {
    pub fn add(&mut self, packed: Packed) -> Result<Piece> {
        let offset = self.0.seek(SeekFrom::End(0)).map_err(failed)?;
        packed.bytes.iter().try_for_each(|bytes| self.0.write_all(bytes)).map_err(failed)?;
        Ok(Piece { offset, ..packed.piece })
    }

    fn read(&mut self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.0
            .seek(SeekFrom::Start(offset))
            .and_then(|_| self.0.read_exact(&mut bytes))
            .map_err(failed)?;
        Ok(bytes)
    }

    pub fn blob(&mut self, piece: &Piece) -> Result<Blob> {
        Ok(Blob { hash: piece.hash, packed: self.read(piece.offset, piece.lengths[0])? })
    }

    pub fn records(&mut self, piece: &Piece) -> Result<Usage> {
        Ok(Usage::decode(&self.blob(piece)?.unpack()?)?)
    }

    pub fn lines(&mut self, piece: &Piece) -> Result<Vec<u64>> {
        let steps = self.read(piece.offset + piece.lengths[0] as u64, piece.lengths[1])?;
        let (mut rest, mut line) = (steps.as_slice(), piece.first_line);
        let mut next = || {
            line += u64::get(&mut rest).unwrap_or(0);
            line
        };
        Ok((0..piece.records).map(|_| next()).collect())
    }
}
