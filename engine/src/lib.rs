//! Chargebook's deterministic core: from rules and facts to lines, postings and their audit trail.
//!
//! It has no clock, database or network. Its items are public only for the `chargebook` crate.

#![doc(hidden)]
#![deny(clippy::arithmetic_side_effects)]

pub mod blob;
pub mod bundle;
pub mod calendar;
pub mod codec;
mod error;
pub mod facts;
pub mod ledger;
pub mod log;
pub mod money;
pub mod program;
pub mod replay;
pub mod report;
pub mod rules;
pub mod run;
pub mod sandbox;
mod stage;
mod version;
pub mod words;

pub use error::{Error, Result, RuleFault};
pub use version::EngineVersion;
