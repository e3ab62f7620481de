//! A log's keys. Each was handed over to by the key before it, unless that key was declared lost.

use super::merkle::Node;
use super::{Event, KeyChange, Leaf, Signer, Verifier, base64};

pub struct LoggedKey {
    /// The leaf that brought the key in.
    pub leaf: Leaf,
    pub key: Verifier,
    /// Whether the key before it was lost, so that no earlier key vouches for this one.
    pub breaks_trust: bool,
}

#[derive(Default)]
pub struct KeyChain {
    /// The oldest first.
    pub all: Vec<LoggedKey>,
}

/// What an old key signs to hand over. It covers the log so far, which the new key cannot then rewrite.
fn handover(new_key: &str, size: u64, root: &Node) -> String {
    format!("chargebook/rotation/1\n{size}\n{}\n{new_key}\n", base64(root))
}

impl KeyChange {
    /// For the leaf that follows a log of that size and root.
    pub fn new(key: &Verifier, old: Option<&Signer>, size: u64, root: &Node) -> Self {
        let key = key.to_string();
        let endorsement = old.map(|old| old.sign(&handover(&key, size, root)));
        Self { key, endorsement, replaces_lost: false }
    }
}

impl KeyChain {
    /// `root` is the log's root before the leaf. The words of an error follow "the leaf".
    pub(super) fn add(&mut self, leaf: Leaf, root: &Node) -> Result<(), &'static str> {
        let Event::Key(change) = &leaf.event else { return Err("has no valid key") };
        let key: Verifier = change.key.parse().map_err(|_| "has no valid key")?;
        let old = self.all.last().map(|logged| &logged.key);
        let is_sound = match (old, &change.endorsement) {
            (Some(old), _) if old.name != key.name => false,
            (Some(old), Some(signature)) => {
                !change.replaces_lost
                    && old.signed(&handover(&change.key, leaf.index, root), signature)
            }
            (Some(_), None) => change.replaces_lost && !leaf.reason.is_empty(),
            (None, endorsement) => endorsement.is_none() && !change.replaces_lost,
        };
        if !is_sound {
            return Err("brings in a key that the one before it did not sign for");
        }
        let breaks_trust = change.replaces_lost;
        self.all.push(LoggedKey { leaf, key, breaks_trust });
        Ok(())
    }

    /// The key that signs a checkpoint of that size.
    pub fn at(&self, size: u64) -> Option<&Verifier> {
        self.all.iter().rfind(|logged| logged.leaf.index < size).map(|logged| &logged.key)
    }

    /// The public key that signs from the last leaf on, or nothing if there is none yet.
    pub fn latest(&self) -> String {
        self.at(u64::MAX).map(Verifier::to_string).unwrap_or_default()
    }

    /// The keys that vouch for the latest: itself, and those before it back to the last break of trust.
    pub fn unbroken(&self) -> &[LoggedKey] {
        let last_break = self.all.iter().rposition(|logged| logged.breaks_trust);
        &self.all[last_break.unwrap_or(0)..]
    }
}
