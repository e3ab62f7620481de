//! Signs that one shard of kube-state-metrics was silent while the others answered. Its pods would
//! pass for pods that had ended, or had never run.

use std::collections::BTreeSet;
use std::ops::Range;

use super::holding::Holding;
use super::names::TOTAL_SHARDS;
use super::pods::Pod;
use super::reconcile::about;
use super::series::{LOOKBACK, MINUTE, ONE, Series};

/// The longest time between two scrapes, with room for one that is late.
const MAX_INTERVAL: i64 = LOOKBACK + MINUTE;

/// The cause of a gap, if there is one.
pub fn check(exporters: &[Series], holdings: &[Holding<'_>], hour: &Range<i64>) -> Option<String> {
    let (shards, targets): (Vec<&Series>, Vec<&Series>) =
        exporters.iter().partition(|series| series.name() == TOTAL_SHARDS);
    if lacks_shard(&shards, hour) {
        return Some("a shard of kube-state-metrics did not answer".to_owned());
    }
    holdings.iter().find_map(|holding| {
        let cause = if was_unlisted(holding) {
            "held a GPU while kube-state-metrics did not show it; a shard may have been silent"
        } else if left_with_its_exporter(holding.pod, &targets, hour) {
            "was last seen as its instance of kube-state-metrics went down"
        } else {
            return None;
        };
        Some(about(holding.pod.name, cause))
    })
}

/// The instances that gave a positive value in a span.
fn answering<'a>(series: &[&'a Series], span: Range<i64>) -> BTreeSet<&'a str> {
    let answers =
        |series: &Series| series.readings().any(|(time, value)| value > 0 && span.contains(&time));
    series.iter().filter(|series| answers(series)).map(|series| series.label("instance")).collect()
}

fn lacks_shard(shards: &[&Series], hour: &Range<i64>) -> bool {
    let starts = (hour.start..=hour.end - MAX_INTERVAL).step_by(MINUTE as usize);
    starts.map(|start| start..start + MAX_INTERVAL).any(|span| {
        let readings = shards.iter().flat_map(|series| series.readings());
        let totals = readings.filter(|(time, _)| span.contains(time)).map(|(_, total)| total / ONE);
        totals.min().is_some_and(|total| (answering(shards, span.clone()).len() as i128) < total)
    })
}

fn was_unlisted(holding: &Holding<'_>) -> bool {
    let span = &holding.span;
    let listed = holding.pod.listed.range(span.clone()).copied();
    let marks: Vec<i64> = [span.start].into_iter().chain(listed).chain([span.end]).collect();
    marks.windows(2).any(|pair| pair[1] - pair[0] > MAX_INTERVAL)
}

/// Whether the pod vanished just as the instance that showed it did, and no other took its place.
fn left_with_its_exporter(pod: &Pod<'_>, targets: &[&Series], hour: &Range<i64>) -> bool {
    let vanished = pod.last_seen.filter(|seen| pod.listed.last() == Some(seen) && *seen < hour.end);
    let Some(seen) = vanished else { return false };
    let before = answering(targets, seen - LOOKBACK..seen + 1);
    let after = answering(targets, seen + MINUTE..seen + MAX_INTERVAL);
    let mut lost = before.difference(&after);
    !after.is_empty()
        && after.len() < before.len()
        && lost.any(|instance| pod.listed_by.is_empty() || *instance == pod.listed_by)
}
