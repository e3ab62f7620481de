//! `invoices` and `export invoices`: what was issued for a period, or what its draft would issue.

use std::collections::BTreeSet;

use chargebook_base::error::{Kind, Result};
use chargebook_format::calendar::{Period, PeriodOrRange};
use chargebook_format::ledger::Invoice;
use chargebook_format::log::InvoiceProof;
use chargebook_format::words::excerpt;
use chargebook_report::{InvoiceList, MonthState, Status, customers_beyond};
use chargebook_sdk::abi::fold;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::context::Viewer;
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::stored::invoices::{UnpostedRun, issued_by, issued_for};
use crate::stored::log::history;
use crate::stored::period::StoredPeriod;
use crate::stored::range::{coverage, nothing_run};
use crate::stored::rules::tree_of;
use crate::stored::signing::latest_checkpoint;
use crate::stored::view::View;

/// The month, or the months of the range that have been run.
fn periods(viewer: &Viewer<'_>, asked: PeriodOrRange) -> Result<Vec<Period>> {
    let range = match asked {
        PeriodOrRange::Period(period) => return Ok(vec![period]),
        PeriodOrRange::Range(range) => range,
    };
    let coverage = coverage(viewer.unfiltered(), range)?;
    let periods = coverage.periods(MonthState::is_counted);
    if periods.is_empty() { Err(nothing_run(&coverage)) } else { Ok(periods) }
}

/// A limited viewer sees a customer's invoices only if all its cost centers are theirs.
fn visible_invoices(
    viewer: &Viewer<'_>,
    stored: &StoredPeriod<'_>,
    asked: PeriodOrRange,
) -> Result<Vec<Invoice>> {
    let StoredPeriod { run, rules, closings, period, .. } = stored;
    let read = viewer.unfiltered().read(|db| match stored.status {
        Status::Draft => {
            UnpostedRun { run, facts: &db.document(run.facts)?, rules }.draft_invoices(db)
        }
        _ => issued_for(db, closings, *period),
    });
    let is_draft_in_range =
        stored.status == Status::Draft && asked != PeriodOrRange::Period(*period);
    let mut invoices = match read {
        // A draft that still lacks an exchange rate must not hide what other months have issued.
        Err(error) if error.kind == Kind::Invalid && is_draft_in_range => {
            viewer.unfiltered().progress().warn_anyone(&format!(
                "{period} is left out, as its draft cannot be invoiced yet; `chargebook invoices {period}` says why"
            ));
            Vec::new()
        }
        read => read?,
    };
    if let Some(tops) = viewer.limit() {
        let hidden = customers_beyond(invoices.iter(), &tree_of(rules)?, tops);
        invoices.retain(|invoice| !hidden.contains(&*fold(&invoice.customer.key)));
    }
    Ok(invoices)
}

/// A closed period has what its close and its restatements issued. A draft's have no numbers.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetInvoices {
    pub period: PeriodOrRange,
}

impl Operation for GetInvoices {
    const ENDPOINT: Endpoint = Endpoint {
        id: "invoices",
        route: "GET /periods/{period}/invoices",
        access: Access::BILLS,
        body: Body::None,
        summary: "The invoices and credit notes of a period",
    };
}

impl UseCase for GetInvoices {
    type Reply = InvoiceList;

    fn perform(self, viewer: &Viewer<'_>) -> Result<InvoiceList> {
        let mut invoices = Vec::new();
        for period in periods(viewer, self.period)? {
            let stored = StoredPeriod::open(viewer, period, View::Closed)?;
            stored.warn_if_draft();
            invoices.extend(visible_invoices(viewer, &stored, self.period)?);
        }
        Ok(invoices.iter().collect())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum InvoiceForm {
    Pdf,
    Ubl,
    /// The signed file.
    Proof,
}

pub enum InvoiceDocument {
    Draft(Box<Invoice>),
    Issued(Box<InvoiceProof>),
}

impl InvoiceDocument {
    pub fn invoice(&self) -> &Invoice {
        match self {
            Self::Draft(invoice) => invoice,
            Self::Issued(proof) => &proof.invoice,
        }
    }
}

/// Keeps only the invoice with that number, if one is asked for.
pub(crate) fn only_numbered(
    mut documents: Vec<InvoiceDocument>,
    number: Option<&str>,
    period: PeriodOrRange,
) -> Result<Vec<InvoiceDocument>> {
    let Some(number) = number else { return Ok(documents) };
    documents.retain(|document| document.invoice().number.eq_ignore_ascii_case(number));
    if documents.is_empty() {
        return Err(Kind::Missing.because(
            format!("{period} has no invoice `{}`", excerpt(number, 40)),
            format!("`chargebook invoices {period}` lists them"),
        ));
    }
    Ok(documents)
}

/// The reply is a zip file, or with both `number` and `as` the one file. A draft has only PDFs.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExportInvoices {
    pub period: PeriodOrRange,
    /// Only the invoice or credit note with this number.
    pub number: Option<String>,
    /// Only files of this form.
    #[serde(rename = "as")]
    pub form: Option<InvoiceForm>,
    /// A zip file, even for one file.
    #[serde(default)]
    pub folder: bool,
}

impl Operation for ExportInvoices {
    const ENDPOINT: Endpoint = Endpoint {
        id: "export_invoices",
        route: "GET /periods/{period}/exports/invoices",
        access: Access::BILLS,
        body: Body::None,
        summary: "Each invoice as PDF, as UBL, and as a signed file with its proof",
    };
}

impl UseCase for ExportInvoices {
    type Reply = Vec<InvoiceDocument>;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Vec<InvoiceDocument>> {
        let mut documents = Vec::new();
        for period in periods(viewer, self.period)? {
            let stored = StoredPeriod::open(viewer, period, View::Closed)?;
            let visible = visible_invoices(viewer, &stored, self.period)?;
            stored.warn_if_draft();
            if stored.status != Status::Draft {
                documents.extend(signed(viewer, &stored, &visible)?);
            } else if self.form.is_none_or(|form| form == InvoiceForm::Pdf) {
                documents.extend(visible.into_iter().map(Box::new).map(InvoiceDocument::Draft));
            } else if self.period == PeriodOrRange::Period(period) {
                return Err(Kind::Conflict.because(
                    format!("{period} is not closed, and a draft invoice has only a PDF"),
                    format!("close it with `chargebook close {period}`"),
                ));
            }
        }
        only_numbered(documents, self.number.as_deref(), self.period)
    }
}

/// The `wanted` invoices of a closed period, each with its proof against the latest checkpoint.
fn signed(
    viewer: &Viewer<'_>,
    stored: &StoredPeriod<'_>,
    wanted: &[Invoice],
) -> Result<Vec<InvoiceDocument>> {
    let numbers: BTreeSet<&String> = wanted.iter().map(|invoice| &invoice.number).collect();
    if numbers.is_empty() {
        return Ok(Vec::new());
    }
    viewer.unfiltered().read(|db| {
        let checkpoint = latest_checkpoint(db)?;
        let history = history(db, checkpoint.size)?;
        let mut proofs = Vec::new();
        for closing in stored.closings.of(stored.period) {
            let invoices = issued_by(db, closing)?;
            proofs.extend(InvoiceProof::all(&history, &checkpoint, closing.leaf.index, &invoices)?);
        }
        proofs.retain(|proof| numbers.contains(&proof.invoice.number));
        Ok(proofs.into_iter().map(Box::new).map(InvoiceDocument::Issued).collect())
    })
}
