//! A job's result. It is stored in every format, since it may be asked for in any.

use chargebook_base::error::{Error, Result};
use chargebook_format::blob::{Blob, Hash};
use chargebook_format::calendar::Period;
use chargebook_format::record::Blocker;
use chargebook_report::Figure;
use chargebook_report::Statement;
use serde::{Deserialize, Serialize};

use crate::print::{Format, Printable, render};

#[derive(Serialize, Deserialize)]
pub struct JobResult {
    table: String,
    json: String,
    csv: String,
    pub is_blocked: bool,
    /// For a run, a close or a restatement.
    #[serde(default)]
    pub totals: Option<StatementTotals>,
}

/// What the console shows of a statement that a job made.
#[derive(Serialize, Deserialize)]
pub struct StatementTotals {
    pub total: Figure,
    pub currency: String,
    pub blockers: Vec<Blocker>,
    pub posted_in: Option<Period>,
    pub review: Hash,
    pub teams: Vec<TeamTotal>,
}

#[derive(Serialize, Deserialize)]
pub struct TeamTotal {
    pub name: String,
    pub amount: Figure,
    pub rolled_up: Figure,
}

impl JobResult {
    pub fn of(reply: &impl Printable) -> Result<Self> {
        Ok(Self {
            table: render(Format::Table, reply)?,
            json: render(Format::Json, reply)?,
            csv: render(Format::Csv, reply)?,
            is_blocked: reply.is_blocked(),
            totals: None,
        })
    }

    #[must_use]
    pub fn with_totals(self, statement: &Statement) -> Self {
        let teams = statement.cost_centers.iter().map(|center| TeamTotal {
            name: center.name.clone(),
            amount: center.amount,
            rolled_up: center.rolled_up,
        });
        let totals = StatementTotals {
            total: statement.total,
            currency: statement.currency.clone(),
            blockers: statement.blockers.clone(),
            posted_in: statement.posted_in,
            review: statement.review,
            teams: teams.collect(),
        };
        Self { totals: Some(totals), ..self }
    }

    pub fn into_text(self, format: Format) -> String {
        match format {
            Format::Table => self.table,
            Format::Json => self.json,
            Format::Csv => self.csv,
        }
    }

    /// Its hash, then its compressed bytes.
    pub fn pack(&self) -> Result<Vec<u8>> {
        let blob = Blob::pack(&serde_json::to_vec(self).map_err(Error::corrupt)?)?;
        Ok([&blob.hash.0[..], &blob.packed].concat())
    }

    pub fn unpack(bytes: &[u8]) -> Result<Self> {
        let (hash, packed) =
            bytes.split_first_chunk().ok_or_else(|| Error::corrupt("a job has no result"))?;
        let blob = Blob { hash: Hash(*hash), packed: packed.to_vec() };
        serde_json::from_slice(&blob.unpack()?).map_err(Error::corrupt)
    }
}
