//! What a cell's text means. `plain` reads a clean file's cells, and a `Notation` rewrites the
//! cells of any other file for it.

pub(super) mod amounts;
pub(super) mod clues;
mod date_syntax;
mod dates;
pub(super) mod mapped;
pub(super) mod notation;
pub(super) mod numbers;
mod plain;
pub(super) mod serials;
pub(super) mod total_labels;

pub use self::plain::{
    CellFault, CellResult, Fraction, fraction, instant, label_name, name, reserved_memory,
};
pub(crate) use self::plain::{
    choice, date, decimal, fault, instant_at, memory, non_negative, share, text, whole,
};
