//! The three stages: what each sends a policy, and what it makes of the answer.

pub mod adjust;
pub mod allocate;
pub mod cells;
pub mod price;
mod slice_columns;
