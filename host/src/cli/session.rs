//! What a command works with: the book's tenant, its store and a sandbox.

use std::path::{Path, PathBuf};

use chargebook_engine::rules::name_fault;

use super::args::Options;
use super::terminal::Terminal;
use crate::app::App;
use crate::book::InputFile;
use crate::error::{Error, Result};
use crate::keys::Keys;
use crate::modules::Runtime;
use crate::print::{Printable, print};
use crate::store::{Location, Store};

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
    pub fn threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.options.threads.map_or_else(cores, usize::from)
    }

    pub fn runtime(&self, headroom: usize) -> Result<Runtime> {
        Runtime::new(self.threads(), headroom)
    }

    pub fn location(&self) -> Result<Location> {
        let embedded = || Location::Sqlite(self.options.book.join(".chargebook").join("store.db"));
        self.options.db.as_deref().map_or_else(|| Ok(embedded()), Location::parse)
    }

    pub fn store(&self, missing: Missing, connections: u32) -> Result<Store> {
        let location = self.location()?;
        if missing == Missing::Refuse && location.is_missing() {
            return Err(Error::new(
                format!("nothing is stored yet in {location}"),
                "compute a draft first, as in `chargebook run 2026-01`",
            ));
        }
        if self.options.db.is_none() && location.is_missing() {
            let folder = self.options.book.join(".chargebook");
            std::fs::create_dir_all(&folder)
                .and_then(|()| std::fs::write(folder.join(".gitignore"), "*\n"))
                .map_err(Error::io("create", &folder))?;
        }
        Store::open(location, connections)
    }

    pub fn has_book(&self) -> bool {
        self.options.book.join(crate::book::FILE_NAME).exists()
    }

    /// A book is always its own tenant's, so that no flag can file it under another.
    pub fn tenant(&self) -> Result<String> {
        let Some(named) = &self.options.tenant else {
            return crate::book::tenant(&self.options.book);
        };
        if let Some(cause) = name_fault(named) {
            return Err(Error::new(format!("the tenant's name {cause}"), "choose another"));
        }
        match self.has_book().then(|| crate::book::tenant(&self.options.book)).transpose()? {
            Some(own) if own != *named => Err(Error::new(
                format!("the book here is that of `{own}`, not `{named}`"),
                "leave --tenant out, or go to a folder with no book and name the store with --db",
            )),
            _ => Ok(named.clone()),
        }
    }

    pub fn app<T>(&self, missing: Missing, work: impl FnOnce(&App<'_>) -> Result<T>) -> Result<T> {
        self.app_of(&self.tenant()?, missing, work)
    }

    pub fn app_of<T>(
        &self,
        tenant: &str,
        missing: Missing,
        work: impl FnOnce(&App<'_>) -> Result<T>,
    ) -> Result<T> {
        self.app_then(tenant, missing, work, Ok)
    }

    /// `then` runs while the store is closed, which waits for the disk.
    pub fn app_then<T, U>(
        &self,
        tenant: &str,
        missing: Missing,
        work: impl FnOnce(&App<'_>) -> Result<T>,
        then: impl FnOnce(T) -> Result<U>,
    ) -> Result<U> {
        let (store, runtime) = (self.store(missing, 16)?, self.runtime(1)?);
        let named = ["CHARGEBOOK_ACTOR", "USER", "USERNAME", "LOGNAME"]
            .into_iter()
            .filter_map(|name| std::env::var(name).ok());
        let actor =
            named.into_iter().find(|name| !name.is_empty()).unwrap_or_else(|| "unknown".to_owned());
        let keys = Keys::from_environment();
        let done = work(&App::new(&store, &runtime, &keys, self.terminal, tenant, &actor))?;
        runtime.sandbox.beside(move || drop(store), || then(done))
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

    /// Like `input_path`, with the name that the file has as a source of facts.
    pub fn input_file(&self, path: &Path) -> InputFile {
        InputFile::new(&self.options.book, &self.input_path(path))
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
        let program = crate::print::shell_word(&program);
        if book == "." {
            program
        } else {
            format!("{program} -C {}", crate::print::shell_word(&book))
        }
    }
}
