//! The blocker `vanished`: a fact is never dropped, or kept, by accident.
//!
//! A load marks what a file has lost (`loading`, with `files` for usage and `monthly` for costs and
//! drivers). The marked facts still count, and block their periods (`losses`), until the file has
//! them again or someone withdraws or keeps them (`settling`).

mod files;
mod loading;
mod losses;
mod monthly;
mod rows;
mod settling;
mod withdrawing;
mod wording;

pub(super) use self::files::{after_load, last_listing};
pub(super) use self::loading::{ReadSheet, sift_all};
pub(super) use self::losses::blockers;
pub(super) use self::rows::before_void;
pub use self::withdrawing::LostFacts;
