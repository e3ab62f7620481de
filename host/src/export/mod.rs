//! Files for other systems and for people. These only lay out what the engine has added up.

pub mod focus;
pub mod hledger;
pub mod html;
pub mod journal;
pub mod text;
pub mod workbook;

use chargebook_engine::facts::Entry;
use chargebook_engine::money::Currency;
use chargebook_engine::report::{Statement, Status};
use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum JournalForm {
    #[default]
    Csv,
    Hledger,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum StatementForm {
    #[default]
    Xlsx,
    Html,
}

/// A statement, with what its documents say besides.
pub struct Statements {
    pub statement: Statement,
    pub currency: Currency,
    pub timezone: String,
    /// The period's manual entries.
    pub entries: Vec<Entry>,
}

impl Statements {
    fn is_draft(&self) -> bool {
        self.statement.status == Status::Draft
    }
}

const DRAFT_NOTICE: &str =
    "The period is still open. These amounts are not posted, and may change.";
