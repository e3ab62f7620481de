//! What the fuzzers share: samples to start from, and what must hold of any bill.

pub mod bench;
pub mod documents;
pub mod export;
pub mod files;
pub mod golden;
pub mod month;
pub mod proofs;
pub mod provider;
pub mod stamps;

// These two use nothing else of the server, which would double the time that a build takes.
#[path = "../../host/server/src/auth/causes.rs"]
pub mod causes;
#[path = "../../host/server/src/auth/signatures.rs"]
pub mod signatures;

use chargebook_report::Figure;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use self::bench::Bench;
use chargebook_report::Statement;

pub static BENCH: LazyLock<Bench> = LazyLock::new(|| Bench::new().unwrap());

/// The files of the sample book, which the first byte of an input of `facts` chooses among.
pub const FILES: [&str; 7] =
    ["usage.csv", "costs.csv", "drivers.csv", "capacity.csv", "tariff.csv", "jobs.txt", "bill.csv"];

/// The same for `sheets`.
pub const SHEETS: [&str; 7] =
    ["costs.csv", "assets.csv", "rates.csv", "ecb.csv", "credits.csv", "bids.csv", "prices.csv"];

/// The same for the kinds of `text`.
pub const TEXTS: [&str; 11] = [
    "range",
    "query key",
    "filter",
    "figure",
    "master keys",
    "log key",
    "checkpoint",
    "key set",
    "token",
    "bucket",
    "server",
];

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub fn sample(name: &str) -> Vec<u8> {
    std::fs::read(in_repository("fuzz/sample").join(name)).unwrap()
}

/// A copy of the sample book. It is never dropped, so `scripts/fuzz` gives it a folder to be in.
pub fn sample_book() -> PathBuf {
    let folder = tempfile::tempdir().unwrap().keep();
    for name in FILES.into_iter().chain(SHEETS).chain(["book.toml"]) {
        std::fs::write(folder.join(name), sample(name)).unwrap();
    }
    folder
}

/// The lines add up to the total, and no pool makes or loses money.
pub fn assert_balanced(statement: &Statement) {
    let minor = |amount: &Figure| amount.decimal().mantissa();
    let lines: i128 = statement.lines.iter().map(|line| minor(&line.amount)).sum();
    assert_eq!(lines, minor(&statement.total));
    assert!(statement.total.amount().is_in_range());
    assert_eq!(statement.pools.iter().map(|pool| minor(&pool.transferred)).sum::<i128>(), 0);
    for pool in &statement.pools {
        let came = [&pool.cost, &pool.transferred];
        let went = [&pool.charged, &pool.residual];
        assert_eq!(came.map(minor).iter().sum::<i128>(), went.map(minor).iter().sum::<i128>());
    }
}
