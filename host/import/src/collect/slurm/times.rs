//! When a job ran. sacct writes local times with no offset, which a clock change can repeat.

use std::ops::Range;

use chargebook_base::error::Problem;
use chargebook_format::facts::{INSTANTS, MAX_LENGTH};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::table::SacctRow;
use super::time_cells::{duration, instants};

pub enum JobRun {
    Ended(Range<i64>),
    Running {
        start: i64,
        /// How far the job is known to have run, if its row tells.
        reached: Option<i64>,
    },
}

impl JobRun {
    /// The last time at which the job is known to have run.
    pub fn last_known(&self) -> i64 {
        match self {
            Self::Ended(span) => span.end,
            Self::Running { start, reached } => reached.unwrap_or(*start),
        }
    }
}

/// `None` for a job that never started.
pub fn run(cells: &SacctRow<'_>, zone: &TimeZone) -> Result<Option<JobRun>, Problem> {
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
        JobRun::Running { start: *latest, reached: reached.min() }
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
            Some(span) => JobRun::Ended(span),
            None => return refusal("it is before the start", "correct the row, or remove it"),
        }
    };
    let end = run.last_known();
    if end - earliest > MAX_LENGTH || !INSTANTS.contains(&end) {
        return refusal("the job ran for more than five years", "correct the row, or remove it");
    }
    Ok(Some(run))
}

/// What becomes of the end of a span that reaches no midnight.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LastPart {
    Kept,
    LeftOut,
}

/// A span cut at each local midnight.
pub fn days(span: &Range<i64>, zone: &TimeZone, last_part: LastPart) -> Vec<Range<i64>> {
    let midnight_after = |time| {
        let day = zone.to_datetime(Timestamp::from_microsecond(time).ok()?).date();
        let next = day.tomorrow().ok()?.to_zoned_datetime(zone.clone()).ok()?;
        Some(next.timestamp().as_microsecond()).filter(|next| *next > time)
    };
    let mut days = Vec::new();
    let mut start = span.start;
    while let Some(midnight) = midnight_after(start).filter(|midnight| *midnight <= span.end) {
        days.push(start..midnight);
        start = midnight;
    }
    if start < span.end && last_part == LastPart::Kept {
        days.push(start..span.end);
    }
    days
}

/// A time on the local clock, as in `2026-01-05T09:30:00`.
pub fn local(time: i64, zone: &TimeZone) -> String {
    Timestamp::from_microsecond(time)
        .map(|time| zone.to_datetime(time).to_string())
        .unwrap_or_default()
}
