//! A spend log as JSON: arrays of rows, rows one after another, or pages of `/spend/logs/v2`.
//! No message quotes the text, which may be a prompt.

use std::collections::BTreeMap;

use chargebook_base::error::Problem;
use serde_json::value::RawValue;

use super::entry::{Entry, Field};
use super::lines::{Lines, line_ends};
use super::requests::Requests;

const FETCH_AGAIN: &str = "fetch or export it again, as JSON in UTF-8";

type Members<'a> = BTreeMap<String, &'a RawValue>;

/// An error is a problem after which nothing more can be read.
pub fn read(lines: &mut Lines<'_>, requests: &mut Requests<'_>) -> Result<(), Problem> {
    let mut is_in_array = false;
    while requests.wants_more() {
        let next = lines.skip_space()?;
        let line = lines.line();
        match (next, is_in_array) {
            (None, false) => break,
            (None, true) => {
                let cause = "the array has no closing `]`, so the file may be cut short";
                return Err(Problem::new(cause, FETCH_AGAIN).on_line(line));
            }
            (Some(b'['), false) | (Some(b']'), true) => {
                is_in_array = !is_in_array;
                lines.skip_byte();
            }
            (Some(b','), _) => lines.skip_byte(),
            (Some(b'{'), _) => take_object(&next_object(lines)?, line, requests),
            (Some(_), _) => return Err(not_an_object().on_line(line)),
        }
    }
    Ok(())
}

fn not_an_object() -> Problem {
    Problem::new("the row is not a whole JSON object", FETCH_AGAIN)
}

/// The text from an opening brace through the brace that closes it.
fn next_object(lines: &mut Lines<'_>) -> Result<Vec<u8>, Problem> {
    let mut depth = 0i64;
    let mut is_in_string = false;
    let mut is_escaped = false;
    lines.take_through(|byte| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' if is_in_string => is_escaped = true,
            b'"' => is_in_string = !is_in_string,
            b'{' if !is_in_string => depth += 1,
            b'}' if !is_in_string => depth -= 1,
            _ => {}
        }
        depth == 0
    })
}

fn members_of(object: &[u8]) -> Result<Members<'_>, Problem> {
    serde_json::from_slice(object).map_err(|_| not_an_object())
}

/// Takes a row, or each row of a page.
fn take_object(object: &[u8], mut line: u64, requests: &mut Requests<'_>) {
    let members = match members_of(object) {
        Ok(members) => members,
        Err(problem) => return requests.take(line, Err(problem)),
    };
    let Some(rows) = rows_of_page(&members) else { return requests.take(line, entry(&members)) };
    if let Some(total) = members.get("total").and_then(|total| total.get().parse().ok()) {
        requests.expect_rows(total);
    }
    let mut counted_bytes = 0;
    for row in rows {
        // A raw value is a part of the text that it was read from.
        let start = row.get().as_ptr().addr().saturating_sub(object.as_ptr().addr());
        line += line_ends(object.get(counted_bytes..start).unwrap_or_default());
        counted_bytes = start;
        requests.take(line, members_of(row.get().as_bytes()).and_then(|members| entry(&members)));
    }
}

fn rows_of_page<'a>(members: &Members<'a>) -> Option<Vec<&'a RawValue>> {
    let data: &'a RawValue = members.get("data")?;
    let is_row = members.contains_key(Field::RequestId.name());
    if is_row { None } else { serde_json::from_str(data.get()).ok() }
}

fn entry(members: &Members<'_>) -> Result<Entry, Problem> {
    let mut entry = Entry::default();
    for (key, value) in members {
        let Some(field) = Field::named(key) else { continue };
        let wrong = || field.problem("it is not text or a number", FETCH_AGAIN);
        match value.get() {
            "null" => {}
            json if json.starts_with('"') => {
                entry.set(field, &serde_json::from_str::<String>(json).map_err(|_| wrong())?);
            }
            json if json.starts_with(['{', '[']) && field != Field::Metadata => return Err(wrong()),
            json => entry.set(field, json),
        }
    }
    Ok(entry)
}
