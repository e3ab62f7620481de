//! The input is `book.toml`. Rules that are accepted bill the sample's facts.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use chargebook_fuzz::bench::Read;
use chargebook_fuzz::{BENCH, assert_balanced, sample_book};

static FOLDER: LazyLock<PathBuf> = LazyLock::new(sample_book);
/// Read under the sample's own rules, since an input's `[inputs]` could name any file on the machine.
static FACTS: LazyLock<Read> = LazyLock::new(|| BENCH.read(&BENCH.open(&FOLDER).unwrap()).unwrap());

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&FACTS), |input: &[u8]| {
    std::fs::write(FOLDER.join("book.toml"), input).unwrap();
    let Ok(book) = BENCH.open(&FOLDER) else { return };
    if let Ok(statement) = BENCH.bill(&book, &FACTS, "2026-01".parse().unwrap()) {
        assert_balanced(&statement);
    }
});
