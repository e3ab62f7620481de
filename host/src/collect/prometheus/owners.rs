//! The Jobs, Deployments and other workloads that own pods, and their labels.

use std::collections::BTreeMap;
use std::ops::Range;

use super::names::*;
use super::series::{Series, content, grouped};

/// A kind of owner that kube-state-metrics shows.
pub struct Kind {
    pub name: &'static str,
    /// The label that holds an owner's name.
    pub label: &'static str,
    /// The metric of its labels, and then any of its own owner.
    pub metrics: &'static [&'static str],
}

/// Each comes before the kinds that can own it.
pub const KINDS: [Kind; 6] = [
    Kind { name: "Job", label: "job_name", metrics: &[JOB_LABELS, JOB_OWNER] },
    Kind { name: "CronJob", label: "cronjob", metrics: &[CRON_JOB_LABELS] },
    Kind {
        name: "ReplicaSet",
        label: "replicaset",
        metrics: &[REPLICA_SET_LABELS, REPLICA_SET_OWNER],
    },
    Kind { name: "Deployment", label: "deployment", metrics: &[DEPLOYMENT_LABELS] },
    Kind { name: "StatefulSet", label: "statefulset", metrics: &[STATEFUL_SET_LABELS] },
    Kind { name: "DaemonSet", label: "daemonset", metrics: &[DAEMON_SET_LABELS] },
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner<'a> {
    pub kind: &'a str,
    /// Empty if only the kind is known.
    pub name: &'a str,
}

impl Owner<'_> {
    /// A Deployment names its ReplicaSets after itself, and adds a hash.
    pub fn usual_parent(self) -> Option<Self> {
        let name = self.name.rsplit_once('-').map_or("", |(name, _)| name);
        (self.kind == "ReplicaSet").then_some(Self { kind: "Deployment", name })
    }
}

/// The owner of the object that a series is about, if the series names one.
pub fn named_by(series: &Series) -> Option<Owner<'_>> {
    let (kind, name) = match series.name() {
        POD_INFO => ("created_by_kind", "created_by_name"),
        _ => ("owner_kind", "owner_name"),
    };
    let owner = Owner { kind: series.label(kind), name: series.label(name) };
    Some(owner).filter(|owner| !["", "<none>"].contains(&owner.kind))
}

pub struct Owners<'a> {
    /// By namespace and owner.
    series: BTreeMap<(&'a str, Owner<'a>), Vec<&'a Series>>,
    hour: Range<i64>,
}

impl<'a> Owners<'a> {
    pub fn new(series: &'a [Series], hour: &Range<i64>) -> Self {
        let key = |series: &'a Series| {
            let kind = KINDS.iter().find(|kind| kind.metrics.contains(&series.name()))?;
            Some((series.own("namespace"), Owner { kind: kind.name, name: series.own(kind.label) }))
        };
        Self { series: grouped(series, key), hour: hour.clone() }
    }

    fn series_of(&self, namespace: &'a str, owner: Owner<'a>) -> &[&'a Series] {
        self.series.get(&(namespace, owner)).map_or(&[], Vec::as_slice)
    }

    pub fn parent(&self, namespace: &'a str, owner: Owner<'a>) -> Option<Owner<'a>> {
        let mut series = self.series_of(namespace, owner).iter();
        match series.find(|series| [JOB_OWNER, REPLICA_SET_OWNER].contains(&series.name())) {
            Some(series) => named_by(series),
            None => owner.usual_parent(),
        }
    }

    pub fn labels(&self, namespace: &'a str, owner: Owner<'a>) -> BTreeMap<&'a str, &'a str> {
        match KINDS.iter().find(|kind| kind.name == owner.kind) {
            Some(kind) => content(self.series_of(namespace, owner), kind.metrics[0], &self.hour),
            None => BTreeMap::new(),
        }
    }
}
