//! What a pod asked for. KAI has several ways to say one request, which are never added together.

use std::collections::BTreeMap;

use chargebook_engine::words::excerpt;

use super::names::{DEVICE_COUNT, FRACTION, MEMORY};
use super::pods::Pod;
use crate::collect::models::{Share, mig_slices};
use crate::import::cells;

const OF_CONTAINER: &str = "annotation_nvidia_com_container_";
const REQUEST: &str = "_gpu_memory_request";
const LIMIT: &str = "_gpu_memory_limit";
pub const MIB: i128 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    /// One `nvidia.com/gpu`, which on some nodes is a MIG slice or a time slice.
    Device,
    Mig {
        slices: u16,
    },
    Fraction(Share),
    Memory {
        request_mib: i128,
        limit_mib: i128,
    },
}

pub struct Claim<'a> {
    pub count: i128,
    pub size: Size,
    pub is_sm_sharing: bool,
    /// The cards that an annotation names.
    pub uuids: Vec<&'a str>,
}

impl Claim<'_> {
    pub fn of_devices(count: i128, size: Size) -> Self {
        Self { count, size, is_sm_sharing: false, uuids: Vec::new() }
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.size, Size::Fraction(_) | Size::Memory { .. })
    }
}

pub fn is_gpu_annotation(name: &str) -> bool {
    name == FRACTION || name == MEMORY || name.starts_with(OF_CONTAINER)
}

/// An error is worded to follow the pod's name.
pub fn read<'a>(pod: &Pod<'a>) -> Result<Vec<Claim<'a>>, String> {
    let shared = shared(pod)?;
    if !shared.is_empty() {
        return Ok(shared);
    }
    let claim = |(resource, count): (&&str, &i128)| {
        let size = mig_slices(resource).map_or(Size::Device, |slices| Size::Mig { slices });
        Claim::of_devices(*count, size)
    };
    Ok(pod.resources.iter().map(claim).collect())
}

fn unreadable(name: &str, value: &str) -> String {
    format!("has `{}` for {}", excerpt(value, 40), excerpt(name, 120))
}

fn shared<'a>(pod: &Pod<'a>) -> Result<Vec<Claim<'a>>, String> {
    let get = |name: &str| pod.annotations.get(name).map(|value| value.trim());
    // An amount of 0 is a way to ask for none.
    let number = |name: &str, read: &dyn Fn(&str) -> Option<i128>| match get(name) {
        Some(value) => read(value)
            .map(|number| Some(number).filter(|number| *number > 0))
            .ok_or_else(|| unreadable(name, value)),
        None => Ok(None),
    };
    let whole = |value: &str| value.parse::<u32>().ok().map(i128::from);
    let mib = |value: &str| cells::memory(value, false).ok().map(|bytes| (bytes + MIB - 1) / MIB);
    let of_containers = |suffix: &'static str| {
        let names = pod.annotations.keys().filter(|name| name.starts_with(OF_CONTAINER));
        names.filter_map(move |name| name.strip_suffix(suffix))
    };
    let claim = |size, containers: &[&str]| -> Result<Claim<'a>, String> {
        let mut modes = containers.iter().filter_map(|at| get(&format!("{at}_gpu_compute_mode")));
        let uuids = containers.iter().map(|at| uuids(pod, at)).max().unwrap_or_default();
        let count = match uuids.len() {
            0 => number(DEVICE_COUNT, &whole)?.unwrap_or(1),
            named => named as i128,
        };
        Ok(Claim { count, size, is_sm_sharing: modes.any(|mode| mode == "sm-sharing"), uuids })
    };

    let mut containers: Vec<&str> = of_containers(REQUEST).chain(of_containers(LIMIT)).collect();
    containers.sort_unstable();
    containers.dedup();
    let mut by_cards: BTreeMap<Vec<&str>, (i128, i128, Vec<&str>)> = BTreeMap::new();
    for container in containers {
        let request = number(&format!("{container}{REQUEST}"), &mib)?;
        let limit = number(&format!("{container}{LIMIT}"), &mib)?;
        let Some(request) = request.or(limit) else { continue };
        let sums = by_cards.entry(uuids(pod, container)).or_default();
        sums.0 += request;
        sums.1 += limit.unwrap_or(0).max(request);
        sums.2.push(container);
    }
    if !by_cards.is_empty() {
        let each = by_cards.into_values().map(|(request_mib, limit_mib, containers)| {
            claim(Size::Memory { request_mib, limit_mib }, &containers)
        });
        return each.collect();
    }

    let fraction = |value: &str| cells::share(value).ok().map(|share| share.scaled());
    let size = match number(FRACTION, &fraction)? {
        Some(scaled) => Share::new(scaled, super::series::ONE).map(Size::Fraction),
        None => {
            number(MEMORY, &whole)?.map(|mib| Size::Memory { request_mib: mib, limit_mib: mib })
        }
    };
    let containers: Vec<&str> =
        of_containers("_gpus_devices").chain(of_containers("_gpu_compute_mode")).collect();
    size.into_iter().map(|size| claim(size, &containers)).collect()
}

fn uuids<'a>(pod: &Pod<'a>, container: &str) -> Vec<&'a str> {
    let list = pod.annotations.get(&*format!("{container}_gpus_devices")).copied();
    let names = list.unwrap_or_default().split(',').filter_map(|name| name.rsplit('=').next());
    let mut uuids: Vec<&str> = names.map(str::trim).filter(|uuid| !uuid.is_empty()).collect();
    uuids.sort_unstable();
    uuids.dedup();
    uuids
}
