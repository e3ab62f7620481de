//! The log's signing key, and the checkpoints that it signs.

use chargebook_base::error::{Error, Kind, Result};
use chargebook_format::log::merkle::{self, Node, leaf_hash};
use chargebook_format::log::{Checkpoint, Event, KeyChange, Signer, Verifier};
use chargebook_store::{Db, NOW};

use crate::context::WholeTenant;

fn hashes(db: &mut Db<'_>) -> Result<Vec<Node>> {
    Ok(db.leaves(NOW)?.iter().map(|leaf| leaf_hash(leaf)).collect())
}

/// The log's public keys, the oldest first.
pub(crate) fn public_keys(db: &mut Db<'_>) -> Result<Vec<Verifier>> {
    let changes = db
        .leaves_of("key", NOW)?
        .into_iter()
        .filter_map(|leaf| if let Event::Key(change) = leaf.event { Some(change) } else { None });
    changes.map(|change| change.key.parse().map_err(Error::corrupt)).collect()
}

pub(crate) fn latest_checkpoint(db: &mut Db<'_>) -> Result<Checkpoint> {
    db.latest_checkpoint()?.ok_or_else(|| {
        Kind::Missing.because("the log has no checkpoint yet", "the first close signs one")
    })
}

/// The log's private key. A log that has none gets its first.
pub(crate) fn signing_key(tenant: &WholeTenant<'_>, db: &mut Db<'_>) -> Result<Signer> {
    match public_keys(db)?.last() {
        Some(key) => tenant.keys().signer(key),
        None => add_key(tenant, db, None, ""),
    }
}

/// Fails now, rather than after a month's computing, if the log cannot be signed.
pub(crate) fn check_key(tenant: &WholeTenant<'_>, db: &mut Db<'_>) -> Result<()> {
    if let Some(key) = public_keys(db)?.last() {
        tenant.keys().signer(key)?;
    }
    Ok(())
}

pub(crate) fn add_key(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    old: Option<&Signer>,
    reason: &str,
) -> Result<Signer> {
    let signer = tenant.keys().create(&format!("chargebook/{}", db.log_id()?))?;
    let hashes = hashes(db)?;
    let change =
        KeyChange::new(&signer.verifier(), old, hashes.len() as u64, &merkle::root(&hashes));
    db.append(tenant.because(reason), Event::Key(change)).map(|_| signer)
}

/// Signs the log as it now stands. Nobody sees the checkpoint unless the transaction commits.
pub(crate) fn seal(db: &mut Db<'_>, signer: &Signer) -> Result<()> {
    let hashes = hashes(db)?;
    // Signing on top of a log that was tampered with would vouch for the tampering.
    if let Some(last) = db.latest_checkpoint()?
        && hashes.get(..last.size as usize).map(merkle::root) != Some(last.root)
    {
        return Err(Error::corrupt("the log does not match its last checkpoint"));
    }
    db.add_checkpoint(&signer.checkpoint(hashes.len() as u64, merkle::root(&hashes)))
}
