//! Reads a bundle, which may be anyone's.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::members::{Members, Source, corrupt};
use super::{
    CHECKPOINT, FORMAT, LABEL, LABEL_START, LOG, MAX_LOG_BYTES, NOTE, NOTE_TEXT, blob_name, label,
    proof_name, proof_text,
};
use crate::blob::{Blob, Hash, MAX_BLOB_BYTES};
use crate::calendar::Period;
use crate::codec::{Canonical, Document};
use crate::log::merkle::{Frontier, Node, leaf_hash, proven_root};
use crate::log::{Checkpoint, Closing, History, Leaf, from_base64};
use crate::words::excerpt;
use crate::{Error, Result};

/// A bundle whose log is sound, and is the one that its checkpoint signs.
pub struct Bundle {
    members: Mutex<Members>,
    pub period: Period,
    pub checkpoint: Checkpoint,
    pub history: History,
}

fn labelled_period(text: &str) -> Result<Period> {
    let mut lines = text.lines();
    let format = lines.next().and_then(|line| line.strip_prefix(LABEL_START)?.parse::<u32>().ok());
    if let Some(format) = format.filter(|format| *format > FORMAT) {
        return Err(Error::Unsupported(format!("bundle format {format}")));
    }
    let period = lines.next().and_then(|period| period.parse().ok());
    period
        .filter(|period| label(*period) == text)
        .ok_or_else(|| corrupt(format!("`{LABEL}` does not name a format and a month")))
}

/// The encoded leaves of `log.bin`. A leaf that is cut short comes as no bytes, and is the last.
fn leaves(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = (!rest.is_empty()).then(|| usize::get(&mut rest))?;
        let leaf = length.and_then(|length| rest.split_off(..length));
        if leaf.is_none_or(<[u8]>::is_empty) {
            rest = &[];
        }
        Some(leaf.unwrap_or_default())
    })
}

fn root(log: &[u8]) -> Node {
    let mut frontier = Frontier::default();
    for leaf in leaves(log) {
        frontier.push(leaf_hash(leaf));
    }
    frontier.root()
}

impl Bundle {
    pub fn open(source: impl Source + 'static) -> Result<Self> {
        let mut members = Members::open(Box::new(source))?;
        let text = members.text(LABEL)?;
        let period = labelled_period(&text)?;
        if members.text(NOTE)? != NOTE_TEXT {
            return Err(corrupt(format!("its member `{NOTE}` was changed")));
        }
        let text = members.text(CHECKPOINT)?;
        let checkpoint = text.parse().ok().filter(|checkpoint: &Checkpoint| {
            checkpoint.to_string() == text && checkpoint.signatures.len() == 1
        });
        let checkpoint = checkpoint
            .ok_or_else(|| corrupt(format!("its member `{CHECKPOINT}` is not a checkpoint")))?;
        let log = members.read(LOG, MAX_LOG_BYTES)?;
        let history = History::read(leaves(&log)).map_err(|error| match error {
            // One changed byte can look like a newer event.
            Error::Unsupported(_) if root(&log) != checkpoint.root => {
                corrupt("its checkpoint does not match its log")
            }
            error => error,
        })?;
        let extra = (history.leaves.len() as u64 > checkpoint.size)
            .then(|| "does not cover all of the log".to_owned());
        if let Some(cause) = history.check_checkpoint(&checkpoint).or(extra) {
            return Err(corrupt(format!("its checkpoint {cause}")));
        }
        let bundle = Self { members: Mutex::new(members), period, checkpoint, history };
        if bundle.own().next().is_none() {
            return Err(corrupt(format!("its log has no close of {period}")));
        }
        Ok(bundle)
    }

    fn members(&self) -> MutexGuard<'_, Members> {
        self.members.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The period's close, then its restatements.
    pub fn own(&self) -> impl DoubleEndedIterator<Item = (&Leaf, &Closing)> {
        self.history.closings().filter(|(_, closing)| closing.period == self.period)
    }

    /// The restatements of earlier periods that posted into this one.
    pub fn incoming(&self) -> impl Iterator<Item = (&Leaf, &Closing)> {
        self.history.closings().filter(|(_, closing)| {
            closing.posted_in == self.period && closing.period != self.period
        })
    }

    pub fn blob(&self, hash: Hash, limit: usize) -> Result<Vec<u8>> {
        // Data that does not compress grows a little.
        let packed = self.members().read(&blob_name(hash), limit + limit / 64)?;
        Blob { hash, packed }.unpack_within(limit)
    }

    pub fn document<T: Document>(&self, hash: Hash) -> Result<T> {
        T::decode(&self.blob(hash, MAX_BLOB_BYTES)?)
    }

    pub fn check_proof(&self, leaf: &Leaf) -> Result<()> {
        let name = proof_name(leaf.index);
        let index = leaf.index as usize;
        let text = self.members().text(&name)?;
        let proof: Option<Vec<Node>> = text.lines().map(from_base64).collect();
        let proof = proof.filter(|proof| proof_text(proof) == text);
        match proof.and_then(|proof| {
            proven_root(self.history.hashes[index], index, self.history.hashes.len(), &proof)
        }) {
            Some(root) if root == self.checkpoint.root => Ok(()),
            _ => Err(corrupt(format!(
                "`{name}` does not prove that leaf {index} is in the checkpoint"
            ))),
        }
    }

    /// Refuses a member that was never read. Call this after all that belongs has been read.
    pub fn check_nothing_else(&self) -> Result<()> {
        match self.members().unread.first() {
            Some(name) => Err(corrupt(format!(
                "its member `{}` was added: nothing in the log refers to it",
                excerpt(name, 100)
            ))),
            None => Ok(()),
        }
    }
}
