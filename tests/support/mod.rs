//! A book in a temporary folder, and the binary run on it.

#[cfg(target_os = "linux")]
pub mod caps;
pub mod compiler;
#[cfg(target_os = "linux")]
pub mod disk;
pub mod forge;
pub mod modules;
pub mod pgbouncer;
pub mod postgres;
pub mod provider;
pub mod server;
pub mod sql_session;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use chargebook_sdk::Decimal;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

/// A book's first lines, with usage from any file in `usage/`.
pub const HEAD: &str =
    "tenant = \"acme\"\ncurrency = \"USD\"\ntimezone = \"UTC\"\n[inputs]\nusage = [\"usage/*\"]\n";
/// The cost centers `a` and `b`, and any SKU at 2.00.
pub const FLAT: &str = r#"
[cost_centers]
a = {}
b = {}
[[step]]
name = "gpu"
policy = "rate-card"
pool = "gpu"
params = { rates = [{ sku = "*", price = "2.00" }] }
"#;
/// Invoices `a` as the customer `x`, with a markup and tax, and `b` as `y`, with neither.
pub const CUSTOMERS: &str = r#"
[seller]
name = "Acme Inc."
address = { street = "1 Main St", city = "Austin", postcode = "78701", country = "US" }
tax_id = "US123456789"
invoice_prefix = "GPU-"
[customers.x]
name = "Acme GmbH"
address = { street = "Ring 2", city = "Berlin", postcode = "10115", country = "DE" }
tax_id = "DE123456789"
cost_centers = ["a"]
markup = "0.05"
tax = { rate = "0.19" }
[customers.y]
name = "Ακμή Α.Ε."
address = { street = "Οδός 3", city = "Αθήνα", postcode = "10431", country = "GR" }
cost_centers = ["b"]
"#;
pub const COLUMNS: &str = "id,start,end,sku,cost_center\n";

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 100,
        ..Config::default()
    }
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The binary under test: the one that `CHARGEBOOK_TEST_BINARY` names, or else this build's.
pub fn binary() -> PathBuf {
    let named = std::env::var_os("CHARGEBOOK_TEST_BINARY");
    named.map_or(env!("CARGO_BIN_EXE_chargebook").into(), PathBuf::from)
}

pub fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for path in from.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let target = to.join(path.file_name().unwrap());
        match path.is_dir() {
            true => copy_folder(&path, &target),
            false => _ = std::fs::copy(&path, target).unwrap(),
        }
    }
}

/// A row of `COLUMNS`: one H100 for some hours from the start of 2026-01-05.
pub fn row(id: &str, hours: u32, cost_center: &str) -> String {
    format!(
        "{id},2026-01-05T00:00:00Z,2026-01-{:02}T{:02}:00:00Z,H100,{cost_center}\n",
        5 + hours / 24,
        hours % 24
    )
}

pub fn number(value: &Value) -> Decimal {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).parse().unwrap()
}

pub struct TestBook {
    home: tempfile::TempDir,
    /// The URL of its PostgreSQL database, unless it is on SQLite.
    pub database: Option<String>,
}

impl Drop for TestBook {
    fn drop(&mut self) {
        self.database.iter().for_each(|url| postgres::discard(url));
    }
}

impl TestBook {
    /// On whichever database the suite is being run on.
    pub fn empty() -> Self {
        if postgres::is_chosen() { Self::on_postgres() } else { Self::on_sqlite() }
    }

    pub fn on_postgres() -> Self {
        Self::on(&postgres::SHARED)
    }

    pub fn on(server: &postgres::Postgres) -> Self {
        let mut book = Self::on_sqlite();
        book.database = Some(server.database());
        book
    }

    /// With its files, keys and store. No process may be using the store.
    pub fn copy(&self) -> Self {
        let mut copy = Self::on_sqlite();
        copy_folder(self.home.path(), copy.home.path());
        copy.database = self.database.as_deref().map(postgres::copy);
        copy
    }

    /// Its store, for `--db`.
    pub fn url(&self) -> String {
        self.database
            .clone()
            .unwrap_or(format!("sqlite://{}", self.path(".chargebook/store.db").display()))
    }

    /// The one that suits its database.
    pub fn dialect<T>(&self, sqlite: T, postgres: T) -> T {
        if self.database.is_some() { postgres } else { sqlite }
    }

    pub fn on_sqlite() -> Self {
        let book = Self { home: tempfile::tempdir().unwrap(), database: None };
        std::fs::create_dir(book.path("")).unwrap();
        book
    }

    /// `rules` follows `HEAD`, so it may start with more inputs.
    pub fn new(rules: &str, usage: &str) -> Self {
        let book = Self::empty();
        book.write("book.toml", format!("{HEAD}{rules}")).write("usage/usage.csv", usage);
        book
    }

    /// A book of `FLAT` with these rows of `COLUMNS`.
    pub fn flat(rows: &[String]) -> Self {
        Self::new(FLAT, &format!("{COLUMNS}{}", rows.concat()))
    }

    /// One record a day, through steps that each count to `turns` before they charge 5.00.
    pub fn slow(steps: usize, turns: u32) -> Self {
        let day = |day| format!("u{day},2026-01-{day:02}T00:00Z,2026-01-{day:02}T01:00Z,H100,a\n");
        let step = |number| {
            format!("[[step]]\nname = \"s{number}\"\npolicy = \"slow.wasm\"\npool = \"gpu\"\n")
        };
        let book = Self::new(
            &format!("[cost_centers]\na = {{}}\n{}", (0..steps).map(step).collect::<String>()),
            &format!("{COLUMNS}{}", (1..=31).map(day).collect::<String>()),
        );
        book.write("slow.wasm", modules::Module::spinning(turns).bytes());
        book
    }

    /// Writes and drafts the demo's book, with January 2026 as its only month.
    pub fn demo(&self) {
        self.run("demo . --month 2026-01 --closed 0").exits(0);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join("book").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn edit(&self, name: &str, from: &str, to: &str) -> &Self {
        assert!(self.read(name).contains(from), "{name} has no {from}");
        self.write(name, self.read(name).replace(from, to))
    }

    /// The binary, in the book's folder. `line` is split as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(binary());
        command
            .args(shlex::split(line).unwrap())
            .current_dir(self.path(""))
            .env_remove("CHARGEBOOK_DB")
            .env_remove("CHARGEBOOK_MASTER_KEY_FILE")
            .env_remove("CHARGEBOOK_SERVER")
            .env_remove("CHARGEBOOK_TENANT")
            .envs(self.database.iter().map(|url| ("CHARGEBOOK_DB", url)));
        command
            .env("CHARGEBOOK_CACHE", env!("CARGO_TARGET_TMPDIR"))
            .env("CHARGEBOOK_KEYS", self.home.path().join("keys"));
        command
            .env("CHARGEBOOK_ACTOR", "tester")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.pipe(line, "")
    }

    pub fn pipe(&self, line: &str, input: &str) -> Outcome {
        let mut child = self.command(line).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        Outcome::of(child.wait_with_output().unwrap())
    }

    /// The JSON of a command that must end with status 0.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.run(&format!("--format json {line}")).exits(0).json()
    }

    /// The total of January's draft, which must have no blockers.
    #[track_caller]
    pub fn total(&self) -> String {
        self.json("run 2026-01")["total"].as_str().unwrap().to_owned()
    }

    /// Runs SQL on the store, as someone with access to its file could.
    pub fn sql(&self, sql: &str) -> Result<Vec<i64>, sqlx::Error> {
        use sqlx::ConnectOptions;
        if let Some(url) = &self.database {
            return postgres::sql(url, sql);
        }
        let options =
            sqlx::sqlite::SqliteConnectOptions::new().filename(self.path(".chargebook/store.db"));
        postgres::wait(async {
            let mut connection = options.connect().await?;
            let rows = sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).fetch_all(&mut connection).await;
            let rows = rows.map(|rows| rows.iter().map(|row| sqlx::Row::get(row, 0)).collect());
            sqlx::Connection::close(connection).await.and(rows)
        })
    }

    pub fn key_files(&self) -> Vec<PathBuf> {
        let entries = self.home.path().join("keys").read_dir().into_iter().flatten();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    pub fn count(&self, table: &str) -> i64 {
        self.sql(&format!("SELECT count(*) FROM {table}")).unwrap()[0]
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(output: std::process::Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says<S: AsRef<str>>(self, phrases: &[S]) -> Self {
        let said = format!("{}{}", self.stdout, self.stderr);
        for phrase in phrases.iter().map(AsRef::as_ref) {
            assert!(
                said.to_lowercase().contains(&phrase.to_lowercase()),
                "{phrase:?} is not in:\n{said}"
            );
        }
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// The sums of those lines by cost center, leaving out any that is zero.
pub fn bills<'a>(lines: impl IntoIterator<Item = &'a Value>) -> BTreeMap<String, Decimal> {
    let mut bills: BTreeMap<String, Decimal> = BTreeMap::new();
    for line in lines {
        *bills.entry(line["cost_center"].as_str().unwrap().to_owned()).or_default() +=
            number(&line["amount"]);
    }
    bills.retain(|_, amount| !amount.is_zero());
    bills
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

/// No money is made or lost: among the lines, the cost centers, or in any pool.
#[track_caller]
pub fn assert_conserved(statement: &Value) {
    let lines = items(&statement["lines"]);
    let pools = items(&statement["pools"]);
    let sum = |rows: &[Value], key: &str| rows.iter().map(|row| number(&row[key])).sum::<Decimal>();
    assert_eq!(sum(lines, "amount"), number(&statement["total"]));
    let listed = items(&statement["cost_centers"])
        .iter()
        .map(|center| (center["name"].as_str().unwrap().to_owned(), number(&center["amount"])));
    assert_eq!(
        listed.filter(|(_, amount)| !amount.is_zero()).collect::<BTreeMap<_, _>>(),
        bills(lines)
    );
    assert_eq!(sum(pools, "transferred"), Decimal::ZERO);
    for pool in pools {
        let own =
            lines.iter().filter(|line| line["corrects"].is_null() && line["pool"] == pool["name"]);
        assert_eq!(
            own.map(|line| number(&line["amount"])).sum::<Decimal>(),
            number(&pool["charged"])
        );
        assert_eq!(
            number(&pool["cost"]) + number(&pool["transferred"]),
            number(&pool["charged"]) + number(&pool["residual"])
        );
    }
}
