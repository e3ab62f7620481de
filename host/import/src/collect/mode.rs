//! How a workload has the use of a GPU: a usage record's `compute_mode`.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ComputeMode {
    Exclusive,
    Mig,
    TimeSlicing,
    SmSharing,
}

impl fmt::Display for ComputeMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Exclusive => "exclusive",
            Self::Mig => "mig",
            Self::TimeSlicing => "time-slicing",
            Self::SmSharing => "sm-sharing",
        })
    }
}
