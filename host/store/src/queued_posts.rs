//! Small posts of usage that have been taken in, and wait to share a leaf of the log.

use chargebook_base::error::{Error, Result};
use chargebook_base::record_ids::whole_id_hash;
use chargebook_format::blob::Blob;
use chargebook_format::calendar::{Instant, Span};
use chargebook_format::canonical;
use chargebook_format::codec::{Bytes, Document};
use chargebook_format::facts::Usage;
use chargebook_format::log::{Person, Receipt};

use crate::db::Db;
use crate::value::{Row, values};

canonical! {
    pub struct QueuedPost as "chargebook/queued-post" {
        pub source: String,
        pub sender: Person,
        pub receipt: Receipt,
        /// The encoded records that are to be stored.
        records: Bytes,
    }
}

impl QueuedPost {
    pub fn records(&self) -> Result<Usage> {
        Ok(Usage::decode(&self.records.0)?)
    }

    /// The first column has the post as a blob, after its hash.
    fn of_row(row: &Row) -> Result<Self> {
        let blob = Blob::take_first(&mut row.borrowed_bytes(0)?);
        let plain = blob.and_then(|blob| blob.unpack().ok());
        Ok(Self::decode(&plain.ok_or_else(|| Error::corrupt("a queued post is damaged"))?)?)
    }
}

/// The hash of each record's id, in eight bytes.
fn id_hashes(records: &Usage) -> Vec<u8> {
    let hashes = (0..records.len()).map(|row| whole_id_hash(records.id_bytes(row)));
    hashes.flat_map(u64::to_le_bytes).collect()
}

/// The hashes of one queued post's ids.
pub struct QueuedIds {
    pub number: u64,
    pub hashes: Vec<u64>,
}

impl Db<'_> {
    pub fn queue_post(
        &mut self,
        source: &str,
        sender: Person,
        receipt: Receipt,
        records: &Usage,
    ) -> Result<()> {
        let ids = id_hashes(records);
        let Span { start, end } = records.whole_extent();
        let post = QueuedPost {
            source: source.to_owned(),
            sender,
            receipt,
            records: Bytes(records.encode()),
        };
        let mut stored = Vec::new();
        Blob::pack(&post.encode())?.append_to(&mut stored);
        let sql = "INSERT INTO queued_posts (tenant, number, posted_at, starts_at, ends_at, ids, post)
                   SELECT $1, coalesce(max(number), 0) + 1, $2, $3, $4, $5, $6 FROM queued_posts WHERE tenant = $1";
        self.execute(sql, values![receipt.time, start, end, &ids[..], &stored[..]]).map(drop)
    }

    pub fn queued_ids(&mut self) -> Result<Vec<QueuedIds>> {
        self.rows("SELECT number, ids FROM queued_posts WHERE tenant = $1", values![], |row| {
            let ids = row.bytes(1)?;
            let hashes = ids.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
            Ok(QueuedIds { number: row.count(0)?, hashes })
        })
    }

    pub fn queued_post(&mut self, number: u64) -> Result<Option<QueuedPost>> {
        let sql = "SELECT post FROM queued_posts WHERE tenant = $1 AND number = $2";
        self.row(sql, values![number], QueuedPost::of_row)
    }

    pub fn has_queued_posts(&mut self) -> Result<bool> {
        Ok(self.number("SELECT number FROM queued_posts WHERE tenant = $1 LIMIT 1", values![])? > 0)
    }

    /// Whether a queued post has records within `span`.
    pub fn has_queued_usage(&mut self, span: &Span) -> Result<bool> {
        let sql = "SELECT number FROM queued_posts
                   WHERE tenant = $1 AND ends_at > $2 AND starts_at < $3 LIMIT 1";
        Ok(self.number(sql, values![span.start, span.end])? > 0)
    }

    /// Checks each post against its hash, and against the columns by which it is found.
    pub fn check_queued_posts(&mut self) -> Result<()> {
        let sql = "SELECT post, ids, starts_at, ends_at FROM queued_posts WHERE tenant = $1";
        let check = |row: &Row| {
            let records = QueuedPost::of_row(row)?.records()?;
            let extent = Instant::span_from_micros(&(row.integer(2)?..row.integer(3)?));
            if row.bytes(1)? != id_hashes(&records) || extent != records.whole_extent() {
                return Err(Error::corrupt("a queued post differs from its ids or its times"));
            }
            Ok(())
        };
        self.rows(sql, values![], check).map(drop)
    }

    /// Empties the queue. The oldest post comes first.
    pub fn take_queued_posts(&mut self) -> Result<Vec<QueuedPost>> {
        let sql = "SELECT post FROM queued_posts WHERE tenant = $1 ORDER BY number";
        let posts = self.rows(sql, values![], QueuedPost::of_row)?;
        if !posts.is_empty() {
            self.execute("DELETE FROM queued_posts WHERE tenant = $1", values![])?;
        }
        Ok(posts)
    }
}
