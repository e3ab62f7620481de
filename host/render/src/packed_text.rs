//! Long text that is compressed as it is written, and read back a piece at a time.

use std::io::{self, Write};

use chargebook_base::error::{Error, Result};
use chargebook_format::blob::Blob;
use chargebook_sandbox::memory;

const PIECE_BYTES: usize = 4 << 20;

/// Packs each piece as it fills.
#[derive(Default)]
pub(crate) struct TextPacker {
    pieces: Vec<Blob>,
    rest: Vec<u8>,
    /// Why a write failed, since an `io::Error` would lose the remedy.
    failure: Option<Error>,
}

/// One of the two is empty.
pub(crate) struct PackedText {
    /// All of a text that is shorter than a piece.
    pub short: String,
    pub pieces: Vec<Blob>,
}

impl TextPacker {
    pub fn pack(write: impl FnOnce(&mut Self) -> io::Result<()>) -> Result<PackedText> {
        let mut packer = Self::default();
        if let Err(error) = write(&mut packer) {
            return Err(packer.failure.unwrap_or_else(|| Error::corrupt(error)));
        }
        if !packer.pieces.is_empty() {
            packer.pack_rest()?;
        }
        let short = String::from_utf8(packer.rest).map_err(Error::corrupt)?;
        Ok(PackedText { short, pieces: packer.pieces })
    }

    fn pack_rest(&mut self) -> Result<()> {
        memory::check()?;
        self.pieces.push(Blob::pack(&self.rest)?);
        self.rest.clear();
        Ok(())
    }
}

impl Write for TextPacker {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.rest.len() >= PIECE_BYTES
            && let Err(failure) = self.pack_rest()
        {
            self.failure = Some(failure);
            return Err(io::ErrorKind::Other.into());
        }
        self.rest.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
