//! What one pod held of one kind of device in one hour, and how much of it was in use.

use std::ops::Range;

use chargebook_engine::facts::{MAX_GPU_COUNT, MAX_MEMORY_BYTES};
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::mul_div;

use super::claims::{self, Claim, MIB, Size};
use super::fleet::{Device, Fleet};
use super::names::*;
use super::pods::Pod;
use super::series::{ONE, Series, grouped, merged};
use crate::collect::models::{Share, mig_share, mig_slices};

pub struct Holding<'a> {
    pub pod: &'a Pod<'a>,
    /// Which of the pod's holdings it is.
    pub place: usize,
    pub span: Range<i64>,
    pub claim: Claim<'a>,
    pub devices: Vec<Device<'a>>,
    pub model: Option<&'a str>,
    pub sku: String,
    pub share: Share,
    pub mode: &'static str,
}

/// An error is worded to follow the pod's name.
pub fn read<'a>(
    pod: &'a Pod<'a>,
    span: &Range<i64>,
    fleet: &Fleet<'a>,
) -> Result<Vec<Holding<'a>>, String> {
    let (mut claims, mut seen) = (claims::read(pod)?, fleet.devices_of(pod));
    if claims.is_empty() && !seen.is_empty() && fleet.is_sharing(pod.name) {
        return Err("shares a GPU, and kube-state-metrics shows no annotation for it".to_owned());
    }
    if claims.is_empty() {
        // Its GPUs came some other way, such as a resource claim.
        let mut kinds: Vec<_> = seen.iter().map(|device| device.slices).collect();
        kinds.sort_unstable();
        claims.extend(kinds.chunk_by(|a, b| a == b).map(|same| {
            let size = same[0].map_or(Size::Device, |slices| Size::Mig { slices });
            Claim::of_devices(same.len() as i128, size)
        }));
    }
    // Named profiles take their slices first.
    claims.sort_by_key(|claim| claim.size == Size::Device);
    let holding = |(place, claim)| Holding::new(pod, place, span, claim, &mut seen, fleet);
    claims.into_iter().enumerate().map(holding).collect()
}

/// Takes the claim's devices out of those that the pod was `seen` on.
fn devices<'a>(
    claim: &Claim<'a>,
    seen: &mut Vec<Device<'a>>,
    on_node: Vec<&'a str>,
) -> Vec<Device<'a>> {
    let fits = |device: &mut Device<'_>| match claim.size {
        Size::Mig { slices } => device.slices == Some(slices),
        _ => true,
    };
    let mut devices: Vec<Device<'a>> = match claim.uuids.as_slice() {
        [] => seen.extract_if(.., fits).take(claim.count as usize).collect(),
        uuids => uuids.iter().copied().map(Device::card).collect(),
    };
    // Until its container starts, no exporter says which card a pod has. The node may leave no doubt.
    let takes_all = claim.size == Size::Device && claim.count == on_node.len() as i128;
    if devices.is_empty() && (on_node.len() == 1 || takes_all) {
        devices.extend(on_node.into_iter().map(Device::card));
    }
    devices.sort_unstable();
    devices
}

impl<'a> Holding<'a> {
    fn new(
        pod: &'a Pod<'a>,
        place: usize,
        span: &Range<i64>,
        claim: Claim<'a>,
        seen: &mut Vec<Device<'a>>,
        fleet: &Fleet<'a>,
    ) -> Result<Self, String> {
        if claim.count > MAX_GPU_COUNT {
            return Err("asks for more than a million GPUs".to_owned());
        }
        let devices = devices(&claim, seen, fleet.cards_of(pod.node).collect());
        let (model, node) = (fleet.model(&devices, pod.node), fleet.nodes.get(pod.node));
        let sku = fleet.sku(model);
        let mig = |slices| (mig_share(slices, model.unwrap_or(&sku)), "mig");
        let sharing = if claim.is_sm_sharing { "sm-sharing" } else { "time-slicing" };
        let (share, mode) = match claim.size {
            Size::Fraction(share) => (Some(share), sharing),
            Size::Memory { request_mib, .. } => {
                let memory_mib = fleet.memory_mib(&devices, pod.node, &sku).ok_or_else(|| {
                    format!("asks for memory, and neither its node's labels nor [skus] say how much a {sku} has")
                })?;
                (Share::new(request_mib.min(memory_mib), memory_mib), sharing)
            }
            Size::Mig { slices } => mig(slices),
            Size::Device => {
                let slices = devices.iter().find_map(|device| device.slices);
                let slices = slices.or_else(|| mig_slices(node?.product));
                match (slices, node.map_or(1, |node| node.replicas)) {
                    (Some(slices), _) => mig(slices),
                    (None, 1) => (Some(Share::WHOLE), "exclusive"),
                    (None, replicas) => (Share::new(1, replicas), sharing),
                }
            }
        };
        let share = share.ok_or_else(|| format!("asks for a share that a {sku} does not have"))?;
        Ok(Self { pod, place, span: span.clone(), claim, devices, model, sku, share, mode })
    }

    /// For each device that it is known to have, what dcgm-exporter read there. A shared card's
    /// readings are everybody's.
    fn own_readings(&self, fleet: &Fleet<'a>, name: &str, most: i128) -> Vec<i128> {
        let mut readings = Vec::new();
        for device in self.devices.iter().filter(|_| ["exclusive", "mig"].contains(&self.mode)) {
            let card = fleet.card(device.uuid).iter();
            let own = card.filter(|series| series.label("GPU_I_ID") == device.instance);
            readings.extend(merged(own, name).range(self.span.clone()).map(|(_, value)| *value));
        }
        readings.retain(|reading| *reading <= most);
        readings
    }

    /// The operator's readings of bytes and of percent. It gives 0 for both when it has none.
    fn share_readings(&self, fleet: &Fleet<'a>) -> (Vec<i128>, Vec<i128>) {
        let series = fleet.on_shares.get(&self.pod.name).into_iter().flatten().copied();
        let own = |series: &'a Series| {
            let uuid = series.label(SHARE_UUID);
            Some(uuid).filter(|_| self.claim.uuids.is_empty() || self.claim.uuids.contains(&uuid))
        };
        let (mut bytes, mut percents) = (Vec::new(), Vec::new());
        for series in grouped(series, own).values() {
            let [memory, busy] =
                [SHARE_MEMORY_USED, SHARE_UTILIZATION].map(|name| merged(series, name));
            let used = memory.range(self.span.clone()).map(|(_, used)| *used);
            bytes.extend(used.filter(|used| (1..=MAX_MEMORY_BYTES * ONE).contains(used)));
            let busy = || busy.range(self.span.clone());
            let ever_busy = busy().any(|(_, percent)| *percent > 0);
            let read = busy().filter(|(time, percent)| {
                **percent > 0 || memory.get(time).map_or(ever_busy, |used| *used > 0)
            });
            percents.extend(read.map(|(_, percent)| *percent).filter(|it| *it <= 100 * ONE));
        }
        (bytes, percents)
    }

    /// The mean bytes on each device, and the mean utilization of its own share.
    pub fn used(&self, fleet: &Fleet<'a>) -> (Option<i128>, Option<Decimal>) {
        let mean = |readings: &[i128], times: i128, over: i128| {
            let sum = readings.iter().try_fold(0i128, |sum, reading| sum.checked_add(*reading))?;
            mul_div(sum, times, over * readings.len() as i128)
        };
        let (bytes, percents) = self.share_readings(fleet);
        let mib = self.own_readings(fleet, CARD_MEMORY_USED, MAX_MEMORY_BYTES / MIB * ONE);
        let (name, full) =
            if self.mode == "mig" { (SLICE_ACTIVITY, 1) } else { (CARD_UTILIZATION, 100) };
        // Under `sm-sharing`, the operator's figure is the whole card's.
        let of_share = mean(&percents, ONE, 100 * self.share.scaled()).filter(|_| {
            !self.claim.is_sm_sharing && (self.claim.is_shared() || self.mode == "exclusive")
        });
        let utilization = mean(&self.own_readings(fleet, name, full * ONE), 1, full).or(of_share);
        (
            mean(&mib, MIB, ONE).or(mean(&bytes, 1, ONE)),
            utilization.and_then(|scaled| Decimal::from_scaled(scaled.min(ONE))),
        )
    }
}
