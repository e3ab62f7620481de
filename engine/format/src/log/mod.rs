//! A tenant's log: everything that was done to its rules, facts and ledger, in order, as an
//! RFC 6962 Merkle tree with signed checkpoints.

mod checkpoint;
mod history;
mod leaf;
pub mod merkle;

pub use self::checkpoint::{Checkpoint, Signer, Verifier, base64, from_base64};
pub use self::history::History;
pub use self::leaf::{
    Closing, Event, KeyChange, Leaf, ManualEntry, Note, Recoding, RecordsVoid, RulesChange,
    SourceFactsLoad, SourceVoid, UsageLoad,
};
