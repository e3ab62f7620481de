//! The log's keys and checkpoints: `key`, `checkpoint` and `proof`.

use chargebook_engine::log::merkle::{self, Node, leaf_hash};
use chargebook_engine::log::{Checkpoint, Event, History, KeyChange, Signer, Verifier, base64};
use serde::Serialize;

use super::App;
use crate::error::{Error, Kind, Result};
use crate::store::{Db, Location, NOW};

#[derive(Serialize, schemars::JsonSchema)]
pub struct Proof {
    /// The leaf that it proves to be in the checkpoint.
    pub leaf: Option<ProvenLeaf>,
    /// The size of the earlier checkpoint that it proves this one to extend.
    pub since: Option<u64>,
    pub hashes: Vec<String>,
    pub checkpoint: String,
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct ProvenLeaf {
    pub index: u64,
    pub hash: String,
}

fn hashes(db: &mut Db<'_>) -> Result<Vec<Node>> {
    Ok(db.leaves(NOW)?.iter().map(|leaf| leaf_hash(leaf)).collect())
}

/// The oldest first.
fn public_keys(db: &mut Db<'_>) -> Result<Vec<Verifier>> {
    let changes = db
        .leaves_of("key", NOW)?
        .into_iter()
        .filter_map(|leaf| if let Event::Key(change) = leaf.event { Some(change) } else { None });
    changes.map(|change| change.key.parse().map_err(Error::corrupt)).collect()
}

pub(super) fn latest_checkpoint(db: &mut Db<'_>) -> Result<Checkpoint> {
    db.latest_checkpoint()?.ok_or_else(|| {
        Kind::Missing.because("the log has no checkpoint yet", "the first close signs one")
    })
}

impl App<'_> {
    /// The log's private key. A log that has none gets its first.
    pub(super) fn signer(&self, db: &mut Db<'_>) -> Result<Signer> {
        match public_keys(db)?.last() {
            Some(key) => self.keys.signer(key),
            None => self.add_key(db, None, ""),
        }
    }

    /// Fails now, rather than after a month's computing, if the log cannot be signed.
    pub(super) fn check_key(&self, db: &mut Db<'_>) -> Result<()> {
        public_keys(db)?.last().map_or(Ok(()), |key| self.keys.signer(key).map(drop))
    }

    fn add_key(&self, db: &mut Db<'_>, old: Option<&Signer>, reason: &str) -> Result<Signer> {
        let (signer, hashes) =
            (self.keys.create(&format!("chargebook/{}", db.log_id()?))?, hashes(db)?);
        let change =
            KeyChange::new(&signer.verifier(), old, hashes.len() as u64, &merkle::root(&hashes));
        db.append(self.because(reason), Event::Key(change)).map(|_| signer)
    }

    /// Signs the log as it now stands. Nobody sees the checkpoint unless the transaction commits.
    pub(super) fn seal(db: &mut Db<'_>, signer: &Signer) -> Result<()> {
        let hashes = hashes(db)?;
        // Signing on top of a log that was tampered with would vouch for the tampering.
        if let Some(last) = db.latest_checkpoint()?
            && hashes.get(..last.size as usize).map(merkle::root) != Some(last.root)
        {
            return Err(Error::corrupt("the log does not match its last checkpoint"));
        }
        db.add_checkpoint(&signer.checkpoint(hashes.len() as u64, merkle::root(&hashes)))
    }

    /// The log's public keys, the oldest first. It makes none.
    pub fn logged_keys(&self) -> Result<Vec<Verifier>> {
        let keys = self.read(public_keys)?;
        if keys.is_empty() {
            return Err(Kind::Missing.because(
                format!("the log of `{}` has no key yet", self.tenant),
                "its first close makes one; to have it sooner, an admin runs `chargebook key --rotate`, with --server if a service does the closing",
            ));
        }
        Ok(keys)
    }

    /// For the command line: like `logged_keys`, but a book with a store of its own gets its first key.
    pub fn public_keys(&self) -> Result<Vec<Verifier>> {
        if self.read(|db| Ok(public_keys(db)?.is_empty() && self.signs_here(db)?))? {
            self.write(|db| {
                db.enrol()?;
                self.signer(db)
            })?;
        }
        self.logged_keys()
    }

    /// Whether the first close will use this folder of keys. With a shared or a served store it may
    /// be made elsewhere, where a key that was made here could never be found.
    fn signs_here(&self, db: &mut Db<'_>) -> Result<bool> {
        let is_file = matches!(self.store.location, Location::Sqlite(_));
        let is_served = db.has_tokens()? || !db.proposals("", NOW, 1)?.is_empty();
        let is_only_tenant = db.all_tenants()?.iter().all(|tenant| tenant == self.tenant);
        Ok(is_file && is_only_tenant && !is_served)
    }

    /// A log that has no key gets its first.
    pub fn rotate_key(&self, reason: &str) -> Result<Verifier> {
        self.write(|db| {
            db.enrol()?;
            let old = public_keys(db)?.last().map(|key| self.keys.signer(key)).transpose()?;
            let new = self.add_key(db, old.as_ref(), reason)?;
            Self::seal(db, &new).map(|()| new.verifier())
        })
    }

    pub fn checkpoint(&self) -> Result<Checkpoint> {
        self.read(latest_checkpoint)
    }

    /// The newest first.
    pub fn recent_checkpoints(&self, limit: usize) -> Result<Vec<Checkpoint>> {
        let mut all = self.read(|db| db.checkpoints())?;
        all.sort_by_key(|checkpoint| checkpoint.size);
        Ok(all.into_iter().rev().take(limit).collect())
    }

    /// That a leaf is in the latest checkpoint, or else that this extends an earlier one.
    pub fn proof(&self, leaf: Option<u64>, since: Option<&Checkpoint>) -> Result<Proof> {
        let (checkpoint, history) = self.read(|db| {
            let checkpoint = latest_checkpoint(db)?;
            let history = History::read(db.leaves(checkpoint.size)?)?;
            Ok((checkpoint, history))
        })?;
        if let Some(cause) = since.and_then(|since| history.dispute(since)) {
            return Err(Error::new(
                format!("that checkpoint {cause}"),
                "check that it is this tenant's; if it is, the store was tampered with or rolled back",
            ));
        }
        let missing = || {
            Error::new(
                format!("the latest checkpoint has only leaves 0 to {}", checkpoint.size - 1),
                "`chargebook log` lists them",
            )
        };
        let leaf = leaf
            .map(|index| {
                history
                    .hashes
                    .get(index as usize)
                    .map(|hash| ProvenLeaf { index, hash: base64(hash) })
                    .ok_or_else(missing)
            })
            .transpose()?;
        let hashes = match &leaf {
            Some(leaf) => merkle::inclusion_proof(&history.hashes, leaf.index as usize),
            None => merkle::consistency_proof(
                &history.hashes,
                since.map_or(0, |since| since.size as usize),
            ),
        };
        Ok(Proof {
            leaf,
            since: since.map(|since| since.size),
            hashes: hashes.iter().map(|node| base64(node)).collect(),
            checkpoint: checkpoint.to_string(),
        })
    }
}
