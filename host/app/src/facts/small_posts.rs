//! Decides whether a post of records can wait in the queue.
//!
//! A leaf and a segment for each of many small posts would take far more room than their records,
//! and would slow every run. A queued post is checked and durable like any other.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_base::error::Result;
use chargebook_base::record_ids::{IdEntry, id_hash, whole_id_hash};
use chargebook_format::blob::Blob;
use chargebook_format::facts::Usage;
use chargebook_import::files::usage::Batch;
use chargebook_store::{Db, QueuedIds};
use foldhash::HashMap;

use crate::stored::closed::closed_until;

/// Until a source has this many segments, each of its posts is a leaf of its own.
const SEGMENTS_BEFORE_QUEUEING: u64 = 64;
const MOST_POST_RECORDS: usize = 1000;
const MOST_POST_BYTES: usize = 256 << 10;
const MOST_QUEUED_POSTS: usize = 256;
const MOST_QUEUED_RECORDS: usize = 32_768;

/// A post that may be queued.
pub struct SmallPost {
    /// The ids of its records that an earlier post of its source has put in the queue.
    pub queued_ids: BTreeSet<String>,
    /// Whether the queue is to go into the log once this post is in it.
    pub fills_queue: bool,
    /// Whether no record is queued yet.
    pub is_first: bool,
}

impl SmallPost {
    /// `None` if the queue must go into the log, and the batch after it.
    pub fn of(db: &mut Db<'_>, batch: &mut Batch) -> Result<Option<Self>> {
        let Batch { files, spool, pieces, ids, .. } = batch;
        let [(source, _)] = &files[..] else { return Ok(None) };
        if ids.len() > MOST_POST_RECORDS || !db.has_segments(source, SEGMENTS_BEFORE_QUEUEING)? {
            return Ok(None);
        }
        // Late usage shows on a closed month's statement, which reads only the log.
        let closed_until = closed_until(db)?;
        let blobs: Vec<Blob> = pieces.iter().map(|it| spool.blob(it)).collect::<Result<_>>()?;
        if pieces.iter().any(|piece| piece.extent.start < closed_until)
            || blobs.iter().filter_map(Blob::stated_size).sum::<usize>() > MOST_POST_BYTES
        {
            return Ok(None);
        }
        let sent: Vec<Usage> = pieces.iter().map(|it| spool.records(it)).collect::<Result<_>>()?;
        let queue = db.queued_ids()?;
        let queued_records: usize = queue.iter().map(|post| post.hashes.len()).sum();
        let fills_queue = queue.len() + 1 >= MOST_QUEUED_POSTS
            || queued_records + ids.len() >= MOST_QUEUED_RECORDS;
        let repeats = repeats(db, source, &sent, &queue)?;
        Ok(repeats.map(|queued_ids| Self {
            queued_ids,
            fills_queue,
            is_first: queued_records == 0,
        }))
    }
}

/// The ids that the source has queued already, with the same content. `None` if an id is in the
/// queue in any other way, or is stored as well, since only the log's rules can settle that.
fn repeats(
    db: &mut Db<'_>,
    source: &str,
    sent: &[Usage],
    queue: &[QueuedIds],
) -> Result<Option<BTreeSet<String>>> {
    let mut rows_by_hash: HashMap<u64, Vec<(&Usage, usize)>> = HashMap::default();
    for records in sent {
        for row in 0..records.len() {
            rows_by_hash
                .entry(whole_id_hash(records.id_bytes(row)))
                .or_default()
                .push((records, row));
        }
    }
    // By the number of a queued post: each of its rows, with the sent rows of the same hash.
    let mut suspects: BTreeMap<u64, Vec<_>> = BTreeMap::new();
    for QueuedIds { number, hashes } in queue {
        for (row, hash) in hashes.iter().enumerate() {
            if let Some(sent_rows) = rows_by_hash.get(hash) {
                suspects.entry(*number).or_default().push((row, sent_rows));
            }
        }
    }
    let mut ids = BTreeSet::new();
    for (number, rows) in suspects {
        let Some(post) = db.queued_post(number)?.filter(|post| post.source == source) else {
            return Ok(None);
        };
        let queued = post.records()?;
        for (row, sent_rows) in rows {
            let is_repeat = |(records, own): &(&Usage, usize)| {
                row < queued.len()
                    && records.id(*own) == queued.id(row)
                    && records.same(*own, &queued, row)
            };
            if !sent_rows.iter().all(is_repeat) {
                return Ok(None);
            }
            ids.insert(queued.id(row).to_owned());
        }
    }
    let mut entries = Vec::from_iter(ids.iter().map(|id| IdEntry::new(id_hash(id), 0)));
    entries.sort_unstable();
    Ok(db.find_ids(&entries)?.is_empty().then_some(ids))
}
