//! Stored usage. Segments are only added: a later one withdraws records from those before it.

use std::sync::LazyLock;

use chargebook_base::error::{Error, Result};
use chargebook_format::calendar::{Instant, Period, Span};
pub use chargebook_format::facts::{Segment, SegmentKind};
use chargebook_format::log::Leaf;

use crate::db::Db;
use crate::insert::Insert;
use crate::value::{Row, values};

/// A segment to be stored.
pub struct NewSegment {
    /// The leaf that brings it.
    pub seq: u64,
    pub segment: Segment,
}

/// A segment that was looked up by its id.
pub struct FoundSegment {
    pub segment: Segment,
    /// False for usage whose source has since been voided.
    pub stands: bool,
    /// The archived month whose bundle has its records, if the store does not.
    pub archived_in: Option<Period>,
}

fn segment(row: &Row) -> Result<Segment> {
    let kind = SegmentKind::named(&row.text(1)?);
    Ok(Segment {
        id: row.count(0)?,
        kind: kind.ok_or_else(|| Error::corrupt("a segment is of no known kind"))?,
        source: row.text(2)?,
        blob: row.hash(3)?,
        records: row.count(4)?,
        extent: Instant::span_from_micros(&(row.integer(5)?..row.integer(6)?)),
    })
}

/// The segments that stood when the log had `$2` leaves, and meet a condition, in order.
macro_rules! standing {
    ($condition:literal) => {
        concat!(
            "SELECT id, kind, source, blob, records, starts_at, ends_at FROM segments AS s
             WHERE tenant = $1 AND seq < $2 AND ",
            $condition,
            " AND (kind <> 'usage' OR NOT EXISTS (SELECT 1 FROM source_voids AS v
                   WHERE v.tenant = $1 AND v.source = s.source AND v.seq > s.seq AND v.seq < $2))
             ORDER BY id"
        )
    };
}

impl Db<'_> {
    /// The segments that touch `span`, when the log had that size.
    pub fn segments(&mut self, span: &Span, log_size: u64) -> Result<Vec<Segment>> {
        self.rows(
            standing!("ends_at > $3 AND starts_at < $4"),
            values![log_size, span.start, span.end],
            segment,
        )
    }

    pub fn segment(&mut self, id: u64) -> Result<Option<FoundSegment>> {
        let sql = "SELECT id, kind, source, blob, records, starts_at, ends_at,
                          (SELECT count(*) FROM source_voids AS v WHERE s.kind = 'usage'
                           AND v.tenant = $1 AND v.source = s.source AND v.seq > s.seq),
                          coalesce((SELECT period FROM archived_segments AS a
                                    WHERE a.tenant = $1 AND a.id = $2), '')
                   FROM segments AS s WHERE tenant = $1 AND id = $2";
        self.row(sql, values![id], |row| {
            Ok(FoundSegment {
                segment: segment(row)?,
                stands: row.count(7)? == 0,
                archived_in: row.text(8)?.parse().ok(),
            })
        })
    }

    /// The segments that lie wholly within `span`, whether or not they stand.
    pub fn segments_within(&mut self, span: &Span) -> Result<Vec<Segment>> {
        let sql = "SELECT id, kind, source, blob, records, starts_at, ends_at FROM segments
                   WHERE tenant = $1 AND starts_at >= $2 AND ends_at <= $3 ORDER BY id";
        self.rows(sql, values![span.start, span.end], segment)
    }

    pub fn segments_of(&mut self, source: &str) -> Result<Vec<Segment>> {
        self.rows(standing!("source = $3 AND kind = 'usage'"), values![i64::MAX, source], segment)
    }

    /// Whether the source has at least that many segments, standing or not.
    pub fn has_segments(&mut self, source: &str, count: u64) -> Result<bool> {
        let sql = "SELECT count(*) FROM (SELECT 1 FROM segments WHERE tenant = $1 AND source = $2 LIMIT $3) AS found";
        Ok(self.number(sql, values![source, count])? == count)
    }

    /// The leaf that brought a segment.
    pub fn leaf_of_segment(&mut self, id: u64) -> Result<Leaf> {
        let seq =
            self.number("SELECT seq FROM segments WHERE tenant = $1 AND id = $2", values![id])?;
        self.leaf(seq)
    }

    /// When the last of the stored usage ends, or 0.
    pub fn usage_end(&mut self) -> Result<i64> {
        let sql = "SELECT coalesce(max(ends_at), 0) FROM segments WHERE tenant = $1";
        Ok(self.row(sql, values![], |row| row.integer(0))?.unwrap_or(0))
    }

    pub fn next_segment(&mut self) -> Result<u64> {
        let sql = "SELECT id + 1 FROM segments WHERE tenant = $1 ORDER BY id DESC LIMIT 1";
        self.number(sql, values![])
    }

    pub fn add_segments(&mut self, segments: &[NewSegment]) -> Result<()> {
        static INSERT: LazyLock<Insert> = LazyLock::new(|| {
            let head = "INSERT INTO segments (tenant, id, seq, kind, source, blob, records, starts_at, ends_at)";
            Insert::new(head, "")
        });
        self.insert(&INSERT, segments, |NewSegment { seq, segment }| {
            [
                segment.id.into(),
                (*seq).into(),
                segment.kind.name().into(),
                segment.source.as_str().into(),
                (&segment.blob).into(),
                segment.records.into(),
                segment.extent.start.into(),
                segment.extent.end.into(),
            ]
        })
    }

    pub fn add_source_void(&mut self, seq: u64, source: &str) -> Result<()> {
        self.execute(
            "INSERT INTO source_voids (tenant, source, seq) VALUES ($1, $2, $3)",
            values![source, seq],
        )
        .map(drop)
    }
}
