//! What every part of the host needs: errors, progress, the clock, private files and HTTP requests.

#![doc(hidden)]
#![deny(clippy::arithmetic_side_effects)]

pub mod clock;
mod code;
pub mod error;
pub mod files;
pub mod net;
pub mod progress;
pub mod random;
pub mod record_ids;
