//! Plays seeded months of history against a naive model, with failures of the store thrown in.
//!
//! `CHARGEBOOK_SEEDS=FIRST..END` chooses the seeds. `scripts/simulate` runs thousands.

#![allow(clippy::arithmetic_side_effects, reason = "the model's fractions have no bounds")]

mod checks;
mod model;
mod play;
mod world;

use std::sync::atomic::{AtomicI64, Ordering};

use crate::error::{Error, Result};
use crate::modules::Runtime;

const INJECTED: &str = "an injected failure of the store";

/// Makes one call of the store fail, after some number have worked.
#[derive(Default)]
pub struct Fuse(AtomicI64);

impl Fuse {
    pub fn burn(&self) -> Result<()> {
        if self.0.fetch_sub(1, Ordering::Relaxed) == 1 {
            Err(Error::new(INJECTED, ""))
        } else {
            Ok(())
        }
    }

    /// The call with this number, from 1, is to fail. With 0 none is.
    fn set(&self, call: i64) {
        self.0.store(call, Ordering::Relaxed);
    }
}

#[test]
fn months_of_history_agree_with_the_model() {
    let seeds = std::env::var("CHARGEBOOK_SEEDS").unwrap_or_else(|_| "0..8".to_owned());
    let (first, end): (u64, u64) = seeds
        .split_once("..")
        .map(|(first, end)| (first.parse().unwrap(), end.parse().unwrap()))
        .unwrap();
    let (runtime, mut tally) = (Runtime::new(2, 1).unwrap(), play::Tally::default());
    for seed in first..end {
        let played = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            play::play(seed, &runtime, &mut tally)
        }));
        assert!(
            played.is_ok(),
            "seed {seed} failed; to see it alone: scripts/simulate {seed}..{}",
            seed + 1
        );
    }
    println!("seeds {first}..{end}: {tally:?}");
    // A simulation in which nothing happens would pass too.
    assert!(
        end - first < 8
            || ["close", "restate", "failure", "late", "conflict", "replay"]
                .iter()
                .all(|event| tally.contains_key(event))
    );
}
