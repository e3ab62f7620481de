//! The first byte chooses a kind of file, and the rest is that file. What is read is billed.

#![no_main]

use std::sync::LazyLock;

use chargebook_fuzz::FILES;
use chargebook_fuzz::files::{BOOK, bill_with, unless_refused};

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&BOOK), |input: &[u8]| {
    let [choice, bytes @ ..] = input else { return };
    match FILES[usize::from(*choice) % FILES.len()] {
        "jobs.txt" => _ = unless_refused(BOOK.read_sacct(bytes)),
        "bill.csv" => _ = unless_refused(BOOK.read_focus(bytes)),
        name => _ = bill_with(name, bytes),
    }
});
