//! A tenant's log: everything that was done to its rules, facts and ledger, in order, as an
//! RFC 6962 Merkle tree with signed checkpoints.

mod bill_proof;
mod bills;
mod checkpoint;
mod header;
mod history;
mod invoice_proof;
mod invoices;
mod keys;
mod leaf;
pub mod merkle;
mod part;
mod person;
mod salt;

pub use self::bill_proof::{BillProof, ProvenClosing};
pub use self::bills::{BillsRoot, PlacedBill, TeamBill, TeamBills};
pub use self::checkpoint::{Checkpoint, Signer, Verifier, base64, from_base64};
pub use self::header::{ClosingHeader, Header, SealedLeaf};
pub use self::history::History;
pub use self::invoice_proof::InvoiceProof;
pub use self::invoices::InvoicesRoot;
pub use self::keys::{KeyChain, LoggedKey};
pub use self::leaf::{
    Approval, CarryOver, Closing, CorrectedUnder, Event, KeyChange, Leaf, ManualEntry, Note,
    OtherRules, Receipt, Recoding, RecordsVoid, RulesChange, SourceFactsLoad, SourceVoid,
    UsageLoad,
};
pub use self::part::{Change, Months, Part, RowsChange, SaltedCarry, Scope, UsageChange};
pub use self::person::{ApprovedProposal, Authentication, Identity, Person};
pub use self::salt::derived_salt;
