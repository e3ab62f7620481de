//! The use cases. The command line only parses, calls one of these, and prints.

mod archive;
mod basis;
mod explain;
mod histories;
mod ingest;
mod intake;
mod load;
mod run;
mod statement;
mod stored;
mod void;

pub use self::explain::{Explanation, Question};
pub use self::ingest::Ingested;
pub use self::intake::Manner;
pub use self::void::Voided;
use crate::error::Result;
use crate::modules::Runtime;
use crate::store::{Author, Db, Store};

/// Hears of long work, and of what is worth knowing and stops nothing.
pub trait Listener: Sync {
    fn begin(&self, task: &str, total: Amount);
    fn advance(&self, done: u64);
    fn warn(&self, warning: &str);
}

#[derive(Clone, Copy)]
pub enum Amount {
    Bytes(u64),
    Days(u64),
}

/// One tenant, as one person acts on it.
#[derive(Clone, Copy)]
pub struct App<'a> {
    pub store: &'a Store,
    pub runtime: &'a Runtime,
    pub listener: &'a dyn Listener,
    pub tenant: &'a str,
    pub actor: &'a str,
}

impl<'a> App<'a> {
    fn read<T>(&self, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        self.store.read(self.tenant, work)
    }

    fn write<T>(&self, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        self.store.write(self.tenant, work)
    }

    fn because(&self, reason: &'a str) -> Author<'a> {
        Author { actor: self.actor, reason }
    }
}
