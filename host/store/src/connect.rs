//! Finds a database, and connects to it directly or through a pooler.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chargebook_base::error::{Error, Kind, MAKE_ROOM, Problem, Result};
use sqlx::migrate::MigrateError;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, Executor, PgConnection, PgPool, Row, SqlitePool};

use crate::schema::{self, LATER_SCHEMA, OpenError, SchemaVersions, USE_LATER_RELEASE};

/// The first release called itself `chargebook` alone, which is how a migration finds its processes.
const APPLICATION_NAME: &str = concat!("chargebook ", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// How long SQLite waits for another process's write.
pub(super) const SQLITE_WAIT_MS: u64 = 300_000;

#[derive(Clone, Copy)]
pub struct OpenOptions {
    pub connections: u32,
    /// Whether a schema that is too old is migrated, rather than refused.
    pub migrate: bool,
    /// How long this process may be silent before PostgreSQL frees its locks.
    pub takeover: Duration,
}

impl OpenOptions {
    pub fn new(connections: u32) -> Self {
        Self { connections, migrate: true, takeover: Duration::from_secs(60) }
    }

    /// As PostgreSQL's settings take it.
    pub fn takeover_ms(&self) -> i32 {
        self.takeover.as_millis().try_into().unwrap_or(i32::MAX)
    }
}

#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Box<PgConnectOptions>),
}

/// Shows the location without its password.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(options) => {
                let database = options.get_database().unwrap_or(options.get_username());
                write!(f, "postgres://{}:{}/{database}", options.get_host(), options.get_port())
            }
        }
    }
}

pub(super) enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

pub(super) struct Opened {
    pub pool: Pool,
    pub schema: SchemaVersions,
    pub is_behind_pooler: bool,
}

/// Whether the database found no room on its disk.
pub(super) fn is_full(error: &sqlx::Error) -> bool {
    // SQLITE_FULL, SQLITE_IOERR_SHMSIZE when the log's index cannot grow, and PostgreSQL's disk_full.
    let code = error.as_database_error().and_then(|error| error.code());
    matches!(code.as_deref(), Some("13" | "4874" | "53100"))
}

impl Location {
    /// The URL may hold a password, so no error repeats it.
    pub fn parse(url: &str) -> Result<Self> {
        let wrong = || {
            let remedy = "write it as sqlite://PATH or postgres://USER@HOST:PORT/DATABASE";
            Error::new("--db does not name a database", remedy)
        };
        if url.starts_with("postgres://") || url.starts_with("postgresql://") {
            let options: PgConnectOptions = url.parse().map_err(|_| wrong())?;
            // PgBouncer refuses the parameter `extra_float_digits`, and no column holds a float.
            let options = options.extra_float_digits(None).application_name(APPLICATION_NAME);
            let options = options.disable_statement_logging();
            return Ok(Self::Postgres(Box::new(options)));
        }
        match url.strip_prefix("sqlite://").or_else(|| url.strip_prefix("sqlite:")) {
            Some(path) if !path.is_empty() && path != ":memory:" => {
                Ok(Self::Sqlite(path.split('?').next().unwrap_or(path).into()))
            }
            None if !url.is_empty() && !url.contains("://") && !url.contains('=') => {
                Ok(Self::Sqlite(url.into()))
            }
            _ => Err(wrong()),
        }
    }

    /// Whether the location is a SQLite file that does not exist yet.
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Sqlite(path) if !path.exists())
    }

    pub(super) async fn connect(&self, open: OpenOptions) -> Result<Opened> {
        let (opened, remedy) = match self {
            Self::Sqlite(path) => (
                sqlite(path, open).await,
                "check that it is a Chargebook database, and that its folder can be written to",
            ),
            Self::Postgres(options) => {
                (postgres(options, open).await, "check the URL, and that the server is up")
            }
        };
        opened.map_err(|error| {
            let (cause, remedy) = explain(&error, remedy);
            let problem = Problem::new(format!("cannot open the store: {cause}"), remedy);
            Error::from(problem.in_file(self.to_string())).of_kind(Kind::Unavailable)
        })
    }
}

/// The cause, and its remedy.
fn explain(error: &OpenError, usual_remedy: &'static str) -> (String, &'static str) {
    const INSUFFICIENT_PRIVILEGE: &str = "42501";
    match (error, error.of_database()) {
        (OpenError::Refused { cause, remedy }, _) => (cause.clone(), remedy),
        (OpenError::Failed(MigrateError::VersionMissing(_)), _) => {
            (LATER_SCHEMA.to_owned(), USE_LATER_RELEASE)
        }
        (_, Some(error)) if schema::is_later_schema(error) => {
            (LATER_SCHEMA.to_owned(), USE_LATER_RELEASE)
        }
        (_, Some(error)) if is_full(error) => (format!("its disk is full ({error})"), MAKE_ROOM),
        (_, Some(error)) if schema::is_busy(error) => (
            "it must be migrated, and its tables stayed in use".to_owned(),
            "try again when no long load or close is under way",
        ),
        (_, Some(error)) if schema::has_code(error, &[INSUFFICIENT_PRIVILEGE]) => (
            error.to_string(),
            "let this user create tables, or have the database's owner run `chargebook migrate --grant ROLE`",
        ),
        (_, Some(error)) => (error.to_string(), usual_remedy),
        (OpenError::Failed(error), None) => (error.to_string(), usual_remedy),
    }
}

async fn sqlite(path: &Path, open: OpenOptions) -> Result<Opened, OpenError> {
    if !open.migrate && !path.exists() {
        return Err(OpenError::too_old(0));
    }
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        // A transaction that must wait for the disk sets `FULL` when it begins.
        .synchronous(SqliteSynchronous::Normal)
        .page_size(16 << 10)
        // Else each insert of many rows would make a temporary file, to be able to undo itself.
        .pragma("temp_store", "MEMORY")
        .pragma("wal_autocheckpoint", "4096")
        .busy_timeout(Duration::from_millis(SQLITE_WAIT_MS))
        .disable_statement_logging();
    let connect = || async {
        let pool =
            SqlitePoolOptions::new().max_connections(open.connections).test_before_acquire(false);
        let pool =
            pool.acquire_timeout(Duration::from_secs(600)).connect_with(options.clone()).await?;
        let schema = schema::prepare_sqlite(&mut *pool.acquire().await?, open.migrate).await?;
        Ok::<_, OpenError>(Opened { pool: Pool::Sqlite(pool), schema, is_behind_pooler: false })
    };
    // SQLite has no lock for migrations, so of two processes that find a new file one may lose.
    for pause_ms in [10, 30, 100, 300, 1000] {
        match connect().await {
            Err(error) if error.of_database().is_some_and(|error| !is_full(error)) => {
                tokio::time::sleep(Duration::from_millis(pause_ms)).await;
            }
            opened => return opened,
        }
    }
    connect().await
}

/// A pooler may give each transaction another session, where a named statement is unknown.
fn without_named_statements(options: &PgConnectOptions) -> PgConnectOptions {
    options.clone().statement_cache_capacity(0)
}

/// A connection that works through a pooler, if its statements with values are in transactions.
pub(super) async fn first_connection(options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    // A pool would try again until its time ran out, and then report only that.
    let options = without_named_statements(options);
    let timed_out = |_| sqlx::Error::Io(std::io::ErrorKind::TimedOut.into());
    tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await.map_err(timed_out)?
}

/// A session that a pooler shares out was not opened under this process's name.
async fn is_behind_pooler(connection: &mut PgConnection) -> sqlx::Result<bool> {
    let sql = "SELECT reset_val FROM pg_settings WHERE name = 'application_name'";
    let opened_as: String = connection.fetch_one(sql).await?.try_get(0)?;
    Ok(opened_as != APPLICATION_NAME)
}

async fn postgres(options: &PgConnectOptions, open: OpenOptions) -> Result<Opened, OpenError> {
    let mut first = first_connection(options).await?;
    let is_behind_pooler = is_behind_pooler(&mut first).await?;
    let schema = schema::prepare_postgres(&mut first, open.migrate).await?;
    first.close().await?;
    let options =
        if is_behind_pooler { without_named_statements(options) } else { options.clone() };
    let pool =
        PgPoolOptions::new().max_connections(open.connections).acquire_timeout(CONNECT_TIMEOUT);
    Ok(Opened { pool: Pool::Postgres(pool.connect_lazy_with(options)), schema, is_behind_pooler })
}
