//! The use cases. The command line only parses, calls one of these, and prints.

mod archive;
mod audit;
mod basis;
mod bundle;
mod check;
mod close;
pub mod cloud_bill;
pub mod collect;
mod compute;
pub mod efficiency;
mod entry;
mod explain;
pub mod export;
mod gc;
mod histories;
mod ingest;
mod intake;
mod late;
mod ledger;
mod load;
mod posting;
mod restate;
mod run;
mod signing;
pub mod slurm;
mod statement;
mod upgrade;
mod verify;
mod void;

pub use self::audit::Audit;
pub use self::check::{Checked, check};
pub use self::close::Closed;
pub use self::explain::{Explanation, Question};
pub use self::gc::Collected;
pub use self::ingest::Ingested;
pub use self::intake::Manner;
pub use self::posting::Consent;
pub use self::restate::Pricing;
pub use self::run::Drafted;
pub use self::signing::Proof;
pub use self::statement::View;
pub use self::upgrade::Upgrade;
pub use self::verify::Verified;
pub use self::void::Voided;
use crate::error::Result;
use crate::keys::Keys;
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
    pub keys: &'a Keys,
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
