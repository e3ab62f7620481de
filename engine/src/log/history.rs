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
    /// Each key, and the leaf that brought it in. Each was endorsed by the one before.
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

impl History {
    /// The public key that signs from the last leaf on, or nothing if there is none yet.
    pub fn latest_key(&self) -> String {
        self.keys.last().map(|(_, key)| key.to_string()).unwrap_or_default()
    }

    pub fn read<B: AsRef<[u8]>>(encoded: impl IntoIterator<Item = B>) -> Result<Self> {
        let (mut history, mut frontier, mut last_closed) =
            (Self::default(), Frontier::default(), None);
        let mut first_closed = None;
        for (bytes, index) in encoded.into_iter().zip(0..) {
            let wrong = |cause: &str| Error::Corrupt(format!("leaf {index} of the log {cause}"));
            let leaf = Leaf::read(bytes.as_ref()).map_err(|error| match error {
                Error::Unsupported(_) => error,
                _ => wrong("cannot be read"),
            })?;
            let first_open = last_closed.map(Period::next);
            match &leaf.event {
                _ if leaf.index != index => return Err(wrong("is out of its place")),
                Event::Close(closing) | Event::Restate(closing) if closing.facts_at > index => {
                    return Err(wrong("rests on later leaves"));
                }
                Event::Close(closing) if last_closed >= Some(closing.period) => {
                    return Err(wrong(&format!(
                        "closes {} a second time, or out of order",
                        closing.period
                    )));
                }
                Event::Close(closing)
                    if first_open.is_some_and(|next| next != closing.period)
                        || closing.posted_in != closing.period =>
                {
                    return Err(wrong(&format!("closes {} out of order", closing.period)));
                }
                Event::Close(closing) => {
                    (first_closed, last_closed) =
                        (first_closed.or(Some(closing.period)), Some(closing.period))
                }
                Event::Restate(closing)
                    if Some(closing.posted_in) != first_open
                        || !(first_closed..=last_closed).contains(&Some(closing.period)) =>
                {
                    return Err(wrong(
                        "restates a period that is not closed, or posts into one that is",
                    ));
                }
                Event::Key(change) => {
                    let key: Verifier =
                        change.key.parse().map_err(|_| wrong("has no valid key"))?;
                    let endorsed = match (history.keys.last(), &change.endorsement) {
                        (Some((_, old)), Some(signature)) => {
                            old.name == key.name
                                && old.signed(
                                    &handover(&change.key, index, &frontier.root()),
                                    signature,
                                )
                        }
                        (old, signature) => old.is_none() && signature.is_none(),
                    };
                    if !endorsed {
                        return Err(wrong(
                            "brings in a key that the one before it did not sign for",
                        ));
                    }
                    history.keys.push((index, key));
                }
                _ => {}
            }
            let hash = leaf_hash(bytes.as_ref());
            frontier.push(hash);
            history.leaves.push(leaf);
            history.hashes.push(hash);
            history.roots.push(frontier.root());
        }
        Ok(history)
    }

    /// Why the checkpoint is not one of this log, if it is not. The words follow "the checkpoint".
    pub fn dispute(&self, checkpoint: &Checkpoint) -> Option<String> {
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
