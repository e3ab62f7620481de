//! Bytes that are put aside: in memory while they are few, and then in a temporary file.

use std::io::{self, Read, Seek, SeekFrom, Write};

use chargebook_base::error::{Error, Result};
use tempfile::SpooledTempFile;

/// Where some bytes are in a [`TemporaryFile`].
#[derive(Clone, Copy, Debug)]
pub struct ByteRange {
    offset: u64,
    length: usize,
}

pub struct TemporaryFile(SpooledTempFile);

pub fn temporary_file_error(error: io::Error) -> Error {
    Error::io("use a temporary file in", &std::env::temp_dir())(error)
}

impl TemporaryFile {
    pub fn new(in_memory_bytes: usize) -> Self {
        Self(SpooledTempFile::new(in_memory_bytes))
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<ByteRange> {
        let offset = self.0.seek(SeekFrom::End(0)).map_err(temporary_file_error)?;
        self.0.write_all(bytes).map_err(temporary_file_error)?;
        Ok(ByteRange { offset, length: bytes.len() })
    }

    pub fn read(&mut self, range: ByteRange) -> Result<Vec<u8>> {
        let mut bytes = vec![0; range.length];
        self.0.seek(SeekFrom::Start(range.offset)).map_err(temporary_file_error)?;
        self.0.read_exact(&mut bytes).map_err(temporary_file_error)?;
        Ok(bytes)
    }
}
