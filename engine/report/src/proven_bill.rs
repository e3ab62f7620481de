//! What a team's proof shows, once it has been checked.

use std::collections::BTreeMap;

use chargebook_format::calendar::Period;
use chargebook_format::log::{BillProof, Checkpoint, Verifier};
use chargebook_format::{Error, Result};
use serde::Serialize;

use crate::{Figure, LineRow};

#[derive(Clone, Debug, Serialize)]
pub struct ProvenBill {
    /// Empty if the proof has no lines, like `currency`.
    pub tenant: String,
    pub period: Period,
    pub currency: String,
    pub total: Figure,
    pub lines: Vec<LineRow>,
    pub origin: String,
    pub log_size: u64,
    /// Whether the checkpoint is signed by a key that the reader gave.
    pub signer_checked: bool,
}

impl ProvenBill {
    /// With no `keys`, the signer is not checked.
    pub fn check(proof: &BillProof, keys: &[Verifier]) -> Result<Self> {
        let corrupt = |cause: &str| Error::Corrupt(cause.to_owned());
        let checkpoint: Checkpoint =
            proof.checkpoint.parse().map_err(|_| corrupt("it has no checkpoint"))?;
        if !keys.is_empty() && !keys.iter().any(|key| checkpoint.is_signed_by(key)) {
            return Err(Error::refused(
                "the proof is not signed by that key",
                "check where the proof came from, and use the key that the tenant had when it was made",
            ));
        }
        let closings = proof.closings.iter().map(|proven| proven.check(&checkpoint));
        let closings = closings.collect::<Result<Vec<_>>>()?;
        let period = closings.last().ok_or_else(|| corrupt("it has no close"))?.posted_in;
        let is_in_order = proof.closings.is_sorted_by(|a, b| a.header.index < b.header.index);
        if !is_in_order || closings.iter().any(|closing| closing.posted_in != period) {
            return Err(corrupt("its closings are not those of one month, each once"));
        }
        let mut lines = Vec::new();
        for (proven, closing) in proof.closings.iter().zip(closings) {
            let corrects = Some(closing.period).filter(|corrected| *corrected != period);
            for bill in proven.bills.iter().map(|proven| &proven.bill) {
                let row =
                    |line| LineRow::new(line, closing.period, &bill.currency, &BTreeMap::new());
                lines.extend(bill.lines.iter().map(|line| LineRow { corrects, ..row(line) }));
            }
        }
        lines.sort_by(|a, b| (a.corrects, &a.cost_center).cmp(&(b.corrects, &b.cost_center)));
        let first =
            proof.closings.iter().flat_map(|proven| &proven.bills).map(|it| &it.bill).next();
        let total = lines.iter().map(|line| line.money).sum();
        Ok(Self {
            tenant: first.map(|bill| bill.tenant.clone()).unwrap_or_default(),
            period,
            currency: first.map(|bill| bill.currency.code.clone()).unwrap_or_default(),
            total: first.map_or(Figure::ZERO, |bill| Figure::money(total, &bill.currency)),
            lines,
            origin: checkpoint.origin,
            log_size: checkpoint.size,
            signer_checked: !keys.is_empty(),
        })
    }
}
