//! Builds usage records from what cluster software reports. Nothing here touches the store.

mod mig;
pub mod models;
pub mod prometheus;
mod rows;
pub mod share;
pub mod slurm;
mod spelling;

pub use self::rows::{Row, Rows};
