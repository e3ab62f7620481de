//! Usage, capacity and gaps from a Prometheus that scrapes kube-state-metrics, dcgm-exporter, AMD's
//! metrics exporter and KAI's gpu-fractioning operator. The unit is always a whole hour of the book's
//! clock.

mod amd_exporter;
mod amd_nodes;
mod annotations;
mod asked;
mod claims;
mod device;
mod energy;
mod findings;
mod fleet;
mod given;
mod holding;
mod hour;
mod idle;
mod kueue;
mod loads;
pub mod names;
mod nodes;
mod owners;
mod partitions;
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
mod survey;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chargebook_base::clock;
use chargebook_base::error::{Error, Result};
use chargebook_base::progress::{Progress, WorkSize};
use chargebook_format::calendar::{Calendar, DAY, HOUR, Instant, Period, show_utc};
use chargebook_format::facts::{Collected, Sighting};
use chargebook_format::rules::name_fault;
use chargebook_format::words::count;
use chargebook_sdk::{Date, LocalHour};

use self::findings::Trial;
use self::queries::Queries;
use self::series::MINUTE;
use self::survey::Survey;
use super::Rows;
use super::settings::Prometheus;

pub use self::findings::{ClusterCheck, Finding, Severity};
pub use self::given::read_given_hour;
pub use self::idle::IdleDraw;
pub use self::series::LOOKBACK;
pub use self::server::Server;

const MAX_DAYS: i64 = 400;
const MAX_CHECKED_DAYS: i64 = 7;
const MAX_SERVER_WARNINGS: usize = 10;
/// The cause of a gap that is the server's fault, and tells nothing about the cluster.
pub const INCOMPLETE: &str = "Prometheus warned that its answer may be incomplete";

/// What to collect.
pub struct Request<'a> {
    pub server: &'a Server,
    pub span: Range<i64>,
    /// The cluster's name, instead of the book's.
    pub cluster: Option<&'a str>,
}

pub struct Collection {
    pub rows: Rows,
    pub collected: Collected,
    /// The local hours, by their starts.
    pub hours: BTreeMap<i64, LocalHour>,
    /// From the first hour's start to the last one's end.
    pub span: Range<i64>,
    /// By SKU, what free cards drew in each hour that has no gap.
    pub idle: BTreeMap<LocalHour, BTreeMap<String, IdleDraw>>,
}

/// An hour on the local clock. An hour that comes twice has two spans, and an hour that is skipped
/// goes with the hour before.
struct ClockHour {
    local: Range<LocalHour>,
    spans: Vec<Range<i64>>,
}

impl ClockHour {
    fn extent(&self) -> Range<i64> {
        self.spans
            .first()
            .zip(self.spans.last())
            .map_or(0..0, |(first, last)| first.start..last.end)
    }
}

/// Every hour that the span touches.
fn clock_hours(span: &Range<i64>, zone: &str) -> Result<Vec<ClockHour>> {
    if span.is_empty() {
        return Err(Error::new("--until is not after --from", "correct one of them"));
    }
    if span.end.saturating_sub(span.start) > MAX_DAYS * DAY {
        return Err(Error::new("the range is longer than 400 days", "collect it in parts"));
    }
    let month = |time: i64| Period::of(Date::from_days(time.div_euclid(DAY) as i32));
    let mut spans: BTreeMap<LocalHour, Vec<Range<i64>>> = BTreeMap::new();
    let days = (span.start - DAY..span.end + 3 * DAY).step_by(DAY as usize);
    for period in days.filter_map(month).collect::<BTreeSet<_>>() {
        let calendar = Calendar::new(period, zone)?;
        for (index, hour) in calendar.hours.iter().enumerate() {
            spans
                .entry(hour.local)
                .or_default()
                .push(Instant::span_to_micros(&calendar.span(index)));
        }
    }
    let hours = spans.iter().zip(spans.keys().skip(1));
    let hours = hours
        .map(|((from, spans), until)| ClockHour { local: *from..*until, spans: spans.clone() });
    Ok(hours
        .filter(|hour| hour.extent().start < span.end && span.start < hour.extent().end)
        .collect())
}

/// When kube-state-metrics was scraped in one day.
struct Heartbeat {
    /// The end of each minute that has a scrape.
    beats: BTreeSet<i64>,
    /// Whether the server warned about its answer.
    is_incomplete: bool,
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

/// How often a warning about the records came up.
struct Occurrences {
    hours: usize,
    first_hour: i64,
}

struct Collector<'a> {
    queries: Queries<'a>,
    rows: Rows,
    idle: BTreeMap<LocalHour, BTreeMap<String, IdleDraw>>,
    record_warnings: BTreeMap<&'static str, Occurrences>,
    server_warnings: BTreeSet<String>,
    /// Set for a check.
    survey: Option<&'a mut Survey>,
}

impl Collector<'_> {
    /// Keeps the warnings that the server has given since the last call. Returns whether it gave
    /// any.
    fn take_warnings(&mut self) -> bool {
        let warnings = std::mem::take(&mut self.queries.warnings);
        let room = MAX_SERVER_WARNINGS.saturating_sub(self.server_warnings.len());
        self.server_warnings.extend(warnings.iter().take(room).cloned());
        !warnings.is_empty()
    }

    fn read_hour(&mut self, hour: &ClockHour, heartbeat: &Heartbeat) -> Result<Sighting> {
        let beats = &heartbeat.beats;
        let mut sighting = Sighting::default();
        let mut idle = BTreeMap::<String, IdleDraw>::new();
        for span in &hour.spans {
            if !has_data(beats, span) {
                sighting.silent_minutes += 60;
                continue;
            }
            sighting.silent_minutes += silent_minutes(beats, span).min(59) as u32;
            let samples = self.queries.samples(span)?;
            if let Some(survey) = &mut self.survey {
                survey.add_hour(self.queries.settings, &samples, span);
                for metric in Survey::PROBED {
                    if !survey.metrics.contains(metric)
                        && self.queries.has_any(span, &[metric], "")?
                    {
                        survey.metrics.insert(metric);
                    }
                }
            }
            let read = hour::read(self.queries.settings, self.queries.cluster, &samples, span);
            for row in read.rows {
                self.rows.push(row)?;
            }
            for (sku, gpus) in read.gpus {
                let most = sighting.gpus.entry(sku).or_default();
                *most = gpus.max(*most);
            }
            for (sku, draw) in read.idle {
                idle.entry(sku).or_default().add(draw);
            }
            for warning in read.warnings {
                let new = Occurrences { hours: 0, first_hour: span.start };
                self.record_warnings.entry(warning).or_insert(new).hours += 1;
            }
            sighting.gap = sighting.gap.or(read.gap);
        }
        if self.take_warnings() || heartbeat.is_incomplete {
            sighting.gap = Some(INCOMPLETE.to_owned());
        }
        if sighting.silent_minutes > 0 {
            sighting.gap = Some("no data from kube-state-metrics".to_owned());
        }
        // In a gap, a card may have been held by a pod that has no record.
        if sighting.gap.is_none() && !idle.is_empty() {
            self.idle.insert(hour.local.start, idle);
        }
        Ok(sighting)
    }
}

pub fn collect(
    settings: &Prometheus,
    timezone: &str,
    request: &Request<'_>,
    progress: &dyn Progress,
) -> Result<Collection> {
    read_hours(settings, timezone, request, progress, None)
}

/// A span within the latest hour that is ready to be collected.
pub fn latest_ready() -> Range<i64> {
    let time = clock::now() - LOOKBACK - MINUTE - HOUR;
    time..time + 1
}

/// Makes a collection that is not kept, and says what it lacked. `read_labels` are the labels that
/// the book's rules read.
pub fn check(
    settings: &Prometheus,
    timezone: &str,
    request: &Request<'_>,
    read_labels: &BTreeSet<String>,
    progress: &dyn Progress,
) -> Result<ClusterCheck> {
    if request.span.end.saturating_sub(request.span.start) > MAX_CHECKED_DAYS * DAY {
        return Err(Error::new("a check covers at most 7 days", "give a few busy hours"));
    }
    let mut survey = Survey::default();
    let Collection { rows, collected, span, .. } =
        read_hours(settings, timezone, request, progress, Some(&mut survey))?;
    if span.is_empty() {
        let remedy = "give earlier hours, or leave out --from and --until";
        return Err(Error::new("no hour of the range is ready to be checked", remedy));
    }
    let records = rows.count();
    let trial = Trial { collected: &collected, records, columns: &rows.columns(), read_labels };
    let findings = findings::of(settings, &survey, &trial);
    Ok(ClusterCheck { from: show_utc(span.start), until: show_utc(span.end), records, findings })
}

fn read_hours(
    settings: &Prometheus,
    timezone: &str,
    request: &Request<'_>,
    progress: &dyn Progress,
    survey: Option<&mut Survey>,
) -> Result<Collection> {
    let cluster = request.cluster.unwrap_or(&settings.site.cluster);
    if let Some(cause) = request.cluster.and_then(name_fault) {
        return Err(Error::new(format!("the cluster's name {cause}"), "choose another"));
    }
    let mut hours = clock_hours(&request.span, timezone)?;
    // An hour's records depend on the samples just after it.
    let settled = clock::now() - LOOKBACK - MINUTE;
    let due = hours.partition_point(|hour| hour.extent().end <= settled);
    if let Some(first) = hours.drain(due..).next() {
        progress.warn(&format!(
            "the hours from {} are left for a later collection: an hour is ready six minutes after it ends",
            first.local.start
        ));
    }
    let queries = Queries { server: request.server, settings, cluster, warnings: Vec::new() };
    let mut collector = Collector {
        queries,
        rows: Rows::new()?,
        idle: BTreeMap::new(),
        record_warnings: BTreeMap::new(),
        server_warnings: BTreeSet::new(),
        survey,
    };
    let mut collected = Collected { cluster: cluster.to_owned(), stretches: Vec::new() };
    progress.begin("Collecting", WorkSize::Days(hours.chunks(24).len() as u64));
    for day in hours.chunks(24) {
        let span = day[0].extent().start..day[day.len() - 1].extent().end;
        let beats = collector.queries.heartbeat(&span)?;
        let heartbeat = Heartbeat { beats, is_incomplete: collector.take_warnings() };
        for hour in day {
            collected.push(hour.local.clone(), collector.read_hour(hour, &heartbeat)?);
        }
        progress.advance(1);
    }
    for warning in &collector.server_warnings {
        progress.warn(&format!("Prometheus says: {warning}"));
    }
    for (warning, Occurrences { hours, first_hour }) in collector.record_warnings {
        progress.warn(&format!(
            "in {}, first at {}: {warning}",
            count(hours, "hour"),
            show_utc(first_hour)
        ));
    }
    let ends = hours.first().zip(hours.last());
    let span = ends.map_or(0..0, |(first, last)| first.extent().start..last.extent().end);
    let hours = hours.iter().map(|hour| (hour.extent().start, hour.local.start)).collect();
    Ok(Collection { rows: collector.rows, collected, hours, span, idle: collector.idle })
}
