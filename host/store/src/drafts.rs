//! Drafts, and the days that they can share.

use chargebook_base::error::Result;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::Period;

use crate::db::Db;
use crate::value::values;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoredRun {
    /// The size of the log when its facts were read.
    pub log_size: u64,
    pub run: Hash,
    /// The hash of its `RunInputs`. The column is called `basis`.
    pub inputs: Hash,
}

impl Db<'_> {
    pub fn day_totals(&mut self, key: Hash) -> Result<Option<Hash>> {
        self.row("SELECT totals FROM days WHERE tenant = $1 AND key = $2", values![&key], |row| {
            row.hash(0)
        })
    }

    pub fn day_keys(&mut self, period: Period) -> Result<Vec<Hash>> {
        let sql = "SELECT key FROM days WHERE tenant = $1 AND period = $2";
        self.rows(sql, values![period], |row| row.hash(0))
    }

    pub fn add_day(&mut self, key: Hash, period: Period, totals: Hash) -> Result<()> {
        let sql = "INSERT INTO days (tenant, key, period, totals) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (tenant, key) DO UPDATE SET totals = $4";
        self.execute(sql, values![&key, period, &totals]).map(drop)
    }

    pub fn draft(&mut self, period: Period) -> Result<Option<StoredRun>> {
        self.row(
            "SELECT log_size, run, basis FROM drafts WHERE tenant = $1 AND period = $2",
            values![period],
            |row| {
                Ok(StoredRun { log_size: row.count(0)?, run: row.hash(1)?, inputs: row.hash(2)? })
            },
        )
    }

    pub fn draft_periods(&mut self) -> Result<Vec<Period>> {
        self.rows("SELECT period FROM drafts WHERE tenant = $1 ORDER BY period", values![], |row| {
            row.period(0)
        })
    }

    pub fn drop_draft(&mut self, period: Period) -> Result<()> {
        self.execute("DELETE FROM drafts WHERE tenant = $1 AND period = $2", values![period])
            .map(drop)
    }

    /// A slow run of older facts does not displace a draft of newer ones.
    pub fn set_draft(&mut self, period: Period, draft: StoredRun) -> Result<()> {
        let sql =
            "INSERT INTO drafts (tenant, period, log_size, run, basis) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (tenant, period) DO UPDATE SET log_size = $3, run = $4, basis = $5
                   WHERE drafts.log_size <= $3";
        self.execute(sql, values![period, draft.log_size, &draft.run, &draft.inputs]).map(drop)
    }
}
