//! Which stored copies still count. A void or an amendment withdraws an id from the segments before it.

use chargebook_base::error::Result;
use chargebook_base::record_ids::{IdEntry, id_hash};
use chargebook_format::facts::{Usage, Withdrawn};
use chargebook_format::log::{Event, RecordsVoid, UsageChange};
use chargebook_store::{Db, Keep, NOW, NewSegment, Segment, SegmentKind};

use super::histories::{ByDay, covering};
use crate::context::WholeTenant;
use crate::usage_log::months::MonthCutter;

/// How many records of these segments stand.
pub fn count_standing(db: &mut Db<'_>, segments: &[Segment]) -> Result<u64> {
    let mut count = 0;
    each_standing(db, segments, |_, _, _| count += 1)?;
    Ok(count)
}

/// Visits each row of these segments that stands. It holds one day's withdrawals at a time.
pub fn each_standing(
    db: &mut Db<'_>,
    segments: &[Segment],
    mut visit: impl FnMut(&Segment, &Usage, usize),
) -> Result<()> {
    let day = |segment: &&Segment| segment.extent.start.utc_day();
    let mut segments = Vec::from_iter(segments);
    segments.sort_by_key(day);
    for together in segments.chunk_by(|a, b| day(a) == day(b)) {
        let extent = covering(together.iter().map(|it| &it.extent)).unwrap_or_default();
        let mut withdrawals = db.segments(&extent, NOW)?;
        withdrawals.retain(|segment| segment.kind != SegmentKind::Usage);
        let decoded = withdrawals.iter().map(|segment| db.document(segment.blob));
        let decoded: Vec<Usage> = decoded.collect::<Result<_>>()?;
        let withdrawn = Withdrawn::by(withdrawals.iter().zip(&decoded));
        for segment in together {
            let records: Usage = db.document(segment.blob)?;
            for row in 0..records.len() {
                if withdrawn.is_live(segment, records.id(row)) {
                    visit(segment, &records, row);
                }
            }
        }
    }
    Ok(())
}

/// Withdraws every copy of `records`, and logs their ids. `kind` says whether they stay void.
/// Returns how many ids that is.
pub fn withdraw(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    reason: &str,
    kind: SegmentKind,
    records: &ByDay,
) -> Result<u64> {
    let seq = db.log_size()?;
    let first_segment = db.next_segment()?;
    let mut entries = Vec::new();
    let mut ids = Vec::new();
    let mut segments = Vec::new();
    for (place, table) in records.tables().enumerate() {
        let segment = Segment {
            id: first_segment + place as u64,
            kind,
            source: String::new(),
            blob: db.put_document(table, Keep::Input)?,
            records: table.len() as u64,
            extent: table.whole_extent(),
        };
        segments.push(NewSegment { seq, segment });
        for id in (0..table.len()).map(|row| table.id(row)) {
            entries.push(IdEntry::new(id_hash(id), place));
            ids.push(id.to_owned());
        }
    }
    db.add_segments(&segments)?;
    entries.sort_unstable();
    entries.dedup();
    db.index_ids(first_segment, entries)?;
    ids.sort_unstable();
    ids.dedup();
    let id_count = ids.len() as u64;
    let void = RecordsVoid {
        ids,
        touches: covering(segments.iter().map(|new| &new.segment.extent)),
        segments: segments.iter().map(|new| new.segment.blob).collect(),
    };
    let segments: Vec<Segment> = segments.into_iter().map(|new| new.segment).collect();
    let parts =
        MonthCutter::new(db, tenant.book())?.parts(db, &UsageChange::default(), &segments)?;
    db.append_with_parts(tenant.because(reason), Event::VoidRecords(void), parts)?;
    Ok(id_count)
}
