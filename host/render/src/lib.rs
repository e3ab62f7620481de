//! How replies look: tables, JSON and CSV, exported files, and the replies of `/v1`.

#![doc(hidden)]
#![deny(clippy::arithmetic_side_effects)]

mod cell;
pub mod export;
pub mod hints;
pub mod job_result;
pub mod letter;
mod packed_text;
pub mod print;
pub mod reply;
