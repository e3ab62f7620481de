//! Plays seeded months of history against a naive model, with failures of the store thrown in.
//!
//! `CHARGEBOOK_SEEDS=FIRST..END` chooses the seeds, and `CHARGEBOOK_TEST_STORE` the database.
//! `scripts/simulate` runs thousands on each. `CHARGEBOOK_KEEP_SEEDS` names a folder in which each
//! seed leaves its book, keys and SQLite store.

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
use std::path::Path;

use chargebook_app::access::Caller;
use chargebook_app::context::{App, Services};
use chargebook_app::keys::Keys;
use chargebook_app::runtime::Runtime;
use chargebook_base::progress::Quiet;

use self::play::{Game, Table};
use self::stores::Stores;
use self::tally::Tally;

/// These few come to every policy and feature.
const USUAL_SEEDS: Range<u64> = 0..15;
/// Any so many seeds come to every policy and feature.
const SOME: u64 = 50;
/// Any so many come to every form of each, and to the rare events.
const MANY: u64 = 1000;
/// A run goes on until so many seeds have failed.
const MOST_FAILURES: usize = 20;

/// A seed that fails is printed, with its last book and its moves.
fn passes(seed: u64, stores: &mut Stores, runtime: &Runtime, tally: &mut Tally) -> bool {
    let tenant = format!("seed-{seed}");
    let scratch = tempfile::tempdir().unwrap();
    let kept = std::env::var_os("CHARGEBOOK_KEEP_SEEDS");
    let folder = &kept.as_ref().map_or(scratch.path(), Path::new).join(&tenant);
    std::fs::create_dir(folder).unwrap();
    let store = &*stores.next(folder);
    let keys = Keys { folder: Some(folder.join("keys")), master_key_file: None };
    let caller = Caller::trusted("simulation", &tenant);
    let app =
        App::new(Services { store, runtime, keys: &keys, progress: &Quiet }, &tenant, &caller);
    let mut moves = Vec::new();
    let table = Table { app, store, runtime, folder, moves: &mut moves, tally };
    let has_passed = catch_unwind(AssertUnwindSafe(|| Game::new(seed, table).play())).is_ok();
    if !has_passed {
        failure::fail_call(0);
        let book = std::fs::read_to_string(folder.join("book.toml")).unwrap_or_default();
        eprintln!("{book}\n{}", moves.join("; "));
        eprintln!("seed {seed} failed; to see it alone: scripts/simulate {seed}..{}", seed + 1);
    }
    has_passed
}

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
    let mut failed = Vec::new();
    for seed in seeds.clone() {
        // With one thread the calls of the store come in one order, and it takes less time.
        let runtime = if seed % 7 == 6 { &two_threads } else { &one_thread };
        if !passes(seed, &mut stores, runtime, &mut tally) {
            failed.push(seed);
        }
        if failed.len() == MOST_FAILURES {
            break;
        }
    }
    assert!(failed.is_empty(), "on {} these seeds failed: {failed:?}", stores.name());
    println!("seeds {seeds:?} on {}: {tally:?}", stores.name());
    if seeds.end - seeds.start >= SOME || seeds == USUAL_SEEDS {
        tally.require_every_policy_and_feature();
    }
    if seeds.end - seeds.start >= MANY {
        tally.require_every_form();
    }
}
