//! The three stages: what each sends a policy, and what it makes of the answer.

pub(crate) mod adjust;
pub(crate) mod allocate;
mod buckets;
pub(crate) mod cells;
pub(crate) mod context;
pub(crate) mod drivers;
pub(crate) mod kinds;
mod owners;
pub(crate) mod price;
pub(crate) mod response;
pub(crate) mod slices;
