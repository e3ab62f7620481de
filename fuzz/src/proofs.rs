//! The true bill proofs and signed invoices of the golden bundle, and those of a dishonest signer.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use chargebook_format::blob::Hash;
use chargebook_format::calendar::Period;
use chargebook_format::codec::Document;
use chargebook_format::ledger::{Invoice, Movements};
use chargebook_format::log::{
    BillProof, Header, InvoiceProof, InvoicesRoot, ProvenClosing, Signer, TeamBill, TeamBills,
    Verifier, merkle,
};
use chargebook_format::record::Run;
use chargebook_format::rules::{Rules, Tree};

use crate::golden::SEALED;

pub static PROOFS: LazyLock<Proofs> = LazyLock::new(Proofs::of_golden_bundle);

pub struct Proofs {
    /// The key that signed them.
    pub key: Verifier,
    /// One for each month that the bundle's closings posted in, with every team's bills.
    pub bills: Vec<BillProof>,
    pub invoices: Vec<InvoiceProof>,
}

/// The checkpoint of a log that has only this leaf, under a made-up key.
fn checkpoint_of(header: &Header) -> String {
    let root = merkle::leaf_hash(&header.encode());
    Signer::new("chargebook/fuzz", &[7; 32]).checkpoint(1, root).to_string()
}

pub fn team_bills(proof: &BillProof) -> impl Iterator<Item = &TeamBill> {
    proof.closings.iter().flat_map(|closing| &closing.bills).map(|proven| &proven.bill)
}

impl Proofs {
    fn of_golden_bundle() -> Self {
        let bundle = &SEALED.bundle;
        let (history, checkpoint) = (&bundle.history, &bundle.checkpoint);
        let mut by_month: BTreeMap<Period, Vec<ProvenClosing>> = BTreeMap::new();
        let mut invoices = Vec::new();
        for (leaf, closing) in bundle.incoming().chain(bundle.own()) {
            let rules = match &closing.corrected {
                Some(corrected) => corrected.rules,
                None => bundle.document::<Run>(closing.run).unwrap().rules,
            };
            let rules: Rules = bundle.document(rules).unwrap();
            let tree = Tree::new(&rules.cost_centers).unwrap();
            let posted: Movements = bundle.document(closing.posted).unwrap();
            let salt = closing.bills.unwrap().salt;
            let bills = TeamBills::of(&posted, closing.period, &rules, &tree, salt);
            let header = &history.headers[leaf.index as usize];
            let proven = ProvenClosing::new(history, header, bills, |_| true);
            by_month.entry(closing.posted_in).or_default().push(proven);
            let signed = InvoiceProof::all(history, checkpoint, leaf.index, &posted.invoices);
            invoices.extend(signed.unwrap());
        }
        let proof = |closings| BillProof { checkpoint: checkpoint.to_string(), closings };
        Self {
            key: history.keys.at(checkpoint.size).unwrap().clone(),
            bills: by_month.into_values().map(proof).collect(),
            invoices,
        }
    }

    /// A sound proof of any bill, as the only one of a log's only leaf.
    pub fn proving(&self, bill: TeamBill) -> BillProof {
        let mut closing = self.bills[0].closings.last().unwrap().clone();
        closing.header.index = 0;
        closing.header.closing.as_mut().unwrap().bills = Hash(merkle::leaf_hash(&bill.encode()));
        closing.path.clear();
        closing.bill_count = 1;
        closing.bills.truncate(1);
        let only = &mut closing.bills[0];
        (only.bill, only.place, only.path) = (bill, 0, Vec::new());
        BillProof { checkpoint: checkpoint_of(&closing.header), closings: vec![closing] }
    }

    /// The same for any invoice.
    pub fn signing(&self, invoice: Invoice) -> InvoiceProof {
        let mut header = Header { index: 0, ..self.invoices[0].header.clone() };
        let closing = header.closing.as_mut().unwrap();
        closing.period = invoice.period;
        closing.invoices = InvoicesRoot::of(std::slice::from_ref(&invoice));
        let checkpoint = checkpoint_of(&header);
        InvoiceProof { checkpoint, header, header_path: vec![], invoice, place: 0, path: vec![] }
    }
}
