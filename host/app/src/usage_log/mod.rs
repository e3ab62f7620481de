//! How usage gets into the log: as a part for each month, and for small posts by way of a queue.

pub(crate) mod months;
pub(crate) mod queue;
