//! A card or a MIG slice, as the exporters' series name it.

use super::names::*;
use super::series::Series;
use crate::collect::mig::Profile;

/// A card, or a MIG slice of one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Device<'a> {
    pub uuid: &'a str,
    pub instance: &'a str,
    pub profile: Option<Profile>,
}

impl<'a> Device<'a> {
    pub fn card(uuid: &'a str) -> Self {
        Self { uuid, instance: "", profile: None }
    }

    /// The device that a series of dcgm-exporter or of the operator is about.
    pub fn of(series: &'a Series) -> Self {
        match series.label(SHARE_UUID) {
            "" => Self {
                uuid: series.label(UUID),
                instance: series.label("GPU_I_ID"),
                profile: Profile::named_in(series.label("GPU_I_PROFILE")),
            },
            uuid => Self::card(uuid),
        }
    }
}
