//! Facts. An answer comes only when they are on the disk.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chargebook_engine::calendar::Period;
use chargebook_engine::rules::name_fault;
use chargebook_sdk::abi::fold;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Nothing;
use crate::app::cloud_bill::{self, BillFile, CloudCosts, Overlap};
use crate::app::collect::Taken;
use crate::app::jobs::Task;
use crate::app::{Ingested, Manner, Reason, Sending, Voided, is_file_name, source_name};
use crate::auth::Access;
use crate::book::{InputFile, Inputs};
use crate::error::{Error, Kind, Problem, Result};
use crate::http::answer::{Started, Warned};
use crate::http::body::{Json, Upload};
use crate::http::route::{Call, Route};
use crate::import::Settings;
use crate::import::focus::Selection;
use crate::import::usage::UsageFile;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            "POST /usage",
            Access::INGEST,
            ingest,
            "Take in a file of usage, whole or not at all",
        ),
        Route::new(
            "PUT /usage/files",
            Access::INGEST,
            list_files,
            "Name all the usage files of the book, so that a deleted one is noticed",
        ),
        Route::new(
            "POST /voids",
            Access::INGEST,
            void,
            "Withdraw usage by id or by source, or the facts that have vanished",
        ),
        Route::new(
            "PUT /sheets",
            Access::INGEST,
            put_sheets,
            "Take in one source's costs, drivers, capacity and tables",
        ),
        Route::new(
            "POST /imports/sacct",
            Access::INGEST,
            import_sacct,
            "Take in the output of Slurm's sacct",
        ),
        Route::new(
            "POST /imports/focus",
            Access::INGEST,
            import_focus,
            "Take in a cloud bill as a pool's costs",
        ),
        Route::new(
            "POST /collections",
            Access::APPROVE,
            collect,
            "Collect from the Prometheus that the operator has set",
        ),
    ]
}

fn warned<T>(call: &Call<'_>, result: Result<T>) -> Result<Warned<T>> {
    Ok(Warned { result: result?, warnings: call.watch.warnings() })
}

fn manner(amend: bool, restore: bool, reason: Option<&str>) -> Result<Manner<'_>> {
    if (amend || restore) && reason.is_none() {
        return Err(Error::new("amending or restoring takes a reason", "say why, for the log"));
    }
    Ok(Manner { amend, restore, reason: reason.unwrap_or_default() })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ingest {
    /// The name to file it under, by which it can be voided. The default is `api`.
    source: Option<String>,
    /// Replace stored records whose ids come with other content.
    #[serde(default)]
    amend: bool,
    /// Take in records that were voided by id.
    #[serde(default)]
    restore: bool,
    /// Whether the body is all that a file now holds, so that a row which it has lost raises
    /// `vanished`. Otherwise its records only add. The default is true if `source` ends as a file's
    /// name does, as in `.csv`.
    file: Option<bool>,
    /// It is one of the book's files: pass it over if it has not changed, even if it was voided.
    #[serde(default)]
    routine: bool,
    reason: Option<Reason>,
}

fn ingest(call: &Call<'_>, ingest: Ingest, Upload(path): Upload) -> Result<Warned<Ingested>> {
    let name = source_name(ingest.source.as_deref().unwrap_or("api"))?;
    let manner = manner(ingest.amend, ingest.restore, ingest.reason.as_deref())?;
    let sending = match (ingest.routine, ingest.file.unwrap_or(is_file_name(&name))) {
        (true, _) => Sending::BookFile,
        (false, true) => Sending::File,
        (false, false) => Sending::Records,
    };
    let file = UsageFile { name, path: Some(path.to_path_buf()) };
    let settings = Settings::of_book(&call.app.active_book()?);
    let ingested = call.app.ingest(vec![(sending, file)], &settings, manner)?;
    call.service.metrics.records.inc_by(ingested.loaded.iter().map(|intake| intake.added).sum());
    warned(call, Ok(ingested))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct BookFiles {
    /// Each as the `source` that it was sent under.
    names: Vec<String>,
}

fn list_files(
    call: &Call<'_>,
    _: Nothing,
    Json(sent): Json<BookFiles, 64>,
) -> Result<Warned<Ingested>> {
    let names: Vec<String> =
        sent.names.iter().map(|name| source_name(name)).collect::<Result<_>>()?;
    warned(call, call.app.list_book_files(&names))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Void {
    #[serde(default)]
    ids: Vec<String>,
    source: Option<String>,
    /// A period, whose `vanished` blockers name the facts to withdraw.
    vanished: Option<Period>,
    reason: Reason,
}

fn void(call: &Call<'_>, _: Nothing, Json(void): Json<Void, 16>) -> Result<Voided> {
    match (void.source, void.ids.is_empty(), void.vanished) {
        (Some(source), true, None) => call.app.void_source(&[source], &void.reason),
        (None, false, None) => call.app.void_records(&void.ids, &void.reason),
        (None, true, Some(period)) => call.app.withdraw_vanished(period, &void.reason),
        _ => {
            Err(Kind::Malformed
                .because("it takes `ids`, a `source` or `vanished`", "give one of them"))
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SentSheets {
    /// What it replaces is this source's alone. The default is the book's own files.
    pub source: Option<String>,
    #[schemars(length(max = 10_000))]
    pub files: Vec<SentFile>,
    pub reason: Option<Reason>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SentFile {
    pub kind: SheetKind,
    /// For messages, and for the book's settings by file. It is never taken for a path.
    pub name: String,
    /// The name by which policies read a table. The default is `name`.
    pub table: Option<String>,
    /// Its content, unless that is in `base64`.
    pub text: Option<String>,
    pub base64: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SheetKind {
    Costs,
    Drivers,
    Capacity,
    Table,
}

fn put_sheets(
    call: &Call<'_>,
    _: Nothing,
    Json(sent): Json<SentSheets, 128>,
) -> Result<Warned<Ingested>> {
    if sent.files.len() > 10_000 {
        return Err(Kind::TooLarge.because("it has more than 10,000 files", "join some of them"));
    }
    let failed = Error::io("write in", &std::env::temp_dir());
    let (folder, mut inputs) = (tempfile::tempdir().map_err(&failed)?, Inputs::default());
    for (number, SentFile { kind, name, table, text, base64 }) in sent.files.into_iter().enumerate()
    {
        let wrong = |cause: &str| {
            Error::from(Problem::new(cause, "correct it").of_field(format!("files[{number}]")))
        };
        let bytes = match (text, base64) {
            (Some(text), None) => text.into_bytes(),
            (None, Some(encoded)) => {
                BASE64_STANDARD.decode(encoded).map_err(|_| wrong("it is not base64"))?
            }
            _ => return Err(wrong("it takes `text` or `base64`")),
        };
        if bytes.len() > if matches!(kind, SheetKind::Table) { 16 << 20 } else { 64 << 20 } {
            return Err(
                wrong("it is over the limit of 64 MiB, or 16 for a table").of_kind(Kind::TooLarge)
            );
        }
        let (table, path) = (
            fold(table.as_ref().unwrap_or(&name)).into_owned(),
            folder.path().join(number.to_string()),
        );
        std::fs::write(&path, bytes).map_err(&failed)?;
        let file = InputFile { name, path };
        match kind {
            SheetKind::Costs => inputs.costs.push(file),
            SheetKind::Drivers => inputs.drivers.push(file),
            SheetKind::Capacity => inputs.capacity.push(file),
            SheetKind::Table
                if name_fault(&table).is_some() || inputs.tables.contains_key(&table) =>
            {
                return Err(wrong("its table's name is taken, or is not a name"));
            }
            SheetKind::Table => _ = inputs.tables.insert(table, file),
        }
    }
    let source = sent.source.as_deref().map(source_name).transpose()?;
    warned(
        call,
        call.app.ingest_sheets(
            source.as_deref(),
            &inputs,
            sent.reason.as_deref().unwrap_or_default(),
        ),
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Sacct {
    #[serde(default)]
    amend: bool,
    reason: Option<Reason>,
}

fn import_sacct(call: &Call<'_>, sacct: Sacct, Upload(path): Upload) -> Result<Warned<Taken>> {
    let (file, manner) = (
        std::fs::File::open(&path).map_err(Error::io("read", &path))?,
        manner(sacct.amend, false, sacct.reason.as_deref())?,
    );
    warned(call, call.app.import_sacct(&call.app.active_book()?, "sacct", file, manner))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Focus {
    pool: String,
    /// Conditions such as `ServiceCategory=Compute`, one to a line.
    filter: Option<String>,
    /// `billed` (the default), `effective`, `list` or `contracted`.
    cost: Option<String>,
    /// The name under which a later import replaces this one. The default is each billing account.
    source: Option<String>,
    /// Add it to what is stored for its months, even where their charges overlap.
    #[serde(default)]
    append: bool,
    /// Put it in the place of what is stored for its months, even if it covers less.
    #[serde(default)]
    replace: bool,
    #[serde(default)]
    dry_run: bool,
}

fn import_focus(call: &Call<'_>, focus: Focus, Upload(path): Upload) -> Result<Warned<CloudCosts>> {
    fn parsed<T: std::str::FromStr<Err: std::fmt::Display>>(field: &str, text: &str) -> Result<T> {
        Ok(text
            .parse()
            .map_err(|cause| Problem::new(format!("{cause}"), "correct it").of_field(field))?)
    }
    let filters = focus
        .filter
        .iter()
        .flat_map(|filters| filters.lines())
        .map(|filter| parsed("filter", filter));
    let selection = Selection {
        cost: parsed("cost", focus.cost.as_deref().unwrap_or("billed"))?,
        filters: filters.collect::<Result<_>>()?,
    };
    let request =
        cloud_bill::Request { pool: &focus.pool, source: focus.source.as_deref(), selection };
    let file: BillFile<'_> = (
        "bill".to_owned(),
        Box::new(std::fs::File::open(&path).map_err(Error::io("read", &path))?),
    );
    let book = call.app.active_book()?;
    let costs = cloud_bill::read(&book, [Ok(file)], &request, call.watch)?;
    let costs = costs.on_overlap(Overlap::of_flags(focus.append, focus.replace)?);
    warned(call, if focus.dry_run { costs.checked() } else { call.app.store_bill(&book, costs) })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Collection {
    /// A date or a time, in the book's zone unless it has an offset.
    from: String,
    until: String,
    #[serde(default)]
    amend: bool,
    reason: Option<Reason>,
}

fn collect(
    call: &Call<'_>,
    _: Nothing,
    Json(Collection { from, until, amend, reason }): Json<Collection>,
) -> Result<Started> {
    let reason = manner(amend, false, reason.as_deref())?.reason.to_owned();
    crate::jobs::prometheus(call.service, call.app.tenant)?;
    let span = crate::app::collect::span(&call.app.active_book()?, &from, &until)?;
    call.app
        .start_job(Task::Collect { from: span.start, until: span.end, amend, reason })
        .map(Started)
}
