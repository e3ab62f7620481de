//! Working on the store itself: the tenant, the store's place, and the acting user.

use chargebook_app::access::Caller;
use chargebook_app::context::{App, LocalBook, Services};
use chargebook_app::keys::Keys;
use chargebook_app::operation::UseCase;
use chargebook_app::runtime::Runtime;
use chargebook_base::error::{Error, Result};
use chargebook_book::Book;
use chargebook_format::rules::name_fault;
use chargebook_sandbox::limits::REPLAY_HEADROOM;
use chargebook_store::{Bucket, Location, OpenOptions, Store};

use super::Session;
use super::remote::local_only;

const CONNECTIONS: u32 = 16;

/// What a command does if there is no store yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfMissing {
    Create,
    Refuse,
}

/// What an operation needs when it is performed here, and not by a service.
#[derive(Clone, Copy)]
pub enum Needs {
    /// A store that is there already.
    Store,
    /// The book too.
    Book(IfMissing),
}

/// The name under which the log records what a command does.
fn acting_user() -> String {
    let variables = ["CHARGEBOOK_ACTOR", "USER", "USERNAME", "LOGNAME"];
    let mut names = variables.into_iter().filter_map(|variable| std::env::var(variable).ok());
    names.find(|name| !name.is_empty()).unwrap_or_else(|| "unknown".to_owned())
}

/// Whether a command may migrate the store that it opens.
fn may_migrate() -> Result<bool> {
    match std::env::var("CHARGEBOOK_MIGRATE").unwrap_or_default().as_str() {
        "" | "true" => Ok(true),
        "false" => Ok(false),
        _ => Err(Error::new("CHARGEBOOK_MIGRATE is neither true nor false", "set it to one")),
    }
}

impl Session<'_> {
    pub fn threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.options.threads.map_or_else(cores, usize::from)
    }

    /// A sandbox with a policy's usual limits.
    pub fn runtime(&self) -> Result<Runtime> {
        Runtime::new(self.threads(), 1)
    }

    /// A sandbox with the wider limits that a recorded call is replayed under.
    pub fn replay_runtime(&self) -> Result<Runtime> {
        Runtime::new(self.threads(), REPLAY_HEADROOM)
    }

    pub fn location(&self) -> Result<Location> {
        let embedded = || Location::Sqlite(self.options.book.join(".chargebook").join("store.db"));
        self.options.db.as_deref().map_or_else(|| Ok(embedded()), Location::parse)
    }

    pub fn store(&self, if_missing: IfMissing, connections: u32) -> Result<Store> {
        let options = OpenOptions { migrate: may_migrate()?, ..OpenOptions::new(connections) };
        self.store_with(if_missing, options)
    }

    pub fn store_with(&self, if_missing: IfMissing, options: OpenOptions) -> Result<Store> {
        self.wait_until_closed();
        let location = self.location()?;
        if if_missing == IfMissing::Refuse && location.is_missing() {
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
        let bucket = Bucket::from_environment()?;
        let mut store = Store::open_with(location, options)?;
        store.bucket = bucket;
        Ok(store)
    }

    /// Refuses a command that only whoever has the store itself may give.
    pub fn require_store(&self, command: &str) -> Result<()> {
        match self.options.server {
            Some(_) => Err(local_only(command, "unset --server, and name the store with --db")),
            None => Ok(()),
        }
    }

    pub fn has_book(&self) -> bool {
        self.options.book.join(chargebook_book::FILE_NAME).exists()
    }

    /// A book is always its own tenant's, so that no flag can file it under another.
    pub fn tenant(&self) -> Result<String> {
        let Some(named) = &self.options.tenant else {
            return chargebook_book::tenant(&self.options.book);
        };
        if let Some(cause) = name_fault(named) {
            return Err(Error::new(format!("the tenant's name {cause}"), "choose another"));
        }
        match self.has_book().then(|| chargebook_book::tenant(&self.options.book)).transpose()? {
            Some(own) if own != *named => Err(Error::new(
                format!("the book here is that of `{own}`, not `{named}`"),
                "leave --tenant out, or go to a folder with no book and name the store with --db",
            )),
            _ => Ok(named.clone()),
        }
    }

    pub fn open_book(&self) -> Result<Book> {
        Book::open(&self.options.book)
    }

    pub fn with_services<T>(
        &self,
        if_missing: IfMissing,
        work: impl FnOnce(Services<'_>) -> Result<T>,
    ) -> Result<T> {
        let store = self.store(if_missing, CONNECTIONS)?;
        let runtime = self.runtime()?;
        let keys = Keys::from_environment();
        let result = work(Services {
            store: &store,
            runtime: &runtime,
            keys: &keys,
            progress: self.terminal,
        });
        // Closing waits for the disk, and the reply can be printed meanwhile.
        self.closing_store.set(std::thread::Builder::new().spawn(move || drop(store)).ok());
        result
    }

    /// Whoever has the store may do everything.
    pub fn with_app_of<T>(
        &self,
        tenant: &str,
        if_missing: IfMissing,
        work: impl FnOnce(App<'_>) -> Result<T>,
    ) -> Result<T> {
        let caller = Caller::trusted(&acting_user(), tenant);
        self.with_services(if_missing, |services| work(App::new(services, tenant, &caller)))
    }

    pub fn with_app<T>(
        &self,
        if_missing: IfMissing,
        work: impl FnOnce(App<'_>) -> Result<T>,
    ) -> Result<T> {
        self.with_app_of(&self.tenant()?, if_missing, work)
    }

    pub fn with_book<T>(
        &self,
        book: LocalBook<'_>,
        if_missing: IfMissing,
        work: impl FnOnce(App<'_>) -> Result<T>,
    ) -> Result<T> {
        let tenant = match self.options.tenant {
            Some(_) => self.tenant()?,
            None => book.book.rules.tenant.clone(),
        };
        self.with_app_of(&tenant, if_missing, |app| work(app.with_local_book(Some(book))))
    }

    pub fn perform<U: UseCase>(&self, request: U, needs: Needs) -> Result<U::Reply> {
        match needs {
            Needs::Store => self.with_app(IfMissing::Refuse, |app| app.perform(request)),
            Needs::Book(if_missing) => {
                self.with_book(LocalBook::new(&self.open_book()?), if_missing, |app| {
                    app.perform(request)
                })
            }
        }
    }
}
