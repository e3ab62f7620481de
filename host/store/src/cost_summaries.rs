//! Each run's summary for queries. It is a cache, which can be made again from the run's days.

use chargebook_base::error::Result;
use chargebook_format::blob::{Blob, Hash};

use crate::db::Db;
use crate::value::values;

impl Db<'_> {
    pub fn cost_summary(&mut self, run: Hash) -> Result<Option<Blob>> {
        let sql = "SELECT hash, packed FROM cost_summaries WHERE tenant = $1 AND run = $2";
        self.row(sql, values![&run], |row| Ok(Blob { hash: row.hash(0)?, packed: row.bytes(1)? }))
    }

    pub fn set_cost_summary(&mut self, run: Hash, summary: &Blob) -> Result<()> {
        let sql = "INSERT INTO cost_summaries (tenant, run, hash, packed) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (tenant, run) DO UPDATE SET hash = $3, packed = $4";
        self.execute(sql, values![&run, &summary.hash, &summary.packed[..]]).map(drop)
    }

    /// The runs that have a summary.
    pub fn summarised_runs(&mut self) -> Result<Vec<Hash>> {
        self.rows("SELECT run FROM cost_summaries WHERE tenant = $1", values![], |row| row.hash(0))
    }

    pub fn drop_cost_summary(&mut self, run: Hash) -> Result<()> {
        let sql = "DELETE FROM cost_summaries WHERE tenant = $1 AND run = $2";
        self.execute(sql, values![&run]).map(drop)
    }
}
