//! When a job ran. sacct writes local times with no offset, which a clock change can repeat.

use std::ops::Range;

use chargebook_engine::calendar::SECOND;
use chargebook_engine::facts::{INSTANTS, MAX_LENGTH};
use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, TimeZone};

use super::table::Cells;
use crate::error::Problem;

const NO_TIME: [&str; 3] = ["", "Unknown", "None"];

pub enum Run {
    Ended(Range<i64>),
    /// With how far it is known to have run, if its row tells.
    Running {
        start: i64,
        reached: Option<i64>,
    },
}

/// As `SLURM_TIME_FORMAT=%s` writes it.
fn unix_time(text: &str) -> Option<i64> {
    text.parse::<u32>().ok().filter(|_| text.len() >= 9).map(|time| i64::from(time) * SECOND)
}

fn pieces(text: &str) -> Option<Pieces<'_>> {
    Pieces::parse(text).ok().filter(|pieces| pieces.time().is_some())
}

pub fn is_time(text: &str) -> bool {
    NO_TIME.contains(&text) || unix_time(text).is_some() || pieces(text).is_some()
}

/// Seconds, or `[DAYS-][HOURS:]MINUTES:SECONDS`.
pub fn duration(text: &str) -> Option<i64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let number = |text: &str| text.parse::<u32>().ok().map(i64::from);
    let mut parts = clock.rsplit(':');
    let parts_in_seconds = [1, 60, 3600].into_iter().zip(&mut parts);
    let clock: Option<i64> = parts_in_seconds.map(|(unit, part)| Some(number(part)? * unit)).sum();
    let seconds = number(days)? * 86_400 + clock.filter(|_| parts.next().is_none())?;
    seconds.checked_mul(SECOND).filter(|length| *length < INSTANTS.end)
}

/// The instants that a cell may mean, in order.
fn instants(text: &str, field: &str, zone: &TimeZone) -> Result<Vec<i64>, Problem> {
    let Some(pieces) = pieces(text) else { return Ok(unix_time(text).into_iter().collect()) };
    let clock = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let offsets = match (pieces.to_numeric_offset(), zone.to_ambiguous_timestamp(clock).offset()) {
        (Some(offset), _) | (None, AmbiguousOffset::Unambiguous { offset }) => vec![offset],
        (None, AmbiguousOffset::Fold { before, after }) => vec![before, after],
        (None, AmbiguousOffset::Gap { .. }) => Vec::new(),
    };
    let times = offsets.into_iter().filter_map(|offset| offset.to_timestamp(clock).ok());
    let times: Vec<i64> =
        times.map(Timestamp::as_microsecond).filter(|time| INSTANTS.contains(time)).collect();
    if times.is_empty() {
        let cause = format!("`{text}` is no time in {}", zone.iana_name().unwrap_or("the zone"));
        let remedy = "set `timezone` under [slurm] to the zone in which sacct ran";
        return Err(Problem::new(cause, remedy).of_field(field));
    }
    Ok(times)
}

/// `None` for a job that never started.
pub fn run(cells: &Cells<'_>, zone: &TimeZone) -> Result<Option<Run>, Problem> {
    let starts = instants(cells.get("start"), "Start", zone)?;
    let ends = instants(cells.get("end"), "End", zone)?;
    let (Some(earliest), Some(latest)) = (starts.first(), starts.last()) else { return Ok(None) };
    // Elapsed leaves out the time for which a job was suspended, though it kept its GPUs.
    let length = duration(cells.either(["elapsedraw", "elapsed"]))
        .map(|elapsed| elapsed + duration(cells.get("suspended")).unwrap_or(0));
    let refusal = |cause: &str, remedy| Err(Problem::new(cause, remedy).of_field("End"));
    let run = if ends.is_empty() || ["RUNNING", "SUSPENDED"].contains(&cells.get("state")) {
        // With --truncate, a running job has an end. Where in doubt, less is billed for now.
        let reached =
            length.map(|length| earliest + length).into_iter().chain(ends.first().copied());
        Run::Running { start: *latest, reached: reached.min() }
    } else {
        let spans = starts.iter().flat_map(|start| ends.iter().map(|end| *start..*end));
        let mut spans = spans.filter(|span| span.start <= span.end);
        let span = match length {
            Some(length) => spans.min_by_key(|span| (span.end - span.start - length).abs()),
            None => match (spans.next(), spans.next()) {
                (Some(_), Some(_)) => {
                    return refusal(
                        "the job starts or ends in an hour that came twice, when the clock changed",
                        "add Elapsed to sacct's columns, or export with SLURM_TIME_FORMAT=%s",
                    );
                }
                (only, _) => only,
            },
        };
        match span {
            Some(span) => Run::Ended(span),
            None => return refusal("it is before the start", "correct the row, or remove it"),
        }
    };
    let end = match &run {
        Run::Ended(span) => span.end,
        Run::Running { start, reached } => reached.unwrap_or(*start),
    };
    if end - earliest > MAX_LENGTH || !INSTANTS.contains(&end) {
        return refusal("the job ran for more than five years", "correct the row, or remove it");
    }
    Ok(Some(run))
}

/// A span cut at each local midnight. With `whole_days`, a last part that reaches none is left out.
pub fn days(span: &Range<i64>, zone: &TimeZone, whole_days: bool) -> Vec<Range<i64>> {
    let midnight_after = |time| {
        let day = zone.to_datetime(Timestamp::from_microsecond(time).ok()?).date();
        let next = day.tomorrow().ok()?.to_zoned_datetime(zone.clone()).ok()?;
        Some(next.timestamp().as_microsecond()).filter(|next| *next > time)
    };
    let (mut days, mut start) = (Vec::new(), span.start);
    while let Some(midnight) = midnight_after(start).filter(|midnight| *midnight <= span.end) {
        days.push(std::mem::replace(&mut start, midnight)..midnight);
    }
    days.extend((start < span.end && !whole_days).then_some(start..span.end));
    days
}

/// As in `2026-01-05T09:30:00`.
pub fn local(time: i64, zone: &TimeZone) -> String {
    Timestamp::from_microsecond(time)
        .map(|time| zone.to_datetime(time).to_string())
        .unwrap_or_default()
}
