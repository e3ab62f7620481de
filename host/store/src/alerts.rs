//! Events that are to go out as webhooks. A row stays after it is sent, so that none is raised twice.

use chargebook_base::clock::now;
use chargebook_base::error::Result;
use chargebook_format::blob::Hash;

use crate::db::Db;
use crate::value::values;

pub struct Alert {
    pub id: Hash,
    pub attempts: u64,
    pub body: String,
}

impl Db<'_> {
    pub fn add_alert(&mut self, id: Hash, body: &str) -> Result<()> {
        let sql = "INSERT INTO alerts (tenant, id, attempts, due_at, body) VALUES ($1, $2, 0, $3, $4) ON CONFLICT DO NOTHING";
        self.execute(sql, values![&id, now(), body]).map(drop)
    }

    pub fn due_alert(&mut self) -> Result<Option<Alert>> {
        let sql = "SELECT id, attempts, body FROM alerts WHERE tenant = $1 AND due_at BETWEEN 1 AND $2 ORDER BY due_at LIMIT 1";
        self.row(sql, values![now()], |row| {
            Ok(Alert { id: row.hash(0)?, attempts: row.count(1)?, body: row.text(2)? })
        })
    }

    /// Sets when the alert is next tried. A `due_at` of 0 means never.
    pub fn defer_alert(&mut self, id: Hash, attempts: u64, due_at: i64) -> Result<()> {
        let sql = "UPDATE alerts SET attempts = $3, due_at = $4 WHERE tenant = $1 AND id = $2";
        self.execute(sql, values![&id, attempts, due_at]).map(drop)
    }
}
