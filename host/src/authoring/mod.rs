//! Tools for those who write policies.

pub mod build;
mod case;
pub mod inspect;
pub mod scaffold;
mod source;
pub mod trial;
