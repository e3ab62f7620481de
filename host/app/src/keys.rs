//! Private keys, kept outside the database and the book, where only their owner can read them.

use std::io::{Read, Write};
use std::path::PathBuf;

use chargebook_base::error::{Error, Kind, Problem, Result};
use chargebook_base::files::{check_own, private_folder};
use chargebook_base::random::random;
use chargebook_format::log::{Signer, Verifier};
use etcetera::BaseStrategy;

pub struct Keys {
    /// `None` if the user has no data folder.
    pub folder: Option<PathBuf>,
}

impl Keys {
    pub fn from_environment() -> Self {
        let usual = || {
            Some(etcetera::choose_base_strategy().ok()?.data_dir().join("chargebook").join("keys"))
        };
        Self {
            folder: std::env::var_os("CHARGEBOOK_KEYS")
                .filter(|folder| !folder.is_empty())
                .map(PathBuf::from)
                .or_else(usual),
        }
    }

    pub fn path(&self, key: &Verifier) -> Result<PathBuf> {
        let folder = self.folder.as_ref().ok_or_else(|| {
            Error::new("there is no folder for keys", "name one in CHARGEBOOK_KEYS")
        })?;
        Ok(folder.join(format!(
            "{}-{:08x}.key",
            key.name.replace(|c: char| !c.is_ascii_alphanumeric(), "-"),
            key.id()
        )))
    }

    /// Makes a key. It is on the disk before this returns, so a log never names a key that a crash
    /// has lost.
    pub fn create(&self, origin: &str) -> Result<Signer> {
        let signer = Signer::new(origin, &random()?);
        let path = self.path(&signer.verifier())?;
        let folder = path.parent().unwrap_or(&path);
        let write = || {
            // An existing folder need not be private: others could remove a key, but not read or
            // plant one.
            if !folder.is_dir() {
                private_folder(folder)?;
            }
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            writeln!(file, "{}", signer.secret())?;
            file.as_file().sync_all()?;
            file.persist_noclobber(&path)?;
            if cfg!(unix) { std::fs::File::open(folder)?.sync_all() } else { Ok(()) }
        };
        write().map_err(Error::io("write a key in", folder)).map(|()| signer)
    }

    pub fn signer(&self, key: &Verifier) -> Result<Signer> {
        let path = self.path(key)?;
        let problem = |cause: String, remedy: &str| {
            Error::from(Problem::new(cause, remedy).in_file(path.display().to_string()))
                .of_kind(Kind::Fault)
        };
        let restore = "restore that file from its backup, or set CHARGEBOOK_KEYS to the folder that holds it; a new key cannot stand in";
        let missing = |error| {
            problem(format!("the log is signed, and its private key is missing: {error}"), restore)
        };
        let file = std::fs::File::open(&path).map_err(missing)?;
        let mut text = String::new();
        if file.metadata().and_then(|metadata| check_own(&metadata, 0o077)).is_err() {
            return Err(problem(
                "the private key is not this user's alone".to_owned(),
                "make it yours, with mode 600, and rotate it if others have read it",
            ));
        }
        file.take(4096).read_to_string(&mut text).map_err(missing)?;
        let signer = Signer::from_secret(&text).filter(|signer| signer.verifier() == *key);
        signer.ok_or_else(|| problem("it is not the log's private key".to_owned(), restore))
    }
}
