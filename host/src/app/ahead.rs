//! Storing a load takes one thread. For a draft, another meanwhile merges the first days of its usage.
//!
//! A day is kept under its list of segments, so it is used only if the store turns out to have just those.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use chargebook_engine::blob::{Blob, Hash};
use chargebook_engine::calendar::{Calendar, Day};
use chargebook_engine::facts::DayUsage;

use super::basis::Segments;
use crate::error::Result;
use crate::import::usage::Batch;
use crate::store::{Segment, SegmentKind};

/// At about a hundred bytes each.
const MAX_RECORDS: u64 = 500_000;

#[derive(Default)]
pub struct Ahead(Mutex<BTreeMap<Hash, DayUsage>>);

/// The first days of a batch, as they will be stored if none of its ids is known.
pub(super) struct FirstDays {
    segments: Segments,
    days: Vec<(Day, Vec<Blob>)>,
}

impl FirstDays {
    pub fn of(batch: &mut Batch, calendar: &Calendar) -> Result<Self> {
        let segments = batch.pieces.iter().zip(0..).map(|(piece, id)| Segment {
            id,
            kind: SegmentKind::Usage,
            source: batch.files[piece.file].0.clone(),
            blob: piece.hash,
            records: piece.records as u64,
            extent: piece.extent.clone(),
        });
        let (segments, mut days, mut records) = (Segments(segments.collect()), Vec::new(), 0);
        for day in calendar.days() {
            records += segments.of(&day).map(|segment| segment.records).sum::<u64>();
            if records > MAX_RECORDS {
                break;
            }
            let blobs = segments.of(&day).map(|it| batch.spool.blob(&batch.pieces[it.id as usize]));
            let blobs = blobs.collect::<Result<_>>()?;
            days.push((day, blobs));
        }
        Ok(Self { segments, days })
    }
}

impl Ahead {
    /// Runs `store`. Call it on the sandbox's threads, of which one that is idle merges until then.
    pub(super) fn during<T: Send>(&self, first: FirstDays, store: impl FnOnce() -> T + Send) -> T {
        let is_stored = AtomicBool::new(false);
        let store = || (store(), is_stored.store(true, Ordering::Relaxed)).0;
        let merge = || {
            for (day, blobs) in first.days.iter().take_while(|_| !is_stored.load(Ordering::Relaxed))
            {
                if let (Ok(usage), Ok(mut days)) = (first.segments.usage(day, blobs), self.0.lock())
                {
                    days.insert(first.segments.listing(day), usage);
                }
            }
        };
        rayon::join(store, merge).0
    }

    pub(super) fn take(&self, listing: Hash) -> Option<DayUsage> {
        self.0.lock().ok()?.remove(&listing)
    }
}
