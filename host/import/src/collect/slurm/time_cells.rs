//! Times and durations as sacct writes them.

use chargebook_base::error::Problem;
use chargebook_format::calendar::SECOND;
use chargebook_format::facts::INSTANTS;
use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, TimeZone};

const NO_TIME: [&str; 3] = ["", "Unknown", "None"];

/// A time as `SLURM_TIME_FORMAT=%s` writes it.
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
pub fn instants(text: &str, field: &str, zone: &TimeZone) -> Result<Vec<i64>, Problem> {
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
