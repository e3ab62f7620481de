//! A tenant as its operator sees it: whether it is served, and how large it is.

use chargebook_base::error::Result;

use crate::db::Db;
use crate::jobs::Job;
use crate::value::values;

/// The bytes of a tenant's blobs and of its index of ids, which are most of what it stores.
#[derive(Clone, Copy, Default)]
pub struct TenantSize {
    pub in_database: u64,
    pub in_bucket: u64,
}

impl TenantSize {
    pub fn total(self) -> u64 {
        self.in_database.saturating_add(self.in_bucket)
    }
}

impl Db<'_> {
    /// Why the tenant is suspended, if it is.
    pub fn suspension(&mut self) -> Result<Option<String>> {
        self.row("SELECT reason FROM suspensions WHERE tenant = $1", values![], |row| row.text(0))
    }

    pub fn suspend(&mut self, reason: &str) -> Result<()> {
        let sql = "INSERT INTO suspensions (tenant, reason) VALUES ($1, $2)";
        self.execute(sql, values![reason]).map(drop)
    }

    pub fn resume(&mut self) -> Result<()> {
        self.execute("DELETE FROM suspensions WHERE tenant = $1", values![]).map(drop)
    }

    /// The jobs that are queued or running.
    pub fn jobs_under_way(&mut self) -> Result<Vec<Job>> {
        let sql = "SELECT record FROM jobs WHERE ended_at = 0 AND tenant = $1";
        self.rows(sql, values![], |row| row.json(0))
    }

    /// Both databases know a value's length without reading it.
    pub fn tenant_size(&mut self) -> Result<TenantSize> {
        let sql = "SELECT CAST(
              (SELECT coalesce(sum(length(packed)), 0) FROM blobs WHERE tenant = $1)
            + (SELECT coalesce(sum(length(entries)), 0) FROM id_pages WHERE tenant = $1)
            + (SELECT coalesce(sum(length(post)), 0) FROM queued_posts WHERE tenant = $1)
            + (SELECT coalesce(sum(length(packed)), 0) FROM cost_summaries WHERE tenant = $1)
            + (SELECT coalesce(sum(length(marks)), 0) FROM archived_segments WHERE tenant = $1) AS BIGINT),
            CAST((SELECT coalesce(sum(bytes), 0) FROM blob_objects WHERE tenant = $1) AS BIGINT)";
        let size = self.row(sql, values![], |row| {
            Ok(TenantSize { in_database: row.count(0)?, in_bucket: row.count(1)? })
        })?;
        Ok(size.unwrap_or_default())
    }
}
