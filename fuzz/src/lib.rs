//! What the fuzzers share: samples to start from, and what must hold of any bill.

pub mod bench;
pub mod month;

use chargebook_report::Figure;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use self::bench::Bench;
use chargebook_report::Statement;

pub static BENCH: LazyLock<Bench> = LazyLock::new(|| Bench::new().unwrap());

/// The files of the sample book, which the first byte of an input of `facts` chooses among.
pub const FILES: [&str; 7] =
    ["usage.csv", "costs.csv", "drivers.csv", "capacity.csv", "tariff.csv", "jobs.txt", "bill.csv"];

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub fn sample(name: &str) -> Vec<u8> {
    std::fs::read(in_repository("fuzz/sample").join(name)).unwrap()
}

/// A copy of the sample book. It is never dropped, so `scripts/fuzz` gives it a folder to be in.
pub fn sample_book() -> PathBuf {
    let folder = tempfile::tempdir().unwrap().keep();
    for name in FILES.into_iter().chain(["book.toml"]) {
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
