//! Stored usage. Segments are only added: a later one withdraws records from those before it.

use std::ops::Range;

use chargebook_engine::blob::Hash;

use super::db::Db;
use super::value::{Row, values};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SegmentKind {
    Usage,
    /// Records that were voided by id.
    Voided,
    /// Records that an amendment replaced.
    Amended,
}

impl SegmentKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Usage => "usage",
            Self::Voided => "voided",
            Self::Amended => "amended",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub id: u64,
    pub kind: SegmentKind,
    pub source: String,
    pub blob: Hash,
    pub records: u64,
    /// From its first record's start to its last one's end.
    pub extent: Range<i64>,
}

fn segment(row: &Row) -> Result<Segment> {
    let kind = row.text(1)?;
    let kind = [SegmentKind::Usage, SegmentKind::Voided, SegmentKind::Amended]
        .into_iter()
        .find(|known| known.name() == kind);
    Ok(Segment {
        id: row.count(0)?,
        kind: kind.ok_or_else(|| Error::corrupt("a segment is of no known kind"))?,
        source: row.text(2)?,
        blob: row.hash(3)?,
        records: row.count(4)?,
        extent: row.integer(5)?..row.integer(6)?,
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
    /// Those that touch `span`, when the log had that size.
    pub fn segments(&mut self, span: &Range<i64>, log_size: u64) -> Result<Vec<Segment>> {
        self.rows(
            standing!("ends_at > $3 AND starts_at < $4"),
            values![log_size, span.start, span.end],
            segment,
        )
    }

    /// `None` if its source has been voided.
    pub fn segment(&mut self, id: u64) -> Result<Option<Segment>> {
        self.row(standing!("id = $3"), values![i64::MAX, id], segment)
    }

    /// Whether or not its source has been voided.
    pub fn any_segment(&mut self, id: u64) -> Result<Option<Segment>> {
        let sql = "SELECT id, kind, source, blob, records, starts_at, ends_at FROM segments WHERE tenant = $1 AND id = $2";
        self.row(sql, values![id], segment)
    }

    pub fn segments_of(&mut self, source: &str) -> Result<Vec<Segment>> {
        self.rows(standing!("source = $3 AND kind = 'usage'"), values![i64::MAX, source], segment)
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

    pub fn add_segment(&mut self, seq: u64, segment: &Segment) -> Result<()> {
        let sql = "INSERT INTO segments (tenant, id, seq, kind, source, blob, records, starts_at, ends_at)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
        let Segment { id, kind, source, blob, records, extent } = segment;
        self.execute(
            sql,
            values![
                *id,
                seq,
                kind.name(),
                source.as_str(),
                blob,
                *records,
                extent.start,
                extent.end
            ],
        )
        .map(drop)
    }

    pub fn add_source_void(&mut self, seq: u64, source: &str) -> Result<()> {
        self.execute(
            "INSERT INTO source_voids (tenant, source, seq) VALUES ($1, $2, $3)",
            values![source, seq],
        )
        .map(drop)
    }
}
