//! From a file's bytes to its text.

pub mod meter;
pub mod temporary;
pub mod text;
pub mod unpack;
