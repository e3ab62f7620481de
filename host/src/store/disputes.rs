//! Lines that are contested.

use super::db::Db;
use super::value::{json, values};
use crate::app::disputes::Dispute;
use crate::error::Result;

impl Db<'_> {
    pub fn next_dispute(&mut self) -> Result<u64> {
        self.number("SELECT coalesce(max(id), 0) + 1 FROM disputes WHERE tenant = $1", values![])
    }

    pub fn put_dispute(&mut self, dispute: &Dispute) -> Result<()> {
        let sql =
            "INSERT INTO disputes (tenant, id, period, line, record) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (tenant, id) DO UPDATE SET record = $5";
        self.execute(
            sql,
            values![dispute.id, dispute.period, dispute.line.as_str(), json(dispute)?],
        )
        .map(drop)
    }

    pub fn dispute(&mut self, id: u64) -> Result<Option<Dispute>> {
        self.row("SELECT record FROM disputes WHERE tenant = $1 AND id = $2", values![id], |row| {
            row.json(0)
        })
    }

    /// Those of a line, in any period's statement, the oldest first.
    pub fn disputes_of(&mut self, line: &str) -> Result<Vec<Dispute>> {
        self.rows(
            "SELECT record FROM disputes WHERE tenant = $1 AND line = $2 ORDER BY id",
            values![line],
            |row| row.json(0),
        )
    }

    /// Up to `limit` of those before an id, the newest first.
    pub fn disputes(&mut self, before: u64, limit: u64) -> Result<Vec<Dispute>> {
        let sql =
            "SELECT record FROM disputes WHERE tenant = $1 AND id < $2 ORDER BY id DESC LIMIT $3";
        self.rows(sql, values![before, limit], |row| row.json(0))
    }
}
