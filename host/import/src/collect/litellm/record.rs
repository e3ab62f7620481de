//! From one request to its usage record.

use chargebook_base::error::Problem;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::entry::{Entry, Field};
use crate::collect::Row;
use crate::files::cells::{self, CellResult};

const MAX_ID_BYTES: usize = 1000;
const MAX_TOKENS: i128 = 1_000_000_000_000;
/// LiteLLM adds this to the id of a response that it served from its own cache.
const CACHE_HIT: &str = "_cache_hit";

/// All that is read of a row's `metadata`.
#[derive(Default, Deserialize)]
struct Aliases {
    user_api_key_team_alias: Option<String>,
    user_api_key_alias: Option<String>,
}

/// The record, with no cost center. `None` for a request that has no tokens.
pub fn record(entry: &Entry) -> Result<Option<Row>, Problem> {
    let id = request_id(entry)?;
    let start = start(entry)?;
    let prompt = tokens(entry, Field::PromptTokens)?;
    let completion = tokens(entry, Field::CompletionTokens)?;
    let stated_total = match entry.get(Field::TotalTokens) {
        "" => 0,
        _ => tokens(entry, Field::TotalTokens)?,
    };
    let total = stated_total.max(prompt + completion);
    if total == 0 {
        return Ok(None);
    }
    let aliases = aliases(entry)?;
    let alias_or = |alias: Option<String>, field| {
        alias.filter(|alias| !alias.is_empty()).unwrap_or_else(|| entry.get(field).to_owned())
    };

    let mut row = Row::default();
    row.set("id", format_args!("litellm:{id}"));
    // The dashboard's export has no end. With no length, a request also falls in one month.
    row.set_span(&(start..start));
    row.set("sku", sku(entry)?);
    row.set("quantity", total);
    row.set("unit", "tokens");
    row.set("measure.prompt_tokens", prompt);
    row.set("measure.completion_tokens", completion);
    row.set("measure.total_tokens", total);
    row.set("label.team", alias_or(aliases.user_api_key_team_alias, Field::Team));
    row.set("label.key_alias", alias_or(aliases.user_api_key_alias, Field::KeyAlias));
    row.set("label.user", entry.get(Field::User));
    row.set("label.end_user", entry.get(Field::EndUser));
    row.set("label.model", entry.get(Field::Model));
    row.set("label.provider", entry.get(Field::Provider));
    row.set("label.status", entry.get(Field::Status));
    row.set("label.cache_hit", id.contains(CACHE_HIT));
    Ok(Some(row))
}

fn request_id(entry: &Entry) -> Result<&str, Problem> {
    let field = Field::RequestId;
    match entry.get(field) {
        "" => Err(field.problem(
            "it is missing, as in a daily summary or an error from the API",
            "fetch single requests, from /spend/logs/v2 or from /spend/logs with summarize=false",
        )),
        id if id.len() > MAX_ID_BYTES => {
            Err(field.problem("it is longer than 1,000 bytes", "put a hash of it in its place"))
        }
        id => Ok(id),
    }
}

fn required<T>(
    entry: &Entry,
    field: Field,
    remedy: &str,
    read: impl FnOnce(&str) -> CellResult<T>,
) -> Result<T, Problem> {
    match entry.get(field) {
        "" => Err(field.problem("it is missing", "export the log with this field in every row")),
        text => read(text).map_err(|fault| field.problem(fault.cause, remedy)),
    }
}

/// The table's times have no offset, and are in UTC.
fn start(entry: &Entry) -> Result<i64, Problem> {
    let remedy = "write it as LiteLLM does, such as 2026-01-05T14:30:00.123Z";
    required(entry, Field::StartTime, remedy, |text| cells::instant(text, &TimeZone::UTC))
}

fn tokens(entry: &Entry, field: Field) -> Result<i128, Problem> {
    required(entry, field, "give the number of tokens, such as 1234", |text| {
        cells::whole(text, MAX_TOKENS)
    })
}

/// The name that the caller asked for, or else that of the model which answered.
fn sku(entry: &Entry) -> Result<&str, Problem> {
    let has_group = !entry.get(Field::ModelGroup).is_empty();
    let field = if has_group { Field::ModelGroup } else { Field::Model };
    let name = entry.get(field);
    match cells::name(name) {
        Ok(_) => Ok(name),
        Err(fault) => Err(field.problem(fault.cause, "give the model's name")),
    }
}

fn aliases(entry: &Entry) -> Result<Aliases, Problem> {
    let text = entry.get(Field::Metadata);
    // The column may hold the object as a JSON string.
    let unquoted = serde_json::from_str::<String>(text).ok();
    match unquoted.as_deref().unwrap_or(text) {
        "" | "null" => Ok(Aliases::default()),
        json => serde_json::from_str(json).map_err(|_| {
            let cause = "it is not a JSON object whose aliases are text";
            Field::Metadata.problem(cause, "export it as LiteLLM stored it, or leave it out")
        }),
    }
}
