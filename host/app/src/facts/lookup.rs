//! Looks a large load's ids up on all threads, before its transaction begins.
//!
//! The index only grows, so what is found here stays true, and the transaction need only look at the
//! segments that have come since.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use chargebook_base::error::Result;
use chargebook_base::record_ids::id_hash;
use chargebook_format::facts::Usage;
use chargebook_import::files::usage::Batch;
use chargebook_store::{Db, IdHit};
use rayon::prelude::*;

use crate::context::WholeTenant;

/// A smaller load is looked up in its transaction alone.
const LEAST_IDS: usize = 4096;
/// Each thread takes a connection.
const MOST_THREADS: usize = 4;

/// The index's hits for a batch's ids, among the first `segments` segments.
#[derive(Default)]
pub struct EarlyHits {
    hits: Vec<IdHit>,
    segments: u64,
}

impl EarlyHits {
    /// Call it on the sandbox's threads.
    pub fn of(tenant: &WholeTenant<'_>, batch: &mut Batch) -> Result<Self> {
        if batch.ids.len() < LEAST_IDS {
            return Ok(Self::default());
        }
        let segments = tenant.read(|db| db.next_segment())?;
        let threads = rayon::current_num_threads().min(MOST_THREADS);
        let shares = batch.ids.par_chunks(batch.ids.len().div_ceil(threads));
        let found = shares.map(|ids| tenant.read(|db| db.find_ids(ids)));
        let mut hits = found.collect::<Result<Vec<_>>>()?.concat();
        hits.retain(|hit| hit.segment < segments);
        let false_hits = false_hits(tenant, batch, &hits)?;
        hits.retain(|hit| !false_hits.contains(hit));
        Ok(Self { hits, segments })
    }

    /// All hits, in order.
    pub fn completed(&self, db: &mut Db<'_>, batch: &Batch) -> Result<Vec<IdHit>> {
        let mut hits = self.hits.clone();
        if db.next_segment()? > self.segments {
            hits.extend(db.find_ids_from(&batch.ids, self.segments)?);
        }
        hits.sort();
        hits.dedup();
        Ok(hits)
    }
}

/// Among millions of ids a few hashes agree by chance, and each would have its whole piece compared
/// row by row. Such a hit is nearly always its segment's only one, so those are checked here.
fn false_hits(
    tenant: &WholeTenant<'_>,
    batch: &mut Batch,
    hits: &[IdHit],
) -> Result<BTreeSet<IdHit>> {
    let mut only_hits: BTreeMap<u64, Option<IdHit>> = BTreeMap::new();
    for hit in hits {
        only_hits.entry(hit.segment).and_modify(|only| *only = None).or_insert(Some(*hit));
    }
    let Batch { spool, pieces, ids, .. } = batch;
    let spool = Mutex::new(spool);
    let check = |hit: IdHit| {
        let stored = tenant.read(|db| match db.segment(hit.segment)? {
            Some(found) if found.archived_in.is_none() => db.blob(found.segment.blob).map(Some),
            _ => Ok(None),
        })?;
        let Some(stored) = stored else { return Ok(None) };
        let stored_ids = ids_with_hash(&stored.unpack()?, hit.hash)?;
        let first = ids.partition_point(|entry| entry.hash() < hit.hash);
        for entry in ids[first..].iter().take_while(|entry| entry.hash() == hit.hash) {
            let piece = &pieces[entry.place()];
            let sent = spool.lock().unwrap_or_else(PoisonError::into_inner).blob(piece)?;
            if !ids_with_hash(&sent.unpack()?, hit.hash)?.is_disjoint(&stored_ids) {
                return Ok(None);
            }
        }
        Ok(Some(hit))
    };
    let only_hits = Vec::from_iter(only_hits.into_values().flatten());
    only_hits.into_par_iter().map(check).filter_map(Result::transpose).collect()
}

fn ids_with_hash(encoded: &[u8], hash: u64) -> Result<BTreeSet<String>> {
    let ids = Usage::decode_ids(encoded)?;
    Ok(ids.iter().filter(|id| id_hash(id) == hash).map(str::to_owned).collect())
}
