//! The use cases. The command line and the service only parse, call one of these, and print.

mod acceptances;
mod ahead;
mod alerts;
pub mod approval;
mod archive;
mod audit;
mod basis;
mod blockers;
mod bundle;
mod check;
mod close;
pub mod cloud_bill;
pub mod codes;
pub mod collect;
mod compare;
mod compute;
mod credits;
pub mod crew;
pub mod disputes;
pub mod efficiency;
mod entry;
mod erp_journal;
mod explain;
pub mod export;
mod gc;
mod histories;
mod ingest;
mod intake;
pub mod jobs;
mod late;
mod ledger;
mod load;
mod misspelt;
pub mod outlook;
mod posting;
pub mod proposals;
mod reason;
mod restate;
pub mod rules;
mod run;
mod sheets;
mod signing;
pub mod slurm;
mod statement;
mod tokens;
pub mod trace;
mod unknown_names;
mod upgrade;
mod uploads;
mod vanished;
mod verify;
mod void;
mod withdrawn;
mod within;

use std::sync::atomic::Ordering;

use chargebook_engine::log::{Event, Note};

pub use self::acceptances::Consent;
pub use self::audit::{Audit, Filters};
pub use self::check::{Checked, check, read_inputs};
pub use self::close::{CloseOptions, Closed};
pub use self::explain::{Explanation, Question};
pub use self::gc::Collected;
pub use self::ingest::{Ingested, Sending, is_file_name};
pub use self::intake::Manner;
pub use self::load::{Load, source_name};
pub use self::reason::Reason;
pub use self::restate::{Pricing, RestateOptions};
pub use self::run::Drafted;
pub use self::signing::Proof;
pub use self::statement::View;
pub use self::tokens::{Issued, NewToken};
pub use self::upgrade::Upgrade;
pub use self::verify::Verified;
pub use self::void::Voided;
use crate::error::{Kind, Result};
use crate::keys::Keys;
use crate::modules::Runtime;
use crate::store::{Author, Db, Once, Store};

/// Hears of long work, and of what is worth knowing and stops nothing.
pub trait Listener: Sync {
    fn begin(&self, task: &str, total: Amount);
    fn advance(&self, done: u64);
    fn warn(&self, warning: &str);

    /// Is asked often during long work, which an error ends.
    fn proceed(&self) -> Result<()> {
        Ok(())
    }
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
    /// If the person may see only what is under these cost centers.
    pub within: Option<&'a [String]>,
    /// The idempotency key of their request.
    pub once: Option<&'a Once>,
    /// If workers are to be offered the days of a run.
    pub crew: Option<crew::Crew>,
    /// If a draft's first days are to be merged while its usage is stored.
    pub ahead: Option<&'a ahead::Ahead>,
    pub lost_facts: vanished::LostFacts<'a>,
}

impl<'a> App<'a> {
    pub fn new(
        store: &'a Store,
        runtime: &'a Runtime,
        keys: &'a Keys,
        listener: &'a dyn Listener,
        tenant: &'a str,
        actor: &'a str,
    ) -> Self {
        Self {
            store,
            runtime,
            keys,
            listener,
            tenant,
            actor,
            within: None,
            once: None,
            crew: None,
            ahead: None,
            lost_facts: vanished::LostFacts::Block,
        }
    }

    fn read<T>(&self, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        self.store.read(self.tenant, work)
    }

    fn write<T>(&self, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        let once = self.once.filter(|once| !once.claimed.load(Ordering::Relaxed));
        let done = self.store.write(self.tenant, |db| {
            let done = work(db)?;
            if once.map(|once| db.claim(once)).transpose()? == Some(false) {
                let cause = "another request with this Idempotency-Key came first";
                return Err(Kind::Conflict.because(cause, "send it again, for that one's answer"));
            }
            Ok(done)
        })?;
        once.iter().for_each(|once| once.claimed.store(true, Ordering::Relaxed));
        Ok(done)
    }

    fn note(&self, db: &mut Db<'_>, topic: &str, text: String, reason: &str) -> Result<()> {
        let note = Event::Note(Note { topic: topic.to_owned(), text });
        db.append(Author { actor: self.actor, reason }, note).map(drop)
    }

    fn because(&self, reason: &'a str) -> Author<'a> {
        Author { actor: self.actor, reason }
    }
}
