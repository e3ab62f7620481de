//! A real PostgreSQL, which ends with the tests however they end.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex};

use sqlx::Connection;

pub struct Postgres {
    url: String,
    pub programs: PathBuf,
    script: Mutex<Child>,
}

/// Two packages compile this file, each from a folder of its own depth.
pub static SCRIPT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    folders.map(|folder| folder.join("scripts/postgres")).find(|path| path.exists()).unwrap()
});
pub static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::start);

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn wait<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

/// The first column of each row, which must be an integer.
pub fn sql(url: &str, sql: &str) -> Result<Vec<i64>, sqlx::Error> {
    wait(async {
        let mut connection = sqlx::PgConnection::connect(url).await?;
        let rows = sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).fetch_all(&mut connection).await;
        connection.close().await?;
        Ok(rows?.iter().map(|row| sqlx::Row::get(row, 0)).collect())
    })
}

impl Postgres {
    pub fn start() -> Self {
        Self::start_by(Command::new(&*SCRIPT))
    }

    /// `command` runs `SCRIPT`.
    pub fn start_by(mut command: Command) -> Self {
        command.arg(free_port().to_string()).args([
            "-c",
            "fsync=off",
            "-c",
            "full_page_writes=off",
        ]);
        // An interrupt is to reach the tests alone. Their end is then what stops the server.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut script = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(script.stdout.as_mut().unwrap()).lines();
        let [url, programs] =
            [0; 2].map(|_| lines.next().expect("PostgreSQL did not start").unwrap());
        Self { url, programs: programs.into(), script: Mutex::new(script) }
    }

    /// One of the script's input lines.
    pub fn control(&self, command: &str) {
        let mut script = self.script.lock().unwrap();
        writeln!(script.stdin.as_mut().unwrap(), "{command}").unwrap();
        BufReader::new(script.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    }

    /// The URL of a new and empty one.
    pub fn database(&self) -> String {
        copy(&format!("{}/template1", self.url))
    }
}

/// The URL of a new copy of a database, on the same server.
pub fn copy(url: &str) -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let (server, original) = url.rsplit_once('/').unwrap();
    let name = format!("test_{}", COUNT.fetch_add(1, Ordering::Relaxed));
    let create = format!("CREATE DATABASE {name} TEMPLATE {original}");
    sql(&format!("{server}/postgres"), &create).unwrap();
    format!("{server}/{name}")
}

/// There are hundreds in a run, of several megabytes each.
pub fn discard(url: &str) {
    let (server, name) = url.rsplit_once('/').unwrap();
    let _ = sql(&format!("{server}/postgres"), &format!("DROP DATABASE {name} WITH (FORCE)"));
}

/// Whether books that do not ask for a store are to be on PostgreSQL. `scripts/test` tries both.
pub fn is_chosen() -> bool {
    match std::env::var("CHARGEBOOK_TEST_STORE").as_deref() {
        Ok("postgres") => true,
        Ok("sqlite") | Err(_) => false,
        Ok(other) => panic!("CHARGEBOOK_TEST_STORE is {other}, and not sqlite or postgres"),
    }
}
