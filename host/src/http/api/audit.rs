//! The ledger, the log, and what an auditor takes away.

use chargebook_engine::calendar::Period;
use chargebook_engine::facts::Entry;
use chargebook_engine::report::{Journal, LogRow, TrialBalance};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Month, Nothing, Paging};
use crate::app::codes::Recoded;
use crate::app::{Load, Proof, Reason};
use crate::auth::Access;
use crate::error::{Kind, Problem, Result};
use crate::export::JournalForm;
use crate::http::answer::{Download, Page};
use crate::http::body::Json;
use crate::http::downloads;
use crate::http::route::{Call, Route};
use crate::print::{PublicKeys, Signed};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            "POST /periods/{period}/entries",
            Access::APPROVE,
            make_entry,
            "Make a manual entry in an open period",
        ),
        Route::new(
            "POST /periods/{period}/recode",
            Access::APPROVE,
            recode,
            "Give a closed period the account codes in force, by reversing entries",
        ),
        Route::new(
            "GET /periods/{period}/journal",
            Access::LEDGER,
            journal,
            "The postings of a period",
        ),
        Route::new(
            "GET /periods/{period}/exports/journal",
            Access::LEDGER,
            export_journal,
            "Balanced entries for a general ledger",
        ),
        Route::new(
            "GET /periods/{period}/bundle",
            Access::LEDGER,
            bundle,
            "All that a replay of a closed period needs",
        ),
        Route::new("GET /balance", Access::LEDGER, balance, "The trial balance"),
        Route::new(
            "GET /log",
            Access::LEDGER,
            log,
            "Who changed what, when and why, the oldest first",
        ),
        Route::new("GET /checkpoint", Access::LEDGER, checkpoint, "The latest signed checkpoint"),
        Route::new(
            "GET /proof",
            Access::LEDGER,
            proof,
            "An RFC 6962 proof against the latest checkpoint",
        ),
        Route::new("GET /keys", Access::LEDGER, keys, "The log's public keys"),
        Route::new(
            "POST /keys",
            Access::ADMIN,
            rotate_key,
            "Make a new key, which the old one signs for",
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewEntry {
    /// Who is charged: a cost center, or `pool:NAME`.
    debit: String,
    /// Who is relieved.
    credit: String,
    /// A positive decimal.
    amount: String,
    reason: Reason,
}

fn make_entry(
    call: &Call<'_>,
    Month { period }: Month,
    Json(new): Json<NewEntry>,
) -> Result<Vec<LogRow>> {
    let NewEntry { debit, credit, amount, reason } = new;
    let amount = amount
        .parse()
        .map_err(|cause| Problem::new(format!("it {cause}"), "correct it").of_field("amount"))?;
    Ok(vec![call.app.entry(
        Load::Stored,
        period,
        Entry { debit, credit, amount, reason: reason.to_string(), dispute: None },
    )?])
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Recoding {
    reason: Reason,
}

fn recode(
    call: &Call<'_>,
    Month { period }: Month,
    Json(recoding): Json<Recoding>,
) -> Result<Recoded> {
    call.app.recode(Load::Stored, period, &recoding.reason)
}

fn journal(call: &Call<'_>, Month { period }: Month, (): ()) -> Result<Journal> {
    call.app.journal(period)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Entries {
    period: Period,
    #[serde(default)]
    r#as: JournalForm,
}

fn export_journal(call: &Call<'_>, Entries { period, r#as }: Entries, (): ()) -> Result<Download> {
    downloads::journal(call, period, r#as)
}

fn bundle(call: &Call<'_>, Month { period }: Month, (): ()) -> Result<Download> {
    downloads::bundle(call, period)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Through {
    /// Leave out what was posted in later periods.
    period: Option<Period>,
}

fn balance(call: &Call<'_>, Through { period }: Through, (): ()) -> Result<TrialBalance> {
    call.app.trial_balance(period)
}

fn log(call: &Call<'_>, paging: Paging, (): ()) -> Result<Page<LogRow>> {
    paging.page(0, |first, limit| call.app.log(first, limit), |leaf| leaf.index + 1)
}

fn checkpoint(call: &Call<'_>, _: Nothing, (): ()) -> Result<Signed> {
    call.app.checkpoint().map(Signed::from)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Claim {
    /// Prove that this leaf is in the log.
    leaf: Option<u64>,
    /// Prove that the log extends the checkpoint that has this text.
    since: Option<String>,
}

fn proof(call: &Call<'_>, Claim { leaf, since }: Claim, (): ()) -> Result<Proof> {
    if leaf.is_some() == since.is_some() {
        return Err(Kind::Malformed.because("it takes a `leaf` or a `since`", "give one of them"));
    }
    let unreadable = |cause| {
        Problem::new(format!("it {cause}"), "give a checkpoint's whole text").of_field("since")
    };
    call.app.proof(leaf, since.map(|since| since.parse()).transpose().map_err(unreadable)?.as_ref())
}

fn keys(call: &Call<'_>, _: Nothing, (): ()) -> Result<PublicKeys> {
    call.app.logged_keys().map(PublicKeys::from)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rotation {
    reason: Option<Reason>,
}

fn rotate_key(
    call: &Call<'_>,
    _: Nothing,
    Json(Rotation { reason }): Json<Rotation>,
) -> Result<PublicKeys> {
    call.app.rotate_key(reason.as_deref().unwrap_or_default())?;
    call.app.logged_keys().map(PublicKeys::from)
}
