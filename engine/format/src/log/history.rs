//! A whole log, read and found to be one that Chargebook could have written.

use super::merkle::{Frontier, Node, leaf_hash};
use super::{Checkpoint, Closing, Event, KeyChange, Leaf, Signer, Verifier, base64};
use crate::calendar::Period;
use crate::{Error, Result};

#[derive(Default)]
pub struct History {
    pub leaves: Vec<Leaf>,
    pub hashes: Vec<Node>,
    /// The root after each leaf.
    roots: Vec<Node>,
    /// Each key, and the leaf that brought it in. Each key was endorsed by the key before.
    pub keys: Vec<(u64, Verifier)>,
}

/// What an old key signs to hand over. It covers the log so far, which the new key cannot then rewrite.
fn handover(new_key: &str, size: u64, root: &Node) -> String {
    format!("chargebook/rotation/1\n{size}\n{}\n{new_key}\n", base64(root))
}

impl KeyChange {
    /// For the leaf that follows a log of that size and root.
    pub fn new(key: &Verifier, old: Option<&Signer>, size: u64, root: &Node) -> Self {
        let key = key.to_string();
        Self { endorsement: old.map(|old| old.sign(&handover(&key, size, root))), key }
    }
}

/// The periods that the leaves so far have closed. The words of its errors follow "the leaf".
#[derive(Default)]
struct ClosedPeriods {
    first: Option<Period>,
    last: Option<Period>,
}

impl ClosedPeriods {
    fn close(&mut self, closing: &Closing) -> Result<(), String> {
        let period = closing.period;
        if self.last >= Some(period) {
            return Err(format!("closes {period} a second time, or out of order"));
        }
        if self.last.is_some_and(|last| last.next() != period) || closing.posted_in != period {
            return Err(format!("closes {period} out of order"));
        }
        self.first.get_or_insert(period);
        self.last = Some(period);
        Ok(())
    }

    fn check_restatement(&self, closing: &Closing) -> Result<(), String> {
        let is_closed = (self.first..=self.last).contains(&Some(closing.period));
        if is_closed && Some(closing.posted_in) == self.last.map(Period::next) {
            return Ok(());
        }
        Err("restates a period that is not closed, or posts into one that is".to_owned())
    }
}

impl History {
    /// The public key that signs from the last leaf on, or nothing if there is none yet.
    pub fn latest_key(&self) -> String {
        self.keys.last().map(|(_, key)| key.to_string()).unwrap_or_default()
    }

    pub fn read<B: AsRef<[u8]>>(encoded: impl IntoIterator<Item = B>) -> Result<Self> {
        let mut history = Self::default();
        let mut frontier = Frontier::default();
        let mut closed = ClosedPeriods::default();
        for (bytes, index) in encoded.into_iter().zip(0..) {
            let corrupt = |cause: &str| Error::Corrupt(format!("leaf {index} of the log {cause}"));
            let leaf = Leaf::read(bytes.as_ref()).map_err(|error| match error {
                Error::Unsupported(_) => error,
                _ => corrupt("cannot be read"),
            })?;
            if leaf.index != index {
                return Err(corrupt("is out of its place"));
            }
            if leaf.event.closing().is_some_and(|closing| closing.facts_at > index) {
                return Err(corrupt("rests on later leaves"));
            }
            let checked = match &leaf.event {
                Event::Close(closing) => closed.close(closing),
                Event::Restate(closing) => closed.check_restatement(closing),
                Event::Key(change) => history.add_key(change, index, &frontier.root()),
                _ => Ok(()),
            };
            checked.map_err(|cause| corrupt(&cause))?;
            let hash = leaf_hash(bytes.as_ref());
            frontier.push(hash);
            history.leaves.push(leaf);
            history.hashes.push(hash);
            history.roots.push(frontier.root());
        }
        Ok(history)
    }

    /// `root` is the log's root before the leaf. The words of an error follow "the leaf".
    fn add_key(&mut self, change: &KeyChange, index: u64, root: &Node) -> Result<(), String> {
        let key: Verifier = change.key.parse().map_err(|_| "has no valid key")?;
        let is_endorsed = match (self.keys.last(), &change.endorsement) {
            (Some((_, old)), Some(signature)) => {
                old.name == key.name && old.signed(&handover(&change.key, index, root), signature)
            }
            (None, None) => true,
            (Some(_), None) | (None, Some(_)) => false,
        };
        if !is_endorsed {
            return Err("brings in a key that the one before it did not sign for".to_owned());
        }
        self.keys.push((index, key));
        Ok(())
    }

    /// Why the checkpoint is not one of this log, if it is not. The words follow "the checkpoint".
    pub fn check_checkpoint(&self, checkpoint: &Checkpoint) -> Option<String> {
        let size = checkpoint.size;
        let key = self.keys.iter().rfind(|(index, _)| *index < size).map(|(_, key)| key);
        match size.checked_sub(1).and_then(|last| self.roots.get(last as usize)) {
            _ if self.keys.first().is_some_and(|(_, key)| key.name != checkpoint.origin) => {
                Some("is another log's".to_owned())
            }
            None => Some(format!(
                "covers {size} leaves, and this log has {}: it is later than the log, or leaves were removed",
                self.leaves.len()
            )),
            Some(root) if *root != checkpoint.root => Some(format!(
                "does not match the first {size} leaves of this log: history was rewritten"
            )),
            _ if !key.is_some_and(|key| checkpoint.is_signed_by(key)) => {
                Some("is not signed by the log's key of that time".to_owned())
            }
            _ => None,
        }
    }

    /// Every close and restatement, in order.
    pub fn closings(&self) -> impl DoubleEndedIterator<Item = (&Leaf, &Closing)> {
        self.leaves.iter().filter_map(|leaf| Some((leaf, leaf.event.closing()?)))
    }
}
