//! Finds a database, connects to it, and brings its schema up to date.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chargebook_base::error::{Error, Kind, MAKE_ROOM, Problem, Result};
use sqlx::migrate::MigrateError;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, PgPool, SqlitePool};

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
            let options = options.application_name("chargebook").disable_statement_logging();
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

    pub(super) async fn connect(&self, connections: u32) -> Result<Pool> {
        let (opened, remedy) = match self {
            Self::Sqlite(path) => (
                sqlite(path, connections).await,
                "check that it is a Chargebook database, and that its folder can be written to",
            ),
            Self::Postgres(options) => (
                postgres(options, connections).await,
                "check the URL, that the server is up, and that this user may create tables",
            ),
        };
        opened.map_err(|error| {
            let (cause, remedy) = match error {
                MigrateError::VersionMissing(_) => {
                    (error.to_string(), "a later release of Chargebook wrote it: upgrade")
                }
                MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _)
                    if is_full(&error) =>
                {
                    (format!("its disk is full ({error})"), MAKE_ROOM)
                }
                MigrateError::Execute(error) => (error.to_string(), remedy),
                _ => (error.to_string(), remedy),
            };
            let problem = Problem::new(format!("cannot open the store: {cause}"), remedy);
            Error::from(problem.in_file(self.to_string())).of_kind(Kind::Unavailable)
        })
    }
}

async fn sqlite(path: &Path, connections: u32) -> Result<Pool, MigrateError> {
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        // A transaction that must wait for the disk sets `FULL` when it begins.
        .synchronous(SqliteSynchronous::Normal)
        .page_size(16 << 10)
        // In pages. A transaction that spills to disk early is read again whole at its commit.
        .pragma("cache_spill", "2048")
        // Else each insert of many rows would make a temporary file, to be able to undo itself.
        .pragma("temp_store", "MEMORY")
        .pragma("wal_autocheckpoint", "4096")
        .busy_timeout(Duration::from_secs(300))
        .disable_statement_logging();
    let connect = || async {
        let pool = SqlitePoolOptions::new().max_connections(connections).test_before_acquire(false);
        let pool =
            pool.acquire_timeout(Duration::from_secs(600)).connect_with(options.clone()).await?;
        chargebook_migrations::SQLITE.run(&pool).await.map(|()| Pool::Sqlite(pool))
    };
    // SQLite has no lock for migrations, so of two processes that find a new file one may lose.
    for pause_ms in [10, 30, 100, 300, 1000] {
        match connect().await {
            Err(MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _))
                if !is_full(&error) =>
            {
                tokio::time::sleep(Duration::from_millis(pause_ms)).await;
            }
            opened => return opened,
        }
    }
    connect().await
}

async fn postgres(options: &PgConnectOptions, connections: u32) -> Result<Pool, MigrateError> {
    // A pool would try again until its time ran out, and then report only that.
    let patience = Duration::from_secs(15);
    let timed_out = |_| sqlx::Error::Io(std::io::ErrorKind::TimedOut.into());
    let mut first =
        tokio::time::timeout(patience, options.connect()).await.map_err(timed_out)??;
    chargebook_migrations::POSTGRES.run(&mut first).await?;
    first.close().await?;
    let pool = PgPoolOptions::new().max_connections(connections).acquire_timeout(patience);
    Ok(Pool::Postgres(pool.connect_lazy_with(options.clone())))
}
