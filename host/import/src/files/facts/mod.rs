//! From rows to facts. Usage and cloud bills are streamed, and the other kinds are held whole.

pub mod focus;
pub mod sheets;
pub mod usage;
