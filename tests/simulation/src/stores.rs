//! Gives each seed a store, on the database that `CHARGEBOOK_TEST_STORE` names.

#[allow(dead_code, reason = "the workflow tests use the rest")]
#[path = "../../support/postgres.rs"]
mod postgres;

use std::path::Path;
use std::rc::Rc;

use chargebook_store::{Location, Store};

const CONNECTIONS: u32 = 4;
/// So many seeds are tenants of one PostgreSQL database, which is then dropped for its space.
const TENANTS: usize = 50;

pub enum Stores {
    /// A file with the schema and nothing else.
    Sqlite {
        empty: Vec<u8>,
    },
    Postgres {
        url: String,
        store: Rc<Store>,
        tenants: usize,
    },
}

fn open(location: Location) -> Rc<Store> {
    Rc::new(
        Store::open(location, CONNECTIONS)
            .unwrap()
            .with_failure_hook(Box::new(crate::failure::before_call)),
    )
}

impl Stores {
    pub fn new() -> Self {
        if postgres::is_chosen() {
            let url = postgres::SHARED.database();
            return Self::Postgres { store: open(Location::parse(&url).unwrap()), url, tenants: 0 };
        }
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.db");
        drop(open(Location::Sqlite(path.clone())));
        Self::Sqlite { empty: std::fs::read(path).unwrap() }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Sqlite { .. } => "SQLite",
            Self::Postgres { .. } => "PostgreSQL",
        }
    }

    /// For a new tenant, whose files are in `home`.
    pub fn next(&mut self, home: &Path) -> Rc<Store> {
        match self {
            Self::Sqlite { empty } => {
                std::fs::write(home.join("store.db"), empty).unwrap();
                open(Location::Sqlite(home.join("store.db")))
            }
            Self::Postgres { url, tenants: TENANTS, .. } => {
                let full = url.clone();
                *self = Self::new();
                postgres::discard(&full);
                self.next(home)
            }
            Self::Postgres { store, tenants, .. } => {
                *tenants += 1;
                Rc::clone(store)
            }
        }
    }
}
