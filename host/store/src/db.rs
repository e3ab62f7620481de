//! Transactions. Each is for one tenant, and each statement is written once for both databases.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use chargebook_base::error::{Error, Kind, MAKE_ROOM, Problem, Result};
use sqlx::{AssertSqlSafe, Postgres, Sqlite};
use tokio::runtime::Runtime;

use crate::bucket::Bucket;
use crate::connect::{Location, OpenOptions, Opened, Pool, SQLITE_WAIT_MS, is_full};
use crate::keep_alive::KeptAlive;
use crate::schema::{
    LATER_SCHEMA, SchemaVersions, USE_LATER_RELEASE, is_later_schema, known_schema,
};
use crate::value::{Row, Value, arguments};

/// How long `stage_if_free` waits for another writer.
const MOMENT_MS: u64 = 100;

/// Runs before each call of the database, and may fail in its place. The simulation sets one.
pub type FailureHook = Box<dyn Fn() -> Result<()> + Send + Sync>;

/// An open database. Its methods block, so do not call them on an async thread.
pub struct Store {
    pool: Pool,
    runtime: Runtime,
    pub location: Location,
    pub options: OpenOptions,
    pub schema: SchemaVersions,
    /// Whether something like PgBouncer is in between, so that no session outlives a transaction.
    pub is_behind_pooler: bool,
    /// Where the detail of closed months is moved to, if anywhere.
    pub bucket: Option<Bucket>,
    /// A lock for each tenant's writers, or one for all on SQLite. A waiting writer holds no
    /// connection.
    turns: Mutex<BTreeMap<String, Arc<Mutex<()>>>>,
    failure_hook: Option<FailureHook>,
}

/// Counts of connections.
pub struct PoolUse {
    pub open: u32,
    pub idle: u32,
    pub limit: u32,
}

impl PoolUse {
    fn of<D: sqlx::Database>(pool: &sqlx::Pool<D>) -> Self {
        let limit = pool.options().get_max_connections();
        Self { open: pool.size(), idle: pool.num_idle() as u32, limit }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Read,
    Write,
    Stage,
    StageIfFree,
}

enum Transaction {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
    Postgres(KeptAlive),
}

impl Store {
    /// Connects and migrates. A missing SQLite file is created.
    pub fn open(location: Location, connections: u32) -> Result<Self> {
        Self::open_with(location, OpenOptions::new(connections))
    }

    pub fn open_with(location: Location, options: OpenOptions) -> Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(Error::io("open", location.to_string().as_ref()))?;
        let Opened { pool, schema, is_behind_pooler } =
            runtime.block_on(location.connect(options))?;
        Ok(Self {
            pool,
            runtime,
            location,
            options,
            schema,
            is_behind_pooler,
            bucket: None,
            turns: Mutex::default(),
            failure_hook: None,
        })
    }

    #[must_use]
    pub fn with_failure_hook(mut self, hook: FailureHook) -> Self {
        self.failure_hook = Some(hook);
        self
    }

    /// `work` sees the tenant at one moment.
    pub fn read<T>(&self, tenant: &str, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        self.transact(Mode::Read, tenant, work)
    }

    /// All of `work` is stored, or none of it. No other writer of the tenant runs meanwhile.
    pub fn write<T>(&self, tenant: &str, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        self.transact(Mode::Write, tenant, work)
    }

    /// Like `write`, without waiting for the disk. A power cut may undo it, unless a later `write`
    /// has returned, so it suits what nothing refers to yet.
    pub fn stage<T>(&self, tenant: &str, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        self.transact(Mode::Stage, tenant, work)
    }

    /// Like `stage`, and fails if another writer keeps the tenant for more than a moment. It suits a
    /// reader that fills a cache.
    pub fn stage_if_free(
        &self,
        tenant: &str,
        work: impl FnOnce(&mut Db<'_>) -> Result<()>,
    ) -> Result<()> {
        self.transact(Mode::StageIfFree, tenant, work)
    }

    pub fn pool_use(&self) -> PoolUse {
        match &self.pool {
            Pool::Sqlite(pool) => PoolUse::of(pool),
            Pool::Postgres(pool) => PoolUse::of(pool),
        }
    }

    /// Starts to copy SQLite's write-ahead log into the file, so that closing it has less to do.
    pub fn checkpoint_in_background(&self) {
        if let Pool::Sqlite(pool) = &self.pool {
            let pool = pool.clone();
            // What this fails to copy, a later checkpoint will.
            self.runtime.spawn(async move {
                sqlx::raw_sql("PRAGMA wal_checkpoint(PASSIVE)").execute(&pool).await.map(drop)
            });
        }
    }

    /// Hands unused space back to the file system. PostgreSQL sees to its own.
    pub fn shrink(&self) -> Result<()> {
        let Pool::Sqlite(pool) = &self.pool else { return Ok(()) };
        let _context = self.runtime.enter();
        // VACUUM makes a copy of the whole database, which must not be in memory.
        let sql = format!(
            "PRAGMA busy_timeout = {SQLITE_WAIT_MS}; PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY"
        );
        self.wait(sqlx::raw_sql(AssertSqlSafe(sql)).execute(pool)).map(drop)
    }

    fn transact<T>(
        &self,
        mode: Mode,
        tenant: &str,
        work: impl FnOnce(&mut Db<'_>) -> Result<T>,
    ) -> Result<T> {
        let turn = matches!(mode, Mode::Write | Mode::Stage).then(|| {
            let queue = if matches!(self.pool, Pool::Sqlite(_)) { "" } else { tenant };
            let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(turns.entry(queue.to_owned()).or_default())
        });
        let _turn = turn.as_deref().map(Mutex::lock);
        // Dropping a connection hands it back to the pool through the runtime.
        let _context = self.runtime.enter();
        let mut db = Db { store: self, transaction: self.begin(mode)?, tenant };
        if mode != Mode::Read && db.is_postgres() {
            db.execute("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", &[])?;
        }
        let value = work(&mut db)?;
        match db.transaction {
            Transaction::Sqlite(transaction) => self.wait(transaction.commit()),
            Transaction::Postgres(transaction) => self.wait(transaction.commit()),
        }?;
        Ok(value)
    }

    fn begin(&self, mode: Mode) -> Result<Transaction> {
        match &self.pool {
            Pool::Sqlite(pool) => {
                let begin = AssertSqlSafe(begin_on_sqlite(mode));
                self.wait(pool.begin_with(begin)).map(Transaction::Sqlite)
            }
            Pool::Postgres(pool) => {
                let begin = AssertSqlSafe(self.begin_on_postgres(mode));
                let transaction = self.wait(pool.begin_with(begin))?;
                let heartbeat = self.options.takeover.checked_div(4).filter(|_| mode != Mode::Read);
                Ok(Transaction::Postgres(KeptAlive::new(transaction, heartbeat)))
            }
        }
    }

    fn begin_on_postgres(&self, mode: Mode) -> String {
        let check = format!("SELECT require_schema({})", known_schema());
        if mode == Mode::Read {
            return format!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {check}");
        }
        // A writer holds the tenant's lock, so what was committed before each of its statements is
        // all that there is. The timeouts free the lock if the writer stops sending, or stops
        // receiving a long answer.
        let limit_ms = self.options.takeover_ms();
        let staging = match mode {
            Mode::Read | Mode::Write => "",
            Mode::Stage => "SET LOCAL synchronous_commit = off; ",
            Mode::StageIfFree => &format!(
                "SET LOCAL synchronous_commit = off; SET LOCAL lock_timeout = {MOMENT_MS}; "
            ),
        };
        format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; \
             SET LOCAL idle_in_transaction_session_timeout = {limit_ms}; \
             SET LOCAL tcp_user_timeout = {limit_ms}; {staging}{check}"
        )
    }

    fn wait<T>(&self, call: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
        if let Some(hook) = &self.failure_hook {
            hook()?;
        }
        self.runtime.block_on(call).map_err(|error| {
            let remedy = "check that the database is up and its disk has room, and try again";
            let problem = if is_full(&error) {
                Problem::new(format!("the store's disk is full ({error})"), MAKE_ROOM)
            } else if is_later_schema(&error) {
                Problem::new(LATER_SCHEMA, USE_LATER_RELEASE)
            } else {
                Problem::new(format!("the store failed: {error}"), remedy)
            };
            Error::from(problem.in_file(self.location.to_string())).of_kind(Kind::Unavailable)
        })
    }
}

/// Each transaction sets what it needs, whatever the connection's last one left.
fn begin_on_sqlite(mode: Mode) -> String {
    let wait_ms = if mode == Mode::StageIfFree { MOMENT_MS } else { SQLITE_WAIT_MS };
    // A writer's cache has room for 32 MiB of changed pages. One that spills them sooner reads them
    // again at its commit, and one whose cache is full of them reads its indexes again for each row.
    let begin = match mode {
        Mode::Read => "PRAGMA cache_size = 128; BEGIN",
        Mode::Write => "PRAGMA cache_size = 2304; PRAGMA synchronous = FULL; BEGIN IMMEDIATE",
        Mode::Stage | Mode::StageIfFree => {
            "PRAGMA cache_size = 2304; PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE"
        }
    };
    format!("PRAGMA busy_timeout = {wait_ms}; {begin}")
}

impl Drop for Store {
    /// Closing folds SQLite's write-ahead log into the file, so that the one file is a whole backup.
    fn drop(&mut self) {
        match &self.pool {
            Pool::Sqlite(pool) => self.runtime.block_on(pool.close()),
            Pool::Postgres(pool) => self.runtime.block_on(pool.close()),
        }
    }
}

/// A transaction. In every statement `$1` is the tenant, and the values given start at `$2`.
pub struct Db<'a> {
    pub(super) store: &'a Store,
    transaction: Transaction,
    pub(super) tenant: &'a str,
}

impl Db<'_> {
    pub(super) fn is_postgres(&self) -> bool {
        matches!(self.transaction, Transaction::Postgres(_))
    }

    /// Returns how many rows it changed.
    pub(super) fn execute(&mut self, sql: &'static str, values: &[Value<'_>]) -> Result<u64> {
        Ok(match &mut self.transaction {
            Transaction::Sqlite(transaction) => {
                let query = sqlx::query_with(sql, arguments::<Sqlite>(self.tenant, values)?);
                self.store.wait(query.execute(&mut **transaction))?.rows_affected()
            }
            Transaction::Postgres(transaction) => {
                let query = sqlx::query_with(sql, arguments::<Postgres>(self.tenant, values)?);
                self.store.wait(transaction.execute(query))?.rows_affected()
            }
        })
    }

    pub(super) fn rows<T>(
        &mut self,
        sql: &'static str,
        values: &[Value<'_>],
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        match &mut self.transaction {
            Transaction::Sqlite(transaction) => {
                let query = sqlx::query_with(sql, arguments::<Sqlite>(self.tenant, values)?);
                let rows = self.store.wait(query.fetch_all(&mut **transaction))?;
                rows.into_iter().map(|row| read(&Row::Sqlite(row))).collect()
            }
            Transaction::Postgres(transaction) => {
                let query = sqlx::query_with(sql, arguments::<Postgres>(self.tenant, values)?);
                let rows = self.store.wait(transaction.fetch_all(query))?;
                rows.into_iter().map(|row| read(&Row::Postgres(row))).collect()
            }
        }
    }

    pub(super) fn row<T>(
        &mut self,
        sql: &'static str,
        values: &[Value<'_>],
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.rows(sql, values, read)?.pop())
    }

    /// The one number that the statement gives, or 0 if it gives no row.
    pub(super) fn number(&mut self, sql: &'static str, values: &[Value<'_>]) -> Result<u64> {
        Ok(self.row(sql, values, |row| row.count(0))?.unwrap_or(0))
    }
}
