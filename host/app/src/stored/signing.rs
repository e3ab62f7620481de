//! The log's signing key, and the checkpoints that it signs.

use chargebook_base::clock::moment;
use chargebook_base::error::{Error, Kind, Result};
use chargebook_format::blob::Hash;
use chargebook_format::log::merkle::{self, Node, leaf_hash};
use chargebook_format::log::{Checkpoint, Event, KeyChange, Signer, Verifier};
use chargebook_store::{Db, NOW};
use serde_json::json;

use super::carry_over::carry_over;
use super::log::history;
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

fn no_checkpoint() -> Error {
    Kind::Missing.because("the log has no checkpoint yet", "the first close signs one")
}

pub(crate) fn latest_checkpoint(db: &mut Db<'_>) -> Result<Checkpoint> {
    db.latest_checkpoint()?.ok_or_else(no_checkpoint)
}

/// The log's private key. A log that has none gets its first.
pub(crate) fn signing_key(tenant: &WholeTenant<'_>, db: &mut Db<'_>) -> Result<Signer> {
    match public_keys(db)?.last() {
        Some(key) => tenant.keys().signer(db, key),
        None => add_key(tenant, db, Predecessor::None, ""),
    }
}

/// Fails now, rather than after a month's computing, if the log cannot be signed.
pub(crate) fn check_key(tenant: &WholeTenant<'_>, db: &mut Db<'_>) -> Result<()> {
    if let Some(key) = public_keys(db)?.last() {
        tenant.keys().signer(db, key)?;
    }
    Ok(())
}

/// Says weeks before a close that it could not be signed.
pub(crate) fn warn_of_missing_key(tenant: &WholeTenant<'_>) -> Result<()> {
    let is_missing = |db: &mut Db<'_>| {
        let Some(key) = public_keys(db)?.pop() else { return Ok(false) };
        match tenant.keys().signer(db, &key) {
            Err(error) if error.kind == Kind::Unavailable => Err(error),
            found => Ok(found.is_err()),
        }
    };
    if tenant.read(is_missing)? {
        tenant.progress().warn(
            "the log's private key is missing here or cannot be used, so no period can be closed; `verify` says why",
        );
    }
    Ok(())
}

/// What vouches for a new key.
#[derive(Clone, Copy)]
pub(crate) enum Predecessor<'a> {
    /// It is the log's first key.
    None,
    Signs(&'a Signer),
    Lost,
}

pub(crate) fn add_key(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    predecessor: Predecessor<'_>,
    reason: &str,
) -> Result<Signer> {
    let origin = format!("chargebook/{}", db.log_id()?);
    let signer = tenant.keys().create(db, &origin)?;
    let hashes = hashes(db)?;
    let old = if let Predecessor::Signs(old) = predecessor { Some(old) } else { None };
    let change = KeyChange {
        replaces_lost: matches!(predecessor, Predecessor::Lost),
        ..KeyChange::new(&signer.verifier(), old, hashes.len() as u64, &merkle::root(&hashes))
    };
    db.append(tenant.because(reason), Event::Key(change)).map(|_| signer)
}

/// Signs the log as it now stands, and queues the checkpoint for the tenant's webhook. Nobody sees
/// the checkpoint unless the transaction commits.
pub(crate) fn seal(tenant: &WholeTenant<'_>, db: &mut Db<'_>, signer: &Signer) -> Result<()> {
    let hashes = hashes(db)?;
    // Signing on top of a log that was tampered with would vouch for the tampering.
    if let Some(last) = db.latest_checkpoint()?
        && hashes.get(..last.size as usize).map(merkle::root) != Some(last.root)
    {
        return Err(Error::corrupt("the log does not match its last checkpoint"));
    }
    let checkpoint = signer.checkpoint(hashes.len() as u64, merkle::root(&hashes));
    db.add_checkpoint(&checkpoint)?;
    let text = checkpoint.to_string();
    let message = format!("{} has signed its log at {} leaves", tenant.name(), checkpoint.size);
    let data = json!({ "tenant": tenant.name(), "message": message, "size": checkpoint.size, "checkpoint": text });
    let event = json!({ "type": "checkpoint.signed", "timestamp": moment(), "data": data });
    db.add_alert(Hash::of(text.as_bytes()), &event.to_string())
}

/// A checkpoint of the whole log. If the log has grown since the latest, this signs a new one.
pub(crate) fn todays_checkpoint(tenant: &WholeTenant<'_>) -> Result<Checkpoint> {
    let current = |db: &mut Db<'_>| {
        let log_size = db.log_size()?;
        Ok(db.latest_checkpoint()?.filter(|latest| latest.size == log_size))
    };
    if let Some(checkpoint) = tenant.read_latest(current)? {
        return Ok(checkpoint);
    }
    tenant.read(|db| {
        let key = public_keys(db)?.pop().ok_or_else(no_checkpoint)?;
        tenant.keys().signer(db, &key).map(drop)
    })?;
    carry_over(tenant)?;
    tenant.write_unclaimed(|db| {
        if current(db)?.is_none() {
            history(db, NOW)?;
            let signer = signing_key(tenant, db)?;
            seal(tenant, db, &signer)?;
        }
        latest_checkpoint(db)
    })
}
