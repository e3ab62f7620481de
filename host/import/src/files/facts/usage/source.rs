//! A file of usage, or standard input.

use std::io::Read;
use std::path::PathBuf;

use chargebook_base::error::{Error, Result};
use chargebook_format::blob::Hash;

use crate::files::inputs::InputFile;

#[derive(Clone, Debug)]
pub struct UsageFile {
    /// Its name as a source.
    pub name: String,
    /// `None` for standard input.
    pub path: Option<PathBuf>,
}

impl From<&InputFile> for UsageFile {
    fn from(file: &InputFile) -> Self {
        Self { name: file.name.clone(), path: Some(file.path.clone()) }
    }
}

impl UsageFile {
    pub(super) fn open(&self) -> Result<Box<dyn Read + Send>> {
        Ok(match &self.path {
            Some(path) => Box::new(std::fs::File::open(path).map_err(Error::io("read", path))?),
            None => Box::new(std::io::stdin()),
        })
    }

    /// In bytes, or 0 if it is not known.
    pub fn size(&self) -> u64 {
        self.path.as_ref().and_then(|path| path.metadata().ok()).map_or(0, |found| found.len())
    }

    /// The hash of its bytes, if it can be read a second time.
    pub fn content(&self) -> Result<Option<Hash>> {
        let Some(path) = self.path.as_ref().filter(|path| path.is_file()) else { return Ok(None) };
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(self.open()?).map_err(Error::io("read", path))?;
        Ok(Some(hasher.finalize().into()))
    }
}
