//! What an auditor reads and takes away: explanations, the ledger, the log, exports and bundles.

pub mod bill_proof;
pub mod bundle;
pub mod bundled;
pub mod erp_journal;
pub mod evaluations;
pub mod explain;
pub mod export;
pub mod keys;
pub mod ledger;
pub mod overrides;
mod posting_check;
pub mod proof;
pub mod sample;
pub mod stamps;
pub mod trace;
pub mod verify;
pub mod verify_all;
