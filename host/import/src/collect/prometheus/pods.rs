//! Pods as kube-state-metrics shows them. A pod holds its GPUs from when it is scheduled, not from
//! when it runs, until it ends or is gone.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::names::*;
use super::owners::{self, Workload};
use super::resources::{self, Container};
use super::series::{LOOKBACK, MINUTE, PodName, Series, content, grouped, instant, merged};

pub struct Pod<'a> {
    pub name: PodName<'a>,
    pub uid: &'a str,
    pub node: &'a str,
    pub priority_class: &'a str,
    pub labels: BTreeMap<&'a str, &'a str>,
    pub annotations: BTreeMap<&'a str, &'a str>,
    /// Empty if it is not known.
    pub scheduler: &'a str,
    pub owner: Option<Workload<'a>>,
    /// The containers that ask for a GPU resource.
    pub containers: Vec<Container<'a>>,
    /// A series for each of its claims under dynamic resource allocation.
    pub resource_claims: Vec<&'a Series>,
    /// When it held its GPUs, which may reach outside the hour. `0..0` if it was never scheduled.
    pub life: Range<i64>,
    /// Its last sample, if its end is known only to be before the next scrape.
    pub last_seen: Option<i64>,
    /// When kube-state-metrics showed it, even after it had ended.
    pub listed: BTreeSet<i64>,
    /// The instance of kube-state-metrics that showed it last.
    pub listed_by: &'a str,
}

pub fn read<'a>(series: &'a [Series], hour: &Range<i64>) -> Vec<Pod<'a>> {
    let has_schedules = series.iter().any(|series| series.name() == POD_SCHEDULED);
    let mut pods = Vec::new();
    for (name, all) in grouped(series, |series| Some(series.pod())) {
        // A name is used again when a pod is replaced. Old exporters give the uid on few metrics.
        let mut by_uid = grouped(all, |series| Some(series.own("uid")));
        let shared = if by_uid.len() > 1 { by_uid.remove("") } else { None }.unwrap_or_default();
        for (uid, mut own) in by_uid {
            own.extend(&shared);
            pods.push(Pod::new(name, uid, &own, hour, has_schedules));
        }
    }
    // A pod that came after another's last sample may have been given its GPU.
    let starts: BTreeSet<(&str, i64)> = pods
        .iter()
        .filter(|pod| !pod.life.is_empty())
        .map(|pod| (pod.node, pod.life.start))
        .collect();
    for pod in &mut pods {
        let Some(seen) = pod.last_seen.map(|seen| seen.max(pod.life.start + 1)) else { continue };
        if let Some((_, next)) = starts.range((pod.node, seen)..=(pod.node, i64::MAX)).next() {
            pod.life.end = pod.life.end.min(*next);
        }
    }
    pods
}

impl<'a> Pod<'a> {
    fn new(
        name: PodName<'a>,
        uid: &'a str,
        series: &[&'a Series],
        hour: &Range<i64>,
        has_schedules: bool,
    ) -> Self {
        let placed = || {
            series.iter().filter(|series| {
                [POD_INFO, POD_REQUESTS, POD_LIMITS, INIT_REQUESTS, INIT_LIMITS]
                    .contains(&series.name())
                    && !series.own("node").is_empty()
            })
        };
        let in_phase = |phases: &[&str]| -> BTreeSet<i64> {
            let series = series.iter().filter(|series| phases.contains(&series.label("phase")));
            merged(series, POD_PHASE)
                .into_iter()
                .filter(|(_, value)| *value > 0)
                .map(|(time, _)| time)
                .collect()
        };
        let stated = |name| {
            merged(series, name).into_values().filter(|seconds| *seconds > 0).filter_map(instant)
        };
        let running = in_phase(&["Running", "Unknown"]);
        let ended = in_phase(&["Succeeded", "Failed"]);
        let pending = in_phase(&["Pending"]);

        let is_queued = has_schedules && running.is_empty() && !pending.is_empty();
        let first_placed =
            placed().flat_map(|series| series.times()).chain(running.first().copied());
        let start = (stated(POD_SCHEDULED).min())
            .or_else(|| stated(POD_STARTED).min())
            .or_else(|| first_placed.min().filter(|_| !is_queued));

        // The completion time is any container's, so it is there while the others still run.
        let last_alive = running.last().max(pending.last());
        let completed = stated(POD_COMPLETED).max().filter(|completed| {
            let grace = if ended.is_empty() { MINUTE } else { LOOKBACK };
            last_alive.is_none_or(|alive| *alive <= completed + grace)
        });
        let listed: BTreeSet<i64> = series.iter().flat_map(|series| series.times()).collect();
        let interval = scrape_interval(&listed);
        let mut before_end = listed.range(..ended.first().copied().unwrap_or(i64::MAX));
        let last_seen = before_end.next_back().copied().filter(|_| completed.is_none());
        let gone = last_seen.map(|seen| if seen > hour.start { seen + interval } else { seen });
        let info = content(series, POD_INFO, hour);
        let scheduler = content(series, POD_SCHEDULER, hour).get("name").copied();
        let claims = series.iter().copied().filter(|series| series.name() == POD_CLAIMS);
        let named = series.iter().filter_map(|series| owners::named_by(series));
        let latest = series.iter().max_by_key(|series| series.times().last());
        Self {
            name,
            uid,
            node: placed().map(|series| series.own("node")).next().unwrap_or_default(),
            priority_class: info.get("priority_class").copied().unwrap_or_default(),
            labels: content(series, POD_LABELS, hour),
            annotations: content(series, POD_ANNOTATIONS, hour),
            scheduler: scheduler.unwrap_or_default(),
            owner: named.max_by_key(|owner| !owner.name.is_empty()),
            containers: resources::containers(series, &running),
            resource_claims: claims.collect(),
            life: start.map_or(0..0, |start| start..completed.or(gone).unwrap_or(start)),
            last_seen,
            listed,
            listed_by: latest.map_or("", |series| series.label("instance")),
        }
    }

    /// The part of an hour in which it held its GPUs.
    pub fn span_in(&self, hour: &Range<i64>) -> Range<i64> {
        self.life.start.max(hour.start)..self.life.end.min(hour.end)
    }

    /// The time whose samples tell what its node was like. A short life may have no sample.
    pub fn surroundings(&self) -> Range<i64> {
        let margin = if self.life.end - self.life.start > LOOKBACK { 0 } else { LOOKBACK };
        self.life.start - margin..self.life.end + margin
    }

    pub fn label(&self, name: &str) -> &'a str {
        self.labels.get(name).copied().unwrap_or_default()
    }
}

/// The median time between scrapes, which a missed scrape or a second scraper hardly moves.
fn scrape_interval(times: &BTreeSet<i64>) -> i64 {
    let mut steps: Vec<i64> = times.iter().zip(times.iter().skip(1)).map(|(a, b)| b - a).collect();
    steps.sort_unstable();
    steps.get(steps.len() / 2).map_or(0, |step| LOOKBACK.min(*step))
}
