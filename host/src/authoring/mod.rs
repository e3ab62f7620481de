//! Tools for those who write policies.

pub mod build;
pub mod inspect;
mod source;
