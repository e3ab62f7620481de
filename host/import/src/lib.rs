//! Turns files and what cluster software reports into facts. It knows no book and no store.

#![doc(hidden)]
#![deny(clippy::arithmetic_side_effects)]

pub mod collect;
pub mod files;
