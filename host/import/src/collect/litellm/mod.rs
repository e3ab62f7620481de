//! Usage from LiteLLM's spend logs. A request gives the same record whether it comes from the
//! dashboard's export, the API or the table. Only the fields that `entry` names are read, so no
//! prompt, response, key or address reaches a record.

mod csv;
mod entry;
mod json;
mod lines;
mod record;
mod requests;

use std::io::Read;

use chargebook_base::error::Result;
use chargebook_base::progress::Progress;

use self::lines::Lines;
use self::requests::Requests;
use super::Rows;
use super::text::open_text;
use crate::files::labels::PersonalLabels;

/// `name` names the input in messages. The input may be compressed with gzip.
pub fn read(
    labels: &PersonalLabels,
    name: &str,
    input: impl Read,
    progress: &dyn Progress,
) -> Result<Rows> {
    let mut lines = Lines::new(open_text(name, input)?);
    let mut requests = Requests::new(name, labels)?;
    let read = lines.skip_space().and_then(|first| match first {
        None => Ok(()),
        Some(b'[' | b'{') => json::read(&mut lines, &mut requests),
        Some(_) => csv::read(&mut lines, &mut requests),
    });
    if let Err(problem) = read {
        requests.refuse(problem);
    }
    requests.finish(progress)
}
