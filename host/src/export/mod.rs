//! Files for other systems and for people. These only lay out what the engine has added up.

pub mod focus;
pub mod hledger;
pub mod html;
pub mod journal;
pub mod text;
pub mod workbook;

use std::io::{self, Write};

use chargebook_engine::facts::Entry;
use chargebook_engine::money::Currency;
use chargebook_engine::report::{Statement, Status};
use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;

pub type Writing<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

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
    /// Gives `save` each file of a folder, with its name: the workbook and each cost center's
    /// statement, or only those of one form. Returns how many.
    pub fn each_file(
        &self,
        form: Option<StatementForm>,
        mut save: impl FnMut(&str, Writing<'_>) -> Result<()>,
    ) -> Result<usize> {
        let workbook = (form != Some(StatementForm::Html)).then(|| self.workbook()).transpose()?;
        let bills = if form == Some(StatementForm::Xlsx) { Vec::new() } else { self.bills() };
        if let Some(bytes) = &workbook {
            save(&self.file_name(None), &|out| out.write_all(bytes))?;
        }
        for bill in bills.chunks(1) {
            save(&self.file_name(bill.first()), &|out| self.write_html(bill, out))?;
        }
        Ok(bills.len() + workbook.iter().len())
    }

    fn is_draft(&self) -> bool {
        self.statement.status == Status::Draft
    }
}

const DRAFT_NOTICE: &str =
    "The period is still open. These amounts are not posted, and may change.";
