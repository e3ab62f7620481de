//! Usage, capacity and gaps from a Prometheus that scrapes kube-state-metrics, dcgm-exporter and
//! KAI's gpu-fractioning operator. The unit is always a whole hour of the book's clock.

mod annotations;
mod claims;
mod energy;
mod fleet;
mod holding;
mod hour;
pub mod names;
mod nodes;
mod owners;
mod pods;
mod queries;
mod readings;
mod reconcile;
mod record;
mod replicas;
mod resources;
mod scheduling;
mod series;
mod server;
mod silence;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chargebook_engine::calendar::{Calendar, DAY, Period, show_utc};
use chargebook_engine::facts::{Collected, Sighting};
use chargebook_engine::rules::name_fault;
use chargebook_engine::words::count;
use chargebook_sdk::{Date, LocalHour};

use self::queries::Queries;
pub use self::series::LOOKBACK;
use self::series::MINUTE;
pub use self::server::Server;
use super::Rows;
use crate::app::{Amount, Listener};
use crate::book::Book;
use crate::error::{Error, Result};

const MAX_DAYS: i64 = 400;
const MAX_SERVER_WARNINGS: usize = 10;
/// The cause of a gap that is the server's fault, and tells nothing about the cluster.
pub const INCOMPLETE: &str = "Prometheus warned that its answer may be incomplete";

/// What to collect.
pub struct Request<'a> {
    pub server: &'a Server,
    pub span: Range<i64>,
    /// Instead of the book's.
    pub cluster: Option<&'a str>,
}

pub struct Collection {
    pub rows: Rows,
    pub collected: Collected,
    /// The local hours, by their starts.
    pub hours: BTreeMap<i64, LocalHour>,
    /// From the first hour's start to the last one's end.
    pub span: Range<i64>,
}

/// An hour on the local clock. One that comes twice has two spans, and one that is skipped goes
/// with the one before.
struct ClockHour {
    local: Range<LocalHour>,
    spans: Vec<Range<i64>>,
}

impl ClockHour {
    fn extent(&self) -> Range<i64> {
        let [first, last] = [self.spans.first(), self.spans.last()];
        first.zip(last).map_or(0..0, |(first, last)| first.start..last.end)
    }
}

/// Every hour that the span touches.
fn clock_hours(span: &Range<i64>, zone: &str) -> Result<Vec<ClockHour>> {
    if span.is_empty() {
        return Err(Error::new("--until is not after --from", "correct one of them"));
    }
    if span.end - span.start > MAX_DAYS * DAY {
        return Err(Error::new("the range is longer than 400 days", "collect it in parts"));
    }
    let month = |time: i64| Period::of(Date::from_days(time.div_euclid(DAY) as i32));
    let mut spans: BTreeMap<LocalHour, Vec<Range<i64>>> = BTreeMap::new();
    let days = (span.start - DAY..span.end + 3 * DAY).step_by(DAY as usize);
    for period in days.filter_map(month).collect::<BTreeSet<_>>() {
        let calendar = Calendar::new(period, zone)?;
        for (index, hour) in calendar.hours.iter().enumerate() {
            spans.entry(hour.local).or_default().push(calendar.span(index));
        }
    }
    let hours = spans.iter().zip(spans.keys().skip(1));
    let hours = hours
        .map(|((from, spans), until)| ClockHour { local: *from..*until, spans: spans.clone() });
    Ok(hours
        .filter(|hour| hour.extent().start < span.end && span.start < hour.extent().end)
        .collect())
}

/// The first minute's beat may be a scrape at the stroke of the hour, and nothing more.
fn has_data(beats: &BTreeSet<i64>, span: &Range<i64>) -> bool {
    beats.range(span.clone()).any(|beat| *beat > span.start + MINUTE)
}

/// The minutes of an hour that lie in silences longer than a sample stands.
fn silent_minutes(beats: &BTreeSet<i64>, span: &Range<i64>) -> i64 {
    let marks =
        || [span.start].into_iter().chain(beats.range(span.clone()).copied()).chain([span.end]);
    let silences = marks().zip(marks().skip(1)).map(|(from, until)| until - from);
    silences.filter(|length| *length > LOOKBACK).sum::<i64>() / MINUTE
}

struct Collector<'a> {
    queries: Queries<'a>,
    rows: Rows,
    /// For each, in how many hours, and the first.
    doubts: BTreeMap<&'static str, (usize, i64)>,
    server_warnings: BTreeSet<String>,
}

impl Collector<'_> {
    fn took_warnings(&mut self) -> bool {
        let warnings = std::mem::take(&mut self.queries.warnings);
        let room = MAX_SERVER_WARNINGS.saturating_sub(self.server_warnings.len());
        self.server_warnings.extend(warnings.iter().take(room).cloned());
        !warnings.is_empty()
    }

    fn sight(&mut self, hour: &ClockHour, beats: &BTreeSet<i64>, warned: bool) -> Result<Sighting> {
        let mut sighting = Sighting::default();
        for span in &hour.spans {
            if !has_data(beats, span) {
                sighting.silent_minutes += 60;
                continue;
            }
            sighting.silent_minutes += silent_minutes(beats, span).min(59) as u32;
            let samples = self.queries.samples(span)?;
            let read = hour::read(self.queries.settings, self.queries.cluster, &samples, span);
            read.rows.into_iter().try_for_each(|row| self.rows.push(row))?;
            for (sku, gpus) in read.gpus {
                let most = sighting.gpus.entry(sku).or_default();
                *most = gpus.max(*most);
            }
            for doubt in read.doubts {
                self.doubts.entry(doubt).or_insert((0, span.start)).0 += 1;
            }
            sighting.gap = sighting.gap.or(read.gap);
        }
        if self.took_warnings() || warned {
            sighting.gap = Some(INCOMPLETE.to_owned());
        }
        if sighting.silent_minutes > 0 {
            sighting.gap = Some("no data from kube-state-metrics".to_owned());
        }
        Ok(sighting)
    }
}

pub fn collect(book: &Book, request: &Request<'_>, listener: &dyn Listener) -> Result<Collection> {
    let settings = &book.collectors.prometheus;
    let cluster = request.cluster.unwrap_or(&settings.site.cluster);
    if let Some(cause) = request.cluster.and_then(name_fault) {
        return Err(Error::new(format!("the cluster's name {cause}"), "choose another"));
    }
    if settings.cluster_label.is_some() && cluster.is_empty() {
        let cause = "it has a `cluster_label`, and no cluster is named".to_owned();
        return Err(book.mistake("prometheus", cause, "set `cluster`, or give --cluster NAME"));
    }
    let mut hours = clock_hours(&request.span, &book.rules.timezone)?;
    // An hour's records depend on the samples just after it.
    let settled = jiff::Timestamp::now().as_microsecond() - LOOKBACK - MINUTE;
    let due = hours.partition_point(|hour| hour.extent().end <= settled);
    if let Some(first) = hours.drain(due..).next() {
        listener.warn(&format!(
            "the hours from {} are left for a later collection: an hour is ready six minutes after it ends",
            first.local.start
        ));
    }
    let queries = Queries { server: request.server, settings, cluster, warnings: Vec::new() };
    let (doubts, server_warnings) = Default::default();
    let mut collector = Collector { queries, rows: Rows::new()?, doubts, server_warnings };
    let mut collected = Collected { cluster: cluster.to_owned(), stretches: Vec::new() };
    listener.begin("Collecting", Amount::Days(hours.chunks(24).len() as u64));
    for day in hours.chunks(24) {
        let span = day[0].extent().start..day[day.len() - 1].extent().end;
        let beats = collector.queries.heartbeat(&span)?;
        let warned = collector.took_warnings();
        for hour in day {
            collected.push(hour.local.clone(), collector.sight(hour, &beats, warned)?);
        }
        listener.advance(1);
    }
    for warning in &collector.server_warnings {
        listener.warn(&format!("Prometheus says: {warning}"));
    }
    for (doubt, (hours, first)) in collector.doubts {
        listener.warn(&format!(
            "in {}, first at {}: {doubt}",
            count(hours, "hour"),
            show_utc(first)
        ));
    }
    let ends = hours.first().zip(hours.last());
    let span = ends.map_or(0..0, |(first, last)| first.extent().start..last.extent().end);
    let hours = hours.iter().map(|hour| (hour.extent().start, hour.local.start)).collect();
    Ok(Collection { rows: collector.rows, collected, hours, span })
}
