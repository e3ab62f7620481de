//! Machine code, kept between runs in a folder that only this user can write to.
//!
//! Loading it is running it, so it never comes from a book, a database, an upload or a bundle.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use chargebook_base::files::{check_own, private_folder};
use chargebook_format::blob::Hash;
use etcetera::BaseStrategy;

const UNFINISHED: &str = ".tmp";

/// Removes the files that killed processes left half written. A live process never takes an hour to
/// write one.
fn sweep(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(UNFINISHED)
            && age() > Some(Duration::from_secs(3600))
        {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

pub struct CodeCache {
    /// `None` if there is no private folder to be had, in which case nothing is kept.
    folder: Option<PathBuf>,
}

impl CodeCache {
    pub fn open() -> Self {
        let usual = || Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("chargebook"));
        let folder = std::env::var_os("CHARGEBOOK_CACHE")
            .map(PathBuf::from)
            .or_else(usual)
            .map(|folder| folder.join("code"));
        Self {
            folder: folder.filter(|folder| folder.is_absolute() && private_folder(folder).is_ok()),
        }
    }

    pub fn get(&self, key: Hash) -> Option<Vec<u8>> {
        let mut file = std::fs::File::open(self.folder.as_ref()?.join(key.to_string())).ok()?;
        check_own(&file.metadata().ok()?, 0o077).ok()?;
        let mut seal = [0; 32];
        let mut code = Vec::new();
        file.read_exact(&mut seal).and_then(|()| file.read_to_end(&mut code)).ok()?;
        (blake3::keyed_hash(&key.0, &code) == seal).then_some(code)
    }

    /// `None` if the code was not stored. Callers may ignore that: it only costs time.
    pub fn put(&self, key: Hash, code: &[u8]) -> Option<()> {
        let folder = self.folder.as_ref()?;
        sweep(folder);
        let mut file = tempfile::NamedTempFile::with_prefix_in(UNFINISHED, folder).ok()?;
        file.write_all(blake3::keyed_hash(&key.0, code).as_bytes())
            .and_then(|()| file.write_all(code))
            .ok()?;
        file.persist(folder.join(key.to_string())).ok().map(drop)
    }
}
