//! Plays seeded months of history against a naive model, with failures of the store thrown in.
//!
//! `CHARGEBOOK_SEEDS=FIRST..END` chooses the seeds, and `CHARGEBOOK_TEST_STORE` the database.
//! `scripts/simulate` runs thousands on each.

#![cfg(test)]

mod checks;
mod failure;
mod model;
mod play;
mod stores;
mod tally;
mod world;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use chargebook_app::runtime::Runtime;

use self::stores::Stores;
use self::tally::Tally;

/// These few come to every policy.
const USUAL_SEEDS: Range<u64> = 0..20;
/// Any so many seeds come to every policy.
const SOME: u64 = 50;
/// Any so many come to every form of each, and to the rare events.
const MANY: u64 = 1000;

#[test]
fn months_of_history_agree_with_the_model() {
    let seeds = std::env::var("CHARGEBOOK_SEEDS").map_or(USUAL_SEEDS, |seeds| {
        let (first, end) = seeds.split_once("..").expect("seeds are written as FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    assert!(!seeds.is_empty(), "there are no seeds in {seeds:?}");
    let mut stores = Stores::new();
    let mut tally = Tally::default();
    let [one_thread, two_threads] = [1, 2].map(|threads| Runtime::new(threads, 1).unwrap());
    for seed in seeds.clone() {
        // With one thread the calls of the store come in one order, and it takes less time.
        let runtime = if seed % 7 == 6 { &two_threads } else { &one_thread };
        let home = tempfile::tempdir().unwrap();
        let mut moves = Vec::new();
        let store = stores.next(home.path());
        let play = || play::play(seed, &store, runtime, home.path(), &mut moves, &mut tally);
        if catch_unwind(AssertUnwindSafe(play)).is_err() {
            let book = std::fs::read_to_string(home.path().join("book.toml")).unwrap_or_default();
            panic!(
                "{book}\n{moves:?}\nseed {seed} failed on {}; to see it alone: scripts/simulate {seed}..{}",
                stores.name(),
                seed + 1
            );
        }
    }
    println!("seeds {seeds:?} on {}: {tally:?}", stores.name());
    if seeds.end - seeds.start >= SOME || seeds == USUAL_SEEDS {
        tally.require_every_policy();
    }
    if seeds.end - seeds.start >= MANY {
        tally.require_every_form();
    }
}
