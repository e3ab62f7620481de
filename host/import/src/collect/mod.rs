//! Builds usage records from what cluster software reports. Nothing here touches the store.

mod mig;
mod mode;
pub mod models;
pub mod prometheus;
mod rows;
pub mod settings;
pub mod share;
pub mod slurm;
mod spelling;

pub use self::rows::{Row, Rows};
