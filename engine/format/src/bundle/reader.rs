//! Reads a bundle, which may be anyone's.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::members::{MAX_TEXT_BYTES, Members, Source, corrupt};
use super::{
    CHECKPOINT, FORMAT, LABEL, LABEL_START, LOG, MAX_LOG_BYTES, NOTE, NOTE_TEXT, blob_name, label,
    proof_name, proof_text, stamp_name, stamped_checkpoint_name,
};
use crate::blob::{Blob, Hash, MAX_BLOB_BYTES};
use crate::calendar::Period;
use crate::codec::{Canonical, Document};
use crate::log::merkle::{Frontier, Node, leaf_hash, proven_root};
use crate::log::{Checkpoint, Closing, History, Leaf, from_base64};
use crate::month::ClosedMonth;
use crate::words::excerpt;
use crate::{Error, Result};

/// A bundle whose log is sound, and is the one that its checkpoint signs.
pub struct Bundle {
    members: Mutex<Members>,
    pub period: Period,
    /// Whether the first release wrote it.
    pub is_first_format: bool,
    pub checkpoint: Checkpoint,
    pub history: History,
    pub month: ClosedMonth,
    pub stamps: Vec<StampedCheckpoint>,
}

/// A checkpoint of the bundle's log, with an RFC 3161 token that has not been looked into.
pub struct StampedCheckpoint {
    pub checkpoint: Checkpoint,
    pub token: Vec<u8>,
}

/// The number of the format, and the period.
fn read_label(text: &str) -> Result<(u32, Period)> {
    let mut lines = text.lines();
    let format = lines.next().and_then(|line| line.strip_prefix(LABEL_START)?.parse::<u32>().ok());
    if let Some(format) = format.filter(|format| *format > FORMAT) {
        return Err(Error::Unsupported(format!("bundle format {format}")));
    }
    let period = lines.next().and_then(|period| period.parse().ok());
    format
        .zip(period)
        .filter(|(format, period)| *format > 0 && label(*format, *period) == text)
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

fn read_blob(members: &Mutex<Members>, hash: Hash, limit: usize) -> Result<Vec<u8>> {
    // Data that does not compress grows a little.
    let packed = lock(members).read(&blob_name(hash), limit + limit / 64)?;
    Blob { hash, packed }.unpack_within(limit)
}

fn lock(members: &Mutex<Members>) -> MutexGuard<'_, Members> {
    members.lock().unwrap_or_else(PoisonError::into_inner)
}

fn read_checkpoint(members: &mut Members, name: &str) -> Result<Checkpoint> {
    let text = members.text(name)?;
    let checkpoint = text.parse().ok().filter(|checkpoint: &Checkpoint| {
        checkpoint.to_string() == text && checkpoint.signatures.len() == 1
    });
    checkpoint.ok_or_else(|| corrupt(format!("its member `{name}` is not a checkpoint")))
}

/// The stamped checkpoints, the oldest first. Each must be a checkpoint of this log.
fn read_stamps(members: &mut Members, history: &History) -> Result<Vec<StampedCheckpoint>> {
    let size_in = |name: &String| name.strip_prefix("stamps/")?.split_once('.')?.0.parse().ok();
    let sizes: BTreeSet<u64> = members.unread.iter().filter_map(size_in).collect();
    let mut stamps = Vec::new();
    for size in sizes {
        let name = stamped_checkpoint_name(size);
        let checkpoint = read_checkpoint(members, &name)?;
        let misnamed = (checkpoint.size != size).then(|| "is of another size".to_owned());
        if let Some(cause) = history.check_checkpoint(&checkpoint).or(misnamed) {
            return Err(corrupt(format!("the stamped checkpoint `{name}` {cause}")));
        }
        let token = members.read(&stamp_name(size), MAX_TEXT_BYTES)?;
        stamps.push(StampedCheckpoint { checkpoint, token });
    }
    Ok(stamps)
}

impl Bundle {
    pub fn open(source: impl Source + 'static) -> Result<Self> {
        let mut members = Members::open(Box::new(source))?;
        let (format, period) = read_label(&members.text(LABEL)?)?;
        if members.text(NOTE)? != NOTE_TEXT {
            return Err(corrupt(format!("its member `{NOTE}` was changed")));
        }
        let checkpoint = read_checkpoint(&mut members, CHECKPOINT)?;
        let log = members.read(LOG, MAX_LOG_BYTES)?;
        let members = Mutex::new(members);
        let fetch = |hash| read_blob(&members, hash, MAX_BLOB_BYTES);
        let history = History::read(leaves(&log), &fetch).map_err(|error| match error {
            // One changed byte can look like a newer event.
            Error::Unsupported(_) if root(&log) != checkpoint.root => {
                corrupt("its checkpoint does not match its log")
            }
            error => error,
        })?;
        let extra =
            (history.size() > checkpoint.size).then(|| "does not cover all of the log".to_owned());
        if let Some(cause) = history.check_checkpoint(&checkpoint).or(extra) {
            return Err(corrupt(format!("its checkpoint {cause}")));
        }
        let is_first_format = format == 1;
        if is_first_format && history.plain_size() < history.size() {
            return Err(corrupt(format!("`{LABEL}` names an older format than its log has")));
        }
        let month = ClosedMonth::read(&history, period, is_first_format, &fetch)?;
        let stamps = read_stamps(&mut lock(&members), &history)?;
        Ok(Self { members, period, is_first_format, checkpoint, history, month, stamps })
    }

    fn members(&self) -> MutexGuard<'_, Members> {
        lock(&self.members)
    }

    /// The period's close, then its restatements.
    pub fn own(&self) -> impl DoubleEndedIterator<Item = (&Leaf, &Closing)> {
        self.month.log.own()
    }

    /// The restatements of earlier periods that posted into this one.
    pub fn incoming(&self) -> impl Iterator<Item = (&Leaf, &Closing)> {
        self.month.log.incoming()
    }

    pub fn blob(&self, hash: Hash, limit: usize) -> Result<Vec<u8>> {
        read_blob(&self.members, hash, limit)
    }

    /// Like `blob`, with the limit that holds for any blob.
    pub fn fetch(&self, hash: Hash) -> Result<Vec<u8>> {
        self.blob(hash, MAX_BLOB_BYTES)
    }

    pub fn document<T: Document>(&self, hash: Hash) -> Result<T> {
        T::decode(&self.fetch(hash)?)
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
