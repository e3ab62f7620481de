//! Like `facts`, for costs, assets, exchange rates, credits, bids and a benchmark's prices.

#![no_main]

use std::sync::LazyLock;

use chargebook_format::ledger::DRAW_STEP;
use chargebook_fuzz::SHEETS;
use chargebook_fuzz::files::{BOOK, bill_with, unless_refused};

/// A cent, in the 12 decimals of an exact amount.
const CENT: i128 = 10_000_000_000;

fn bill(name: &str, bytes: &[u8]) {
    let Some((read, statement)) = bill_with(name, bytes) else { return };
    assert!(read.sheet.exchange_rates.iter().all(|it| it.rate.is_positive()));
    // The teams never draw more than their credits hold, each rounded to a cent.
    let draws = statement.lines.iter().filter(|line| line.step == DRAW_STEP);
    let drawn: i128 = draws.map(|line| -line.amount.amount().scaled()).sum();
    let granted: i128 = read.sheet.credits.iter().map(|it| it.amount.scaled() + CENT / 2).sum();
    assert!((0..=granted).contains(&drawn));
}

fn read_prices(bytes: &[u8]) {
    let Some(prices) = unless_refused(BOOK.read_prices(bytes)) else { return };
    assert!(!prices.is_empty() && prices.iter().all(|it| it.price.is_positive()));
}

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&BOOK), |input: &[u8]| {
    let [choice, bytes @ ..] = input else { return };
    match SHEETS[usize::from(*choice) % SHEETS.len()] {
        "prices.csv" => read_prices(bytes),
        name => bill(name, bytes),
    }
});
