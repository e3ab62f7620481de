//! The queries. They fetch samples as they were scraped, since a step would repeat a dead pod's
//! last sample for five minutes, and they fetch an hour at a time, which no limit on points meets.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chargebook_engine::calendar::SECOND;

use super::claims::is_gpu_annotation;
use super::names::*;
use super::series::{LOOKBACK, Series};
use super::server::Server;
use crate::book::collectors::Prometheus;
use crate::error::Result;

/// Metrics with no `resource` label pass this too.
const GPU_RESOURCES: &str = r#"resource=~"|nvidia_com_(gpu|gpu_shared|mig_.+)""#;
/// Keeps a URL within what proxies take.
const MAX_NAMES_BYTES: usize = 3000;

pub struct Queries<'a> {
    pub server: &'a Server,
    pub settings: &'a Prometheus,
    pub cluster: &'a str,
    /// What the server has said beside its results.
    pub warnings: Vec<String>,
}

/// One hour's samples, and those of a few minutes to either side.
pub struct Samples {
    pub nodes: Vec<Series>,
    /// From dcgm-exporter and the operator.
    pub cards: Vec<Series>,
    /// Only of pods that have to do with a GPU.
    pub pods: Vec<Series>,
}

/// JSON's escapes are a subset of PromQL's.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl Queries<'_> {
    fn selector(&self, metrics: &[&str], more: &str) -> String {
        let site_name = |usual: &&str| {
            self.settings.names.get(*usual).cloned().unwrap_or_else(|| (*usual).to_owned())
        };
        let names = metrics.iter().map(site_name).collect::<Vec<_>>().join("|");
        let cluster = self.settings.cluster_label.iter();
        let cluster: String =
            cluster.map(|label| format!(",{label}={}", quoted(self.cluster))).collect();
        format!("{{__name__=~\"{names}\"{cluster},{more}}}")
    }

    /// The series in a fixed order, under the usual names.
    fn ask(&mut self, endpoint: &str, parameters: &[(&str, &str)]) -> Result<Vec<Series>> {
        let mut answer = self.server.ask(endpoint, parameters)?;
        self.warnings.append(&mut answer.warnings);
        for series in &mut answer.series {
            series.labels.retain(|_, value| !value.is_empty());
            for (usual, own) in &self.settings.names {
                if series.name() == own {
                    series.labels.insert("__name__".to_owned(), usual.clone());
                } else if let Some(value) = series.labels.remove(own) {
                    series.labels.insert(usual.clone(), value);
                }
            }
        }
        answer.series.sort_by(|a, b| a.labels.cmp(&b.labels));
        Ok(answer.series)
    }

    /// The end of each minute in which kube-state-metrics was scraped. `span` is about a day.
    pub fn heartbeat(&mut self, span: &Range<i64>) -> Result<BTreeSet<i64>> {
        let any = [NODE_INFO, NODE_LABELS, NODE_CAPACITY, POD_INFO, POD_ANNOTATIONS, POD_REQUESTS]
            .map(|name| {
                format!("count(count_over_time({}[1m]))", self.selector(&[name], GPU_RESOURCES))
            });
        let up = self.selector(&["up"], r#"job=~".*kube-state-metrics.*""#);
        let query = format!("{} or count(max_over_time({up}[1m]) == 1)", any.join(" or "));
        let [start, end] = [span.start, span.end].map(|time| (time / SECOND).to_string());
        let parameters = [("query", &*query), ("start", &start), ("end", &end), ("step", "60")];
        Ok(self.ask("query_range", &parameters)?.iter().flat_map(Series::times).collect())
    }

    pub fn samples(&mut self, hour: &Range<i64>) -> Result<Samples> {
        let window = format!("[{}s]", (hour.end - hour.start + 2 * LOOKBACK) / SECOND);
        let time = ((hour.end + LOOKBACK) / SECOND).to_string();
        let raw = |queries: &mut Self, metrics: &[&str], more: &str| {
            let query = queries.selector(metrics, more) + &window;
            queries.ask("query", &[("query", &query), ("time", &time)])
        };
        let nodes = raw(self, &[NODE_LABELS, NODE_CAPACITY], GPU_RESOURCES)?;
        let metrics = [
            CARD_ENERGY,
            CARD_POWER,
            CARD_MEMORY_USED,
            CARD_MEMORY_FREE,
            CARD_MEMORY_RESERVED,
            CARD_UTILIZATION,
            SLICE_ACTIVITY,
            SHARE_MEMORY_USED,
            SHARE_UTILIZATION,
        ];
        let cards = raw(self, &metrics, GPU_RESOURCES)?;

        // Most pods have no GPU, so only their names are fetched.
        let asking = [POD_ANNOTATIONS, POD_REQUESTS, POD_LIMITS, POD_INFO];
        let query = format!("last_over_time({}{window})", self.selector(&asking, GPU_RESOURCES));
        let listed = self.ask("query", &[("query", &query), ("time", &time)])?;
        let on_cards: BTreeSet<_> = cards.iter().map(Series::pod).collect();
        let mut wanted: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for series in &listed {
            if series.labels.keys().any(|name| name == "resource" || is_gpu_annotation(name))
                || on_cards.contains(&series.pod())
            {
                let label =
                    if series.label("exported_pod").is_empty() { "pod" } else { "exported_pod" };
                wanted.entry(label).or_default().insert(series.label(label));
            }
        }
        let more = [POD_LABELS, POD_PHASE, POD_SCHEDULED, POD_STARTED, POD_COMPLETED];
        let mut pods = Vec::new();
        for (label, names) in wanted {
            for names in alternatives(names) {
                let matchers = format!("{GPU_RESOURCES},{label}=~{}", quoted(&names));
                pods.append(&mut raw(self, &[&asking[..], &more].concat(), &matchers)?);
            }
        }
        Ok(Samples { nodes, cards, pods })
    }
}

/// Regular expressions that together match just these names.
fn alternatives(names: BTreeSet<&str>) -> Vec<String> {
    let mut patterns: Vec<String> = Vec::new();
    for name in names.into_iter().filter(|name| !name.is_empty()) {
        let mut pattern = match patterns.pop_if(|last| last.len() < MAX_NAMES_BYTES) {
            Some(last) => last + "|",
            None => String::new(),
        };
        for character in name.chars() {
            pattern.extend(r"\.+*?()|[]{}^$".contains(character).then_some('\\'));
            pattern.push(character);
        }
        patterns.push(pattern);
    }
    patterns
}
