//! What `gc` and `verify` need: leases, and whole tables.

use std::collections::BTreeSet;

use chargebook_base::clock::now;
use chargebook_base::error::Result;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::{HOUR, Period};

use crate::db::Db;
use crate::value::values;

/// The tables that hold history. The last three also refuse rows that come out of order.
const GUARDED: [&str; 9] = [
    "stamps",
    "log",
    "rule_versions",
    "segments",
    "source_voids",
    "sheets",
    "closings",
    "postings",
    "checkpoints",
];

/// A computed day that is kept for reuse.
pub struct StoredDay {
    pub key: Hash,
    pub period: Period,
    pub totals: Hash,
}

pub struct BlobSize {
    pub hash: Hash,
    /// The size as stored.
    pub bytes: u64,
    pub is_result: bool,
}

/// A row that a leaf made in a table other than the log.
#[derive(PartialEq, Eq)]
pub struct LoggedRow {
    /// The leaf's index.
    pub seq: u64,
    pub source: String,
    /// The hash of the row's blob. Empty for the void of a source.
    pub blob: Vec<u8>,
}

impl Db<'_> {
    /// A lease lasts an hour from when it was last renewed, so that a crash does not hold for ever.
    pub fn take_lease(&mut self, id: &str, period: Period) -> Result<()> {
        self.execute(
            "INSERT INTO leases (tenant, id, period, expires_at) VALUES ($1, $2, $3, $4)",
            values![id, period, now() + HOUR],
        )
        .map(drop)
    }

    /// Returns whether the lease was still held.
    pub fn renew_lease(&mut self, id: &str) -> Result<bool> {
        Ok(self.execute(
            "UPDATE leases SET expires_at = $3 WHERE tenant = $1 AND id = $2",
            values![id, now() + HOUR],
        )? > 0)
    }

    pub fn has_lease(&mut self, id: &str) -> Result<bool> {
        Ok(self.number("SELECT count(*) FROM leases WHERE tenant = $1 AND id = $2", values![id])?
            > 0)
    }

    pub fn end_lease(&mut self, id: &str) -> Result<()> {
        self.execute("DELETE FROM leases WHERE tenant = $1 AND id = $2", values![id]).map(drop)
    }

    /// The periods that are being computed. Leases that have run out are ended.
    pub fn leased_periods(&mut self) -> Result<BTreeSet<Period>> {
        self.execute("DELETE FROM leases WHERE tenant = $1 AND expires_at < $2", values![now()])?;
        Ok(self
            .rows("SELECT period FROM leases WHERE tenant = $1", values![], |row| row.period(0))?
            .into_iter()
            .collect())
    }

    pub fn days(&mut self) -> Result<Vec<StoredDay>> {
        self.rows("SELECT key, period, totals FROM days WHERE tenant = $1", values![], |row| {
            Ok(StoredDay { key: row.hash(0)?, period: row.period(1)?, totals: row.hash(2)? })
        })
    }

    pub fn drop_day(&mut self, key: Hash) -> Result<()> {
        self.execute("DELETE FROM days WHERE tenant = $1 AND key = $2", values![&key]).map(drop)
    }

    pub fn blob_sizes(&mut self) -> Result<Vec<BlobSize>> {
        self.rows(
            "SELECT hash, CAST(length(packed) AS BIGINT), kind FROM blobs WHERE tenant = $1",
            values![],
            |row| {
                Ok(BlobSize {
                    hash: row.hash(0)?,
                    bytes: row.count(1)?,
                    is_result: row.text(2)? == "result",
                })
            },
        )
    }

    /// The id and the blob of every segment, whether or not it stands.
    pub fn segment_blobs(&mut self) -> Result<Vec<(u64, Hash)>> {
        self.rows("SELECT id, blob FROM segments WHERE tenant = $1", values![], |row| {
            Ok((row.count(0)?, row.hash(1)?))
        })
    }

    pub fn drop_result(&mut self, hash: Hash) -> Result<()> {
        self.execute(
            "DELETE FROM blobs WHERE tenant = $1 AND hash = $2 AND kind = 'result'",
            values![&hash],
        )
        .map(drop)
    }

    /// The names of the append-only triggers that the database lacks.
    pub fn missing_guards(&mut self) -> Result<Vec<String>> {
        let sql = if self.is_postgres() {
            "SELECT CAST(tgname AS TEXT) FROM pg_trigger
             WHERE tgenabled IN ('O', 'A') AND pg_table_is_visible(tgrelid) AND $1 IS NOT NULL"
        } else {
            "SELECT name FROM sqlite_schema WHERE type = 'trigger' AND $1 IS NOT NULL"
        };
        let present = self.rows(sql, values![], |row| row.text(0))?;
        // Only SQLite has a REPLACE that goes round the other two guards.
        let inserts = &GUARDED[if self.is_postgres() { 6 } else { 0 }..];
        let changes = [("update", &GUARDED[..]), ("delete", &GUARDED), ("replace", inserts)];
        let wanted = changes.into_iter().flat_map(|(change, tables)| {
            tables.iter().map(move |table| format!("{table}_no_{change}"))
        });
        Ok(wanted.filter(|name| !present.contains(name)).collect())
    }

    /// Every row that a leaf made outside the log, in the log's order.
    pub fn rows_of_leaves(&mut self) -> Result<Vec<LoggedRow>> {
        let sql = "SELECT seq, source, blob, id FROM segments WHERE tenant = $1
                   UNION ALL SELECT seq, source, sheet, 0 FROM sheets WHERE tenant = $1
                   UNION ALL SELECT seq, '', rules, 0 FROM rule_versions WHERE tenant = $1
                   UNION ALL SELECT seq, '', book, 1 FROM rule_versions WHERE tenant = $1
                   UNION ALL SELECT seq, source, $2, 0 FROM source_voids WHERE tenant = $1 ORDER BY 1, 4";
        self.rows(sql, values![&[][..]], |row| {
            Ok(LoggedRow { seq: row.count(0)?, source: row.text(1)?, blob: row.bytes(2)? })
        })
    }
}
