//! Watches a file's bytes as they are read.

use std::io::{self, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chargebook_format::blob::Hash;

pub type Bytes<'a> = Box<dyn Read + Send + 'a>;

/// Hashes and counts a file's own bytes, below all that unpacks them.
#[derive(Clone, Default)]
pub struct FileMeter(Arc<Mutex<blake3::Hasher>>);

impl FileMeter {
    fn hasher(&self) -> MutexGuard<'_, blake3::Hasher> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn hash(&self) -> Hash {
        self.hasher().finalize().into()
    }

    pub fn bytes(&self) -> u64 {
        self.hasher().count()
    }

    pub fn watching(self, reader: impl Read) -> impl Read {
        let watch = move |read: &[u8]| {
            self.hasher().update(read);
            Ok(())
        };
        Watched { reader, watch }
    }
}

/// A reader that shows all that it reads to a function, which may stop the reading.
pub struct Watched<R, F> {
    pub reader: R,
    pub watch: F,
}

impl<R: Read, F: FnMut(&[u8]) -> io::Result<()>> Read for Watched<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        (self.watch)(&buffer[..length])?;
        Ok(length)
    }
}
