//! A bundle: a zip file with all that a replay of one period needs. `docs/formats.md` specifies it.

mod members;
mod reader;
mod writer;

pub use self::reader::{Bundle, StampedCheckpoint};
pub use self::writer::BundleWriter;
use crate::blob::Hash;
use crate::calendar::Period;
use crate::log::base64;
use crate::log::merkle::Node;

const FORMAT: u32 = 2;
const LABEL_START: &str = "chargebook bundle ";

const MAX_MEMBERS: usize = 4_000_000;
const MAX_LOG_BYTES: usize = 1 << 30;

const LABEL: &str = "bundle.txt";
const NOTE: &str = "README.txt";
const CHECKPOINT: &str = "checkpoint.txt";
const LOG: &str = "log.bin";

/// No signature covers the note, so it is fixed by the format and compared whole.
const NOTE_TEXT: &str = include_str!("note-1.txt");

fn label(format: u32, period: Period) -> String {
    format!("{LABEL_START}{format}\n{period}\n")
}

fn blob_name(hash: Hash) -> String {
    format!("blobs/{hash}.zst")
}

fn proof_name(leaf: u64) -> String {
    format!("proofs/{leaf}.txt")
}

fn stamped_checkpoint_name(size: u64) -> String {
    format!("stamps/{size}.txt")
}

fn stamp_name(size: u64) -> String {
    format!("stamps/{size}.tst")
}

/// A hash to a line, in base64.
pub fn proof_text(proof: &[Node]) -> String {
    proof.iter().map(|node| base64(node) + "\n").collect()
}
