//! Builds usage records from what cluster software reports. Nothing here touches the store.

pub mod litellm;
mod mig;
mod mode;
pub mod models;
pub mod prometheus;
mod rows;
pub mod settings;
pub mod share;
pub mod slurm;
mod spelling;
mod text;

pub use self::rows::{Row, Rows};
