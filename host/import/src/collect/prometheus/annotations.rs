//! The share of a GPU that a pod asks KAI for. KAI has several ways to say one request, which are
//! never added together.

use std::collections::BTreeMap;

use chargebook_format::words::excerpt;

use super::claims::{Claim, ClaimSize, MIB, Memory};
use super::names::{DEVICE_COUNT, FRACTION, MEMORY};
use super::pods::Pod;
use super::series::ONE;
use crate::collect::share::Share;
use crate::files::cells;

const OF_CONTAINER: &str = "annotation_nvidia_com_container_";
const REQUEST: &str = "_gpu_memory_request";
const LIMIT: &str = "_gpu_memory_limit";

pub fn is_gpu_annotation(name: &str) -> bool {
    name == FRACTION || name == MEMORY || name.starts_with(OF_CONTAINER)
}

/// Containers that are on the same cards, and the memory that they ask for on each.
#[derive(Default)]
struct Group<'a> {
    containers: Vec<&'a str>,
    memory: Memory,
}

/// An error is worded to follow the pod's name.
pub fn claims<'a>(pod: &Pod<'a>) -> Result<Vec<Claim<'a>>, String> {
    // KAI's binder adds a memory request that may be less than the fraction which was asked for.
    let scaled = number(pod, FRACTION, |value| Some(cells::share(value).ok()?.scaled()))?;
    let fraction = scaled.and_then(|scaled| Share::new(scaled, ONE)).map(ClaimSize::Fraction);
    let groups = groups(pod)?;
    if !groups.is_empty() {
        let size = fraction.unwrap_or(ClaimSize::Memory);
        let of_group = |group: &Group<'_>| claim(pod, size, Some(group.memory), &group.containers);
        return groups.iter().map(of_group).collect();
    }
    let containers: Vec<&str> = containers_with(pod, "_gpus_devices")
        .chain(containers_with(pod, "_gpu_compute_mode"))
        .collect();
    if let Some(size) = fraction {
        return Ok(vec![claim(pod, size, None, &containers)?]);
    }
    let Some(mib) = number(pod, MEMORY, whole_number)? else { return Ok(Vec::new()) };
    let memory = Memory { request_mib: mib, limit_mib: mib };
    Ok(vec![claim(pod, ClaimSize::Memory, Some(memory), &containers)?])
}

fn whole_number(value: &str) -> Option<i128> {
    value.parse::<u32>().ok().map(i128::from)
}

/// An amount of 0 is a way to ask for none.
fn number(
    pod: &Pod<'_>,
    name: &str,
    read: fn(&str) -> Option<i128>,
) -> Result<Option<i128>, String> {
    let Some(value) = pod.annotations.get(name).map(|value| value.trim()) else { return Ok(None) };
    match read(value) {
        Some(number) => Ok(Some(number).filter(|number| *number > 0)),
        None => Err(format!("has `{}` for {}", excerpt(value, 40), excerpt(name, 120))),
    }
}

/// The containers that have an annotation with that suffix, each as the start of its name.
fn containers_with<'a>(pod: &Pod<'a>, suffix: &'static str) -> impl Iterator<Item = &'a str> {
    let names = pod.annotations.keys().copied().filter(|name| name.starts_with(OF_CONTAINER));
    names.filter_map(move |name| name.strip_suffix(suffix))
}

fn groups<'a>(pod: &Pod<'a>) -> Result<Vec<Group<'a>>, String> {
    let mib = |value: &str| Some((cells::memory(value).ok()? + MIB - 1) / MIB);
    let mut containers: Vec<&str> =
        containers_with(pod, REQUEST).chain(containers_with(pod, LIMIT)).collect();
    containers.sort_unstable();
    containers.dedup();
    let mut by_cards: BTreeMap<Vec<&str>, Group<'a>> = BTreeMap::new();
    for container in containers {
        let request = number(pod, &format!("{container}{REQUEST}"), mib)?;
        let limit = number(pod, &format!("{container}{LIMIT}"), mib)?;
        let Some(request) = request.or(limit) else { continue };
        let group = by_cards.entry(uuids(pod, container)).or_default();
        group.memory.request_mib += request;
        group.memory.limit_mib += limit.unwrap_or(0).max(request);
        group.containers.push(container);
    }
    Ok(by_cards.into_values().collect())
}

fn claim<'a>(
    pod: &Pod<'a>,
    size: ClaimSize,
    memory: Option<Memory>,
    containers: &[&str],
) -> Result<Claim<'a>, String> {
    let is_sm_sharing = containers.iter().any(|container| {
        let mode = pod.annotations.get(&*format!("{container}_gpu_compute_mode"));
        mode.is_some_and(|mode| mode.trim() == "sm-sharing")
    });
    let uuids = containers.iter().map(|container| uuids(pod, container)).max().unwrap_or_default();
    let count = match uuids.len() {
        0 => number(pod, DEVICE_COUNT, whole_number)?.unwrap_or(1),
        named => named as i128,
    };
    Ok(Claim { resource: "", count, size, memory, is_sm_sharing, uuids })
}

fn uuids<'a>(pod: &Pod<'a>, container: &str) -> Vec<&'a str> {
    let list = pod.annotations.get(&*format!("{container}_gpus_devices")).copied();
    let names = list.unwrap_or_default().split(',').filter_map(|name| name.rsplit('=').next());
    let mut uuids: Vec<&str> = names.map(str::trim).filter(|uuid| !uuid.is_empty()).collect();
    uuids.sort_unstable();
    uuids.dedup();
    uuids
}
