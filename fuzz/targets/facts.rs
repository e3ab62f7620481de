//! The first byte chooses a kind of file, and the rest is that file. What is read is billed.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use chargebook_fuzz::bench::Opened;
use chargebook_fuzz::{BENCH, FILES, assert_balanced, sample, sample_book};

static FOLDER: LazyLock<PathBuf> = LazyLock::new(sample_book);
static BOOK: LazyLock<Opened> = LazyLock::new(|| BENCH.open(&FOLDER).unwrap());

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&BOOK), |input: &[u8]| {
    let [choice, bytes @ ..] = input else { return };
    let read = match FILES[usize::from(*choice) % FILES.len()] {
        "jobs.txt" => BOOK.read_sacct(bytes),
        "bill.csv" => BOOK.read_focus(bytes),
        name => {
            std::fs::write(FOLDER.join(name), bytes).unwrap();
            let read = BENCH.read(&BOOK);
            std::fs::write(FOLDER.join(name), sample(name)).unwrap();
            let billed = read.and_then(|read| BENCH.bill(&BOOK, &read, "2026-01".parse().unwrap()));
            billed.map(|statement| assert_balanced(&statement))
        }
    };
    // What a reader accepts, the store must be able to decode.
    assert!(!read.is_err_and(|error| error.to_string().contains("the store is damaged")));
});
