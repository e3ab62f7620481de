//! The hours that exports of sacct have covered, and the gaps among them.

use std::ops::Range;

use chargebook_base::clock::now;
use chargebook_format::calendar::{HOUR, SECOND};
use chargebook_format::facts::Sighting;
use chargebook_import::collect::slurm::{Coverage, MIN_MISSED};
use chargebook_sdk::LocalHour;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::hours::Hours;
use crate::context::ConflictOptions;

const MISSED: &str = "no export of sacct covers these hours; export them with -S and -E";

/// The numbers of the local hours that a span touches. A span of no length touches one, and none
/// lies in the future.
fn hours_of(span: &Range<i64>, zone: &TimeZone) -> Range<i32> {
    let hour_at = |time: i64| {
        let instant = Timestamp::from_microsecond(time.min(now())).unwrap_or_default();
        let offset = i64::from(zone.to_offset(instant).seconds()) * SECOND;
        (instant.as_microsecond() + offset).div_euclid(HOUR) as i32
    };
    hour_at(span.start)..hour_at(span.start.max(span.end - 1)) + 1
}

/// The hours that the spans touch, in order and without repeats.
fn each_hour(spans: &[Range<i64>], zone: &TimeZone) -> Vec<LocalHour> {
    let mut ranges: Vec<Range<i32>> = spans.iter().map(|span| hours_of(span, zone)).collect();
    ranges.sort_by_key(|range| range.start);
    let mut hours: Vec<LocalHour> = Vec::new();
    for range in ranges {
        let start = hours.last().map_or(range.start, |last| range.start.max(last.hours() + 1));
        hours.extend((start..range.end).map(LocalHour::from_hours));
    }
    hours
}

impl Hours {
    /// Adds what one export tells of the cluster, and returns the hours that it tells of. With
    /// `conflicts.amend`, the doubts of earlier exports about those hours give way to its own.
    pub fn note_export(
        &mut self,
        coverage: &Coverage,
        zone: &TimeZone,
        conflicts: ConflictOptions<'_>,
    ) -> Range<LocalHour> {
        let mut told = Vec::new();
        if let Some(span) = &coverage.span {
            self.cover(hours_of(span, zone), coverage);
            told = each_hour(std::slice::from_ref(span), zone);
        }
        if conflicts.amend {
            for hour in told.iter().chain(&each_hour(&coverage.runs, zone)) {
                if let Some(sighting) = self.sightings.get_mut(hour) {
                    sighting.gap.take_if(|cause| cause != MISSED);
                }
            }
        }
        for (cause, spans) in &coverage.doubts {
            for hour in each_hour(spans, zone) {
                if conflicts.amend || self.is_open(hour) {
                    self.sightings
                        .entry(hour)
                        .or_default()
                        .gap
                        .get_or_insert_with(|| cause.clone());
                    told.push(hour);
                }
            }
        }
        // An hour with no sighting would count as never collected.
        for hour in self.extent().map(LocalHour::from_hours) {
            self.sightings.entry(hour).or_default();
        }
        let numbers = || told.iter().map(|hour| hour.hours());
        let first = numbers().min().unwrap_or(0);
        let end = numbers().max().map_or(0, |last| last + 1);
        LocalHour::from_hours(first)..LocalHour::from_hours(end)
    }

    fn extent(&self) -> Range<i32> {
        let ends = self.sightings.keys().next().zip(self.sightings.keys().next_back());
        ends.map_or(0..0, |(first, last)| first.hours()..last.hours() + 1)
    }

    /// Hours between this export and the others were idle, unless the cluster is too busy for that.
    fn cover(&mut self, covered: Range<i32>, coverage: &Coverage) {
        let known = self.extent();
        let between = known.end.min(covered.end)..known.start.max(covered.start);
        if !known.is_empty() && coverage.is_missed(between.len() as i64 * HOUR) {
            let missed = Sighting { gap: Some(MISSED.to_owned()), ..Sighting::default() };
            self.sightings
                .extend(between.map(|hour| (LocalHour::from_hours(hour), missed.clone())));
        }
        // The export's range began before its first job ended, and ended after its last one did.
        let is_missed = |hour: &i32| {
            let sighting = self.sightings.get(&LocalHour::from_hours(*hour));
            sighting.is_some_and(|sighting| sighting.gap.as_deref() == Some(MISSED))
        };
        let slack =
            |missed: usize| if missed as i64 * HOUR < MIN_MISSED { missed as i32 } else { 0 };
        let before = slack((i32::MIN..covered.start).rev().take_while(is_missed).count());
        let after = slack((covered.end..i32::MAX).take_while(is_missed).count());
        for hour in (covered.start - before..covered.end + after).map(LocalHour::from_hours) {
            self.sightings.entry(hour).or_default().gap.take_if(|cause| cause == MISSED);
        }
    }
}
