//! Builds usage records from what cluster software reports. Nothing here touches the store.

pub mod models;
pub mod prometheus;
mod rows;
pub mod slurm;

pub use self::rows::{Row, Rows};
