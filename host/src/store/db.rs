//! The connection to the database. Every query runs in a transaction, for one tenant.

use std::path::{Path, PathBuf};
use std::time::Duration;

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Period;
use sqlx::migrate::MigrateError;
use sqlx::sqlite::{
    SqliteArguments, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteRow,
    SqliteSynchronous,
};
use sqlx::{Arguments, Row as _, Sqlite, SqlitePool, Transaction};
use tokio::runtime::Runtime;

use crate::error::{Error, Problem, Result};

/// Its methods block, so call them off any async thread.
pub struct Store {
    pool: SqlitePool,
    runtime: Runtime,
    path: PathBuf,
    #[cfg(test)]
    pub fuse: crate::simulation::Fuse,
}

impl Store {
    /// Opens the SQLite file, making it if need be, and brings its schema up to date.
    pub fn open(path: &Path) -> Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build();
        let runtime = runtime.map_err(Error::io("open", path))?;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .page_size(16 << 10)
            .busy_timeout(Duration::from_secs(300));
        let connect = || async {
            let pool = SqlitePoolOptions::new().max_connections(16).test_before_acquire(false);
            let pool = pool
                .acquire_timeout(Duration::from_secs(600))
                .connect_with(options.clone())
                .await?;
            chargebook_migrations::SQLITE.run(&pool).await.map(|()| pool)
        };
        // SQLite has no lock for migrations, so of two processes that find a new file one may lose.
        let mut opened = runtime.block_on(connect());
        for pause_ms in [10, 30, 100, 300, 1000] {
            if matches!(opened, Err(MigrateError::Execute(_) | MigrateError::ExecuteMigration(..)))
            {
                std::thread::sleep(Duration::from_millis(pause_ms));
                opened = runtime.block_on(connect());
            }
        }
        let pool = opened.map_err(|error| {
            let remedy = match error {
                MigrateError::VersionMissing(_) => {
                    "a later release of Chargebook wrote it: upgrade"
                }
                _ => {
                    "check that it is a Chargebook database, and that its folder can be written to"
                }
            };
            Problem::new(format!("cannot open the store: {error}"), remedy)
                .in_file(path.display().to_string())
        })?;
        Ok(Self {
            pool,
            runtime,
            path: path.to_owned(),
            #[cfg(test)]
            fuse: Default::default(),
        })
    }

    /// `work` sees the tenant at one moment.
    pub fn read<T>(&self, tenant: &str, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        self.transact("BEGIN", tenant, work)
    }

    /// All of `work` is stored, or none of it. No other writer runs meanwhile.
    pub fn write<T>(&self, tenant: &str, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        self.transact("PRAGMA synchronous = FULL; BEGIN IMMEDIATE", tenant, work)
    }

    /// Like `write`, without waiting for the disk. A power cut may undo it, unless a later `write`
    /// has returned, so it suits what nothing refers to yet.
    pub fn stage<T>(&self, tenant: &str, work: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        self.transact("PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE", tenant, work)
    }

    /// Hands unused space back to the file system.
    pub fn shrink(&self) -> Result<()> {
        self.wait(sqlx::raw_sql("VACUUM").execute(&self.pool)).map(drop)
    }

    fn transact<T>(
        &self,
        begin: &'static str,
        tenant: &str,
        work: impl FnOnce(&mut Db<'_>) -> Result<T>,
    ) -> Result<T> {
        // Dropping a connection hands it back to the pool through the runtime.
        let _context = self.runtime.enter();
        let transaction = self.wait(self.pool.begin_with(begin))?;
        let mut db = Db { store: self, transaction, tenant };
        let value = work(&mut db)?;
        self.wait(db.transaction.commit()).map(|()| value)
    }

    fn wait<T>(&self, call: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
        #[cfg(test)]
        self.fuse.burn()?;
        self.runtime.block_on(call).map_err(|error| {
            let remedy =
                "nothing of this step was stored: check the disk's free space, and try again";
            Problem::new(format!("the store failed: {error}"), remedy)
                .in_file(self.path.display().to_string())
                .into()
        })
    }
}

impl Drop for Store {
    /// Closing folds the write-ahead log into the file, so that the one file is a whole backup.
    fn drop(&mut self) {
        self.runtime.block_on(self.pool.close());
    }
}

/// A transaction. In every statement `$1` is the tenant, and the values given start at `$2`.
pub struct Db<'a> {
    store: &'a Store,
    transaction: Transaction<'static, Sqlite>,
    tenant: &'a str,
}

pub(super) enum Value<'a> {
    Integer(i64),
    Text(std::borrow::Cow<'a, str>),
    Bytes(&'a [u8]),
}

macro_rules! value_from {
    ($($type:ty => $make:expr,)*) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                ($make)(value)
            }
        }
    )*};
}

value_from! {
    i64 => Self::Integer,
    u64 => |count: u64| Self::Integer(count.try_into().unwrap_or(i64::MAX)),
    bool => |flag: bool| Self::Integer(flag.into()),
    &'a str => |text: &'a str| Self::Text(text.into()),
    Period => |period: Period| Self::Text(period.to_string().into()),
    &'a [u8] => Self::Bytes,
    &'a Hash => |hash: &'a Hash| Self::Bytes(&hash.0),
}

/// The values of a statement.
macro_rules! values {
    ($($value:expr),* $(,)?) => { &[$($crate::store::db::Value::from($value)),*] };
}
pub(super) use values;

impl Db<'_> {
    /// Returns how many rows it changed.
    pub(super) fn execute(&mut self, sql: &'static str, values: &[Value<'_>]) -> Result<u64> {
        let query = sqlx::query_with(sql, self.arguments(values)?);
        Ok(self.store.wait(query.execute(&mut *self.transaction))?.rows_affected())
    }

    pub(super) fn rows<T>(
        &mut self,
        sql: &'static str,
        values: &[Value<'_>],
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let query = sqlx::query_with(sql, self.arguments(values)?);
        let rows = self.store.wait(query.fetch_all(&mut *self.transaction))?;
        rows.into_iter().map(|row| read(&Row(row))).collect()
    }

    pub(super) fn row<T>(
        &mut self,
        sql: &'static str,
        values: &[Value<'_>],
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.rows(sql, values, read)?.pop())
    }

    fn arguments(&self, values: &[Value<'_>]) -> Result<SqliteArguments> {
        let mut arguments = SqliteArguments::default();
        for value in [Value::from(self.tenant)].iter().chain(values) {
            match value {
                Value::Integer(integer) => arguments.add(*integer),
                Value::Text(text) => arguments.add(&**text),
                Value::Bytes(bytes) => arguments.add(*bytes),
            }
            .map_err(Error::corrupt)?;
        }
        Ok(arguments)
    }
}

pub(super) struct Row(SqliteRow);

impl Row {
    pub fn integer(&self, column: usize) -> Result<i64> {
        self.0.try_get(column).map_err(Error::corrupt)
    }

    pub fn count(&self, column: usize) -> Result<u64> {
        self.integer(column)?.try_into().map_err(Error::corrupt)
    }

    pub fn text(&self, column: usize) -> Result<String> {
        self.0.try_get(column).map_err(Error::corrupt)
    }

    pub fn bytes(&self, column: usize) -> Result<Vec<u8>> {
        self.0.try_get(column).map_err(Error::corrupt)
    }

    pub fn hash(&self, column: usize) -> Result<Hash> {
        self.bytes(column)?
            .try_into()
            .map(Hash)
            .map_err(|_| Error::corrupt("a hash is not 32 bytes"))
    }

    pub fn period(&self, column: usize) -> Result<Period> {
        self.text(column)?.parse().map_err(Error::corrupt)
    }
}
