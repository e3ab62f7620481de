//! The input is a team's proof or a signed invoice, and under the golden key only true ones pass.
//! Or it is a bare bill or invoice, which is given a sound proof first, since anyone can sign one.

#![no_main]

use std::slice::from_ref;

use chargebook_app::facts::supplier_invoice::read_signed_invoice;
use chargebook_format::codec::Document;
use chargebook_format::ledger::Invoice;
use chargebook_format::log::{BillProof, TeamBill};
use chargebook_fuzz::documents::decoded;
use chargebook_fuzz::proofs::{PROOFS, team_bills};
use chargebook_report::{InvoiceSummary, ProvenBill};

/// Whether it passes with no key given.
fn check_bill_proof(proof: &BillProof) -> bool {
    let Ok(proven) = ProvenBill::check(proof, &[]) else { return false };
    assert_eq!(proven.lines.len(), team_bills(proof).map(|bill| bill.lines.len()).sum::<usize>());
    serde_json::to_string(&proven).unwrap();
    if ProvenBill::check(proof, from_ref(&PROOFS.key)).is_ok() {
        let is_true = |bill| PROOFS.bills.iter().flat_map(team_bills).any(|known| known == bill);
        assert!(team_bills(proof).all(is_true));
    }
    true
}

fn check_signed_invoice(bytes: &[u8]) -> bool {
    let Ok(proven) = read_signed_invoice("invoice.proof", bytes) else { return false };
    serde_json::to_string(&InvoiceSummary::new(&proven.invoice)).unwrap();
    // What `import invoice` books.
    proven.invoice.currency().decimal(proven.invoice.net());
    if proven.is_signed_by(from_ref(&PROOFS.key)) {
        assert!(PROOFS.invoices.iter().any(|known| known.invoice == proven.invoice));
    }
    true
}

fn check_true_proofs() {
    assert!(PROOFS.bills.iter().all(check_bill_proof));
    assert!(PROOFS.invoices.iter().all(|proof| check_signed_invoice(&proof.encode())));
}

libfuzzer_sys::fuzz_target!(init: check_true_proofs(), |input: &[u8]| {
    if let Some(bill) = decoded::<TeamBill>(input) {
        assert!(check_bill_proof(&PROOFS.proving(bill)));
    } else if let Some(invoice) = decoded::<Invoice>(input) {
        assert!(check_signed_invoice(&PROOFS.signing(invoice).encode()));
    } else if let Some(proof) = decoded::<BillProof>(input) {
        check_bill_proof(&proof);
    } else {
        check_signed_invoice(input);
    }
});
