//! What a command works with: the book's tenant, its store and a sandbox.

use std::path::{Path, PathBuf};

use super::args::Options;
use super::print::{Printable, print};
use super::terminal::Terminal;
use crate::app::App;
use crate::error::{Error, Result};
use crate::keys::Keys;
use crate::modules::Runtime;
use crate::store::Store;

pub struct Session<'a> {
    pub options: Options,
    pub terminal: &'a Terminal,
}

/// Whether a command makes the store if there is none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    Create,
    Refuse,
}

impl Session<'_> {
    pub fn runtime(&self, headroom: usize) -> Result<Runtime> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        Runtime::new(self.options.threads.map_or_else(cores, usize::from), headroom)
    }

    pub fn store_path(&self) -> Result<PathBuf> {
        let Some(url) = &self.options.db else {
            return Ok(self.options.book.join(".chargebook").join("store.db"));
        };
        match url.strip_prefix("sqlite://").or_else(|| url.strip_prefix("sqlite:")) {
            Some(path) if !path.is_empty() && path != ":memory:" => {
                Ok(path.split('?').next().unwrap_or(path).into())
            }
            None if !url.is_empty() && !url.contains("://") => Ok(url.into()),
            // The URL may hold a password, so it is not repeated.
            _ => Err(Error::new("--db does not name a SQLite file", "write it as sqlite://PATH")),
        }
    }

    fn store(&self, missing: Missing) -> Result<Store> {
        let path = self.store_path()?;
        if missing == Missing::Refuse && !path.exists() {
            return Err(Error::new(
                format!("nothing is stored yet in {}", path.display()),
                "compute a draft first, as in `chargebook run 2026-01`",
            ));
        }
        if let Some(folder) = path.parent().filter(|_| self.options.db.is_none() && !path.exists())
        {
            std::fs::create_dir_all(folder)
                .and_then(|()| std::fs::write(folder.join(".gitignore"), "*\n"))
                .map_err(Error::io("create", folder))?;
        }
        Store::open(&path)
    }

    pub fn app<T>(&self, missing: Missing, work: impl FnOnce(&App<'_>) -> Result<T>) -> Result<T> {
        let tenant = crate::book::tenant(&self.options.book)?;
        let (store, runtime) = (self.store(missing)?, self.runtime(1)?);
        let named = ["CHARGEBOOK_ACTOR", "USER", "USERNAME", "LOGNAME"]
            .into_iter()
            .filter_map(|name| std::env::var(name).ok());
        let actor =
            named.into_iter().find(|name| !name.is_empty()).unwrap_or_else(|| "unknown".to_owned());
        work(&App {
            store: &store,
            runtime: &runtime,
            keys: &Keys::from_environment(),
            listener: self.terminal,
            tenant: &tenant,
            actor: &actor,
        })
    }

    /// Prints what a use case makes of a store that must be there.
    pub fn show<T: Printable>(&self, work: impl FnOnce(&App<'_>) -> Result<T>) -> Result<()> {
        self.print(&self.app(Missing::Refuse, work)?)
    }

    pub fn print(&self, result: &impl Printable) -> Result<()> {
        self.terminal.clear();
        print(self.options.format, result)
    }

    /// A file that the user named: from where they are, or else from the book.
    pub fn input_path(&self, path: &Path) -> PathBuf {
        let in_book = self.options.book.join(path);
        if !path.exists() && in_book.exists() { in_book } else { path.to_owned() }
    }

    /// How to call Chargebook on this book, for a command that the reader may paste.
    pub fn command(&self) -> String {
        let on_path = std::env::var_os("PATH").is_some_and(|path| {
            std::env::split_paths(&path).any(|folder| folder.join("chargebook").is_file())
        });
        let program = std::env::args_os()
            .next()
            .filter(|_| !on_path)
            .map_or("chargebook".into(), |program| program.to_string_lossy().into_owned());
        let book = self.options.book.to_string_lossy();
        let program = super::print::shell_word(&program);
        if book == "." {
            program
        } else {
            format!("{program} -C {}", super::print::shell_word(&book))
        }
    }
}
