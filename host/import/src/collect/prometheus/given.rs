//! Reads an hour from series that are given, so that a fuzzer needs no server.

use std::ops::Range;

use chargebook_base::error::{Error, Result};

use super::names::{NODE_CAPACITY, NODE_LABELS, TOTAL_SHARDS};
use super::queries::Samples;
use super::series::Series;
use super::survey::Survey;
use super::{Prometheus, Rows, amd_exporter, hour};

/// `result` is a list of series, as the answer to a query has it.
pub fn read_given_hour(settings: &Prometheus, result: &str, span: &Range<i64>) -> Result<Rows> {
    let mut all: Vec<Series> = serde_json::from_str(result).map_err(Error::corrupt)?;
    all.iter_mut().for_each(Series::tidy);
    all.retain(|series| series.times().next().is_some());
    let mut take = |is_wanted: fn(&str) -> bool| {
        Vec::from_iter(all.extract_if(.., |series| is_wanted(series.name())))
    };
    let nodes = take(|name| [NODE_LABELS, NODE_CAPACITY].contains(&name));
    let mut cards = take(|name| name.starts_with("DCGM_") || name.starts_with("gpu_fractioning_"));
    let of_amd = take(|name| amd_exporter::METRICS.contains(&name));
    cards.extend(amd_exporter::translate(of_amd, &nodes, &settings.site));
    let pods = take(|name| name.starts_with("kube_pod_"));
    let exporters = take(|name| ["up", TOTAL_SHARDS].contains(&name));
    let samples = Samples { nodes, cards, pods, owners: all, exporters };
    Survey::default().add_hour(settings, &samples, span);
    let mut rows = Rows::new()?;
    hour::read(settings, "", &samples, span).rows.into_iter().try_for_each(|row| rows.push(row))?;
    Ok(rows)
}
