//! The context of a use case: the store, the sandbox, the keys, the tenant and the acting user.
//!
//! The command line and the server each have an [`App`], which admits its caller to an operation.
//! The operation gets a [`Viewer`], which cannot reach the store. It must either prove that it has
//! the [`WholeTenant`], or read through `StoredPeriod`, which keeps to what the viewer may see.

use std::sync::atomic::Ordering;

use chargebook_base::error::{Kind, Result};
use chargebook_base::progress::Progress;
use chargebook_book::Book;
use chargebook_format::EngineVersion;
use chargebook_format::calendar::Period;
use chargebook_format::log::{Event, Note};
use chargebook_store::{Author, Db, IdempotencyKey, JobId, Store};
use serde::{Deserialize, Serialize};

use crate::access::{Access, Caller, Visibility};
use crate::keys::Keys;
use crate::reason::{self, Reason};
use crate::runtime::Runtime;
use crate::usage_log::queue::log_queued_posts;

/// The parts of the process that every use case needs.
#[derive(Clone, Copy)]
pub struct Services<'a> {
    pub store: &'a Store,
    pub runtime: &'a Runtime,
    pub keys: &'a Keys,
    pub progress: &'a dyn Progress,
}

/// What may be done about records that the store already has.
#[derive(Clone, Copy, Debug, Default)]
pub struct ConflictOptions<'a> {
    /// Replace a record whose id comes with other content.
    pub amend: bool,
    /// Take in a record that was voided by its id.
    pub restore: bool,
    pub reason: &'a str,
}

impl<'a> ConflictOptions<'a> {
    pub fn new(amend: bool, restore: bool, reason: &'a Option<Reason>) -> Result<Self> {
        if amend || restore {
            reason::required(reason, "amending or restoring")?;
        }
        Ok(Self { amend, restore, reason: reason::text_of(reason) })
    }

    /// For a request that may amend records, and cannot restore any.
    pub fn without_restore(amend: bool, reason: &'a Option<Reason>) -> Result<Self> {
        let restore = false;
        Self::new(amend, restore, reason)
    }
}

/// A book in a folder on this machine. Without one, the rules are those in force, and the facts are
/// those that have been sent.
#[derive(Clone, Copy)]
pub struct LocalBook<'a> {
    pub book: &'a Book,
    /// What loading the book's files may do to stored records.
    pub conflicts: ConflictOptions<'a>,
}

impl<'a> LocalBook<'a> {
    /// A book whose files may add records, and replace none.
    pub fn new(book: &'a Book) -> Self {
        Self { book, conflicts: ConflictOptions::default() }
    }
}

/// How a run offers its days to workers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DayDispatch {
    /// The job that the run is part of, for the workers' logs.
    pub job: JobId,
    /// How many of a tenant's days may be with workers at once.
    pub lanes: u32,
    /// Whether the run waits for workers, rather than computing the days that none has taken.
    pub delegate: bool,
}

/// The services, for one caller acting on one tenant.
#[derive(Clone, Copy)]
pub struct App<'a> {
    services: Services<'a>,
    tenant: &'a str,
    caller: &'a Caller,
    local_book: Option<LocalBook<'a>>,
    idempotency_key: Option<&'a IdempotencyKey>,
    dispatch: Option<DayDispatch>,
    storage_mib: Option<u32>,
    engine: EngineVersion,
}

impl<'a> App<'a> {
    pub fn new(services: Services<'a>, tenant: &'a str, caller: &'a Caller) -> Self {
        Self {
            services,
            tenant,
            caller,
            local_book: None,
            idempotency_key: None,
            dispatch: None,
            storage_mib: None,
            engine: EngineVersion::NEWEST,
        }
    }

    #[must_use]
    pub fn with_caller(self, caller: &'a Caller) -> Self {
        Self { caller, ..self }
    }

    #[must_use]
    pub fn with_local_book(self, local_book: Option<LocalBook<'a>>) -> Self {
        Self { local_book, ..self }
    }

    /// The first write then claims the key, or fails if another request has.
    #[must_use]
    pub fn with_idempotency_key(self, idempotency_key: Option<&'a IdempotencyKey>) -> Self {
        Self { idempotency_key, ..self }
    }

    #[must_use]
    pub fn with_dispatch(self, dispatch: Option<DayDispatch>) -> Self {
        Self { dispatch, ..self }
    }

    /// The most that the tenant may store, if there is a limit.
    #[must_use]
    pub fn with_storage_mib(self, storage_mib: Option<u32>) -> Self {
        Self { storage_mib, ..self }
    }

    /// Drafts and closes then use this version, so that a test can begin books on an earlier one.
    #[must_use]
    pub fn with_engine(self, engine: EngineVersion) -> Self {
        Self { engine, ..self }
    }

    pub fn tenant(&self) -> &'a str {
        self.tenant
    }

    pub fn caller(&self) -> &'a Caller {
        self.caller
    }

    /// For work that is no operation of the API, such as a job's. It takes an admin.
    pub fn whole_tenant(&self) -> Result<WholeTenant<'a>> {
        self.admit(Access::ADMIN)?.whole_tenant().copied()
    }

    /// Refuses a caller who lacks the access.
    pub fn admit(&self, access: Access) -> Result<Viewer<'a>> {
        let visibility = self.caller.admit(self.tenant, access)?;
        Ok(Viewer { tenant: WholeTenant(*self), visibility })
    }
}

/// A caller who has been admitted, with the cost centers that they may see.
#[derive(Clone)]
pub struct Viewer<'a> {
    tenant: WholeTenant<'a>,
    visibility: Visibility,
}

impl<'a> Viewer<'a> {
    /// Refuses a viewer who is limited to some cost centers.
    pub fn whole_tenant(&self) -> Result<&WholeTenant<'a>> {
        match self.visibility {
            Visibility::Everything => Ok(&self.tenant),
            Visibility::Under(_) => Err(Kind::Forbidden
                .because("this takes a role for the whole tenant", "ask one of its admins")),
        }
    }

    /// The cost centers that the viewer is limited to, with all below them.
    pub fn limit(&self) -> Option<&[String]> {
        match &self.visibility {
            Visibility::Everything => None,
            Visibility::Under(cost_centers) => Some(cost_centers),
        }
    }

    /// For the few use cases that apply [`Viewer::limit`] to what they read themselves.
    pub(crate) fn unfiltered(&self) -> &WholeTenant<'a> {
        &self.tenant
    }
}

/// Proof that the caller acts for the whole tenant. Only this reaches the store.
#[derive(Clone, Copy)]
pub struct WholeTenant<'a>(App<'a>);

impl<'a> WholeTenant<'a> {
    pub fn name(&self) -> &'a str {
        self.0.tenant
    }

    pub fn as_viewer(&self) -> Viewer<'a> {
        Viewer { tenant: *self, visibility: Visibility::Everything }
    }

    pub(crate) fn caller(&self) -> &'a Caller {
        self.0.caller
    }

    /// The caller's name, as the log records it.
    pub(crate) fn actor(&self) -> &'a str {
        &self.0.caller.name
    }

    /// Refuses a caller who lacks the access. For an option that needs more than its operation does.
    pub(crate) fn require(&self, access: Access) -> Result<()> {
        self.0.admit(access).map(drop)
    }

    pub(crate) fn store(&self) -> &'a Store {
        self.0.services.store
    }

    pub(crate) fn runtime(&self) -> &'a Runtime {
        self.0.services.runtime
    }

    pub(crate) fn keys(&self) -> &'a Keys {
        self.0.services.keys
    }

    pub(crate) fn progress(&self) -> &'a dyn Progress {
        self.0.services.progress
    }

    pub(crate) fn local_book(&self) -> Option<LocalBook<'a>> {
        self.0.local_book
    }

    pub(crate) fn book(&self) -> Option<&'a Book> {
        self.0.local_book.map(|local| local.book)
    }

    pub(crate) fn dispatch(&self) -> Option<DayDispatch> {
        self.0.dispatch
    }

    pub(crate) fn storage_mib(&self) -> Option<u32> {
        self.0.storage_mib
    }

    /// The version that computes an open period.
    pub(crate) fn engine(&self) -> EngineVersion {
        self.0.engine
    }

    pub(crate) fn read<T>(&self, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        self.store().read(self.name(), work)
    }

    /// Like `read`, once the queued posts are in the log. For work that needs all usage or all leaves.
    pub(crate) fn read_latest<T>(&self, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        if self.read(|db| db.has_queued_posts())? {
            self.write_unclaimed(|_| Ok(()))?;
        }
        self.read(work)
    }

    /// The queued posts go into the log first, so `work` meets all usage there.
    pub(crate) fn write<T>(&self, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        self.write_beside_queue(|db| self.empty_queue(db).and_then(|()| work(db)))
    }

    /// For a write that sees to the queued posts itself. The request's first write also claims its
    /// idempotency key, in the same transaction.
    pub(crate) fn write_beside_queue<T>(
        &self,
        work: impl FnOnce(&mut Db<'_>) -> Result<T>,
    ) -> Result<T> {
        let unclaimed = self.0.idempotency_key.filter(|key| !key.claimed.load(Ordering::Relaxed));
        let Some(key) = unclaimed else { return self.store().write(self.name(), work) };
        let result = self.store().write(self.name(), |db| {
            let result = work(db)?;
            if !db.claim(key)? {
                let cause = "another request with this Idempotency-Key came first";
                return Err(Kind::Conflict.because(cause, "send it again, for that one's answer"));
            }
            Ok(result)
        })?;
        key.claimed.store(true, Ordering::Relaxed);
        Ok(result)
    }

    /// For a write that is not the request's effect, so that the request may still be refused.
    pub(crate) fn write_unclaimed<T>(
        &self,
        work: impl FnOnce(&mut Db<'_>) -> Result<T>,
    ) -> Result<T> {
        self.store().write(self.name(), |db| self.empty_queue(db).and_then(|()| work(db)))
    }

    /// Puts the queued posts into the log.
    pub(crate) fn empty_queue(&self, db: &mut Db<'_>) -> Result<()> {
        log_queued_posts(db, self.book())
    }

    /// For what nothing refers to yet: see [`Store::stage`].
    pub(crate) fn stage<T>(&self, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        self.store().stage(self.name(), work)
    }

    /// For a cache: see [`Store::stage_if_free`].
    pub(crate) fn stage_if_free(&self, work: impl FnOnce(&mut Db<'_>) -> Result<()>) -> Result<()> {
        self.store().stage_if_free(self.name(), work)
    }

    /// Adds a leaf that changes no fact or rule, and is in no bundle.
    pub(crate) fn note(
        &self,
        db: &mut Db<'_>,
        topic: &str,
        text: String,
        reason: &str,
    ) -> Result<()> {
        let note = Note { topic: topic.to_owned(), text, period: None };
        db.append(self.because(reason), Event::Note(note)).map(drop)
    }

    /// Like `note`, for a leaf that the period's bundle is to show.
    pub(crate) fn note_in(
        &self,
        db: &mut Db<'_>,
        period: Period,
        topic: &str,
        text: String,
        reason: &str,
    ) -> Result<()> {
        let note = Note { topic: topic.to_owned(), text, period: Some(period) };
        db.append(self.because(reason), Event::Note(note)).map(drop)
    }

    /// The author of a leaf.
    pub(crate) fn because(&self, reason: &'a str) -> Author<'a> {
        Author { actor: self.actor(), identity: &self.caller().identity, reason }
    }
}
