//! A pod's queue and whether it can be preempted, decided as KAI decides them: by the workload
//! that owns the pod, then by the pod, then by the kind of workload.

use super::names::{NOTEBOOK, PREEMPTIBILITY, PRIORITY_CLASS, QUEUE};
use super::owners::{Owners, Workload};
use super::pods::Pod;
use crate::collect::settings::Site;

/// Schedulers that read none of KAI's labels and annotations.
const OTHER_SCHEDULERS: [&str; 4] = ["default-scheduler", "hami-scheduler", "volcano", "yunikorn"];

pub struct Scheduling<'a> {
    pub queue: &'a str,
    /// Empty if none is named.
    pub priority_class: &'a str,
    pub is_spot: bool,
}

pub fn has_other_scheduler(pod: &Pod<'_>) -> bool {
    OTHER_SCHEDULERS.contains(&pod.scheduler)
}

fn first_given<'a>(values: impl IntoIterator<Item = &'a str>) -> &'a str {
    values.into_iter().find(|value| !value.is_empty()).unwrap_or_default()
}

pub fn read<'a>(pod: &Pod<'a>, owners: &Owners<'a>, site: &Site) -> Scheduling<'a> {
    let namespace = pod.name.namespace;
    let direct = pod.owner.filter(|_| !has_other_scheduler(pod));
    let parent = direct.and_then(|owner| owners.parent(namespace, owner));
    // KAI groups a CronJob's pods by their Job.
    let (top, other) = match parent {
        Some(parent) if parent.kind == "Deployment" => (Some(parent), direct),
        _ => (direct, parent),
    };
    let label = |owner: Option<Workload<'a>>, name: &str| {
        let labels = owner.map(|owner| owners.labels(namespace, owner)).unwrap_or_default();
        labels.get(name).copied().unwrap_or_default()
    };

    let queue = first_given([label(top, QUEUE), pod.label(QUEUE), label(other, QUEUE)]);
    let priority_class =
        first_given([label(top, PRIORITY_CLASS), pod.label(PRIORITY_CLASS), pod.priority_class]);
    let is_of_kai =
        pod.scheduler.contains("kai") || (!queue.is_empty() && !has_other_scheduler(pod));
    let class = match priority_class {
        "" if is_of_kai => default_class(pod, top),
        named => named,
    };
    let stated = [label(top, PREEMPTIBILITY), pod.label(PREEMPTIBILITY)];
    let is_preemptible = stated.into_iter().find_map(|value| match value {
        "preemptible" => Some(true),
        "non-preemptible" => Some(false),
        _ => None,
    });
    let is_spot = is_preemptible.unwrap_or_else(|| site.spot.iter().any(|spot| spot == class));
    Scheduling { queue, priority_class, is_spot }
}

/// Knative runs its pods under a Deployment. A Notebook runs its pod under a StatefulSet, whose
/// owner kube-state-metrics does not show, so only the pod's label tells.
fn default_class(pod: &Pod<'_>, top: Option<Workload<'_>>) -> &'static str {
    match top.map_or("", |owner| owner.kind) {
        "Deployment" | "Revision" | "Service" => "inference",
        "Notebook" => "build",
        "StatefulSet" if !pod.label(NOTEBOOK).is_empty() => "build",
        _ => "train",
    }
}
