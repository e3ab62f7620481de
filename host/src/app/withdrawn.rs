//! Which stored copies still count. A void or an amendment withdraws an id from the segments before it.

use chargebook_engine::calendar::DAY;
use chargebook_engine::facts::Usage;
use foldhash::HashMap;

use super::histories::covering;
use crate::error::Result;
use crate::store::{Db, NOW, Segment, SegmentKind};

/// The last segment that withdrew each id.
pub struct Withdrawn<'a>(HashMap<&'a str, u64>);

impl<'a> Withdrawn<'a> {
    /// `withdrawals` are in order.
    pub fn by(withdrawals: impl IntoIterator<Item = (&'a Segment, &'a Usage)>) -> Self {
        let mut last = HashMap::default();
        for (segment, records) in withdrawals {
            last.extend((0..records.len()).map(|row| (records.id(row), segment.id)));
        }
        Self(last)
    }

    #[inline]
    pub fn spares(&self, segment: &Segment, id: &str) -> bool {
        self.0.get(id).is_none_or(|last| *last < segment.id)
    }
}

/// How many records of these segments stand. It holds one day's withdrawals at a time.
pub fn count_standing(db: &mut Db<'_>, segments: &[Segment]) -> Result<u64> {
    let day = |segment: &&Segment| segment.extent.start.div_euclid(DAY);
    let (mut segments, mut count) = (Vec::from_iter(segments), 0);
    segments.sort_by_key(day);
    for together in segments.chunk_by(|a, b| day(a) == day(b)) {
        let (start, end) = covering(together.iter().map(|it| &it.extent)).unwrap_or_default();
        let mut withdrawals = db.segments(&(start..end), NOW)?;
        withdrawals.retain(|segment| segment.kind != SegmentKind::Usage);
        if withdrawals.is_empty() {
            count += together.iter().map(|segment| segment.records).sum::<u64>();
            continue;
        }
        let decoded = withdrawals.iter().map(|segment| db.document(segment.blob));
        let decoded: Vec<Usage> = decoded.collect::<Result<_>>()?;
        let withdrawn = Withdrawn::by(withdrawals.iter().zip(&decoded));
        for segment in together {
            let records: Usage = db.document(segment.blob)?;
            let stands = |row: &usize| withdrawn.spares(segment, records.id(*row));
            count += (0..records.len()).filter(stands).count() as u64;
        }
    }
    Ok(count)
}
