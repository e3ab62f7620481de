//! Bills the sample book with a fuzzer's bytes in place of one of its files.

use std::path::PathBuf;
use std::sync::LazyLock;

use chargebook_base::error::Result;
use chargebook_report::Statement;

use crate::bench::{Opened, Read};
use crate::{BENCH, assert_balanced, sample, sample_book};

static FOLDER: LazyLock<PathBuf> = LazyLock::new(sample_book);

/// With its own files it must bill, or no input would get as far as the engine.
pub static BOOK: LazyLock<Opened> = LazyLock::new(|| {
    let book = BENCH.open(&FOLDER).unwrap();
    bill(&book, &BENCH.read(&book).unwrap()).unwrap();
    book
});

fn bill(book: &Opened, read: &Read) -> Result<Statement> {
    BENCH.bill(book, read, "2026-01".parse().unwrap()).inspect(assert_balanced)
}

/// `None` for a refusal. What a reader accepts, the store must be able to decode.
pub fn unless_refused<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| assert!(!error.to_string().contains("the store is damaged"))).ok()
}

fn read_with(name: &str, bytes: &[u8]) -> Result<Read> {
    let book = &*BOOK;
    std::fs::write(FOLDER.join(name), bytes).unwrap();
    let read = BENCH.read(book);
    std::fs::write(FOLDER.join(name), sample(name)).unwrap();
    read
}

pub fn refusal_of(name: &str, bytes: &[u8]) -> Option<String> {
    read_with(name, bytes).err().map(|error| error.to_string())
}

/// What was read and its balanced bill, unless the file is refused.
pub fn bill_with(name: &str, bytes: &[u8]) -> Option<(Read, Statement)> {
    let read = unless_refused(read_with(name, bytes))?;
    let statement = unless_refused(bill(&BOOK, &read))?;
    Some((read, statement))
}
