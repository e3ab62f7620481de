//! A job's result. It is stored in every format, since it may be asked for in any.

use std::io::Write;

use chargebook_app::billing::close::{CloseOutcome, Closed};
use chargebook_app::billing::restate::{RestateOutcome, Restated};
use chargebook_base::error::{Error, Result};
use chargebook_format::blob::{Blob, Hash};
use chargebook_format::calendar::Period;
use chargebook_format::ledger::InvoiceKind;
use chargebook_format::record::Blocker;
use chargebook_report::{BillChanges, Figure, InvoiceSummary, Statement, Status};
use serde::{Deserialize, Serialize};

use crate::packed_text::TextPacker;
use crate::print::{Format, Printable, Summary, write};

#[derive(Serialize, Deserialize)]
pub struct JobResult {
    table: String,
    json: String,
    csv: String,
    /// A long text is not in its field above, but in pieces. This has the format of each piece.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    piece_formats: Vec<Format>,
    #[serde(skip)]
    pieces: Vec<Blob>,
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
    /// Whether the job found its work done already, and so changed nothing.
    #[serde(default)]
    pub was_done: bool,
    /// For a restatement.
    #[serde(default)]
    pub changes: Option<BillChanges>,
    /// What was issued, or what a preview would issue.
    #[serde(default)]
    pub invoices: Vec<InvoiceTotal>,
}

#[derive(Serialize, Deserialize)]
pub struct InvoiceTotal {
    /// `None` in a preview.
    pub number: Option<String>,
    pub is_credit_note: bool,
    pub customer_name: String,
    pub corrects: Option<String>,
    pub currency: String,
    pub net: Figure,
    pub tax: Figure,
    pub total: Figure,
}

impl StatementTotals {
    fn new(statement: &Statement, invoices: &[InvoiceSummary], was_done: bool) -> Self {
        let invoices = invoices.iter().map(|invoice| InvoiceTotal {
            number: invoice.number.clone(),
            is_credit_note: invoice.kind == InvoiceKind::CreditNote,
            customer_name: invoice.customer_name.clone(),
            corrects: invoice.corrects.clone(),
            currency: invoice.currency.clone(),
            net: invoice.net,
            tax: invoice.tax,
            total: invoice.total,
        });
        Self {
            total: statement.total,
            currency: statement.currency.clone(),
            blockers: statement.blockers.clone(),
            posted_in: statement.posted_in,
            review: statement.review,
            was_done,
            changes: None,
            invoices: invoices.collect(),
        }
    }
}

impl JobResult {
    pub fn of(reply: &impl Printable) -> Result<Self> {
        let mut piece_formats = Vec::new();
        let mut pieces = Vec::new();
        let mut short_text = |format| -> Result<String> {
            let text = TextPacker::pack(|out| write(format, reply, out))?;
            piece_formats.extend(text.pieces.iter().map(|_| format));
            pieces.extend(text.pieces);
            Ok(text.short)
        };
        let table = short_text(Format::Table)?;
        let json = short_text(Format::Json)?;
        let csv = short_text(Format::Csv)?;
        let is_blocked = reply.is_blocked();
        Ok(Self { table, json, csv, piece_formats, pieces, is_blocked, totals: None })
    }

    /// A run of a closed period gives its close.
    pub fn of_run(statement: &Statement) -> Result<Self> {
        let totals = StatementTotals::new(statement, &[], statement.status != Status::Draft);
        Ok(Self { totals: Some(totals), ..Self::of(&Summary(statement))? })
    }

    pub fn of_close(closed: &Closed) -> Result<Self> {
        let was_done = closed.outcome == CloseOutcome::ClosedAlready;
        let totals = StatementTotals::new(&closed.statement, &closed.invoices, was_done);
        Ok(Self { totals: Some(totals), ..Self::of(closed)? })
    }

    pub fn of_restatement(restated: &Restated) -> Result<Self> {
        let was_done = restated.outcome == RestateOutcome::Unchanged;
        let totals = StatementTotals {
            changes: Some(restated.changes.clone()),
            ..StatementTotals::new(&restated.statement, &restated.invoices, was_done)
        };
        Ok(Self { totals: Some(totals), ..Self::of(restated)? })
    }

    /// `failed` makes the error for a failure to write.
    pub fn write_text(
        &self,
        format: Format,
        out: &mut impl Write,
        failed: impl Fn(std::io::Error) -> Error,
    ) -> Result<()> {
        let short = match format {
            Format::Table => &self.table,
            Format::Json => &self.json,
            Format::Csv => &self.csv,
        };
        out.write_all(short.as_bytes()).map_err(&failed)?;
        let pieces = self.pieces.iter().zip(&self.piece_formats);
        for (piece, _) in pieces.filter(|(_, own)| **own == format) {
            out.write_all(&piece.unpack()?).map_err(&failed)?;
        }
        Ok(())
    }

    /// Its fields as a blob, and then each piece.
    pub fn pack(&self) -> Result<Vec<u8>> {
        let fields = Blob::pack(&serde_json::to_vec(self).map_err(Error::corrupt)?)?;
        let mut bytes = Vec::new();
        for blob in [&fields].into_iter().chain(&self.pieces) {
            blob.append_to(&mut bytes);
        }
        Ok(bytes)
    }

    pub fn unpack(mut bytes: &[u8]) -> Result<Self> {
        let mut next_blob =
            || Blob::take_first(&mut bytes).ok_or_else(|| Error::corrupt("a job has no result"));
        let fields: Self =
            serde_json::from_slice(&next_blob()?.unpack()?).map_err(Error::corrupt)?;
        let pieces = fields.piece_formats.iter().map(|_| next_blob()).collect::<Result<_>>()?;
        Ok(Self { pieces, ..fields })
    }
}
