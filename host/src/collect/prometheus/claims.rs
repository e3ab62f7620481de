//! What a pod asked for: devices from a plugin, a part of one from HAMi, or a share from KAI.

use super::annotations;
use super::pods::Pod;
use super::resources::{
    self, Container, GPU, HAMI_CORES, HAMI_MEMORY, HAMI_MEMORY_PERCENT, Resource, Role,
};
use crate::book::collectors::Site;
use crate::collect::mig::Profile;
use crate::collect::share::Share;

pub const MIB: i128 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    /// One `nvidia.com/gpu`, which on some nodes is a MIG slice or a time slice.
    Device,
    Mig(Profile),
    Fraction(Share),
    /// The claim's memory over the device's.
    Memory,
    /// The larger of the two parts. The claim's memory, if it has any, replaces `memory_percent`.
    Hami {
        cores_percent: i128,
        memory_percent: i128,
    },
    /// One of another plugin's resource, whose size only the book can tell.
    Foreign,
}

/// On each device.
#[derive(Clone, Copy, Default)]
pub struct Memory {
    pub request_mib: i128,
    pub limit_mib: i128,
}

pub struct Claim<'a> {
    /// Empty if the devices came some other way than as a node's resource.
    pub resource: &'a str,
    pub count: i128,
    pub size: Size,
    pub memory: Option<Memory>,
    pub is_sm_sharing: bool,
    /// The cards that an annotation names.
    pub uuids: Vec<&'a str>,
}

impl<'a> Claim<'a> {
    pub fn of_devices(resource: &'a str, count: i128, size: Size) -> Self {
        Self { resource, count, size, memory: None, is_sm_sharing: false, uuids: Vec::new() }
    }

    /// Whether it is a share that KAI's annotations ask for.
    pub fn is_annotated(&self) -> bool {
        matches!(self.size, Size::Fraction(_) | Size::Memory)
    }
}

pub fn asks_hami(container: &Container<'_>) -> bool {
    let parts = [HAMI_CORES, HAMI_MEMORY, HAMI_MEMORY_PERCENT];
    parts.iter().any(|part| container.asks.contains_key(part))
}

/// An error is worded to follow the pod's name.
pub fn read<'a>(pod: &Pod<'a>, site: &Site) -> Result<Vec<Claim<'a>>, String> {
    let has_lasting = pod.containers.iter().any(|container| container.role == Role::Lasting);
    let (of_hami, others): (Vec<_>, Vec<_>) =
        pod.containers.iter().partition(|container| asks_hami(container));
    let mut claims: Vec<Claim<'a>> = of_hami
        .into_iter()
        .filter(|container| container.role == Role::Lasting || !has_lasting)
        .map(hami_claim)
        .collect();
    // Init containers run one after another.
    if !has_lasting {
        claims.sort_by_key(|claim| std::cmp::Reverse(claim.count));
        claims.truncate(1);
    }
    for (resource, count) in resources::reserved(others) {
        let size = match Resource::of(resource, site) {
            Some(Resource::Device) => Size::Device,
            Some(Resource::Slice(profile)) => Size::Mig(profile),
            Some(Resource::Foreign) => Size::Foreign,
            Some(Resource::HamiPart) | None => continue,
        };
        if site.shares.get(resource) != Some(&None) {
            claims.push(Claim::of_devices(resource, count, size));
        }
    }
    // A pod that is given devices holds them, whatever its annotations say.
    if claims.iter().all(|claim| claim.size == Size::Foreign) {
        claims.append(&mut annotations::claims(pod)?);
    }
    Ok(claims)
}

/// HAMi gives all of a card's memory to a container that names no amount.
fn hami_claim<'a>(container: &Container<'a>) -> Claim<'a> {
    let get = |resource: &str| container.asks.get(resource).copied();
    let size = Size::Hami {
        cores_percent: get(HAMI_CORES).unwrap_or(0).min(100),
        memory_percent: get(HAMI_MEMORY_PERCENT).unwrap_or(100).min(100),
    };
    let memory = get(HAMI_MEMORY).map(|mib| Memory { request_mib: mib, limit_mib: mib });
    Claim { memory, ..Claim::of_devices(GPU, get(GPU).unwrap_or(1), size) }
}
